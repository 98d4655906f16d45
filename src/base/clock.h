/* Time, always in milliseconds. A clock is passed in, so that tests can set it. */
#pragma once

#include <stdint.h>

#define TIME_NEVER INT64_MAX

struct clock {
    int64_t (*wall)(const struct clock *clock);   /* since 1970, UTC; may jump */
    int64_t (*steady)(const struct clock *clock); /* never jumps, and runs on while the machine sleeps */
};

extern const struct clock system_clock;

static inline int64_t clock_wall(const struct clock *clock)
{
    return clock->wall(clock);
}

static inline int64_t clock_steady(const struct clock *clock)
{
    return clock->steady(clock);
}
