/* Finds the subscriptions that a message matches.
 *
 * Subscriptions that differ only in their selectors form a group. The topic index, or failing that the
 * event's types, lead to the groups; each group evaluates its other conditions once, and has a selector index
 * of its own. Any number of threads may match at once, while none adds or removes. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "core/catalog/compiled_filter.h"
#include "core/catalog/resource_state.h"
#include "topic/index.h"

struct catalog;

struct router {
    struct hash_table groups;
    struct topic_index *by_topic;
    struct map by_type;  /* to a list of groups */
    struct list queries; /* the groups whose topic expressions are all queries */
    struct list anywhere;
    size_t unindexed; /* selectors */

    /* During a reload. */
    const struct topic_tree *next_tree;
    struct list moving; /* groups whose aliases change; they are filed under both meanings */
};

struct routing {
    struct catalog *catalog;
    struct evaluator *evaluator;
    const struct message *message;
    struct event *event;

    /* Once for each match. `deferred`: a part of its filter is too costly to evaluate here. */
    void (*visit)(struct routing *routing, struct resource_state *state, bool deferred);
};

void router_init(struct router *router);
void router_fini(struct router *router); /* once it is empty */

/* Files the state under its current resource's filter; removing needs that same resource to be current. */
void router_add(struct router *router, const struct topic_tree *tree, struct resource_state *state);
void router_remove(struct router *router, struct resource_state *state);

/* For a new tree, whose aliases may differ: prepare until that returns false, switch when the catalog does,
 * and finish likewise. Between the calls the router may be used and changed. `cursor` is hash_table_scan()'s.
 */
bool router_prepare_step(struct router *router, const struct topic_tree *next_tree, size_t *cursor);
void router_switch(struct router *router);
bool router_finish_step(struct router *router, const struct topic_tree *tree);

void router_match(const struct router *router, struct routing *routing);

/* The same result for one filter, without any index. */
enum filter_result router_evaluate(const struct resource *subscription, struct routing *routing);

/* One topic part, as its owner sees the topics. FILTER_OVERRAN for a query that needs the whole topic set. */
enum filter_result router_evaluate_topic(const struct catalog *catalog,
                                         const struct topic_expression *expression, const char *owner,
                                         const char *topic);

/* Whether the expression, with its aliases expanded, selects the topic. */
bool router_tree_selects(const struct topic_tree *tree, const struct topic_expression *expression,
                         const char *topic);
