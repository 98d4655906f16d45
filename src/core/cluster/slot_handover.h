/* Giving up slots: to another node, by force, or because the broker stops. */
#pragma once

#include "core/delivery/shard.h"

/* On the store's thread. Releasing lets the requests in flight finish and stores the progress; losing does
 * not. */
void handover_release(struct broker *broker, const struct slot_set *slots);
void handover_lose(struct broker *broker, const struct slot_set *slots);

/* Ends every outlet, local ones too, and blocks until their progress has been submitted. */
void handover_everything(struct broker *broker, int64_t timeout);

void handover_begin(struct shard *shard, struct handover *handover);
