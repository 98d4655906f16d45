/* The part of the core that lives on one loop: the queues whose lane falls to it, and their delivery.
 * Only shard_post() may be called from another thread. */
#pragma once

#include "base/connection_budget.h"
#include "base/list.h"
#include "base/map.h"
#include "core/delivery/deferred_filter.h"
#include "core/delivery/destination.h"
#include "core/delivery/shard_inbox.h"

struct active_queue;
struct evaluator;
struct shard_set;

struct shard {
    struct shard_set *set;
    struct loop *loop;
    struct evaluator *evaluator;
    struct map active_queues; /* by queue id */
    struct map pull_points;   /* their active queues, by resource id */
    struct map served;        /* remote_pull.c: the pulls that other nodes have asked for */
    struct map idle_queues;   /* by queue id, for the resources that have no active queue */
    struct list unused;       /* active queues with nothing to do, the longest so first */
    size_t unused_count;
    struct destinations destinations;
    struct permit_queue permits;
    struct deferred_filters deferred;
    uint64_t position;   /* in the journal: no new message at or below it is still to come */
    uint32_t tie;        /* counts the messages that bypassed the journal since */
    uint64_t generation; /* of this node's slots */
    uint32_t last_ticket;
    uint64_t last_serial;
    bool stopped;

    struct list touched; /* active queues that are about to be served */
    bool serving;

    /* shard_store.c */
    struct list unwritten; /* active queues with progress for the store */
    struct list holding;   /* active queues that have had messages in memory since the last sweep */
    struct store_note *notes;
    size_t note_count;
    struct timer flush;
    struct timer sweep;
    uint64_t sweep_mark;
    uint64_t floor; /* these two also under the set's lock, since other shards read them */
    uint64_t floor_generation;
};

void shard_init(struct shard *shard, struct shard_set *set, struct loop *loop);
void shard_fini(struct shard *shard); /* after the final handover */

/* Takes the inbox. */
void shard_post(struct shard *shard, struct shard_inbox *inbox);

struct active_queue *shard_active_queue(const struct shard *shard, uint64_t queue);

/* Serves the touched active queues. Whatever enters the shard from its loop ends with this. */
void shard_serve(struct shard *shard);
