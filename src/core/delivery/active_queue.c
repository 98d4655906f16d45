#include "core/delivery/active_queue.h"

#include "base/log.h"
#include "base/text.h"
#include "core/delivery/dead_letter_note.h"
#include "core/delivery/deferred_filter.h"
#include "core/delivery/idle_queue.h"
#include "core/delivery/pull_point.h"
#include "core/delivery/shard_set.h"
#include "core/delivery/shard_store.h"
#include "core/delivery/skip.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_MESSAGES = 4096,
    LEAST_WINDOW_MESSAGES = 256,
    MESSAGES_IN_ALL_WINDOWS = 512 * 1024,
    WINDOW_BYTES = 8 * 1024 * 1024,
    END_RETRY_INTERVAL = 1000,
    LONGEST_ALARM = 60000, /* so that a step of the wall clock is noticed */
    DROP_LOG_INTERVAL = 10000,
    DEAD_LETTER_LOG_INTERVAL = 1000,
    SHORT_ID_SIZE = 9,
};

static void count_drops(struct active_queue *active, enum drop_reason reason, int64_t count)
{
    static const enum metric metrics[DROP_REASONS] = {
        METRIC_DROPPED_EXPIRED, METRIC_DROPPED_QUEUE_FULL,  METRIC_DROPPED_BEST_EFFORT,
        METRIC_DROPPED_PAUSED,  METRIC_DROPPED_DEAD_LETTER, METRIC_DROPPED_FILTER_SUSPENDED,
        METRIC_DROPPED_ENDED,   METRIC_DROPPED_DAMAGED,
    };

    if (!active->resource->sampling)
        metrics_add(active->shard->set->wiring->metrics, metrics[reason], count);
    atomic_fetch_add(&resource_state_change_rare(active->resource->state)->dropped[reason], count);
    if (active->reader && reason != DROP_ENDED)
        pull_point_count_drops(active->reader, count);
}

void active_queue_count_drop(struct active_queue *active, enum drop_reason reason, uint64_t topic_hash)
{
    static const char announcements[] = TOPIC_SYSTEM_KEY("MessagesDropped");

    count_drops(active, reason, 1);
    /* Announcing a dropped announcement would go on for ever. */
    if (!active->resource->sampling && topic_hash != stable_hash(announcements, sizeof announcements - 1))
        active->unannounced[reason]++;
    shard_store_hold(active);
}

static void on_dropped(struct queue *queue, enum drop_reason reason, uint64_t topic_hash)
{
    struct active_queue *active = CONTAINER_OF(queue, struct active_queue, queue);

    active_queue_count_drop(active, reason, topic_hash);
    if (reason == DROP_DAMAGED)
        active_queue_set_health(active, active->resource->state->health,
                                "a stored message was damaged, and could not be delivered");
}

void active_queue_announce_drops(struct active_queue *active)
{
    static struct log_gate gates[DROP_REASONS];
    const struct resource *resource = active->resource;
    bool is_pull_point = resource->kind == RESOURCE_PULL_POINT;
    char id[RANDOM_ID_SIZE];

    /* A pull point's whole id is the right to send to it. */
    text_copy(id, is_pull_point ? SHORT_ID_SIZE : sizeof id, resource->id);
    for (enum drop_reason reason = 0; reason < DROP_REASONS; reason++) {
        char count[16];

        if (!active->unannounced[reason])
            continue;
        (void)snprintf(count, sizeof count, "%" PRIu32, active->unannounced[reason]);
        active->unannounced[reason] = 0;
        if (log_gate_pass(&gates[reason], DROP_LOG_INTERVAL))
            log_warning("%s %.8s dropped %s message(s): %s (logged at most every 10 s; all are counted)",
                        resource_noun(resource->kind), resource->id, count, drop_reason_name(reason));
        active->shard->set->calls->announce(
            active->shard->set, "MessagesDropped",
            (const char *const[]){is_pull_point ? "pullPoint" : "subscription", id, "reason",
                                  drop_reason_name(reason), "count", count, NULL});
    }
}

char *active_queue_add_dead_letter(struct active_queue *active, const struct message *message,
                                   const char *cause, bool insists)
{
    static struct log_gate gate;
    char *id = dead_letter_note_add(active->shard, active->resource, message, cause, insists);

    if (log_gate_pass(&gate, DEAD_LETTER_LOG_INTERVAL))
        log_warning("subscription %.8s: message %s is a dead letter: %s", active->resource->id, message->id,
                    cause);
    active_queue_count_drop(active, DROP_DEAD_LETTER, message->topic_hash);
    return id;
}

