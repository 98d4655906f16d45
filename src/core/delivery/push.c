/* Push delivery: the requests that carry one subscription's messages to its consumer.
 *
 * An attempt first waits for a turn at the consumer's host (destination.h) and for an outbound connection.
 * Only then does it take a batch from the front of the queue, under a ticket, and give it to the sink. The
 * messages stay in the queue meanwhile. If the consumer accepts them, the ticket is settled and they leave;
 * otherwise they return to their places, and the next attempt follows a wait that doubles. One attempt is in
 * flight at a time, which keeps the order, unless the subscription has AnyOrder and no recent failure.
 * push_outcome.c acts on how an attempt ended. Nothing is sent while the subscription is paused, its slot is
 * being handed over, or this node's leases may have run out. */
#include "core/delivery/push.h"

#include "base/text.h"
#include "core/delivery/active_queue.h"
#include "core/delivery/push_private.h"
#include "core/delivery/shard_set.h"
#include "core/handler/receipts.h"
#include "core/handler/results.h"

#include <assert.h>
#include <stdlib.h>

enum {
    LEASE_CHECK_INTERVAL = 100
};

void push_wake(struct push *push)
{
    active_queue_touch(push->active);
    shard_serve(push->active->shard);
}

static void on_retry(struct timer *timer)
{
    push_wake(CONTAINER_OF(timer, struct push, retry));
}

static void on_pacing(struct timer *timer)
{
    struct push *push = CONTAINER_OF(timer, struct push, pacing);

    push->batch_is_due = true;
    push_wake(push);
}

static struct push *push_of(struct turn *turn)
{
    return CONTAINER_OF(turn, struct attempt, turn)->push;
}

static void on_granted(struct turn *turn)
{
    active_queue_touch(push_of(turn)->active);
}

static bool is_connected(struct turn *turn)
{
    struct attempt *attempt = CONTAINER_OF(turn, struct attempt, turn);
    struct sink *sink = attempt->push->sink;

    if (!attempt->delivery.count)
        return !turn->is_probe;
    if (attempt->results)
        return true;
    return sink->connected ? sink->connected(sink, &attempt->delivery) : !turn->is_probe;
}

static void on_stalled(struct turn *turn, const char *cause, int64_t down_for)
{
    active_queue_set_health(push_of(turn)->active, HEALTH_UNREACHABLE, cause);
    push_give_up_if_due(push_of(turn), down_for);
}

static void on_resume(struct turn *turn)
{
    shard_serve(push_of(turn)->active->shard);
}

static const struct turn_calls turn_calls = {on_granted, is_connected, on_stalled, on_resume};

static void on_permitted(struct permit *permit)
{
    on_granted(&CONTAINER_OF(permit, struct attempt, permit)->turn);
}

static void on_permits_polled(struct permit *permit)
{
    on_resume(&CONTAINER_OF(permit, struct attempt, permit)->turn);
}

static const struct permit_calls permit_calls = {on_permitted, on_permits_polled};

static struct push *push_new(struct active_queue *active)
{
    struct shard_set *shards = active->shard->set;
    struct push *push = memory_new(sizeof *push);

    *push = (struct push){.active = active, .retry.fire = on_retry, .pacing.fire = on_pacing};
    for (size_t i = 0; i < shards->sink_count; i++)
        if (text_equal(shards->sinks[i]->name, active->resource->sink))
            push->sink = shards->sinks[i];
    push->destination = destination_acquire(&active->shard->destinations, active->resource->consumer);
    push->flow = permit_flow_acquire(&active->shard->permits, active->resource->owner,
                                     destination_name(push->destination));
    push->receipts = active->resource->handler.exists ? receipts_new(active) : NULL;
    list_init(&push->attempts);
    return push;
}

void push_attempt_free(struct attempt *attempt)
{
    permit_end(&attempt->permit);
    resource_unref(attempt->delivery.subscription);
    free(attempt->delivery.messages);
    free(attempt);
}

static void give_back_turn(struct push *push)
{
    struct attempt *attempt = push->next;

    if (!attempt)
        return;
    push->next = NULL;
    turn_end(&attempt->turn, TURN_UNUSED, NULL);
    push_attempt_free(attempt);
}

