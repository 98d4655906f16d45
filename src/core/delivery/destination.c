#include "core/delivery/destination.h"

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "core/catalog/resource_state.h"

#include <stdlib.h>

enum {
    SLOW_AFTER = 100,
    LOG_INTERVAL = 1000
};

struct destination {
    struct destinations *all;
    char *key;
    size_t users;
    struct list waiting;
    struct list counted; /* the oldest first */
    int64_t counted_count;
    int64_t window;
    struct timer timer; /* finds slow requests, or else is the wait for the next probe */

    unsigned failures; /* 0 while it is up */
    bool probing;
    int64_t down_since;
    int64_t down_for; /* at the last failure: nobody may have tried since */
    char *cause;
};

static int64_t now_at(const struct destination *destination)
{
    return clock_steady(loop_clock(destination->all->loop));
}

static bool has_room(const struct destination *destination)
{
    if (destination->failures)
        return !destination->probing && !timer_running(&destination->timer);
    return destination->counted_count < destination->window;
}

static void count(struct destination *destination, struct turn *turn)
{
    turn->state = TURN_COUNTED;
    turn->since = now_at(destination);
    turn->is_probe = destination->failures != 0;
    destination->probing = destination->probing || turn->is_probe;
    destination->counted_count++;
    list_append(&destination->counted, &turn->link);
}

static void widen(struct destination *destination)
{
    if (destination->window < destination->all->settings->delivery_concurrency)
        destination->window++;
}

/* Returns the last turn that was granted. */
static struct turn *admit(struct destination *destination)
{
    struct turn *turn = NULL;

    while (!list_empty(&destination->waiting) && has_room(destination)) {
        turn = CONTAINER_OF(destination->waiting.next, struct turn, link);
        list_remove(&turn->link);
        count(destination, turn);
        turn->calls->granted(turn);
    }
    if ((!destination->failures || destination->probing) && !list_empty(&destination->waiting) &&
        !timer_running(&destination->timer))
        timer_start(destination->all->loop, &destination->timer, SLOW_AFTER / 2);
    return turn;
}

static void mark_up(struct destination *destination)
{
    static struct log_gate gate;

    if (log_gate_pass(&gate, LOG_INTERVAL))
        log_info("%s can be reached again", destination->key);
    metrics_add(destination->all->metrics, METRIC_DESTINATIONS_DOWN, -1);
    destination->failures = 0;
    destination->window = 1;
    timer_stop(destination->all->loop, &destination->timer);
}

static void discount_slow_turns(struct destination *destination)
{
    int64_t now = now_at(destination);

    LIST_EACH (link, &destination->counted) {
        struct turn *turn = CONTAINER_OF(link, struct turn, link);

        if (now - turn->since < SLOW_AFTER)
            break;
        if (!turn->calls->connected(turn))
            continue;
        /* A probe that connects and then hangs has still shown that the host is up. */
        if (turn->is_probe && destination->failures)
            mark_up(destination);
        destination->probing = destination->probing && !turn->is_probe;
        turn->is_probe = false;
        list_remove(link);
        turn->state = TURN_SLOW;
        destination->counted_count--;
        widen(destination);
    }
}

static void on_timer(struct timer *timer)
{
    struct destination *destination = CONTAINER_OF(timer, struct destination, timer);

    discount_slow_turns(destination);
    struct turn *granted = admit(destination);
    if (granted)
        granted->calls->resume(granted);
}

void destinations_init(struct destinations *destinations, struct loop *loop, const struct settings *settings,
                       struct metrics *metrics)
{
    *destinations = (struct destinations){.loop = loop, .settings = settings, .metrics = metrics};
}

void destinations_fini(struct destinations *destinations)
{
    map_fini(&destinations->by_key, NULL);
}

struct destination *destination_acquire(struct destinations *destinations, const char *url)
{
    char *key = destination_key(url);
    struct destination *destination = map_get_text(&destinations->by_key, key);

    if (destination) {
        free(key);
    } else {
        destination = memory_new(sizeof *destination);
        *destination =
            (struct destination){.all = destinations, .key = key, .window = 1, .timer.fire = on_timer};
        list_init(&destination->waiting);
        list_init(&destination->counted);
        map_put_text(&destinations->by_key, key, destination);
    }
    destination->users++;
    return destination;
}

const char *destination_name(const struct destination *destination)
{
    return destination->key;
}

void destination_release(struct destination *destination)
{
    if (--destination->users)
        return;
    if (destination->failures)
        metrics_add(destination->all->metrics, METRIC_DESTINATIONS_DOWN, -1);
    timer_stop(destination->all->loop, &destination->timer);
    map_remove_text(&destination->all->by_key, destination->key);
    free(destination->key);
    free(destination->cause);
    free(destination);
}

void turn_begin(struct turn *turn, struct destination *destination, const struct turn_calls *calls)
{
    *turn = (struct turn){.calls = calls, .destination = destination};
    if (list_empty(&destination->waiting) && has_room(destination)) {
        count(destination, turn);
        return;
    }
    list_append(&destination->waiting, &turn->link);
    if (destination->failures)
        calls->stalled(turn, destination->cause, destination->down_for);
    admit(destination);
}

static void mark_down(struct destination *destination, const char *cause)
{
    static struct log_gate gate;
    const struct settings *settings = destination->all->settings;

    if (!destination->failures++) {
        destination->down_since = now_at(destination);
        metrics_add(destination->all->metrics, METRIC_DESTINATIONS_DOWN, 1);
        if (log_gate_pass(&gate, LOG_INTERVAL))
            log_warning("%s cannot be reached, so its messages wait: %s", destination->key, cause);
    }
    free(destination->cause);
    destination->cause = text_duplicate(cause);
    timer_start(destination->all->loop, &destination->timer,
                random_backoff(destination->failures, settings->delivery_first_retry,
                               settings->delivery_longest_retry));

    destination->down_for = now_at(destination) - destination->down_since;
    LIST_EACH (link, &destination->waiting) {
        struct turn *turn = CONTAINER_OF(link, struct turn, link);

        turn->calls->stalled(turn, cause, destination->down_for);
    }
}

void turn_end(struct turn *turn, enum turn_result result, const char *cause)
{
    struct destination *destination = turn->destination;

    list_remove(&turn->link);
    if (turn->state == TURN_COUNTED)
        destination->counted_count--;
    if (turn->is_probe) {
        destination->probing = false;
        timer_stop(destination->all->loop, &destination->timer);
    }
    if (result == TURN_REACHED && destination->failures)
        mark_up(destination);
    if (result == TURN_REACHED)
        widen(destination);
    if (result == TURN_UNREACHABLE && (turn->is_probe || !destination->failures))
        mark_down(destination, cause);
    admit(destination);
}
