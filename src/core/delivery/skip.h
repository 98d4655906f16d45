/* An operator's order to make a dead letter of the message at the head of a queue.
 *
 * The head is the first message in flight, or else the next to be sent. If that is still in the store, or its
 * selector has yet to be judged, the order waits for it, for a limited time. A queue takes one at a time.
 * An order that only looks at the head waits likewise, and gives way to any later one. */
#pragma once

#include "core/delivery/active_queue.h"
#include "core/manage.h"

/* Any thread. Ends as broker_skip() or broker_peek() does; with ERROR_UNAVAILABLE if this node does not run
 * the queue. */
void skip_start(struct shard_set *shards, uint64_t queue, bool only_looks, const char *message_id,
                struct report *report);

/* For the active queue, when it is served and before it is freed. Each does nothing if no order waits. */
void skip_serve(struct active_queue *active);
void skip_abandon(struct active_queue *active);
