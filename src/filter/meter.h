/* Counts the work of one evaluation against its budget.
 *
 * Each function returns false once the budget has run out, and `overran` then stays set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    METER_BYTES_PER_STEP = 8,
    METER_NANOSECONDS_PER_STEP = 100 /* a generous guess, which turns steps into time and back */
};

/* Zero-initialise it, and set the two limits. */
struct meter {
    int64_t max_steps;
    int64_t max_time; /* of the processor, in nanoseconds, so that a busy machine fails no selector */
    int64_t steps;
    int64_t time;
    bool overran;

    int64_t next_look; /* by the monotonic clock, which is cheap to read */
    int64_t started;   /* by the thread's processor clock, which is not */
};

/* The processor time that this thread has used, in nanoseconds. */
int64_t meter_thread_time(void);

bool meter_add_steps(struct meter *meter, size_t steps);
bool meter_check_time(struct meter *meter);

/* Whether there is time to set each of `left` things against each of `right`, with no chance to stop. */
bool meter_allow_pairs(struct meter *meter, size_t left, size_t right);