char *active_queue_dead_letter(struct active_queue *active, const struct message *message, uint32_t ticket,
                               const char *cause, bool insists)
{
    char *id = active_queue_add_dead_letter(active, message, cause, insists);

    queue_settle(&active->queue, ticket);
    shard_store_schedule(active);
    shard_store_flush(active->shard);
    return id;
}

void active_queue_count_delivered(struct active_queue *active, size_t count)
{
    metrics_add(active->shard->set->wiring->metrics, METRIC_MESSAGES_DELIVERED, (int64_t)count);
    atomic_fetch_add_explicit(&active->resource->state->delivered, (int64_t)count, memory_order_relaxed);
    active->moved = active->backlog.responsive = true;
}

void active_queue_report_received(const struct active_queue *active, const struct message *message)
{
    const struct broker_wiring *wiring = active->shard->set->wiring;

    if (wiring->received)
        wiring->received(wiring->context, active->resource, message);
}

void active_queue_set_health(struct active_queue *active, enum health health, const char *cause)
{
    struct shard_set *shards = active->shard->set;
    struct resource_state *state = active->resource->state;

    atomic_store_explicit(&state->health, health, memory_order_relaxed);
    if (!cause)
        return;
    struct rare_state *rare = resource_state_change_rare(state);
    pthread_mutex_lock(&shards->lock);
    if (!text_equal(rare->last_error, cause)) {
        free(rare->last_error);
        rare->last_error = text_duplicate(cause);
    }
    rare->last_error_time = shard_set_now(shards);
    pthread_mutex_unlock(&shards->lock);
}

static struct queue_rules rules_of(const struct resource *resource, const struct settings *settings)
{
    const struct qos_policy *policy = resource->policy;

    return (struct queue_rules){
        .order = (enum order_policy)policy->order,
        .discard = (enum discard_policy)policy->discard,
        .on_resume = (enum on_resume)policy->on_resume,
        .best_effort = resource->local || policy->event_reliability == RELIABILITY_BEST_EFFORT ||
                       policy->connection_reliability == RELIABILITY_BEST_EFFORT,
        .paused = resource->paused,
        .paused_at = resource->paused_at,
        .version = resource->version,
        .max_count = (uint64_t)policy->max_events,
        .max_bytes = (uint64_t)settings->qos_max_bytes_per_consumer,
        .max_transient_count = (uint64_t)settings->qos_best_effort_messages,
        .max_transient_bytes = (uint64_t)settings->qos_best_effort_bytes,
        .window_count = WINDOW_MESSAGES,
        .window_bytes = WINDOW_BYTES,
    };
}

static void on_alarm(struct timer *timer)
{
    struct active_queue *active = CONTAINER_OF(timer, struct active_queue, alarm);

    active->alarm_time = TIME_NEVER;
    active_queue_touch(active);
    shard_serve(active->shard);
}

struct active_queue *active_queue_new(struct shard *shard, struct resource *resource,
                                      const struct store_queue *state)
{
    struct active_queue *active = memory_new(sizeof *active);
    struct queue_rules rules = rules_of(resource, shard->set->wiring->settings);

    active->shard = shard;
    active->resource = resource_ref(resource);
    active->serial = ++shard->last_serial;
    active->alarm.fire = on_alarm;
    active->alarm_time = TIME_NEVER;
    list_init(&active->feeding);
    list_init(&active->lending);
    list_init(&active->touched);
    list_init(&active->unwritten);
    list_init(&active->holding);
    list_init(&active->unused);
    queue_init(&active->queue, &rules, state, on_dropped);
    map_put(&shard->active_queues, &resource->queue, sizeof resource->queue, active);
    if (shard->set->shared) {
        catalog_read(shard->set->catalog);
        active->said_full = catalog_queue_is_full(shard->set->catalog, resource->queue);
        catalog_unlock(shard->set->catalog);
    }
    history_replay_follow(active);
    pull_point_join(active);
    active_queue_touch(active);
    return active;
}

void active_queue_set_rules(struct active_queue *active, const struct resource *resource)
{
    struct queue_rules rules = rules_of(resource, active->shard->set->wiring->settings);

    queue_set_rules(&active->queue, &rules);
    active_queue_touch(active);
}

void active_queue_change(struct active_queue *active, struct resource *resource)
{
    struct resource *previous = active->resource;

    active->resource = resource_ref(resource);
    active->lapsed = false;
    resource->state->suspended = resource->suspended;
    if (resource->filter != previous->filter)
        resource->state->overruns = 0;
    if (!deferred_filter_take_change(active))
        active_queue_set_rules(active, resource);
    history_replay_follow(active);
    if (!text_equal(resource->consumer, previous->consumer) || !text_equal(resource->sink, previous->sink)) {
        push_free(active->push);
        active->push = NULL;
        active_queue_set_health(active, HEALTH_OK, NULL);
    }
    push_changed(active->push, previous);
    resource_unref(previous);
    active_queue_touch(active);
}

