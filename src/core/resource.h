/* A subscription, pull point or publisher registration, as it was at one moment. A change makes a new
 * `struct resource`, so one that you hold never changes, and any thread may read it.
 *
 * Front ends describe a resource as a JSON record, which is also what is stored. Every member is optional:
 *
 *   "id"          only to create it: 32 hexadecimal digits that cannot be guessed; ERROR_CONFLICT if taken
 *   "owner"       user name
 *   "expires"     wall time in milliseconds; absent for never
 *   "filter"      [{"kind": K, "text": "...", "dialect": URI, "namespaces": {"prefix": URI}}], all of which
 *                 must hold. K is "topic", "selector", "precondition", "type" (text is {uri}local),
 *                 "producer" (an address), "camera" (a name), "changes" (any text; see HEADER_NO_CHANGE),
 *                 "action" (see catalog/action_filter.h) or "not_from" (a HEADER_ORIGIN that it must
 *                 not have). For a registration, its topics
 *                 "constraints" is a selector joined from many. A "priority" or "lifetime" always holds, and
 *                 gives the messages that its text selects its "value", in this queue alone
 *   "policy"      {"OrderPolicy": "FifoOrder", ...}
 *   "paused"      true; false also revives a suspended filter
 *   "consumer"    the URL that a subscription's messages go to
 *   "sink"        name of the sink that sends there
 *   "driver"      a name: it is delivered where broker_drives() holds for that, on broker_loop_for() that
 *   "single"      true when a request can carry only one message
 *   "pull_point"  instead of a sink: the id of the pull point that reads this subscription, and ends it
 *   "local"       true: kept in this node's memory only. A pull point's subscriptions inherit it
 *   "one_copy"    true: a pull point gives a message once, however many of its subscriptions match it
 *   "ends_quietly" true: what it holds goes with it, and no system event tells of its end. Inherited likewise
 *   "idle_timeout" milliseconds without a pull after which a pull point ends. The node that runs it counts
 *                 them in memory, from 0 again after a restart or a change of node
 *   "sampling"    true: its reader expects gaps, so its drops show in its own state and nowhere else
 *   "form"        the front end's own: versions, reference parameters and so on
 *
 * The core adds "created", "queue", "defaults" (the policy of its pull point or topic), "paused_at",
 * "suspended", "ended", "replay" (core/delivery/history_replay.h), and "former_filters" and "filter_since"
 * (core/catalog/history.c). */
#pragma once

#include "base/random.h"
#include "core/qos.h"

#include <jansson.h>
#include <stdatomic.h>

enum resource_kind {
    RESOURCE_SUBSCRIPTION,
    RESOURCE_PULL_POINT,
    RESOURCE_REGISTRATION,
    RESOURCE_KINDS
};

struct compiled_filter;
struct resource_state;

/* The record's "handler": {"rank", "in_front", "retired"}. See core/handler.h. */
struct handler_role {
    int32_t rank; /* the lowest goes first */
    bool exists;
    bool in_front; /* the readers of its topics get only its results */
    bool retired;  /* its section has gone: it gets no more messages, and those that it has wait */
};

/* There may be a million, so mind its size. */
struct resource {
    const char *owner; /* this and the next three may be NULL */
    const char *consumer;
    const char *sink;
    const char *pull_point;
    int64_t created;
    int64_t expires;                 /* or TIME_NEVER */
    const struct qos_policy *policy; /* in force, complete */
    enum resource_kind kind;
    int32_t idle_timeout; /* 0 for none */
    struct handler_role handler;

    /* The core's own. */
    uint64_t queue;
    uint64_t version;
    uint64_t paused_at;
    uint64_t filter_since; /* the position at which its filter last changed; 0 if it never did */
    uint64_t replay_until; /* it is being given the history up to this position; or 0 */
    struct compiled_filter *filter;
    struct resource_state *state;
    const char *outline; /* of its record (core/catalog/record_packing.h) */
    atomic_uint references;
    bool ended;       /* for all callers; it remains only until its pull point has read what it holds */
    bool batch_asked; /* MaximumBatchSize is not just the broker's default, so it limits pulls too */

    bool paused;
    bool suspended; /* its selector overran the time budget */
    bool single;
    bool local;
    bool one_copy;
    bool ends_quietly;
    bool sampling;
    bool on_demand;          /* a registration whose form has "demand": true */
    bool has_literal_topics; /* see topic_expression_is_literal() */
    char id[RANDOM_ID_SIZE];
    char texts[]; /* the values of its record, and then the strings above */
};

struct resource *resource_ref(struct resource *resource);
void resource_unref(struct resource *resource);

/* The whole record, parsed anew; the caller releases it. */
json_t *resource_record(const struct resource *resource);

/* Only its "form", which costs less; NULL if it has none. */
json_t *resource_form(const struct resource *resource);

/* A quick test, without regard to case. False only if no string of the record but the consumer's address has
 * `text`, which holds nothing that JSON escapes. */
bool resource_may_mention(const struct resource *resource, const char *text);

/* The owner of a declared subscription is this and its name. No user's name has a colon. */
#define DECLARED_OWNER "config:"

/* Such as "consumer erp"; NULL unless a section of the configuration keeps it. */
const char *resource_declared_name(const struct resource *resource);

/* A byte, at first 0, for what its sink learns of the consumer. It outlasts changes, and is not stored. */
atomic_uchar *resource_sink_memo(const struct resource *resource);

/* "subscription", "pull point" or "registration", for sentences. */
const char *resource_noun(enum resource_kind kind);

/* Those that its literal topics have, as an array; NULL if there are none. */
json_t *resource_unknown_prefixes(const struct resource *resource);
