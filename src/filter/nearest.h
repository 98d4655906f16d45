/* Picks the name that a person most likely meant. Private to src/filter. */
#pragma once

#include "base/text.h"

struct nearest {
    const char *wanted;
    const char *best; /* NULL until something is offered */
    size_t distance;
};

/* Keeps `answer` if `spelling` is the closest so far. */
static inline void nearest_offer(struct nearest *nearest, const char *spelling, const char *answer)
{
    size_t distance = text_distance(nearest->wanted, spelling);

    if (!nearest->best || distance < nearest->distance) {
        nearest->best = answer;
        nearest->distance = distance;
    }
}
