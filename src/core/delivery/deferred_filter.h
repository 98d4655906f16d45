/* The messages whose filters were too costly to evaluate when they were published. They wait here, in front
 * of their queues, and those that match go on in their order. On the shard's loop. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "core/message.h"
#include "core/resource.h"
#include "store/store.h"

struct active_queue;
struct shard;

struct deferred_filters {
    struct map holds;      /* by queue id */
    struct map worklists;  /* by owner */
    struct list startable; /* worklists that may have something to start */
    struct list awaited;   /* holds that pulls wait for */
    size_t bytes;
};

/* The messages that a pull waits for. */
struct deferred_wait {
    uint64_t hold; /* its serial number; 0 for none */
    uint64_t count;
    int64_t deadline;
};

void deferred_filter_init(struct deferred_filters *deferred);
void deferred_filter_fini(struct deferred_filters *deferred);

/* Each returns false if the queue is to have it at once. The message stands at the shard's `position` and
 * `tie`; the change is the active queue's new resource, whose rules wait their turn among the messages. */
bool deferred_filter_take_message(struct shard *shard, struct message *message, uint64_t target);
bool deferred_filter_take_change(struct active_queue *active);

/* For a match whose mappings are too costly for the loop. */
void deferred_filter_take_unmapped(struct active_queue *active, struct message *message, uint64_t target);

/* Whether more is on its way to this queue. */
bool deferred_filter_holds(const struct active_queue *active);

/* Starts the jobs and reads that can start. */
void deferred_filter_serve(struct shard *shard);

/* Once a second. Returns the highest position that the floor may reach, since a start finds what waited here
 * in the journal. */
uint64_t deferred_filter_sweep(struct shard *shard);

/* For a queue that has ended, and for slots that go to another node. */
void deferred_filter_forget(struct shard *shard, uint64_t queue);
void deferred_filter_forget_slots(struct shard *shard, const struct slot_set *slots);

/* A pull waits, for a few seconds at most, for what was published before it. The pull point is touched when
 * that may be over. */
struct deferred_wait deferred_filter_begin_wait(const struct active_queue *pull_point);
bool deferred_filter_must_wait(const struct active_queue *pull_point, const struct deferred_wait *wait);

/* Version 1.0 put such messages in the backlog, marked as unjudged. Evaluates the one at `index`, and then
 * serves the queue. */
void deferred_filter_evaluate_row(struct active_queue *active, size_t index);
