#include "net/reactor.h"

#include "../support/unit.h"
#include "base/memory.h"

#include <semaphore.h>
#include <time.h>

/* A task that two loops throw to each other, with a timer between the last throws. */
struct rally {
    struct reactor *reactor;
    struct task task;
    struct timer timer;
    size_t throws_left;
    sem_t over;
};

static struct loop *holder(const struct rally *rally)
{
    return reactor_loop(rally->reactor, rally->throws_left / 3 % 2);
}

static void throw_on(struct timer *timer)
{
    struct rally *rally = CONTAINER_OF(timer, struct rally, timer);

    if (--rally->throws_left)
        loop_post(holder(rally), &rally->task);
    else
        sem_post(&rally->over);
}

static void take(struct task *task)
{
    struct rally *rally = CONTAINER_OF(task, struct rally, task);

    if (rally->throws_left < 10)
        timer_start(holder(rally), &rally->timer, 1);
    else
        throw_on(&rally->timer);
}

static void count_visit(struct loop *loop, void *context)
{
    ((int *)context)[loop_index(loop)]++;
}

TEST(reactor, wakes_for_tasks_from_any_thread_and_for_timers)
{
    struct rally rally = {reactor_new(2, NULL), {.run = take}, {.fire = throw_on}, .throws_left = 600};
    int visits[2] = {0};

    sem_init(&rally.over, 0, 0);
    reactor_start(rally.reactor);
    loop_post(holder(&rally), &rally.task);
    CU_ASSERT_EQUAL(sem_timedwait(&rally.over, &(struct timespec){.tv_sec = time(NULL) + 30}), 0);
    reactor_call_each(rally.reactor, count_visit, visits);
    reactor_stop(rally.reactor);
    reactor_call_each(rally.reactor, count_visit, visits);
    CU_ASSERT(visits[0] == 2 && visits[1] == 2);
    reactor_free(rally.reactor);
    sem_destroy(&rally.over);
}

struct alarm {
    struct timer timer;
    bool rang;
};

static void ring(struct timer *timer)
{
    CONTAINER_OF(timer, struct alarm, timer)->rang = true;
}

TEST(reactor, runs_on_the_caller_until_done_or_out_of_time)
{
    struct reactor *reactor = reactor_new(1, NULL);
    struct alarm alarm = {.timer.fire = ring};

    timer_start(reactor_loop(reactor, 0), &alarm.timer, 3600000);
    CU_ASSERT_FALSE(reactor_run(reactor, &alarm.rang, 5));
    timer_start(reactor_loop(reactor, 0), &alarm.timer, 5);
    CU_ASSERT_TRUE(reactor_run(reactor, &alarm.rang, TIME_NEVER));
    reactor_free(reactor);
}
