/* The processor clock costs a system call, so the monotonic one decides when to read it: not at all in the
 * first 20 microseconds, and then at intervals that grow with the time used. */
#include "filter/meter.h"

#include <time.h>

enum {
    UNTIMED_NANOSECONDS = 20000, /* most evaluations end sooner, and never pay for the processor clock */
    NANOSECONDS_PER_PAIR = 4
};

static int64_t nanoseconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t meter_thread_time(void)
{
    return nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}

bool meter_add_steps(struct meter *meter, size_t steps)
{
    meter->steps += (int64_t)steps;
    meter->overran |= meter->steps > meter->max_steps;
    return !meter->overran;
}

bool meter_check_time(struct meter *meter)
{
    int64_t now = nanoseconds(CLOCK_MONOTONIC);

    if (now < meter->next_look)
        return !meter->overran;
    if (meter->next_look) {
        int64_t used = meter_thread_time();
        if (!meter->started)
            meter->started = used;
        meter->time = used - meter->started;
        meter->overran |= meter->time > meter->max_time;
    }
    meter->next_look = now + UNTIMED_NANOSECONDS + meter->time / 8;
    return !meter->overran;
}

bool meter_allow_pairs(struct meter *meter, size_t left, size_t right)
{
    meter->overran |= (double)left * (double)right * NANOSECONDS_PER_PAIR > (double)meter->max_time;
    return !meter->overran;
}
