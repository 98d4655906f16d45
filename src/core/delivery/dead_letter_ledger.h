/* How many bytes of dead letters each user has. They count in the user's stored bytes. Any thread.
 *
 * A new letter is charged at once. What expires, is purged, or was written by another node or an earlier run
 * shows with the next count, which reads all letters a page at a time. A count also removes unused bodies. */
#pragma once

#include "base/recent_ids.h"

struct dead_letter_note;
struct shard_set;
struct usage;

struct dead_letter_ledger {
    struct shard_set *shards;
    struct recent_ids written; /* bodies, by each shard */

    pthread_mutex_t lock;
    struct map accounts; /* by owner */
    bool counting;
    bool outdated;      /* since the running count began */
    int64_t next_count; /* steady time */
};

void dead_letter_ledger_init(struct dead_letter_ledger *ledger, struct shard_set *shards);
void dead_letter_ledger_fini(struct dead_letter_ledger *ledger); /* once the store has stopped */

/* False, with nothing charged, when the letter would take its owner past the limit and nobody `insists`. */
bool dead_letter_ledger_charge(struct dead_letter_ledger *ledger, struct usage *usage,
                               const struct dead_letter_note *note, bool insists);

/* Starts a count: now, or only if one is due. Both return at once. */
void dead_letter_ledger_count(struct dead_letter_ledger *ledger);
void dead_letter_ledger_count_if_due(struct dead_letter_ledger *ledger);
