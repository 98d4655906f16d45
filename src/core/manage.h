/* Making, changing, ending and looking at resources. The caller has checked the right to do so. */
#pragma once

#include "core/broker.h"

struct topic_expression;

struct resource_result {
    struct completion completion;
    struct resource *resource; /* after a success: as it now is; the caller unrefs it */
};

/* `record` is described in resource.h. Fails with the code of the filter part or policy that is wrong, or
 * with ERROR_QUOTA, ERROR_NOT_FOUND (its pull point) or ERROR_UNAVAILABLE. Leases are the front end's to
 * judge. */
void broker_create_take(struct broker *broker, enum resource_kind kind, json_t *record,
                        struct resource_result *result);

/* Replaces the members that `patch` has, and removes those that are null in it. "owner", "consumer", "sink",
 * "pull_point", "local" and "idle_timeout" cannot change. Fails as creating does. `result` may be NULL. */
void broker_update_take(struct broker *broker, enum resource_kind kind, const char *id, json_t *patch,
                        struct resource_result *result);

/* Ends it, with its undelivered messages and, for a pull point, its subscriptions. A pull point keeps the
 * messages of a subscription that ends, unless that ends quietly or by an operator. `completion` may be NULL.
 */
void broker_destroy(struct broker *broker, enum resource_kind kind, const char *id, enum end_reason reason,
                    struct completion *completion);

/* A declared subscription is known by a name. Only these calls end it, or change its filter, policy or
 * lifetime: the others fail with ERROR_CONFLICT. These do when another node came between; try again. */
#define RECORD_DECLARED "declared" /* from each name to its subscription's id */

/* Makes it, or brings those members up to date that `record` has; null stands for an absent one. Its consumer
 * and sink may change too. StartFrom counts only when it is made. */
void broker_declare(struct broker *broker, const char *name, json_t *record, struct completion *completion);
void broker_undeclare(struct broker *broker, const char *name, struct completion *completion);
struct resource *broker_find_declared(struct broker *broker, const char *name); /* a reference, or NULL */

/* Whether a broker with these definitions would take a record's "filter". */
bool topic_definitions_check_filter(const struct topic_definitions *definitions, const json_t *filter,
                                    const struct settings *settings, struct error *error);
bool broker_check_filter(struct broker *broker, const json_t *filter, struct error *error); /* by its own */

/* A reference, or NULL with ERROR_NOT_FOUND when it is unknown, ended or expired. */
struct resource *broker_find(struct broker *broker, enum resource_kind kind, const char *id,
                             struct error *error);

struct resource_list {
    struct resource **items;
    size_t count;
};

/* Every resource of that kind, in no order. It holds the catalog's lock for a step at a time, so one that
 * is made or ended meanwhile may be there or not. */
struct resource_list broker_list(struct broker *broker, enum resource_kind kind);
void resource_list_fini(struct resource_list *list);

/* The subscriptions that feed a pull point, in no order. It costs only as much as there are of them. */
struct resource_list broker_list_sources(struct broker *broker, const struct resource *pull_point);

/* How many pull points have an "idle_timeout", on all nodes together. */
size_t broker_count_idle_timeouts(struct broker *broker);

/* Whether a running subscription, other than those that `ignore` (may be NULL) picks, could match a topic of
 * `topics`; NULL stands for all. `ignore` must not call the broker. */
bool broker_has_demand(struct broker *broker, const struct topic_expression *topics,
                       bool (*ignore)(void *context, const struct resource *subscription), void *context);

/* Whether the topic parts of a resource's filter, if it has any, select `topic`. For a registration, whose
 * parts are a list, one is enough. */
bool broker_covers(struct broker *broker, const struct resource *resource, const char *topic);

/* Whether any registration of `owner` covers the topic, which is not an alias. */
bool broker_has_registration(struct broker *broker, const char *owner, const char *topic);

struct report {
    struct completion completion;
    json_t *json;            /* after a success; the caller releases it */
    struct message *message; /* likewise, only from broker_peek() */
};

/* How delivery stands, on whichever node does it: an array with, for each resource, {"backlog",
 * "backlog_bytes", "delivered", "dropped": {reason: count}, "health": "ok" | "retrying" | "unreachable" |
 * "refusing", "last_error", "last_error_time"}; for a pull point also "sources", and "waiting", which is its
 * backlog with theirs. The counts start with the process. On a shared store each also has the "node" that
 * delivers it; while none answers for it, its health is "unknown". */
void broker_inspect(struct broker *broker, const struct resource_list *resources, struct report *report);

/* Makes a dead letter of the message at the head of the queue, on whichever node delivers it: {"dead_letter",
 * "message_id"}. Fails with ERROR_CONFLICT when there is none, or when `message_id` (may be NULL) is
 * another's; or with ERROR_UNAVAILABLE. */
void broker_skip(struct broker *broker, const struct resource *subscription, const char *message_id,
                 struct report *report);

/* Gives the message that a skip would take, or NULL. Fails with ERROR_UNAVAILABLE. */
void broker_peek(struct broker *broker, const struct resource *subscription, struct report *report);

/* What would become of `message`, fresh from message_new(), without publishing it: {"delivered": boolean,
 * "stopped_by": the first check that fails or null, "checks": [{"check", "passed", "detail"}]}. The checks
 * are publish, handler, topic, type, producer, precondition, selector, permission, pause and consumer. */
void broker_explain(struct broker *broker, struct resource *subscription, struct message *message,
                    struct report *report);
