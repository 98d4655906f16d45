/* Giving up slots: to another node, by force, or because the broker stops. */
#pragma once

#include "core/delivery/shard_set.h"

/* On the store's thread, with the inboxes that it has yet to post. Releasing lets the requests in flight
 * finish and stores the progress; losing does not. */
void slot_handover_release(struct shard_set *shards, struct shard_inbox **inboxes,
                           const struct slot_set *slots);
void slot_handover_lose(struct shard_set *shards, struct shard_inbox **inboxes, const struct slot_set *slots);

/* Ends every active queue, local ones too, and blocks until their progress has been submitted. */
void slot_handover_everything(struct shard_set *shards, int64_t timeout);