static void report(struct active_queue *active, struct amount now)
{
    struct metrics *metrics = active->shard->set->wiring->metrics;
    struct resource_state *state = active->resource->state;
    int64_t count = (int64_t)(now.count - active->reported.count);
    int64_t bytes = (int64_t)(now.bytes - active->reported.bytes);

    if (!count && !bytes && !active->reservations)
        return;
    atomic_fetch_add_explicit(&state->backlog, count - active->reservations, memory_order_relaxed);
    atomic_fetch_add_explicit(&state->backlog_bytes, bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&state->usage->bytes, bytes, memory_order_relaxed);
    metrics_add(metrics, METRIC_BACKLOG_MESSAGES, count);
    metrics_add(metrics, METRIC_BACKLOG_BYTES, bytes);
    active->reported = now;
    active->reservations = 0;
}

void active_queue_set_leftover(struct active_queue *active, struct amount now)
{
    if (!active->reader || !active->resource->ended)
        return;
    struct rare_state *rare = resource_state_change_rare(active->reader->resource->state);
    rare->leftover += (int64_t)(now.count - active->leftover.count);
    rare->leftover_bytes += (int64_t)(now.bytes - active->leftover.bytes);
    active->leftover = now;
}

static struct amount owed(const struct active_queue *active)
{
    const struct queue *queue = &active->queue;

    return (struct amount){queue->waiting.count + queue->away.count,
                           queue->waiting.bytes + queue->away.bytes};
}

static void mark_used(struct active_queue *active)
{
    active->shard->unused_count -= !list_empty(&active->unused);
    list_remove(&active->unused);
}

void active_queue_free(struct active_queue *active)
{
    struct shard *shard = active->shard;

    skip_abandon(active);
    push_free(active->push);
    history_replay_free(active, false);
    pull_point_leave(active);
    report(active, (struct amount){0});
    map_remove(&shard->active_queues, &active->resource->queue, sizeof active->resource->queue);
    list_remove(&active->touched);
    shard_store_forget(active);
    backlog_reader_cancel(active);
    mark_used(active);
    timer_stop(shard->loop, &active->alarm);
    queue_fini(&active->queue);
    resource_unref(active->resource);
    free(active);
}

static void say_full(struct active_queue *active, bool full)
{
    if (full != active->said_full)
        active->shard->set->calls->set_full(active->shard->set, active->resource->queue, full);
    active->said_full = full;
}

void active_queue_end(struct active_queue *active)
{
    uint64_t count = active->queue.waiting.count;

    count_drops(active, DROP_ENDED, (int64_t)count);
    count += active->unannounced[DROP_ENDED];
    active->unannounced[DROP_ENDED] = count < UINT32_MAX ? (uint32_t)count : UINT32_MAX;
    if (!active->resource->ends_quietly)
        active_queue_announce_drops(active);
    history_replay_free(active, true);
    say_full(active, false);
    active->leaving = false;
    active_queue_free(active);
}

void active_queue_receive(struct active_queue *active, struct message *message, uint64_t position,
                          uint32_t tie, uint64_t target)
{
    active->reservations += (target & TARGET_RESERVED) != 0;
    active->resource->state->overruns = 0;
    active_queue_touch(active);
    if (active->leaving || ((target & TARGET_REPLAYED) && active->queue.rules.best_effort))
        return;
    /* Matching does not look at leases, since the clock may yet come back. A sink gets nothing while the
     * lease is over, but a pull point keeps what its subscriptions leave. */
    if (active->reader && !(target & TARGET_REPLAYED) && message->published >= active->resource->expires) {
        active_queue_count_drop(active, DROP_ENDED, message->topic_hash);
        active->lapsed = !active->resource->ended;
        return;
    }
    queue_push(&active->queue, message, position, tie, false);
    shard_store_hold(active);
}

void active_queue_touch(struct active_queue *active)
{
    mark_used(active);
    if (list_empty(&active->touched))
        list_append(&active->shard->touched, &active->touched);
    pull_point_note_change(active);
}

const struct entry *active_queue_peek(struct active_queue *active, size_t index)
{
    /* What a pause has let pile up is sorted out when the resume reaches the queue. */
    if (active->queue.rules.paused && !active->resource->paused)
        return NULL;
    const struct entry *entry = queue_peek(&active->queue, index);

    if (!entry || !entry->unjudged)
        return entry;
    if (!active->judging)
        deferred_filter_evaluate_row(active, index);
    return NULL;
}

/* A local pause takes no position, so a message that then bypasses the journal still stands at it. */
static bool came_during_pause(const struct active_queue *active, const struct entry *entry)
{
    uint64_t paused_at = active->resource->paused_at;

    return entry->position > paused_at || (entry->position == paused_at && entry->tie && entry->missed);
}

