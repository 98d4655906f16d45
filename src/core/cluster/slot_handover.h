/* Giving up slots: to another node, by force, or because the broker stops. */
#pragma once

#include "core/delivery/shard.h"

/* On the store's thread. Releasing lets the requests in flight finish and stores the progress; losing does
 * not. */
void slot_handover_release(struct broker *broker, const struct slot_set *slots);
void slot_handover_lose(struct broker *broker, const struct slot_set *slots);

/* Ends every active queue, local ones too, and blocks until their progress has been submitted. */
void slot_handover_everything(struct broker *broker, int64_t timeout);

void slot_handover_begin(struct shard *shard, struct slot_handover *handover);
