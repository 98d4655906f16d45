/* What the topics folder defines: the topic tree with its rules compiled, and the event types.
 * The tree changes under the catalog's write lock; the rest is immutable. */
#pragma once

#include "core/broker.h"
#include "filter/types.h"
#include "topic/tree.h"

/* Defaults for the subscriptions that keep within one declared topic. */
struct topic_policy {
    char *topic;
    struct qos_policy policy;
};

struct topic_definitions {
    struct topic_tree *tree;
    struct event_types *types;
    struct selector **patterns; /* by the number that the tree gives them */
    size_t pattern_count;
    struct topic_policy *policies; /* parents first */
    size_t policy_count;
    atomic_uint references;
};

/* Keeps the immutable part, topics' rules included, past a reload. topic_definitions_free() is its opposite.
 */
struct topic_definitions *topic_definitions_ref(struct topic_definitions *definitions);

/* Refuses a payload that its topic's rules forbid. */
bool topic_definitions_check_payload(const struct topic_definitions *definitions,
                                     const struct topic_rules *rules, struct evaluator *evaluator,
                                     struct event *event, struct error *error);

/* Fills what `qos` lacks from the event's variable header, its type and its topic. `rules` may be NULL. */
bool topic_definitions_fill_qos(const struct topic_definitions *definitions, const struct topic_rules *rules,
                                struct event *event, struct message_qos *qos, struct error *error);

/* The defaults of the deepest topic that `expression` keeps within, or NULL. */
const struct qos_policy *topic_definitions_policy(const struct topic_definitions *definitions,
                                                  const struct topic_expression *expression);