bool active_queue_is_stopped_by_pause(struct active_queue *active)
{
    struct queue *queue = &active->queue;

    for (const struct entry *front; active->resource->paused && (front = queue_peek(queue, 0));) {
        if (came_during_pause(active, front)) {
            if (!active->resource->ended || queue_front_is_oldest(queue))
                return true;
            queue_drop_front(queue, DROP_ENDED); /* no resume will come, and earlier ones may be behind it */
        } else {
            break;
        }
    }
    return false;
}

/* A user who is over the quota of stored bytes loses the excess in the queues that are still growing. */
static void apply_quota(struct active_queue *active)
{
    const struct settings *settings = active->shard->set->wiring->settings;
    struct queue *queue = &active->queue;
    int64_t room = settings->qos_max_bytes_per_consumer;

    if (settings->limits_max_stored_bytes_per_user) {
        int64_t others = active->resource->state->usage->bytes - (int64_t)active->reported.bytes;
        int64_t left = settings->limits_max_stored_bytes_per_user - others - (int64_t)queue->away.bytes;

        if (left < room)
            room = left > 0 ? left : 0;
    }
    queue->rules.max_bytes = (uint64_t)room;
}

/* An ended subscription has nothing more for its pull point. */
static bool is_spent(struct active_queue *active)
{
    const struct queue *queue = &active->queue;

    return active->resource->ended && !queue->away.count && !deferred_filter_holds(active) &&
           (active_queue_is_stopped_by_pause(active) || (!queue->waiting.count && !active->replay));
}

static void set_alarm(struct active_queue *active, int64_t end, int64_t now)
{
    const struct resource *resource = active->resource;
    int64_t time = queue_next_event(&active->queue);

    if (end <= now || (resource->pull_point && !active->reader)) {
        if (active->end_retry <= now) {
            active->end_retry = now + END_RETRY_INTERVAL;
            active->shard->set->calls->end(active->shard->set, active->resource,
                                           end <= now ? END_EXPIRED : END_PULL_POINT_GONE);
        }
        end = active->end_retry;
    }
    if (active->scan_not_before > now)
        time = active->scan_not_before;
    if (resource->ended && deferred_filter_holds(active) && end > now + END_RETRY_INTERVAL)
        end = now + END_RETRY_INTERVAL; /* it may be spent by then */
    if (end < time)
        time = end;
    if (time == active->alarm_time)
        return;
    active->alarm_time = time;
    if (time == TIME_NEVER)
        timer_stop(active->shard->loop, &active->alarm);
    else
        timer_start(active->shard->loop, &active->alarm,
                    time - now < LONGEST_ALARM ? time - now : LONGEST_ALARM);
}

/* The more queues hold messages, the fewer each may keep in memory. */
static void share_window(struct active_queue *active)
{
    const struct shard *shard = active->shard;
    size_t share = MESSAGES_IN_ALL_WINDOWS / shard->set->wiring->loop_count / (shard->holding_count + 1);

    active->queue.rules.window_count = share < LEAST_WINDOW_MESSAGES ? LEAST_WINDOW_MESSAGES
                                       : share < WINDOW_MESSAGES     ? share
                                                                     : WINDOW_MESSAGES;
}

void active_queue_prepare(struct active_queue *active, int64_t now)
{
    apply_quota(active);
    share_window(active);
    queue_maintain(&active->queue, now);
    skip_serve(active);
}

void active_queue_conclude(struct active_queue *active, int64_t now)
{
    bool spent = !active->leaving && is_spent(active); /* first, since it may drop, or call for a scan */

    report(active, owed(active));
    active_queue_set_leftover(active, owed(active));
    if (active->leaving)
        return;
    if (active->shard->set->shared && !active->resource->local)
        say_full(active, active->queue.rules.discard == DISCARD_REJECT &&
                             (active->reported.count >= active->queue.rules.max_count ||
                              active->reported.bytes >= active->queue.rules.max_bytes));
    history_replay_conclude(active);
    backlog_reader_serve(active, now);
    shard_store_schedule(active);
    set_alarm(active, spent || active->lapsed ? now : active->resource->expires, now);
}

void active_queue_serve(struct active_queue *active)
{
    int64_t now = shard_set_now(active->shard->set);
    struct active_queue *pull_point = active->pull_state ? active : active->reader;

    if (pull_point && pull_point_is_wanted(pull_point)) {
        pull_point_serve(pull_point, now);
        return;
    }
    active_queue_prepare(active, now);
    if (active->resource->sink)
        push_serve(active);
    active_queue_conclude(active, now);
    idle_queue_consider(active);
}
