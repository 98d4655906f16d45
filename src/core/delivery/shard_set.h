/* The shards of one broker, what they share, and the way to reach them from any thread.
 *
 * This is all that delivery knows of the broker: it reads the catalog, writes its progress to the store, and
 * asks for everything else through `calls`. */
#pragma once

#include "core/catalog/history.h"
#include "core/catalog/match.h"
#include "core/delivery/dead_letter_ledger.h"
#include "core/delivery/shard.h"

enum {
    SHARD_SET_MAX_SINKS = 8
};

struct publication;

/* Each returns at once, and is called on a shard's loop. */
struct shard_set_calls {
    /* Ends the resource, unless it has changed since. */
    void (*end)(struct shard_set *shards, struct resource *resource, enum end_reason reason);
    void (*suspend)(struct shard_set *shards, const struct resource *subscription);
    void (*announce)(struct shard_set *shards, const char *name, const char *const *attributes);
    void (*set_full)(struct shard_set *shards, uint64_t queue, bool full); /* see RECORD_FULL_QUEUE */
    void (*end_replay)(struct shard_set *shards,
                       const struct resource *subscription); /* unless it has changed */
    void (*publish)(struct shard_set *shards, struct publication *publication);
    void (*publish_again)(struct shard_set *shards, struct publication *publication); /* unfiltered */
};

struct shard_set {
    /* Fixed before the start. */
    const struct broker_wiring *wiring;
    struct catalog *catalog;
    const struct shard_set_calls *calls;
    struct message_cache *cache;
    struct sink *sinks[SHARD_SET_MAX_SINKS];
    size_t sink_count;
    struct shard *items; /* one for each loop */
    bool shared;         /* other nodes use the store too */

    uint64_t followed; /* `dispatched`, when the floors last followed the deliveries; the store's thread */

    /* Any thread. */
    _Atomic uint64_t dispatched;   /* every message up to this position has been posted to the shards */
    atomic_size_t waiting_targets; /* in inboxes */
    atomic_uint handovers;
    atomic_uint background_tasks; /* pool jobs and posted tasks that a stop waits for */
    atomic_bool draining;
    struct connection_budget connections;
    struct dead_letter_ledger dead_letters;
    pthread_mutex_t lock; /* for the shards' floors and the resources' last errors */
};

static inline int64_t shard_set_now(const struct shard_set *shards)
{
    return clock_wall(shards->wiring->clock);
}

static inline struct shard *shard_set_find(const struct shard_set *shards, uint64_t queue)
{
    return &shards->items[queue_id_lane(queue) % shards->wiring->loop_count];
}

/* `inboxes` has a place for each shard. This is the one for `queue`. */
static inline struct shard_inbox **shard_set_inbox(const struct shard_set *shards,
                                                   struct shard_inbox **inboxes, uint64_t queue)
{
    return &inboxes[shard_set_find(shards, queue) - shards->items];
}

void shard_set_init(struct shard_set *shards, struct catalog *catalog, const struct shard_set_calls *calls);
void shard_set_fini(struct shard_set *shards); /* after the final handover */

/* Puts a message's targets in the inboxes of their shards. */
void shard_set_dispatch(const struct shard_set *shards, struct shard_inbox **inboxes,
                        const struct match *match, uint64_t position);

/* Takes each inbox that is not NULL, and leaves NULL. */
void shard_set_post(struct shard_set *shards, struct shard_inbox **inboxes);

/* Up to where no deferred filter will look back. */
struct history_horizon shard_set_horizon(struct shard_set *shards);

/* Completes a publication that has been dispatched. While the shards are behind, one with a wide fan-out
 * completes only when they have taken it in, which slows its publisher and nobody else. */
void shard_set_complete(struct shard_set *shards, struct completion *completion, size_t message_count,
                        size_t target_count);
