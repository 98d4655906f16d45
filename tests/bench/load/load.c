#include "load.h"

#include "session.h"
#include "wire.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    PATIENCE = 60 * MICROSECONDS,
    TICK = 10000,
    WINDOW_PERIOD = MICROSECONDS / 5,
    SMALLEST_WINDOW = 4
};

struct run {
    struct load *load;
    int64_t start;
    int64_t end;
    double rate;
    int64_t period_start;
    uint64_t completed_before_period;
};

void load_init(struct load *load)
{
    load->poller = epoll_create1(0);
    load->window = SMALLEST_WINDOW;
    workload_init(&load->workload);
    ledger_init(&load->ledger, &load->workload);
    load->session = session_new(load);
}

void load_fini(struct load *load)
{
    session_free(load->session);
    ledger_fini(&load->ledger);
    workload_fini(&load->workload);
    close(load->poller);
}

void load_wait(struct load *load, int64_t since)
{
    if (now_microseconds() > since + PATIENCE)
        fail("the broker did not answer within %d s", PATIENCE / MICROSECONDS);
    poller_run(load->poller, TICK);
}

/* The window becomes what was delivered in the last period. It multiplies until messages wait about a period,
 * which fills any broker's pipeline, whether it delivers three messages a second or a million. */
static void adjust_window(struct run *run, int64_t now)
{
    if (now - run->period_start < WINDOW_PERIOD)
        return;
    struct load *load = run->load;
    uint64_t recent = load->ledger.tally.completed - run->completed_before_period;
    load->window = (load->window + recent * WINDOW_PERIOD / (uint64_t)(now - run->period_start)) / 2;
    if (load->window < SMALLEST_WINDOW)
        load->window = SMALLEST_WINDOW;
    run->period_start = now;
    run->completed_before_period = load->ledger.tally.completed;
}

/* When the next message should go out. */
static int64_t next_due(const struct run *run, int64_t now)
{
    return run->rate > 0
               ? run->start + (int64_t)((double)run->load->ledger.tally.published * MICROSECONDS / run->rate)
               : now;
}

static bool may_publish(const struct run *run)
{
    const struct load *load = run->load;
    const struct tally *tally = &load->ledger.tally;
    return session_ready(load->session) &&
           (load->no_broker || (ledger_has_room(&load->ledger) &&
                                (run->rate > 0 || tally->published - tally->completed < load->window)));
}

/* Sends what is due, and returns how long the caller may sleep. */
static int64_t publish(struct run *run, int64_t now)
{
    struct load *load = run->load;
    while (may_publish(run)) {
        int64_t due = next_due(run, now);
        if (due >= run->end)
            break;
        if (due > now)
            return due - now < TICK ? due - now : TICK;
        session_publish(load->session, ledger_publish(&load->ledger, due));
    }
    return TICK;
}

int64_t load_run(struct load *load, int64_t duration, double rate)
{
    struct tally *tally = &load->ledger.tally;
    *tally = (struct tally){0};
    struct run run = {.load = load, .rate = rate};
    session_begin_run(load->session);
    int64_t now = run.start = run.period_start = now_microseconds();
    run.end = run.start + duration;
    while (next_due(&run, now) < run.end || tally->completed < tally->published) {
        if (now > run.end + PATIENCE)
            fail("%" PRIu64 " of %" PRIu64 " messages had not reached all their consumers %d s after the run",
                 tally->published - tally->completed, tally->published, PATIENCE / MICROSECONDS);
        if (now < run.end) {
            adjust_window(&run, now);
            session_tick(load->session, now - run.start);
        }
        poller_run(load->poller, publish(&run, now));
        now = now_microseconds();
    }
    session_end_run(load->session);
    return now - run.start;
}
