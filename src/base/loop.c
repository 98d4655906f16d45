#include "base/loop.h"

#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

struct loop {
    /* Set before the thread starts. */
    const struct clock *clock;
    size_t index;
    void (*wake)(void *driver);
    void *driver;

    /* Any thread: the newest task first. */
    _Atomic(struct task *) inbox;

    /* The loop's thread: a binary heap from index 1, the soonest first. */
    struct timer **heap;
    size_t timer_count;
    size_t heap_capacity;
};

struct loop *loop_new(const struct clock *clock, size_t index)
{
    struct loop *loop = memory_new(sizeof *loop);

    loop->clock = clock;
    loop->index = index;
    return loop;
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    free(loop->heap);
    free(loop);
}

size_t loop_index(const struct loop *loop)
{
    return loop->index;
}

const struct clock *loop_clock(const struct loop *loop)
{
    return loop->clock;
}

void loop_set_driver(struct loop *loop, void (*wake)(void *driver), void *driver)
{
    loop->wake = wake;
    loop->driver = driver;
}

void *loop_driver(const struct loop *loop)
{
    return loop->driver;
}

void loop_post(struct loop *loop, struct task *task)
{
    struct task *newest = atomic_load(&loop->inbox);

    do
        task->next = newest;
    while (!atomic_compare_exchange_weak(&loop->inbox, &newest, task));
    if (!newest && loop->wake)
        loop->wake(loop->driver);
}

static void put(struct loop *loop, size_t place, struct timer *timer)
{
    loop->heap[place] = timer;
    timer->place = place;
}

/* Moves `timer` from the hole at `place` to where it belongs. */
static void settle(struct loop *loop, size_t place, struct timer *timer)
{
    for (; place > 1 && loop->heap[place / 2]->due > timer->due; place /= 2)
        put(loop, place, loop->heap[place / 2]);
    for (size_t child = 2 * place; child <= loop->timer_count; place = child, child *= 2) {
        if (child < loop->timer_count && loop->heap[child + 1]->due < loop->heap[child]->due)
            child++;
        if (loop->heap[child]->due >= timer->due)
            break;
        put(loop, place, loop->heap[child]);
    }
    put(loop, place, timer);
}

void timer_start(struct loop *loop, struct timer *timer, int64_t delay)
{
    int64_t now = clock_steady(loop->clock);

    timer->due = delay > TIME_NEVER - now ? TIME_NEVER : now + (delay > 0 ? delay : 0);
    if (!timer->place) {
        timer->place = ++loop->timer_count;
        loop->heap =
            memory_reserve(loop->heap, &loop->heap_capacity, loop->timer_count + 1, sizeof(struct timer *));
    }
    settle(loop, timer->place, timer);
}

void timer_stop(struct loop *loop, struct timer *timer)
{
    if (!timer->place)
        return;
    struct timer *last = loop->heap[loop->timer_count--];
    if (last != timer)
        settle(loop, timer->place, last);
    timer->place = 0;
}

static bool run_tasks(struct loop *loop)
{
    struct task *oldest = NULL;

    for (struct task *task = atomic_exchange(&loop->inbox, NULL), *next = NULL; task; task = next) {
        next = task->next;
        task->next = oldest;
        oldest = task;
    }
    for (struct task *task = oldest, *next = NULL; task; task = next) {
        next = task->next;
        task->run(task);
    }
    return oldest != NULL;
}

bool loop_turn(struct loop *loop)
{
    bool worked = run_tasks(loop);
    int64_t now = loop->timer_count ? clock_steady(loop->clock) : 0;

    /* The count bounds the turn when a timer starts itself again with no delay. */
    for (size_t left = loop->timer_count; left && loop->timer_count && loop->heap[1]->due <= now; left--) {
        struct timer *timer = loop->heap[1];

        timer_stop(loop, timer);
        timer->fire(timer);
        worked = true;
    }
    return worked;
}

int64_t loop_idle_time(struct loop *loop)
{
    if (atomic_load(&loop->inbox))
        return 0;
    if (!loop->timer_count || loop->heap[1]->due == TIME_NEVER)
        return TIME_NEVER;
    int64_t left = loop->heap[1]->due - clock_steady(loop->clock);
    return left > 0 ? left : 0;
}
