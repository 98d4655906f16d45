/* Bounds the memory of a replay. Deferred filters can keep the floor far behind the head, and the shards get
 * a replay only when it is complete. Past a limit, they are told which queues have more in the journal, and
 * read that a page at a time. For the store's thread. */
#pragma once

#include "core/delivery/shard_set.h"

/* Zero-initialise it. */
struct replay_budget {
    size_t bytes;
    uint64_t after; /* the positions that were left out */
    uint64_t until;
    struct map queues;
};

/* False if the message is left out. */
bool replay_budget_admit(struct replay_budget *budget, const struct shard_set *shards,
                         const struct store_message *message, const struct slot_set *slots);

/* At the end of the replay. The budget can be used again. */
void replay_budget_finish(struct replay_budget *budget, const struct shard_set *shards,
                          struct shard_inbox **inboxes);
