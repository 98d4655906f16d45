/* What a shard writes to the store: what its queues have done, and the sweep that trails the journal's head
 * and gives rows to what is still undelivered. */
#pragma once

#include "core/delivery/active_queue.h"

void shard_store_init(struct shard *shard);
void shard_store_start(struct shard *shard);

/* On the store's thread, after messages have been dispatched. Now and then it has the shards raise their
 * floors as far as they have delivered. */
void shard_store_follow_deliveries(struct shard_set *shards);

/* Has the next sweep look at this active queue. */
void shard_store_hold(struct active_queue *active);

/* Has the next flush write its progress. */
void shard_store_schedule(struct active_queue *active);

/* Submits its progress now, as a scan needs. */
void shard_store_write_now(struct active_queue *active);

/* Before it is freed. */
void shard_store_forget(struct active_queue *active);

/* One step of the sweep, if one is under way. */
void shard_store_continue_sweep(struct shard *shard);

/* Takes the note, to be written together with the next progress. */
void shard_store_add_note(struct shard *shard, struct store_note note);

void shard_store_end_queue(struct shard *shard, uint64_t queue);
void shard_store_flush(struct shard *shard);
void shard_store_flush_soon(struct shard *shard);

/* The last sweep, up to `position`, which every active queue must have seen. */
void shard_store_stop(struct shard *shard, uint64_t position);
