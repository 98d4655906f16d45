/* A resource with nothing to deliver needs only its lease watched. Most are like that, so they are kept in a
 * tenth of an outlet's memory, and an outlet is made when a message comes. The outlets that were used last
 * stay, with their rendered envelopes. */
#pragma once

#include "core/delivery/active_queue.h"

/* Makes an outlet, or a dormant entry if that will do. */
void dormant_admit(struct shard *shard, struct resource *resource, const struct store_queue *state);

/* The queue's outlet, made now if it was dormant; NULL if the queue is not here. */
struct outlet *dormant_wake(struct shard *shard, uint64_t queue);

/* After serving an outlet. May make another one dormant. */
void dormant_consider(struct outlet *outlet);

void dormant_forget(struct shard *shard, uint64_t queue);
void dormant_forget_slots(struct shard *shard, const struct slot_set *slots);
