/* Feeds a subscription's queue from the history, a page at a time. On the shard's loop.
 *
 * While that lasts, its record has "replay": {"after", "until": positions, "began": wall time, "rewound"}. */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stddef.h>

struct active_queue;
struct shard;

/* Those of one shard, which share a budget of memory and of reads. */
struct history_replays {
    struct list all;
    struct list waiting; /* for a share of that budget */
    size_t bytes;
    size_t reads;
};

void history_replays_init(struct history_replays *replays);

/* Starts the reads that can start. */
void history_replays_serve(struct shard *shard);

/* Once a second: takes memory back from those that stand still, if others need it. */
void history_replays_sweep(struct shard *shard);

/* Begins, replaces or ends the replay, as the active queue's resource says. */
void history_replay_follow(struct active_queue *active);

/* After each round of serving: records how far it has come, and asks for the next page. */
void history_replay_conclude(struct active_queue *active);

/* Whether its next message may be long in coming, so that nobody should wait for it. */
bool history_replay_is_slow(const struct active_queue *active);

/* For an active queue that is being freed. If its subscription `has_ended`, the progress goes too. */
void history_replay_free(struct active_queue *active, bool has_ended);
