/* Deferring changes when a filter is evaluated, and nothing else. So a queue never sees a message that has
 * yet to be evaluated, and gets its matches and its changes of rules in the order in which they came.
 *
 * The first deferred message for a subscription puts a hold on it. Until the hold is empty, all that comes
 * for that subscription waits too, as candidates in its owner's worklist. A worklist has one job on the pool
 * at a time, which works from the front, so owners take turns and one document serves all the candidates of a
 * message. A message that does not match costs no queue and no write.
 *
 * Nothing is stored for what waits. The journal has the message, with a mark on each deferred target, and the
 * floor stays below it, so the next run or node is given it again. The journal also takes what does not fit
 * in memory (deferred_journal.c). */
#include "core/delivery/deferred_private.h"

#include "base/text.h"
#include "core/delivery/idle_queue.h"

#include <stdlib.h>

enum {
    FULL_WORKLISTS = 4, /* what all of a shard's may hold together, beyond one message each */
    LONGEST_PULL_WAIT = 5000
};

void deferred_filter_init(struct deferred_filters *deferred)
{
    list_init(&deferred->startable);
    list_init(&deferred->awaited);
}

static int64_t steady_time(const struct shard *shard)
{
    return clock_steady(shard->set->wiring->clock);
}

/* A subscription that feeds a pull point is held with it. */
static const struct resource *held_resource(const struct shard *shard, const struct resource *resource)
{
    const struct active_queue *feeder =
        resource->pull_point ? shard_active_queue(shard, resource->queue) : NULL;

    return feeder && feeder->reader ? feeder->reader->resource : resource;
}

struct hold *hold_find(struct shard *shard, const struct resource *resource)
{
    if (!shard->deferred.holds.count)
        return NULL;
    return map_get(&shard->deferred.holds, &held_resource(shard, resource)->queue, sizeof resource->queue);
}

void worklist_touch(struct worklist *worklist)
{
    if (list_empty(&worklist->startable))
        list_append(&worklist->shard->deferred.startable, &worklist->startable);
}

static struct worklist *worklist_open(struct shard *shard, const char *owner)
{
    struct worklist *worklist = map_get_text(&shard->deferred.worklists, owner);

    if (worklist)
        return worklist;
    worklist = memory_new(sizeof *worklist);
    worklist->shard = shard;
    worklist->owner = text_duplicate(owner);
    list_init(&worklist->items);
    list_init(&worklist->skipping);
    list_init(&worklist->startable);
    map_put_text(&shard->deferred.worklists, owner, worklist);
    return worklist;
}

static void worklist_free(struct worklist *worklist)
{
    map_remove_text(&worklist->shard->deferred.worklists, worklist->owner);
    free(worklist->owner);
    free(worklist);
}

struct hold *hold_open(struct shard *shard, const struct resource *resource)
{
    struct hold *hold = hold_find(shard, resource);

    if (hold)
        return hold;
    resource = held_resource(shard, resource);
    hold = memory_new(sizeof *hold);
    hold->queue = resource->queue;
    hold->serial = ++shard->last_serial;
    hold->worklist = worklist_open(shard, resource->owner ? resource->owner : "");
    hold->worklist->hold_count++;
    list_init(&hold->awaited);
    list_init(&hold->skipping);
    list_init(&hold->later);
    map_put(&shard->deferred.holds, &hold->queue, sizeof hold->queue, hold);
    return hold;
}

static void wake_pulls(struct hold *hold)
{
    struct active_queue *pull_point =
        list_empty(&hold->awaited) ? NULL : shard_active_queue(hold->worklist->shard, hold->queue);

    if (pull_point)
        active_queue_touch(pull_point);
    list_remove(&hold->awaited);
}

void hold_close_if_empty(struct hold *hold)
{
    struct worklist *worklist = hold->worklist;

    wake_pulls(hold);
    if (hold->candidates || !list_empty(&hold->skipping))
        return;
    if (hold->state == HOLD_LIVE)
        map_remove(&worklist->shard->deferred.holds, &hold->queue, sizeof hold->queue);
    worklist->hold_count--;
    worklist_touch(worklist);
    free(hold);
}

