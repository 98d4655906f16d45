#include "core/delivery/push.h"

#include "base/log.h"
#include "base/text.h"
#include "core/broker_private.h"
#include "core/delivery/poison_message.h"
#include "core/delivery/shard_store.h"
#include "core/manage.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEASE_CHECK_INTERVAL = 100,
    LONGEST_RETRY_AFTER = 24 * 3600 * 1000,
    LOG_INTERVAL = 1000
};

/* One request, from asking for its turn until its outcome. */
struct flight {
    struct turn turn;
    struct delivery delivery;
    struct push *push;
    struct list link;
    uint32_t ticket;
};

struct push {
    struct outlet *outlet;
    struct sink *sink; /* NULL if this build has none of that name; the messages then wait */
    struct destination *destination;
    void *cache;
    struct flight *next; /* has, or waits for, a turn */
    struct list flights; /* sent */
    size_t flight_count;

    struct timer retry;
    struct timer pacing;
    bool batch_is_due;
    unsigned failures;
    unsigned waits; /* since the last success; requests that fail together share one */
    int64_t failing_since;
    bool ending;

    struct refusal refusal;
    size_t waiting_when_refused; /* one more can be the witness, without waiting for the retry */
    char *refusal_cause;
};

static const struct settings *settings_of(const struct push *push)
{
    return push->outlet->shard->broker->wiring.settings;
}

static uint64_t identify(const struct message *message)
{
    return stable_hash(message->id, strlen(message->id));
}

static void wake(struct push *push)
{
    outlet_touch(push->outlet);
    shard_serve(push->outlet->shard);
}

static void on_retry(struct timer *timer)
{
    wake(CONTAINER_OF(timer, struct push, retry));
}

static void on_pacing(struct timer *timer)
{
    struct push *push = CONTAINER_OF(timer, struct push, pacing);

    push->batch_is_due = true;
    wake(push);
}

static void give_up_if_due(struct push *push, int64_t failing_for)
{
    int64_t limit = settings_of(push)->delivery_give_up_after;

    if (limit && failing_for >= limit && !push->ending) {
        push->ending = true;
        manage_end_unchanged(push->outlet->shard->broker, push->outlet->resource, END_UNREACHABLE);
    } else {
        push->ending = false; /* should that write fail, the failure after the next tries again */
    }
}

static struct push *push_of(struct turn *turn)
{
    return CONTAINER_OF(turn, struct flight, turn)->push;
}

static void on_granted(struct turn *turn)
{
    outlet_touch(push_of(turn)->outlet);
}

static bool is_connected(struct turn *turn)
{
    struct flight *flight = CONTAINER_OF(turn, struct flight, turn);
    struct sink *sink = flight->push->sink;

    if (!flight->delivery.count)
        return !turn->is_probe;
    return sink->connected ? sink->connected(sink, &flight->delivery) : !turn->is_probe;
}

static void on_stalled(struct turn *turn, const char *cause, int64_t down_for)
{
    outlet_set_health(push_of(turn)->outlet, HEALTH_UNREACHABLE, cause);
    give_up_if_due(push_of(turn), down_for);
}

static void on_resume(struct turn *turn)
{
    shard_serve(push_of(turn)->outlet->shard);
}

static const struct turn_calls turn_calls = {on_granted, is_connected, on_stalled, on_resume};

static struct push *push_new(struct outlet *outlet)
{
    struct broker *broker = outlet->shard->broker;
    struct push *push = memory_new(sizeof *push);

    *push = (struct push){.outlet = outlet, .retry.fire = on_retry, .pacing.fire = on_pacing};
    for (size_t i = 0; i < broker->sink_count; i++)
        if (text_equal(broker->sinks[i]->name, outlet->resource->sink))
            push->sink = broker->sinks[i];
    push->destination = destination_acquire(&outlet->shard->destinations, outlet->resource->consumer);
    list_init(&push->flights);
    return push;
}

static void flight_free(struct flight *flight)
{
    resource_unref(flight->delivery.subscription);
    free(flight->delivery.messages);
    free(flight);
}

static void give_back_turn(struct push *push)
{
    struct flight *flight = push->next;

    if (!flight)
        return;
    push->next = NULL;
    turn_end(&flight->turn, TURN_UNUSED, NULL);
    flight_free(flight);
}

static void forget_cache(struct push *push)
{
    if (push->cache)
        push->sink->free_cache(push->cache);
    push->cache = NULL;
}

void push_free(struct push *push)
{
    if (!push)
        return;
    give_back_turn(push);
    LIST_EACH (link, &push->flights) {
        struct flight *flight = CONTAINER_OF(link, struct flight, link);

        push->sink->cancel(push->sink, &flight->delivery);
        turn_end(&flight->turn, TURN_UNUSED, NULL);
        flight_free(flight);
    }
    timer_stop(push->outlet->shard->loop, &push->retry);
    timer_stop(push->outlet->shard->loop, &push->pacing);
    forget_cache(push);
    destination_release(push->destination);
    free(push->refusal_cause);
    free(push);
}

