/* A shard's dealings with the store: writing what its queues have done, reading their backlogs, and the sweep
 * that trails the journal's head and gives rows to what is still undelivered. */
#pragma once

#include "core/delivery/active_queue.h"

void progress_init(struct shard *shard);
void progress_start(struct shard *shard);

/* Has the next sweep look at this outlet. */
void progress_hold(struct outlet *outlet);

/* Has the next flush write its progress. */
void progress_schedule(struct outlet *outlet);

/* After serving: schedules the write of its progress, and runs the scan that it needs. */
void progress_note(struct outlet *outlet, int64_t now);

/* Takes the note, to be written together with the next progress. */
void progress_add_note(struct shard *shard, struct store_note note);

void progress_end_queue(struct shard *shard, uint64_t queue);
void progress_flush(struct shard *shard);

/* The last sweep, up to `position`, which every outlet must have seen. */
void progress_stop(struct shard *shard, uint64_t position);
