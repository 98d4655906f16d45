/* What follows from the outcome of a push attempt: its messages are settled, return to the queue, or become
 * dead letters, and the subscription's health and its next retry are set. poison_message.h decides when a
 * message that keeps failing becomes a dead letter. */
#include "base/log.h"
#include "base/text.h"
#include "core/delivery/push.h"
#include "core/delivery/push_private.h"
#include "core/delivery/shard_store.h"
#include "core/handler/results.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_RETRY_AFTER = 24 * 3600 * 1000,
    LOG_INTERVAL = 1000
};

static uint64_t identify(const struct message *message)
{
    return stable_hash(message->id, strlen(message->id));
}

void push_give_up_if_due(struct push *push, int64_t failing_for)
{
    int64_t limit = settings_of(push)->delivery_give_up_after;

    if (limit && failing_for >= limit && !push->ending) {
        push->ending = true;
        push->active->shard->set->calls->end(push->active->shard->set, push->active->resource,
                                             END_UNREACHABLE);
    } else {
        push->ending = false; /* should that write fail, the failure after the next tries again */
    }
}

void push_forget_failures(struct push *push)
{
    push->failures = push->waits = 0;
    active_queue_set_health(push->active, HEALTH_OK, NULL);
}

void push_back_off(struct push *push, int64_t retry_after)
{
    const struct settings *settings = settings_of(push);

    if (timer_running(&push->retry) && !retry_after)
        return;
    push->waits++;
    int64_t wait =
        random_backoff(push->waits, settings->delivery_first_retry, settings->delivery_longest_retry);

    if (retry_after > wait)
        wait = retry_after < LONGEST_RETRY_AFTER ? retry_after : LONGEST_RETRY_AFTER;
    push->waiting_when_refused = retry_after ? 0 : push->active->queue.waiting.count;
    timer_start(push->active->shard->loop, &push->retry, wait);
}

void push_dead_letter_if_poison(struct push *push)
{
    struct active_queue *active = push->active;
    const struct entry *front = push->poison.overtaken ? active_queue_peek(active, 0) : NULL;

    if (!front || !poison_message_confirm(&push->poison, identify(front->message)))
        return;
    const struct message *message = front->message;
    uint32_t ticket = ++active->shard->last_ticket;

    queue_take(&active->queue, 0, ticket);
    free(active_queue_dead_letter(active, message, ticket, push->refusal_cause, false));
    push_forget_failures(push);
}

static void note_failure(struct push *push, enum health health, const char *cause)
{
    static struct log_gate gate;
    struct active_queue *active = push->active;
    int64_t now = clock_steady(loop_clock(active->shard->loop));

    if (!push->failures++) {
        push->failing_since = now;
        if (health != HEALTH_UNREACHABLE && log_gate_pass(&gate, LOG_INTERVAL))
            log_warning("subscription %.8s: delivery failed, and will be tried again: %s",
                        active->resource->id, cause);
    }
    metrics_add(active->shard->set->wiring->metrics, METRIC_DELIVERY_FAILURES, 1);
    active_queue_set_health(active, health, cause);
    if (health == HEALTH_REFUSING)
        push->failing_since = now; /* it is alive */
    else
        push_give_up_if_due(push, now - push->failing_since);
}

static void end_attempt(struct attempt *attempt, enum turn_result result, const char *cause)
{
    struct push *push = attempt->push;

    assert(push->attempt_count && attempt != push->next);
    list_remove(&attempt->link);
    push->attempt_count--;
    turn_end(&attempt->turn, result, cause);
    push_attempt_free(attempt);
    push_wake(push);
}

/* What an attempt that was not accepted says of its messages, and so what to do next. */
static enum poison_message_step judge_failure(struct push *push, const struct delivery *delivery,
                                              enum delivery_outcome outcome, const char *cause)
{
    int64_t max_attempts = push->active->resource->policy->max_attempts;
    uint64_t first = identify(delivery->messages[0]);

    if (max_attempts && (outcome == DELIVERY_REFUSED || outcome == DELIVERY_ERROR))
        return poison_message_failed(&push->poison, delivery->count, first, max_attempts);
    if (outcome != DELIVERY_REFUSED) {
        poison_message_end_round(&push->poison);
        return outcome == DELIVERY_UNREACHABLE ? POISON_SEND_NOW : POISON_WAIT; /* the destination waits */
    }
    if (!push->poison.trial) {
        free(push->refusal_cause);
        push->refusal_cause = text_duplicate(cause);
    }
    return poison_message_refused(&push->poison, delivery->count, first);
}

