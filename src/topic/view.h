/* Private to this folder: the topic set as the document that queries run on.
 *
 * A local query runs on a document of just the topic's path. Any other needs the whole set: that document,
 * and what each query selects in it, are kept until the tree changes. They have a lock of their own, so these
 * functions count as reading the tree. */
#pragma once

#include "topic/path.h"
#include "topic/query.h"
#include "topic/tree.h"

struct view;

/* Who asks a local query: an ancestor that is not `visible` is mere path. */
struct viewer {
    topic_test *visible;
    void *context;
};

struct view *view_new(void);
void view_free(struct view *view);

/* Whether the query selects `key` in the tree as it would be with that topic in it. `tree` and `viewer`
 * may be NULL. A query that fails is FILTER_OVERRAN, and the cause is logged. */
enum filter_result view_evaluate(const struct topic_tree *tree, const struct query *query,
                                 const struct path *key, const struct viewer *viewer);

/* Runs a new query, to see that it can run. In a fixed set, `*selects` tells whether it selects any topic. */
bool view_try(const struct topic_tree *tree, const struct query *query, bool *selects, struct error *error);
