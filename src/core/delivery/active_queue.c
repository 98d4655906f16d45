#include "core/delivery/active_queue.h"

#include "base/log.h"
#include "base/text.h"
#include "core/broker_private.h"
#include "core/cluster/node_status.h"
#include "core/delivery/deferred_filter.h"
#include "core/delivery/idle_queue.h"
#include "core/delivery/pull_point.h"
#include "core/delivery/shard_store.h"
#include "core/manage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_MESSAGES = 4096,
    WINDOW_BYTES = 8 * 1024 * 1024,
    END_RETRY_INTERVAL = 1000,
    LONGEST_ALARM = 60000, /* so that a step of the wall clock is noticed */
    DROP_LOG_INTERVAL = 10000,
    SHORT_ID_SIZE = 9,
};

static void count_drops(struct outlet *outlet, enum drop_reason reason, int64_t count)
{
    static const enum metric metrics[DROP_REASONS] = {
        METRIC_DROPPED_EXPIRED, METRIC_DROPPED_QUEUE_FULL,  METRIC_DROPPED_BEST_EFFORT,
        METRIC_DROPPED_PAUSED,  METRIC_DROPPED_DEAD_LETTER, METRIC_DROPPED_FILTER_SUSPENDED,
        METRIC_DROPPED_ENDED,
    };

    if (!outlet->resource->sampling)
        metrics_add(outlet->shard->broker->wiring.metrics, metrics[reason], count);
    atomic_fetch_add(&outlet->resource->tally->dropped[reason], count);
}

void outlet_count_drop(struct outlet *outlet, enum drop_reason reason, uint64_t topic_hash)
{
    static const char announcements[] = TOPIC_SYSTEM_KEY("MessagesDropped");

    count_drops(outlet, reason, 1);
    /* Announcing a dropped announcement would go on for ever. */
    if (!outlet->resource->sampling && topic_hash != stable_hash(announcements, sizeof announcements - 1))
        outlet->unannounced[reason]++;
    progress_hold(outlet);
}

static void on_dropped(struct queue *queue, enum drop_reason reason, uint64_t topic_hash)
{
    outlet_count_drop(CONTAINER_OF(queue, struct outlet, queue), reason, topic_hash);
}

void outlet_announce_drops(struct outlet *outlet)
{
    static struct log_gate gates[DROP_REASONS];
    const struct resource *resource = outlet->resource;
    bool is_pull_point = resource->kind == RESOURCE_PULL_POINT;
    char id[RANDOM_ID_SIZE];

    /* A pull point's whole id is the right to send to it. */
    text_copy(id, is_pull_point ? SHORT_ID_SIZE : sizeof id, resource->id);
    for (enum drop_reason reason = 0; reason < DROP_REASONS; reason++) {
        char count[16];

        if (!outlet->unannounced[reason])
            continue;
        (void)snprintf(count, sizeof count, "%" PRIu32, outlet->unannounced[reason]);
        outlet->unannounced[reason] = 0;
        if (log_gate_pass(&gates[reason], DROP_LOG_INTERVAL))
            log_warning("%s %.8s dropped %s message(s): %s (logged at most every 10 s; all are counted)",
                        resource_noun(resource->kind), resource->id, count, drop_reason_name(reason));
        broker_announce(outlet->shard->broker, "MessagesDropped",
                        (const char *const[]){is_pull_point ? "pullPoint" : "subscription", id, "reason",
                                              drop_reason_name(reason), "count", count, NULL});
    }
}

void outlet_count_delivered(struct outlet *outlet, size_t count)
{
    metrics_add(outlet->shard->broker->wiring.metrics, METRIC_MESSAGES_DELIVERED, (int64_t)count);
    atomic_fetch_add_explicit(&outlet->resource->tally->delivered, (int64_t)count, memory_order_relaxed);
    outlet->moved = true;
}

