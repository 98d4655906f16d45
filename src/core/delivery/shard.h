/* The part of the core that lives on one loop: the queues whose lane falls to it, and their delivery.
 * Only shard_post() and shards_post() may be called from another thread. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "core/delivery/destination.h"
#include "core/delivery/shard_inbox.h"

struct broker;
struct evaluator;
struct outlet;

struct shard {
    struct broker *broker;
    struct loop *loop;
    struct evaluator *evaluator;
    struct map outlets;     /* by queue id */
    struct map pull_points; /* their outlets, by resource id */
    struct map served;      /* relay.c: the pulls that other nodes have asked for */
    struct map dormant;     /* by queue id, for the resources that have no outlet */
    struct list idle;       /* outlets with nothing to do, the longest so first */
    size_t idle_count;
    struct destinations destinations;
    uint64_t position;   /* in the journal: no new message at or below it is still to come */
    uint32_t tie;        /* counts the messages that bypassed the journal since */
    uint64_t generation; /* of this node's slots */
    uint32_t last_ticket;
    uint64_t last_serial;
    bool stopped;

    struct list touched; /* outlets that are about to be served */
    bool serving;

    /* progress.c */
    struct list unwritten; /* outlets with progress for the store */
    struct list holding;   /* outlets that have had messages in memory since the last sweep */
    struct store_note *notes;
    size_t note_count;
    struct timer flush;
    struct timer sweep;
    uint64_t sweep_mark;
    uint64_t floor; /* these two also under the broker's status lock, since other shards read them */
    uint64_t floor_generation;
};

void shard_init(struct shard *shard, struct broker *broker, struct loop *loop);
void shard_fini(struct shard *shard); /* after the final handover */

/* Takes the parcel. */
void shard_post(struct shard *shard, struct parcel *parcel);

/* Takes each of the shards' parcels that is not NULL, and leaves NULL. */
void shards_post(struct broker *broker, struct parcel **parcels);

struct outlet *shard_outlet(const struct shard *shard, uint64_t queue);

/* Serves the touched outlets. Whatever enters the shard from its loop ends with this. */
void shard_serve(struct shard *shard);
