/* The tasks and timers of one thread.
 *
 * A loop does not wait by itself: net/ turns it from libuv, and unit tests turn it by hand with a clock of
 * their own. Only loop_post() may be called from another thread. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>
#include <stddef.h>

struct loop;

/* Embed a task or timer in your own struct, and get back to that with CONTAINER_OF. */
struct task {
    void (*run)(struct task *task);
    struct task *next;
};

/* Zero-initialise it and set `fire`. It fires once for each start. */
struct timer {
    void (*fire)(struct timer *timer);
    int64_t due;
    size_t place; /* in the loop's heap, from 1; 0 when not running */
};

/* `index` numbers the process's loops from 0, so that a module can keep an array of per-loop state. */
struct loop *loop_new(const struct clock *clock, size_t index);
void loop_free(struct loop *loop);
size_t loop_index(const struct loop *loop);
const struct clock *loop_clock(const struct loop *loop);

/* Runs `task` on the loop's thread, later, in the order of posting. Any thread; never blocks. */
void loop_post(struct loop *loop, struct task *task);

/* Starting a running timer moves it. Stopping a stopped one does nothing. */
void timer_start(struct loop *loop, struct timer *timer, int64_t delay);
void timer_stop(struct loop *loop, struct timer *timer);

static inline bool timer_running(const struct timer *timer)
{
    return timer->place != 0;
}

/* For whoever drives the loop. `wake` is called, on the posting thread, when a task enters an empty inbox. */
void loop_set_driver(struct loop *loop, void (*wake)(void *driver), void *driver);
void *loop_driver(const struct loop *loop);

/* Runs the tasks posted so far and the timers now due. Returns whether there were any. */
bool loop_turn(struct loop *loop);

/* How long the driver may sleep unless woken: 0 with tasks waiting, TIME_NEVER with nothing to do. */
int64_t loop_idle_time(struct loop *loop);