void push_changed(struct push *push, const struct resource *previous)
{
    if (!push)
        return;
    const struct resource *subscription = push->outlet->resource;

    forget_cache(push);
    if (subscription->policy.pacing != previous->policy.pacing)
        timer_stop(push->outlet->shard->loop, &push->pacing);
    if (previous->paused && !subscription->paused) {
        timer_stop(push->outlet->shard->loop, &push->retry);
        push->failing_since = clock_steady(loop_clock(push->outlet->shard->loop));
    }
}

bool push_is_sending(const struct push *push)
{
    return push && push->flight_count;
}

bool push_is_waiting(const struct push *push)
{
    return push && (push->next || timer_running(&push->retry));
}

static size_t batch_limit(const struct push *push)
{
    const struct resource *subscription = push->outlet->resource;

    return refusal_batch_limit(&push->refusal,
                               subscription->single ? 1 : (size_t)subscription->policy.max_batch);
}

static bool has_work(const struct outlet *outlet)
{
    return outlet->queue.ready.count || queue_is_loading(&outlet->queue);
}

/* PacingInterval: a batch that is not full waits so long for more. */
static bool batch_is_due(struct push *push)
{
    const struct queue *queue = &push->outlet->queue;
    int64_t pacing = push->outlet->resource->policy.pacing;
    uint64_t count = queue->ready.count + (queue_is_loading(queue) ? queue->cold_count : 0);

    if (!pacing || push->batch_is_due || push->failures || push->refusal.limited ||
        count >= batch_limit(push) ||
        queue->window.bytes + queue->fleeting.bytes >= (uint64_t)settings_of(push)->qos_batch_bytes)
        return true;
    if (!timer_running(&push->pacing))
        timer_start(push->outlet->shard->loop, &push->pacing, pacing);
    return false;
}

static size_t flights_allowed(const struct push *push)
{
    bool troubled = push->failures || push->refusal.limited || push->refusal.strikes || push->refusal.vouched;

    return push->outlet->resource->policy.order == ORDER_ANY && !troubled
               ? (size_t)settings_of(push)->delivery_any_order_requests
               : 1;
}

static bool may_send(struct push *push)
{
    struct outlet *outlet = push->outlet;
    struct broker *broker = outlet->shard->broker;

    if (refusal_needs_witness(&push->refusal) && outlet->queue.waiting.count > push->waiting_when_refused &&
        push->waiting_when_refused == 1)
        timer_stop(outlet->shard->loop, &push->retry);
    if (!push->sink || outlet->resource->paused || outlet->leaving || broker->draining ||
        timer_running(&push->retry) || push->flight_count >= flights_allowed(push) || !has_work(outlet) ||
        !batch_is_due(push))
        return false;
    if (outlet->resource->expires != TIME_NEVER && outlet->resource->expires <= broker_now(broker))
        return false;
    if (store_leases_hold(broker->wiring.store))
        return true;
    timer_start(outlet->shard->loop, &push->retry, LEASE_CHECK_INTERVAL);
    return false;
}

static void back_off(struct push *push, int64_t retry_after)
{
    const struct settings *settings = settings_of(push);

    if (timer_running(&push->retry) && !retry_after)
        return;
    push->waits++;
    int64_t wait =
        random_backoff(push->waits, settings->delivery_first_retry, settings->delivery_longest_retry);

    if (retry_after > wait)
        wait = retry_after < LONGEST_RETRY_AFTER ? retry_after : LONGEST_RETRY_AFTER;
    push->waiting_when_refused = retry_after ? 0 : push->outlet->queue.waiting.count;
    timer_start(push->outlet->shard->loop, &push->retry, wait);
}

static void bury_if_condemned(struct push *push)
{
    struct outlet *outlet = push->outlet;
    const struct entry *front = push->refusal.vouched ? outlet_peek(outlet, 0) : NULL;

    if (!front || !refusal_condemns(&push->refusal, identify(front->message)))
        return;
    uint32_t ticket = ++outlet->shard->last_ticket;
    progress_add_note(outlet->shard, dead_letter_note(outlet->shard->broker, outlet->resource, front->message,
                                                      push->refusal_cause));
    outlet_count_drop(outlet, DROP_DEAD_LETTER, front->message->topic_hash);
    queue_take(&outlet->queue, 0, ticket);
    queue_settle(&outlet->queue, ticket);
    progress_schedule(outlet);
    progress_flush(outlet->shard);
    push->failures = push->waits = 0;
    outlet_set_health(outlet, HEALTH_OK, NULL);
}