void outlet_set_health(struct outlet *outlet, enum health health, const char *cause)
{
    struct broker *broker = outlet->shard->broker;
    struct tally *tally = outlet->resource->tally;

    atomic_store_explicit(&tally->health, health, memory_order_relaxed);
    if (!cause)
        return;
    pthread_mutex_lock(&broker->status_lock);
    if (!text_equal(tally->last_error, cause)) {
        free(tally->last_error);
        tally->last_error = text_duplicate(cause);
    }
    tally->last_error_time = broker_now(broker);
    pthread_mutex_unlock(&broker->status_lock);
}

static struct queue_rules rules_of(const struct resource *resource, const struct settings *settings)
{
    const struct policy *policy = &resource->policy;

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
        .max_fleeting_count = (uint64_t)settings->qos_best_effort_messages,
        .max_fleeting_bytes = (uint64_t)settings->qos_best_effort_bytes,
        .window_count = WINDOW_MESSAGES,
        .window_bytes = WINDOW_BYTES,
    };
}

static void on_alarm(struct timer *timer)
{
    struct outlet *outlet = CONTAINER_OF(timer, struct outlet, alarm);

    outlet->alarm_time = TIME_NEVER;
    outlet_touch(outlet);
    shard_serve(outlet->shard);
}

struct outlet *outlet_new(struct shard *shard, struct resource *resource, const struct store_queue *state)
{
    struct outlet *outlet = memory_new(sizeof *outlet);
    struct queue_rules rules = rules_of(resource, shard->broker->wiring.settings);

    outlet->shard = shard;
    outlet->resource = resource_ref(resource);
    outlet->serial = ++shard->last_serial;
    outlet->alarm.fire = on_alarm;
    outlet->alarm_time = TIME_NEVER;
    list_init(&outlet->feeding);
    list_init(&outlet->touched);
    list_init(&outlet->unwritten);
    list_init(&outlet->holding);
    list_init(&outlet->idle);
    queue_init(&outlet->queue, &rules, state, on_dropped);
    map_put(&shard->outlets, &resource->queue, sizeof resource->queue, outlet);
    if (shard->broker->shared) {
        catalog_read(&shard->broker->catalog);
        outlet->said_full = cluster_is_full(shard->broker, resource->queue);
        catalog_unlock(&shard->broker->catalog);
    }
    reading_join(outlet);
    outlet_touch(outlet);
    return outlet;
}

void outlet_change(struct outlet *outlet, struct resource *resource)
{
    struct queue_rules rules = rules_of(resource, outlet->shard->broker->wiring.settings);
    struct resource *previous = outlet->resource;

    outlet->resource = resource_ref(resource);
    outlet->suspending = false;
    queue_set_rules(&outlet->queue, &rules);
    push_changed(outlet->push, previous);
    resource_unref(previous);
    outlet_touch(outlet);
}

static void report(struct outlet *outlet, struct amount now)
{
    struct metrics *metrics = outlet->shard->broker->wiring.metrics;
    struct tally *tally = outlet->resource->tally;
    int64_t count = (int64_t)(now.count - outlet->reported.count);
    int64_t bytes = (int64_t)(now.bytes - outlet->reported.bytes);

    if (!count && !bytes && !outlet->pledges)
        return;
    atomic_fetch_add_explicit(&tally->backlog, count - outlet->pledges, memory_order_relaxed);
    atomic_fetch_add_explicit(&tally->backlog_bytes, bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&tally->usage->bytes, bytes, memory_order_relaxed);
    metrics_add(metrics, METRIC_BACKLOG_MESSAGES, count);
    metrics_add(metrics, METRIC_BACKLOG_BYTES, bytes);
    outlet->reported = now;
    outlet->pledges = 0;
}

void outlet_bequeath(struct outlet *outlet, struct amount now)
{
    if (!outlet->reader || !outlet->resource->ended)
        return;
    struct tally *tally = outlet->reader->resource->tally;
    tally->inherited += (int64_t)(now.count - outlet->bequeathed.count);
    tally->inherited_bytes += (int64_t)(now.bytes - outlet->bequeathed.bytes);
    outlet->bequeathed = now;
}

