/* A resource with nothing to deliver needs only its lease watched. Most are like that, so they are kept in a
 * tenth of an active queue's memory, and an active queue is made when a message comes. The active queues that
 * were used last stay, with their rendered envelopes. */
#pragma once

#include "core/delivery/active_queue.h"

/* Makes an active queue, or a idle entry if that will do. */
void idle_queue_admit(struct shard *shard, struct resource *resource, const struct store_queue *state);

/* The queue's active queue, made now if it was idle; NULL if the queue is not here. */
struct active_queue *idle_queue_activate(struct shard *shard, uint64_t queue);

/* After serving an active queue. May make another one idle. */
void idle_queue_consider(struct active_queue *active);

void idle_queue_forget(struct shard *shard, uint64_t queue);
void idle_queue_forget_slots(struct shard *shard, const struct slot_set *slots);

/* The resource of an idle queue, which stays idle; or NULL. */
struct resource *idle_queue_resource(const struct shard *shard, uint64_t queue);
