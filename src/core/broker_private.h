/* The broker's own struct, and what the core's files call on each other. Nothing outside src/core includes
 * it. */
#pragma once

#include "core/catalog/catalog.h"
#include "core/cluster/node_rpc.h"
#include "core/delivery/shard.h"
#include "core/publish.h"
#include "core/publish_recent_ids.h"

enum {
    BROKER_MAX_SINKS = 8
};

struct broker {
    /* Fixed before the start. */
    struct broker_wiring wiring;
    struct sink *sinks[BROKER_MAX_SINKS];
    size_t sink_count;
    struct shard *shards; /* one for each loop */
    char *identity;
    char origin[17]; /* of the ids of this run's messages; random, so that a restored backup repeats none */
    bool shared;

    struct catalog catalog;

    /* The store's thread. */
    struct shard_inbox **inboxes; /* for each shard */
    struct evaluator *store_evaluator;
    bool started; /* the stored catalog has been loaded */

    /* Any thread. */
    _Atomic uint64_t last_serial;
    _Atomic uint64_t dispatched;     /* every message up to this position has been posted to the shards */
    _Atomic int64_t unwritten_bytes; /* of best-effort messages that have been answered and not yet stored */
    _Atomic int64_t looked_up_bytes; /* of current messages that are on their way to a loop */
    atomic_uint handovers;
    atomic_uint background_tasks; /* pool jobs and posted tasks that a stop waits for */
    atomic_bool draining;
    atomic_bool stopping;
    _Atomic(struct observer *) observers;
    struct recent_ids recent; /* keys of best-effort messages */
    struct node_rpc rpc;

    pthread_mutex_t status_lock;
    struct map statuses;     /* kind to a map of name to JSON */
    struct map topic_counts; /* topic to uint64_t */
};

static inline int64_t broker_now(const struct broker *broker)
{
    return clock_wall(broker->wiring.clock);
}

static inline struct shard *broker_shard(const struct broker *broker, uint64_t queue)
{
    return &broker->shards[(queue >> 8 & 0xFF) % broker->wiring.loop_count];
}

/* observers.c */
void observers_note(struct broker *broker, unsigned changes);
void observers_note_end(struct broker *broker, struct resource *resource, enum end_reason reason);

/* apply.c: committed changes, on their way to the catalog and the shards. */
struct store_hooks apply_hooks(struct broker *broker);

/* Applies a change to a local resource; NULL `text` removes it. Fails as the store does on a wrong version.
 */
bool apply_local(struct broker *broker, enum resource_kind kind, const char *id, const char *text,
                 uint64_t version, struct error *error);

/* records.c */
void records_forget_current(struct broker *broker, const char *topic);

/* topics.c */
void topics_end_subscriptions(struct broker *broker, const char *topic,
                              bool only_local); /* those within it */
void topics_count_message(struct broker *broker, const char *topic);
void topics_forget_count(struct broker *broker, const char *topic);

/* manage.c. Ends the resource, unless it has changed since. */
void manage_end_unchanged(struct broker *broker, struct resource *resource, enum end_reason reason);

/* manage_inspect.c */
void manage_inspect_serve(struct node_rpc_request *request); /* takes it */

/* dead_letter.c. The caller frees the note's key and data. */
struct store_note dead_letter_note(struct broker *broker, const struct resource *subscription,
                                   const struct message *message, const char *cause);
