#include "base/clock.h"

#include <time.h>

static int64_t read_milliseconds(clockid_t id)
{
    struct timespec now;

    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int64_t system_wall(const struct clock *clock)
{
    (void)clock;
    return read_milliseconds(CLOCK_REALTIME);
}

static int64_t system_steady(const struct clock *clock)
{
    (void)clock;
    return read_milliseconds(CLOCK_BOOTTIME);
}

const struct clock system_clock = {.wall = system_wall, .steady = system_steady};