static struct amount owed(const struct outlet *outlet)
{
    const struct queue *queue = &outlet->queue;

    return (struct amount){queue->waiting.count + queue->away.count,
                           queue->waiting.bytes + queue->away.bytes};
}

static void end_idling(struct outlet *outlet)
{
    outlet->shard->idle_count -= !list_empty(&outlet->idle);
    list_remove(&outlet->idle);
}

void outlet_free(struct outlet *outlet)
{
    struct shard *shard = outlet->shard;

    push_free(outlet->push);
    reading_leave(outlet);
    report(outlet, (struct amount){0});
    map_remove(&shard->outlets, &outlet->resource->queue, sizeof outlet->resource->queue);
    list_remove(&outlet->touched);
    list_remove(&outlet->unwritten);
    list_remove(&outlet->holding);
    end_idling(outlet);
    timer_stop(shard->loop, &outlet->alarm);
    queue_fini(&outlet->queue);
    resource_unref(outlet->resource);
    free(outlet);
}

static void say_full(struct outlet *outlet, bool full)
{
    if (full != outlet->said_full)
        cluster_set_full(outlet->shard->broker, outlet->resource->queue, full);
    outlet->said_full = full;
}

void outlet_end(struct outlet *outlet)
{
    uint64_t count = outlet->queue.waiting.count;

    count_drops(outlet, DROP_ENDED, (int64_t)count);
    count += outlet->unannounced[DROP_ENDED];
    outlet->unannounced[DROP_ENDED] = count < UINT32_MAX ? (uint32_t)count : UINT32_MAX;
    if (!outlet->resource->local)
        outlet_announce_drops(outlet);
    say_full(outlet, false);
    outlet->leaving = false;
    outlet_free(outlet);
}

void outlet_receive(struct outlet *outlet, struct message *message, uint64_t target)
{
    outlet->pledges += (target & TARGET_PLEDGED) != 0;
    outlet_touch(outlet);
    if (outlet->leaving || ((target & TARGET_REPLAYED) && outlet->queue.rules.best_effort))
        return;
    if ((target & TARGET_UNJUDGED) && outlet_is_suspended(outlet)) {
        outlet_count_drop(outlet, DROP_FILTER_SUSPENDED, message->topic_hash);
        return;
    }
    queue_push(&outlet->queue, message, outlet->shard->position, outlet->shard->tie,
               (target & TARGET_UNJUDGED) != 0);
    progress_hold(outlet);
}

void outlet_touch(struct outlet *outlet)
{
    end_idling(outlet);
    if (list_empty(&outlet->touched))
        list_append(&outlet->shard->touched, &outlet->touched);
}

static void drop_unjudged(struct outlet *outlet, const struct entry *entry)
{
    outlet_count_drop(outlet, DROP_FILTER_SUSPENDED, entry->message->topic_hash);
    queue_judge(&outlet->queue, entry->message, false);
}

const struct entry *outlet_peek(struct outlet *outlet, size_t index)
{
    const struct entry *entry = queue_peek(&outlet->queue, index);

    while (entry && entry->unjudged && outlet_is_suspended(outlet)) {
        drop_unjudged(outlet, entry);
        entry = queue_peek(&outlet->queue, index);
    }
    if (!entry || !entry->unjudged)
        return entry;
    if (!outlet->judging)
        judge_start(outlet, index);
    return NULL;
}

/* A local pause takes no position, so a message that then bypasses the journal still stands at it. */
static bool came_during_pause(const struct outlet *outlet, const struct entry *entry)
{
    uint64_t paused_at = outlet->resource->paused_at;

    return entry->position > paused_at || (entry->position == paused_at && entry->tie && entry->missed);
}

