/* The part of the core that lives on one loop: the queues whose lane falls to it, and their delivery.
 * Only shard_post() and shard_post_task() may be called from another thread. */
#pragma once

#include "base/connection_budget.h"
#include "base/list.h"
#include "base/map.h"
#include "core/delivery/deferred_filter.h"
#include "core/delivery/destination.h"
#include "core/delivery/history_replay.h"
#include "core/delivery/message_cache.h"
#include "core/delivery/shard_inbox.h"

struct active_queue;
struct evaluator;
struct shard_set;

struct shard {
    struct shard_set *set;
    struct loop *loop;
    struct evaluator *evaluator;
    struct map active_queues;      /* by queue id */
    struct map pull_points;        /* their active queues, by resource id */
    struct map served;             /* remote_pull.c: the pulls that other nodes have asked for */
    struct hash_table idle_queues; /* by queue id, for the resources that have no active queue */
    struct list unused;            /* active queues with nothing to do, the longest so first */
    size_t unused_count;
    struct destinations destinations;
    struct permit_queue permits;
    struct deferred_filters deferred;
    struct history_replays replays;
    uint64_t position;   /* in the journal: no new message at or below it is still to come */
    uint32_t tie;        /* counts the messages that bypassed the journal since */
    uint64_t generation; /* of this node's slots */
    uint32_t last_ticket;
    uint64_t last_serial;
    bool stopped;

    struct list touched; /* active queues that are about to be served */
    bool serving;
    struct shard_inbox *first_inbox; /* those that have come, and have not been applied in full */
    struct shard_inbox *last_inbox;
    bool replaying; /* the first inbox brings new slots, and perhaps messages from below its `dispatched` */
    struct task next_step;
    bool next_step_is_posted;
    struct timer stall; /* while the store is behind */

    /* backlog_reader.c */
    struct list short_of_memory[CACHE_SHARES]; /* active queues, in the order of asking */
    struct timer memory_check;

    /* shard_store.c */
    struct list unwritten; /* active queues with progress for the store */
    struct list holding;   /* active queues that have had messages in memory since the last sweep */
    struct list sweeping;  /* those of them that the sweep under way has yet to reach */
    size_t unwritten_count;
    size_t holding_count; /* in both lists */
    struct store_note *notes;
    size_t note_count;
    struct timer flush;
    struct timer sweep;
    uint64_t sweep_mark;
    bool is_sweeping;
    uint64_t sweep_position;
    uint64_t sweep_generation;
    uint64_t floor; /* these two also under the set's lock, since other shards read them */
    uint64_t floor_generation;
};

void shard_init(struct shard *shard, struct shard_set *set, struct loop *loop);
void shard_fini(struct shard *shard); /* after the final handover */

/* Takes the inbox. */
void shard_post(struct shard *shard, struct shard_inbox *inbox);

/* Runs the task after all that has been posted. */
void shard_post_task(struct shard *shard, struct shard_task *task);

struct active_queue *shard_active_queue(const struct shard *shard, uint64_t queue);

/* No floor may be higher: every message up to it that was posted to this shard has reached its queues. */
uint64_t shard_floor_limit(const struct shard *shard);

/* Serves a number of the touched active queues, and leaves whatever else there is to do to later turns of the
 * loop. Whatever enters the shard from its loop ends with this. */
void shard_serve(struct shard *shard);