static void fill(struct push *push, struct flight *flight)
{
    struct outlet *outlet = push->outlet;
    struct delivery *delivery = &flight->delivery;
    size_t limit = batch_limit(push);
    size_t room = (size_t)settings_of(push)->qos_batch_bytes;
    size_t bytes = 0;

    flight->ticket = ++outlet->shard->last_ticket;
    for (const struct entry *entry;
         delivery->count < limit && (entry = outlet_peek(outlet, push->refusal.witness));) {
        bytes += entry->message->parts.payload_size;
        if (delivery->count && bytes > room)
            break;
        if (!delivery->messages)
            delivery->messages =
                memory_resize(NULL, limit < outlet->queue.ready.count ? limit : outlet->queue.ready.count,
                              sizeof(struct message *));
        delivery->messages[delivery->count++] = entry->message;
        queue_take(&outlet->queue, push->refusal.witness, flight->ticket);
    }
}

static void send_flight(struct push *push)
{
    struct outlet *outlet = push->outlet;
    struct flight *flight = push->next;

    push->next = NULL;
    list_append(&push->flights, &flight->link);
    push->flight_count++;
    push->batch_is_due = false;
    timer_stop(outlet->shard->loop, &push->pacing);
    flight->delivery.loop = outlet->shard->loop;
    flight->delivery.subscription = resource_ref(outlet->resource);
    flight->delivery.cache = &push->cache;
    metrics_add(outlet->shard->broker->wiring.metrics, METRIC_DELIVERY_REQUESTS, 1);
    push->sink->send(push->sink, &flight->delivery);
}

void push_serve(struct outlet *outlet)
{
    if (!outlet->push && !has_work(outlet))
        return;
    struct push *push = outlet->push ? outlet->push : (outlet->push = push_new(outlet));

    while (may_send(push)) {
        if (!push->next) {
            push->next = memory_new(sizeof *push->next);
            push->next->push = push;
            turn_begin(&push->next->turn, push->destination, &turn_calls);
        }
        /* The backlog is read only with a turn in hand, so a host that is down costs no reading. */
        if (push->next->turn.state == TURN_WAITING)
            return;
        bury_if_condemned(push);
        fill(push, push->next);
        if (push->next->delivery.count) {
            send_flight(push);
            continue;
        }
        if (!outlet->judging && queue_is_loading(&outlet->queue))
            return;
        if (!outlet->judging && push->refusal.witness) {
            refusal_end_round(&push->refusal);
            back_off(push, 0);
        }
        break;
    }
    give_back_turn(push);
}

static void note_failure(struct push *push, enum health health, const char *cause)
{
    static struct log_gate gate;
    struct outlet *outlet = push->outlet;
    int64_t now = clock_steady(loop_clock(outlet->shard->loop));

    if (!push->failures++) {
        push->failing_since = now;
        if (health != HEALTH_UNREACHABLE && log_gate_pass(&gate, LOG_INTERVAL))
            log_warning("subscription %.8s: delivery failed, and will be tried again: %s",
                        outlet->resource->id, cause);
    }
    metrics_add(outlet->shard->broker->wiring.metrics, METRIC_DELIVERY_FAILURES, 1);
    outlet_set_health(outlet, health, cause);
    if (health == HEALTH_REFUSING)
        push->failing_since = now; /* it is alive */
    else
        give_up_if_due(push, now - push->failing_since);
}

static void note_refusal(struct push *push, const struct delivery *delivery, int64_t retry_after,
                         const char *cause)
{
    bool was_witness = push->refusal.witness != 0;
    enum refusal_step step =
        refusal_refused(&push->refusal, delivery->count, identify(delivery->messages[0]));

    note_failure(push, HEALTH_REFUSING, cause);
    if (!was_witness) {
        free(push->refusal_cause);
        push->refusal_cause = text_duplicate(cause);
    }
    if (step == REFUSAL_WAIT || retry_after)
        back_off(push, retry_after);
}

void delivery_finish(struct delivery *delivery, enum delivery_outcome outcome, int64_t retry_after,
                     const char *cause)
{
    struct flight *flight = CONTAINER_OF(delivery, struct flight, delivery);
    struct push *push = flight->push;
    struct outlet *outlet = push->outlet;

    list_remove(&flight->link);
    push->flight_count--;
    if (outcome == DELIVERY_ACCEPTED) {
        push->failures = push->waits = 0;
        refusal_accepted(&push->refusal, delivery->count);
        outlet_count_delivered(outlet, queue_settle(&outlet->queue, flight->ticket));
        outlet_set_health(outlet, HEALTH_OK, NULL);
    } else {
        queue_return(&outlet->queue, flight->ticket);
    }
    if (outcome == DELIVERY_REFUSED) {
        note_refusal(push, delivery, retry_after, cause);
    } else if (outcome != DELIVERY_ACCEPTED) {
        refusal_end_round(&push->refusal);
        note_failure(push, outcome == DELIVERY_FAILED ? HEALTH_RETRYING : HEALTH_UNREACHABLE, cause);
    }
    if (outcome == DELIVERY_FAILED)
        back_off(push, retry_after);
    turn_end(&flight->turn, outcome == DELIVERY_UNREACHABLE ? TURN_UNREACHABLE : TURN_REACHED, cause);
    flight_free(flight);
    wake(push);
}