static void charge(struct worklist *worklist, int64_t bytes)
{
    worklist->bytes += (size_t)bytes;
    worklist->shard->deferred.bytes += (size_t)bytes;
}

static int64_t size_of(const struct item *item)
{
    return (int64_t)(sizeof *item + (item->message ? item->message->stored_size : 0));
}

/* The last item, if another candidate of `message` can join it. */
static struct item *open_item(const struct list *items, const struct message *message)
{
    struct item *last = list_empty(items) ? NULL : CONTAINER_OF(items->previous, struct item, link);

    return last && message && last->message == message && !last->closed ? last : NULL;
}

void hold_append(struct hold *hold, struct list *items, struct item place, struct resource *resource,
                 uint64_t target)
{
    struct item *item = open_item(items, place.message);

    if (!item) {
        item = memory_copy(&place, sizeof place);
        if (item->message)
            message_ref(item->message);
        list_append(items, &item->link);
        charge(hold->worklist, size_of(item));
    }
    item->candidates =
        memory_reserve(item->candidates, &item->capacity, item->count + 1, sizeof *item->candidates);
    item->candidates[item->count++] =
        (struct candidate){.target = target, .resource = resource_ref(resource), .hold = hold};
    hold->candidates++;
    charge(hold->worklist, sizeof(struct candidate) + sizeof *hold);
    worklist_touch(hold->worklist);
}

static void append_arrival(struct hold *hold, struct message *message, struct resource *resource,
                           uint64_t target)
{
    const struct shard *shard = hold->worklist->shard;

    hold->arrived++;
    hold_append(hold, list_empty(&hold->skipping) ? &hold->worklist->items : &hold->later,
                (struct item){.message = message, .position = shard->position, .tie = shard->tie}, resource,
                target);
}

/* Whether the worklist has no room for the message, even with `spare` bytes more. */
static bool is_full(const struct worklist *worklist, const struct message *message, int64_t spare)
{
    int64_t most = worklist->shard->set->wiring->settings->limits_max_deferred_bytes;

    return worklist->bytes && !open_item(&worklist->items, message) &&
           ((int64_t)worklist->bytes >= most + spare ||
            (int64_t)worklist->shard->deferred.bytes >= FULL_WORKLISTS * (most + spare));
}

void target_cancel_reservation(uint64_t target, const struct resource *resource)
{
    if (target & TARGET_RESERVED)
        atomic_fetch_sub(&resource->state->backlog, 1);
}

static void take_message(struct hold *hold, struct message *message, struct resource *resource,
                         uint64_t target)
{
    struct worklist *worklist = hold->worklist;
    struct shard *shard = worklist->shard;
    uint64_t queue = target & QUEUE_ID_BITS;
    bool in_journal = !shard->tie && !resource->local;

    if (in_journal && (!list_empty(&worklist->skipping) || is_full(worklist, message, 0))) {
        target_cancel_reservation(target, resource);
        hold->arrived++;
        hold_skip(hold, shard->position - 1, shard->position, (target & TARGET_REPLAYED) != 0);
    } else if (!in_journal &&
               is_full(worklist, message, shard->set->wiring->settings->qos_best_effort_bytes)) {
        target_cancel_reservation(target, resource);
        active_queue_count_drop(idle_queue_activate(shard, queue), DROP_BEST_EFFORT, message->topic_hash);
        hold_close_if_empty(hold);
    } else {
        append_arrival(hold, message, resource, target);
    }
}

bool deferred_filter_take_message(struct shard *shard, struct message *message, uint64_t target)
{
    if (!(target & TARGET_DEFERRED) && !shard->deferred.holds.count)
        return false;
    uint64_t queue = target & QUEUE_ID_BITS;
    const struct active_queue *active = shard_active_queue(shard, queue);
    struct resource *resource = active ? active->resource : idle_queue_resource(shard, queue);
    if (!resource || (active && active->leaving))
        return false;
    if ((target & TARGET_DEFERRED) && resource->state->suspended) {
        active_queue_count_drop(idle_queue_activate(shard, queue), DROP_FILTER_SUSPENDED,
                                message->topic_hash);
        return true;
    }
    struct hold *hold = target & TARGET_DEFERRED ? hold_open(shard, resource) : hold_find(shard, resource);
    if (hold)
        take_message(hold, message, resource, target);
    return hold != NULL;
}

