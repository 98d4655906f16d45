/* The topic set: the system topics, those that documents declare, and those added at run time.
 *
 * Any number of threads may call the functions that take a const tree, while none calls the others.
 * Adding a/b/c adds one topic: a and a/b are mere path until they are added too.
 * To reload, build a new tree, add the run-time topics again, and expand every expression again. */
#pragma once

#include "filter/evaluator.h"
#include "topic/expression.h"

#include <stdint.h>

struct topic_tree;

/* A MessagePattern, for the core to compile. */
struct topic_pattern {
    size_t number;       /* from 0, as topic_tree_pattern() counts */
    const char *dialect; /* XPath 1.0's URI if the document gave none */
    const char *text;
    const struct namespaces *namespaces;
    const char *place; /* "file:line" */
};

/* A default quality of service: by local name. The core checks the name and the value. */
struct topic_quality {
    const char *name;
    const char *value;
    const char *place;     /* "file:line" */
    bool of_subscriptions; /* or else of messages */
};

/* What holds for messages on one topic. Lives as long as the tree. */
struct topic_rules {
    const struct qname *message_types; /* the payload's allowed root elements; with none, any */
    size_t message_type_count;
    const struct topic_pattern *pattern; /* or NULL */

    /* These are inherited from the nearest ancestor that sets each. */
    bool require_valid; /* the payload must be valid by the event schemas */
    const struct topic_quality *qualities;
    size_t quality_count;
};

/* Reads every *.xml in `folder`; NULL or "" reads none. Blocks. An error reads "file:line: cause".
 * In a `fixed` set, publishing brings no topic into being, and a subscription must select some topic. */
struct topic_tree *topic_tree_load(const char *folder, bool fixed, struct error *error);

/* The same from memory. */
struct topic_document {
    const char *name;
    const char *data;
    size_t size;
};
struct topic_tree *topic_tree_new(const struct topic_document *documents, size_t count, bool fixed,
                                  struct error *error);
void topic_tree_free(struct topic_tree *tree);

bool topic_tree_is_fixed(const struct topic_tree *tree);
size_t topic_tree_count(const struct topic_tree *tree); /* system topics included */

/* The topics and the mere path between them: what memory follows, and so what to limit. */
size_t topic_tree_size(const struct topic_tree *tree);

/* The prefixes that the documents bind to their own target namespaces, and "sys" for the system topics. */
const struct namespaces *topic_tree_prefixes(const struct topic_tree *tree);

size_t topic_tree_pattern_count(const struct topic_tree *tree);
const struct topic_pattern *topic_tree_pattern(const struct topic_tree *tree, size_t number);

enum topic_kind {
    TOPIC_ABSENT,
    TOPIC_ADDED, /* at run time */
    TOPIC_DECLARED,
    TOPIC_ALIAS,
    TOPIC_SYSTEM
};

enum topic_kind topic_tree_kind(const struct topic_tree *tree, const char *key);

/* Adding works in a fixed set too, and does nothing if the topic exists. It fails, as
 * ERROR_TOPIC_NOT_SUPPORTED, where a document forbids the topic. The caller limits the size. */
bool topic_tree_can_add(const struct topic_tree *tree, const char *key, struct error *error);
bool topic_tree_add(struct topic_tree *tree, const char *key, struct error *error);

/* Visits the key of each step by which adding the topic would raise topic_tree_size(). */
typedef void topic_key_visit(const char *key, void *context);
void topic_tree_each_missing_step(const struct topic_tree *tree, const char *key, topic_key_visit *visit,
                                  void *context);

/* Removes the topic and all below it. Fails as ERROR_NOT_FOUND, or as ERROR_CONFLICT if any is declared. */
bool topic_tree_can_remove(const struct topic_tree *tree, const char *key, struct error *error);
bool topic_tree_remove(struct topic_tree *tree, const char *key, struct error *error);

/* Visits the topics at and below `key`, or all for NULL: parents first, siblings from the oldest. */
typedef void topic_visit(const char *key, enum topic_kind kind, const struct topic_rules *rules,
                         void *context);
void topic_tree_each(const struct topic_tree *tree, const char *key, topic_visit *visit, void *context);

struct topic_target {
    const char *key; /* the one that was given, or the tree's own if that was an alias */
    bool is_new;     /* publishing would bring it into being */
    const struct topic_rules *rules;
};

/* Where a message published on `key` goes. Fails as ERROR_TOPIC_NOT_SUPPORTED, or as ERROR_TOPIC_MULTIPLE for
 * an alias of several topics. System topics pass: the caller keeps outsiders off them. */
bool topic_tree_check_publish(const struct topic_tree *tree, const char *key, struct topic_target *target,
                              struct error *error);

/* Fails as ERROR_TOPIC_NOT_SUPPORTED if the expression names a forbidden topic, or selects nothing in a fixed
 * set; as ERROR_TOPIC_EXPRESSION if it is a query that costs too much. Give it the expression unexpanded. */
bool topic_tree_check_subscribe(const struct topic_tree *tree, const struct topic_expression *expression,
                                struct error *error);

/* A new reference to an expression that selects what the aliases in `expression` stand for. Index that one.
 */
struct topic_expression *topic_tree_expand(const struct topic_tree *tree,
                                           const struct topic_expression *expression);

bool topic_tree_has_aliases(const struct topic_tree *tree);

/* Visits the aliases that stand for the topic, directly or through others. */
void topic_tree_each_alias_of(const struct topic_tree *tree, const char *key, topic_key_visit *visit,
                              void *context);

/* Whether the expression selects the topic, which need not be in the tree yet. `tree` may be NULL. */
bool topic_tree_selects(const struct topic_tree *tree, const struct topic_expression *expression,
                        const char *key);

typedef bool topic_test(void *context, const char *key);

/* Whether the expression is a query whose answer for a topic takes only that topic's path in this tree. */
bool topic_tree_query_is_local(const struct topic_tree *tree, const struct topic_expression *expression);

/* topic_tree_selects(), but FILTER_OVERRAN for a query that exceeds its limits. With `visible`, which is only
 * for a local query, the tree is taken to have only those topics. */
enum filter_result topic_tree_evaluate(const struct topic_tree *tree,
                                       const struct topic_expression *expression, const char *key,
                                       topic_test *visible, void *context);

/* Appends a wstop:TopicSet element that declares all it needs, using the `preferred` prefixes (may be NULL).
 * A topic is left out unless `visible` (may be NULL) passes it; so is one that no XML name can spell. */
void topic_tree_write(const struct topic_tree *tree, struct buffer *output,
                      const struct namespaces *preferred, bool (*visible)(const char *key, void *context),
                      void *context);