static void forget_cache(struct push *push)
{
    if (push->cache)
        push->sink->free_cache(push->cache);
    push->cache = NULL;
}

static void cancel_attempts(struct push *push)
{
    give_back_turn(push);
    LIST_EACH (link, &push->attempts) {
        struct attempt *attempt = CONTAINER_OF(link, struct attempt, link);

        if (attempt->results)
            results_abandon(attempt->results);
        else
            push->sink->cancel(push->sink, &attempt->delivery);
        queue_return(&push->active->queue, attempt->ticket);
        turn_end(&attempt->turn, TURN_UNUSED, NULL);
        push_attempt_free(attempt);
    }
    list_init(&push->attempts);
    push->attempt_count = 0;
}

void push_restart(struct push *push)
{
    if (!push)
        return;
    cancel_attempts(push);
    timer_stop(push->active->shard->loop, &push->retry);
    push->poison = (struct poison_message){0};
    if (push->active->resource->state->health != HEALTH_UNREACHABLE)
        push_forget_failures(push);
}

void push_free(struct push *push)
{
    if (!push)
        return;
    cancel_attempts(push);
    timer_stop(push->active->shard->loop, &push->retry);
    timer_stop(push->active->shard->loop, &push->pacing);
    forget_cache(push);
    permit_flow_release(push->flow);
    destination_release(push->destination);
    receipts_free(push->receipts);
    free(push->refusal_cause);
    free(push);
}

void push_changed(struct push *push, const struct resource *previous)
{
    if (!push)
        return;
    const struct resource *subscription = push->active->resource;

    forget_cache(push);
    if (subscription->policy->pacing != previous->policy->pacing)
        timer_stop(push->active->shard->loop, &push->pacing);
    if (subscription->policy->max_attempts != previous->policy->max_attempts) {
        push->poison = (struct poison_message){0};
        timer_stop(push->active->shard->loop, &push->retry);
    }
    if (previous->handler.retired && !subscription->handler.retired)
        push_forget_failures(push);
    if (previous->paused && !subscription->paused) {
        timer_stop(push->active->shard->loop, &push->retry);
        push->failing_since = clock_steady(loop_clock(push->active->shard->loop));
    }
}

bool push_is_sending(const struct push *push)
{
    return push && push->attempt_count;
}

bool push_is_waiting(const struct push *push)
{
    return push && (push->next || timer_running(&push->retry));
}

bool push_is_on_trial(const struct push *push)
{
    return push && push->poison.trial;
}

static size_t batch_limit(const struct push *push)
{
    const struct resource *subscription = push->active->resource;

    return poison_message_batch_limit(&push->poison,
                                      subscription->single ? 1 : (size_t)subscription->policy->max_batch);
}

static bool has_work(const struct active_queue *active)
{
    return queue_ready_count(&active->queue) || queue_is_loading(&active->queue);
}

/* PacingInterval: a batch that is not full waits so long for more. */
static bool batch_is_due(struct push *push)
{
    const struct queue *queue = &push->active->queue;
    int64_t pacing = push->active->resource->policy->pacing;
    uint64_t count = queue_ready_count(queue) + (queue_is_loading(queue) ? queue->cold_count : 0);

    if (!pacing || push->batch_is_due || push->failures || push->poison.limited ||
        queue->replay.added < queue->replay.until || count >= batch_limit(push) ||
        queue->window.bytes + queue->transient.bytes >= (uint64_t)settings_of(push)->qos_batch_bytes)
        return true;
    if (!timer_running(&push->pacing))
        timer_start(push->active->shard->loop, &push->pacing, pacing);
    return false;
}

static size_t attempts_allowed(const struct push *push)
{
    bool troubled = push->failures || push->poison.limited || push->poison.refusals || push->poison.overtaken;

    return push->active->resource->policy->order == ORDER_ANY && !troubled && !push->receipts
               ? (size_t)settings_of(push)->delivery_any_order_requests
               : 1;
}