void deferred_filter_take_unmapped(struct active_queue *active, struct message *message, uint64_t target)
{
    active_queue_touch(active);
    take_message(hold_open(active->shard, active->resource), message, active->resource, target);
}

bool deferred_filter_take_change(struct active_queue *active)
{
    struct hold *hold = hold_find(active->shard, active->resource);

    if (hold)
        append_arrival(hold, NULL, active->resource, active->resource->queue);
    return hold != NULL;
}

bool deferred_filter_holds(const struct active_queue *active)
{
    return hold_find(active->shard, active->resource) != NULL;
}

static void release(struct shard *shard, struct item *item, const struct candidate *candidate)
{
    uint64_t queue = candidate->target & QUEUE_ID_BITS;

    /* The commonest outcome needs no active queue. */
    if (candidate->outcome == OUTCOME_UNMATCHED) {
        candidate->resource->state->overruns = 0;
        return;
    }
    struct active_queue *active =
        candidate->hold->state == HOLD_LIVE ? idle_queue_activate(shard, queue) : NULL;
    if (!active) {
        target_cancel_reservation(candidate->target, candidate->resource);
        if (item->message && candidate->outcome == OUTCOME_MATCHED && candidate->hold->state != HOLD_MOVED &&
            !candidate->resource->sampling)
            metrics_add(shard->set->wiring->metrics, METRIC_DROPPED_ENDED, 1);
    } else if (!item->message) {
        active_queue_set_rules(active, candidate->resource);
    } else {
        if (candidate->target & TARGET_DEFERRED)
            deferred_apply_outcome(active, candidate->resource, item->message, candidate->outcome);
        if (candidate->outcome == OUTCOME_MATCHED)
            active_queue_receive(active,
                                 candidate->resource->filter->mapping_count
                                     ? queue_terms_apply(candidate->terms, item->message, &item->mapped)
                                     : item->message,
                                 item->position, item->tie, candidate->target);
    }
}

static void remove_candidate(struct worklist *worklist, struct item *item)
{
    const struct candidate *candidate = &item->candidates[item->next++];

    charge(worklist, -(int64_t)(sizeof *candidate + sizeof *candidate->hold));
    candidate->hold->candidates--;
    candidate->hold->released++;
    hold_close_if_empty(candidate->hold);
    resource_unref(candidate->resource);
}

static void remove_item(struct worklist *worklist, struct item *item)
{
    charge(worklist, -size_of(item));
    list_remove(&item->link);
    message_unref(item->message);
    message_unref(item->mapped);
    free(item->candidates);
    free(item);
}

void worklist_release_first(struct worklist *worklist)
{
    struct item *item = CONTAINER_OF(worklist->items.next, struct item, link);

    release(worklist->shard, item, &item->candidates[item->next]);
    remove_candidate(worklist, item);
    if (item->next == item->count)
        remove_item(worklist, item);
}

void deferred_filter_serve(struct shard *shard)
{
    int64_t most = shard->set->wiring->settings->limits_max_deferred_bytes;

    if (shard->set->draining)
        return;
    LIST_EACH (link, &shard->deferred.startable) {
        struct worklist *worklist = CONTAINER_OF(link, struct worklist, startable);

        list_remove(&worklist->startable);
        if (!worklist->evaluating && !list_empty(&worklist->items))
            worklist_evaluate(worklist);
        if (!worklist->reading && !worklist->read_failed && !list_empty(&worklist->skipping) &&
            (list_empty(&worklist->items) || (int64_t)worklist->bytes < most / 2))
            worklist_read(worklist);
        if (!worklist->hold_count && !worklist->evaluating && !worklist->reading)
            worklist_free(worklist);
    }
}