static void finish_failed(struct attempt *attempt, enum delivery_outcome outcome, int64_t retry_after,
                          const char *cause)
{
    struct push *push = attempt->push;
    enum poison_message_step step = judge_failure(push, &attempt->delivery, outcome, cause);

    note_failure(push,
                 outcome == DELIVERY_REFUSED       ? HEALTH_REFUSING
                 : outcome == DELIVERY_UNREACHABLE ? HEALTH_UNREACHABLE
                                                   : HEALTH_RETRYING,
                 cause);
    if (step == POISON_DEAD_LETTER) {
        free(active_queue_dead_letter(push->active, attempt->delivery.messages[0], attempt->ticket, cause,
                                      false));
        push_forget_failures(push);
    } else {
        queue_return(&push->active->queue, attempt->ticket);
        backlog_reader_note_failure(push->active);
    }
    if (step == POISON_WAIT || retry_after)
        push_back_off(push, retry_after);
}

/* Returns how many of the messages were not accepted. */
static size_t note_outcomes(struct active_queue *active, const struct delivery *delivery,
                            const struct message_outcome *outcomes)
{
    size_t count = 0;

    for (size_t i = 0; i < delivery->count; i++) {
        if (!outcomes || (!outcomes[i].refusal && !outcomes[i].expired)) {
            active_queue_report_received(active, delivery->messages[i]);
            continue;
        }
        if (outcomes[i].refusal)
            free(active_queue_add_dead_letter(active, delivery->messages[i], outcomes[i].refusal, false));
        else
            active_queue_count_drop(active, DROP_EXPIRED, delivery->messages[i]->topic_hash);
        count++;
    }
    return count;
}

static void finish(struct delivery *delivery, enum delivery_outcome outcome, int64_t retry_after,
                   const char *cause, const struct message_outcome *outcomes)
{
    struct attempt *attempt = CONTAINER_OF(delivery, struct attempt, delivery);
    struct push *push = attempt->push;
    struct active_queue *active = push->active;

    if (outcome == DELIVERY_ACCEPTED) {
        push_forget_failures(push);
        poison_message_accepted(&push->poison, delivery->count);
        size_t dropped = note_outcomes(active, delivery, outcomes);
        size_t settled = queue_settle(&active->queue, attempt->ticket);

        active_queue_count_delivered(active, settled > dropped ? settled - dropped : 0);
        if (dropped) {
            shard_store_schedule(active);
            shard_store_flush(active->shard);
        }
    } else {
        finish_failed(attempt, outcome, retry_after, cause);
    }
    end_attempt(attempt, outcome == DELIVERY_UNREACHABLE ? TURN_UNREACHABLE : TURN_REACHED, cause);
}

void delivery_finish_handled(struct delivery *delivery, struct handler_result *results, size_t count)
{
    struct attempt *attempt = CONTAINER_OF(delivery, struct attempt, delivery);

    assert(count && count <= delivery->count);
    attempt->results =
        results_publish(attempt->push->active, attempt->push->receipts, delivery, results, count);
}

/* Puts them under a ticket of their own. A handler has no other attempt, so they are the first taken. */
static uint32_t detach_first(struct delivery *delivery, size_t count)
{
    struct active_queue *active = CONTAINER_OF(delivery, struct attempt, delivery)->push->active;
    uint32_t ticket = ++active->shard->last_ticket;

    assert(active->queue.taken.count == delivery->count);
    queue_retake(&active->queue, count, ticket);
    delivery->count -= count;
    memmove(delivery->messages, delivery->messages + count, delivery->count * sizeof(struct message *));
    return ticket;
}

void push_end_first(struct delivery *delivery, size_t count)
{
    struct push *push = CONTAINER_OF(delivery, struct attempt, delivery)->push;

    push_forget_failures(push);
    poison_message_accepted(&push->poison, count);
    active_queue_count_delivered(push->active,
                                 queue_settle(&push->active->queue, detach_first(delivery, count)));
}

void push_end_first_as_dead_letter(struct delivery *delivery, const char *cause)
{
    struct push *push = CONTAINER_OF(delivery, struct attempt, delivery)->push;
    const struct message *message = delivery->messages[0];

    push->poison = (struct poison_message){0};
    push_forget_failures(push);
    active_queue_set_health(push->active, HEALTH_OK, cause);
    free(active_queue_dead_letter(push->active, message, detach_first(delivery, 1), cause, false));
}

void push_end_rest(struct delivery *delivery, const char *cause)
{
    struct attempt *attempt = CONTAINER_OF(delivery, struct attempt, delivery);

    if (cause) {
        delivery_finish(delivery, DELIVERY_FAILED, 0, cause);
        return;
    }
    queue_return(&attempt->push->active->queue, attempt->ticket);
    end_attempt(attempt, TURN_REACHED, NULL);
}

void delivery_finish(struct delivery *delivery, enum delivery_outcome outcome, int64_t retry_after,
                     const char *cause)
{
    finish(delivery, outcome, retry_after, cause, NULL);
}

void delivery_finish_each(struct delivery *delivery, const struct message_outcome *outcomes)
{
    finish(delivery, DELIVERY_ACCEPTED, 0, NULL, outcomes);
}
