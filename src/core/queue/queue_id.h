/* A queue's id, and the marks that make a message's target of it. */
#pragma once

#include <stdint.h>

/* The bits of a queue's id. The low byte is its slot; the next one its lane, which picks its loop.
 * Subscriptions to one destination share a lane, and those that feed a pull point share its slot too. */
#define QUEUE_PLACE_BITS UINT64_C(0xFFFF)
#define QUEUE_LOCAL (UINT64_C(1) << 60)
#define QUEUE_ID_BITS ((UINT64_C(1) << 61) - 1)

/* A target is a queue's id with marks. */
#define TARGET_REPLAYED (UINT64_C(1) << 61) /* read back from the journal */
#define TARGET_RESERVED                                                                                      \
    (UINT64_C(1) << 62)                     /* already counted in `backlog`, by the node that published it   \
                                             */
#define TARGET_DEFERRED (UINT64_C(1) << 63) /* its filter has yet to be evaluated */

static inline unsigned queue_id_lane(uint64_t queue)
{
    return queue >> 8 & 0xFF;
}