static bool may_send(struct push *push)
{
    struct active_queue *active = push->active;
    struct shard_set *shards = active->shard->set;

    if (poison_message_needs_trial(&push->poison) &&
        active->queue.waiting.count > push->waiting_when_refused && push->waiting_when_refused == 1)
        timer_stop(active->shard->loop, &push->retry);
    if (!push->sink || active->resource->paused || active->resource->handler.retired || active->leaving ||
        shards->draining || timer_running(&push->retry) || push->attempt_count >= attempts_allowed(push) ||
        !has_work(active) || !batch_is_due(push))
        return false;
    if (active->resource->expires != TIME_NEVER && active->resource->expires <= shard_set_now(shards))
        return false;
    if (store_leases_hold(shards->wiring->store))
        return true;
    timer_start(active->shard->loop, &push->retry, LEASE_CHECK_INTERVAL);
    return false;
}

/* The next message to send. Those before it whose results a handler has published already are settled. */
static const struct entry *peek_unhandled(struct push *push)
{
    struct active_queue *active = push->active;
    const struct entry *entry;

    while ((entry = active_queue_peek(active, push->poison.trial)) && push->receipts &&
           receipts_redeem(push->receipts, entry)) {
        queue_take(&active->queue, push->poison.trial, ++active->shard->last_ticket);
        queue_settle(&active->queue, active->shard->last_ticket);
    }
    return entry;
}

bool push_prepare_skip(struct active_queue *active)
{
    if (!active->resource->handler.exists)
        return true;
    struct push *push = active->push ? active->push : (active->push = push_new(active));

    if (push->attempt_count)
        return !CONTAINER_OF(push->attempts.next, struct attempt, link)->results;
    receipts_prepare(push->receipts);
    peek_unhandled(push);
    return true;
}

static void fill(struct push *push, struct attempt *attempt)
{
    struct active_queue *active = push->active;
    struct delivery *delivery = &attempt->delivery;
    size_t limit = batch_limit(push);
    size_t ready = queue_ready_count(&active->queue);
    size_t room = (size_t)settings_of(push)->qos_batch_bytes;
    size_t bytes = 0;

    if (push->receipts)
        receipts_prepare(push->receipts);
    attempt->ticket = ++active->shard->last_ticket;
    for (const struct entry *entry; delivery->count < limit && (entry = peek_unhandled(push));) {
        bytes += message_size(entry->message);
        if (delivery->count && bytes > room)
            break;
        if (!delivery->messages)
            delivery->messages = memory_resize(NULL, limit < ready ? limit : ready, sizeof(struct message *));
        delivery->messages[delivery->count++] = entry->message;
        queue_take(&active->queue, push->poison.trial, attempt->ticket);
    }
}

static void send_attempt(struct push *push)
{
    struct active_queue *active = push->active;
    struct attempt *attempt = push->next;

    assert(attempt->delivery.count <= batch_limit(push));
    assert(!push->attempt_count || active->resource->policy->order == ORDER_ANY);
    assert(!active->resource->paused && !active->leaving);
    push->next = NULL;
    list_append(&push->attempts, &attempt->link);
    push->attempt_count++;
    push->batch_is_due = false;
    timer_stop(active->shard->loop, &push->pacing);
    attempt->delivery.loop = active->shard->loop;
    attempt->delivery.subscription = resource_ref(active->resource);
    attempt->delivery.cache = &push->cache;
    metrics_add(active->shard->set->wiring->metrics, METRIC_DELIVERY_REQUESTS, 1);
    push->sink->send(push->sink, &attempt->delivery);
}

void push_serve(struct active_queue *active)
{
    if (!active->push && !has_work(active))
        return;
    struct push *push = active->push ? active->push : (active->push = push_new(active));

    while (may_send(push)) {
        if (!push->next) {
            push->next = memory_new(sizeof *push->next);
            push->next->push = push;
            turn_begin(&push->next->turn, push->destination, &turn_calls);
        }
        /* The backlog is read only with a turn in hand, so a host that is down costs no reading. */
        if (push->next->turn.state == TURN_WAITING ||
            !permit_ask(&push->next->permit, push->flow, &permit_calls))
            return;
        push_dead_letter_if_poison(push);
        fill(push, push->next);
        if (push->next->delivery.count) {
            send_attempt(push);
            continue;
        }
        if (active->backlog.state == READER_WAITING || history_replay_is_slow(active))
            break;
        if (!active->judging && queue_is_loading(&active->queue))
            return;
        if (!active->judging && push->poison.trial) {
            poison_message_end_round(&push->poison);
            push_back_off(push, 0);
        }
        break;
    }
    give_back_turn(push);
}