/* The position before the oldest stored message that waits, or UINT64_MAX. */
static uint64_t floor_of(const struct worklist *worklist)
{
    uint64_t floor = UINT64_MAX;

    LIST_EACH (link, &worklist->items) {
        const struct item *item = CONTAINER_OF(link, struct item, link);

        if (item->message && !item->tie && item->position <= floor)
            floor = item->position - 1;
    }
    LIST_EACH (link, &worklist->skipping)
        if (CONTAINER_OF(link, struct hold, skipping)->skipped_after < floor)
            floor = CONTAINER_OF(link, struct hold, skipping)->skipped_after;
    return floor;
}

/* Filters that never catch up would keep the journal for ever. */
static void watch_delay(struct worklist *worklist, uint64_t floor)
{
    const struct shard *shard = worklist->shard;

    if (floor >= worklist->mark) {
        worklist->mark = shard->position;
        worklist->mark_time = steady_time(shard);
    } else if (steady_time(shard) - worklist->mark_time >=
               shard->set->wiring->settings->limits_max_filter_delay) {
        worklist->late_until = worklist->mark;
    }
}

uint64_t deferred_filter_sweep(struct shard *shard)
{
    uint64_t lowest = UINT64_MAX;

    MAP_EACH (entry, &shard->deferred.worklists) {
        struct worklist *worklist = entry->value;
        uint64_t floor = floor_of(worklist);

        lowest = floor < lowest ? floor : lowest;
        watch_delay(worklist, floor);
        worklist->read_failed = false;
        worklist_touch(worklist);
    }
    LIST_EACH (link, &shard->deferred.awaited)
        wake_pulls(CONTAINER_OF(link, struct hold, awaited));
    return lowest;
}

/* What it has in memory stays in the worklist, where a job may be reading it, and is passed over. */
static void abandon(struct hold *hold, enum hold_state state)
{
    map_remove(&hold->worklist->shard->deferred.holds, &hold->queue, sizeof hold->queue);
    hold->state = state;
    list_remove(&hold->skipping);
    LIST_EACH (link, &hold->later) {
        list_remove(link);
        list_append(&hold->worklist->items, link);
    }
    worklist_touch(hold->worklist);
    hold_close_if_empty(hold);
}

void deferred_filter_forget(struct shard *shard, uint64_t queue)
{
    struct hold *hold = map_get(&shard->deferred.holds, &queue, sizeof queue);

    if (hold)
        abandon(hold, HOLD_ENDED);
}

void deferred_filter_forget_slots(struct shard *shard, const struct slot_set *slots)
{
    MAP_EACH (entry, &shard->deferred.holds) {
        struct hold *hold = entry->value;

        if (!(hold->queue & QUEUE_LOCAL) && slot_set_has(slots, store_slot(hold->queue)))
            abandon(hold, HOLD_MOVED);
    }
}

void deferred_filter_fini(struct deferred_filters *deferred)
{
    MAP_EACH (entry, &deferred->holds)
        abandon(entry->value, HOLD_MOVED);
    MAP_EACH (entry, &deferred->worklists) {
        struct worklist *worklist = entry->value;

        LIST_EACH (link, &worklist->items) {
            struct item *item = CONTAINER_OF(link, struct item, link);

            while (item->next < item->count)
                remove_candidate(worklist, item);
            remove_item(worklist, item);
        }
        list_remove(&worklist->startable);
        worklist_free(worklist);
    }
    map_fini(&deferred->holds, NULL);
    map_fini(&deferred->worklists, NULL);
}

struct deferred_wait deferred_filter_begin_wait(const struct active_queue *pull_point)
{
    const struct hold *hold = hold_find(pull_point->shard, pull_point->resource);

    if (!hold)
        return (struct deferred_wait){0};
    return (struct deferred_wait){hold->serial, hold->arrived,
                                  steady_time(pull_point->shard) + LONGEST_PULL_WAIT};
}

bool deferred_filter_must_wait(const struct active_queue *pull_point, const struct deferred_wait *wait)
{
    struct shard *shard = pull_point->shard;
    struct hold *hold = wait->hold ? hold_find(shard, pull_point->resource) : NULL;

    if (!hold || hold->serial != wait->hold || hold->released >= wait->count ||
        steady_time(shard) >= wait->deadline)
        return false;
    if (list_empty(&hold->awaited))
        list_append(&shard->deferred.awaited, &hold->awaited);
    return true;
}