bool outlet_is_stopped_by_pause(struct outlet *outlet)
{
    struct queue *queue = &outlet->queue;

    for (const struct entry *front; outlet->resource->paused && (front = queue_peek(queue, 0));) {
        if (came_during_pause(outlet, front)) {
            if (!outlet->resource->ended || queue_front_is_oldest(queue))
                return true;
            queue_drop_front(queue, DROP_ENDED); /* no resume will come, and earlier ones may be behind it */
        } else if (front->unjudged && outlet_is_suspended(outlet)) {
            drop_unjudged(outlet, front);
        } else {
            break;
        }
    }
    return false;
}

/* A user who is over the quota of stored bytes loses the excess in the queues that are still growing. */
static void apply_quota(struct outlet *outlet)
{
    const struct settings *settings = outlet->shard->broker->wiring.settings;
    struct queue *queue = &outlet->queue;
    int64_t room = settings->qos_max_bytes_per_consumer;

    if (settings->limits_max_stored_bytes_per_user) {
        int64_t others = outlet->resource->tally->usage->bytes - (int64_t)outlet->reported.bytes;
        int64_t left = settings->limits_max_stored_bytes_per_user - others - (int64_t)queue->away.bytes;

        if (left < room)
            room = left > 0 ? left : 0;
    }
    queue->rules.max_bytes = (uint64_t)room;
}

/* An ended subscription has nothing more for its pull point. */
static bool is_spent(struct outlet *outlet)
{
    const struct queue *queue = &outlet->queue;

    return outlet->resource->ended && !queue->away.count &&
           (outlet_is_stopped_by_pause(outlet) || !queue->waiting.count);
}

static void set_alarm(struct outlet *outlet, int64_t end, int64_t now)
{
    const struct resource *resource = outlet->resource;
    int64_t time = queue_next_event(&outlet->queue);

    if (end <= now || (resource->pull_point && !outlet->reader)) {
        if (outlet->end_retry <= now) {
            outlet->end_retry = now + END_RETRY_INTERVAL;
            manage_end_unchanged(outlet->shard->broker, outlet->resource,
                                 end <= now ? END_EXPIRED : END_PULL_POINT_GONE);
        }
        end = outlet->end_retry;
    }
    if (outlet->scan_not_before > now)
        time = outlet->scan_not_before;
    if (end < time)
        time = end;
    if (time == outlet->alarm_time)
        return;
    outlet->alarm_time = time;
    if (time == TIME_NEVER)
        timer_stop(outlet->shard->loop, &outlet->alarm);
    else
        timer_start(outlet->shard->loop, &outlet->alarm,
                    time - now < LONGEST_ALARM ? time - now : LONGEST_ALARM);
}

void outlet_prepare(struct outlet *outlet, int64_t now)
{
    apply_quota(outlet);
    queue_maintain(&outlet->queue, now);
}

void outlet_conclude(struct outlet *outlet, int64_t now)
{
    bool spent = !outlet->leaving && is_spent(outlet); /* first, since it may drop, or call for a scan */

    report(outlet, owed(outlet));
    outlet_bequeath(outlet, owed(outlet));
    if (outlet->leaving)
        return;
    if (outlet->shard->broker->shared && !outlet->resource->local)
        say_full(outlet, outlet->queue.rules.discard == DISCARD_REJECT &&
                             (outlet->reported.count >= outlet->queue.rules.max_count ||
                              outlet->reported.bytes >= outlet->queue.rules.max_bytes));
    progress_note(outlet, now);
    set_alarm(outlet, spent ? now : outlet->resource->expires, now);
}

void outlet_serve(struct outlet *outlet)
{
    int64_t now = broker_now(outlet->shard->broker);
    struct outlet *pull_point = outlet->reading ? outlet : outlet->reader;

    if (pull_point && reading_is_wanted(pull_point)) {
        reading_serve(pull_point, now);
        return;
    }
    outlet_prepare(outlet, now);
    if (outlet->resource->sink)
        push_serve(outlet);
    outlet_conclude(outlet, now);
    dormant_consider(outlet);
}
