#include "core/delivery/idle_queue.h"

#include "core/delivery/shard_set.h"

#include <stdlib.h>

enum {
    UNUSED_QUEUES = 12000,
    LEAST_UNUSED_QUEUES_PER_LOOP = 1000,
    LONGEST_SLEEP = 600000
};

struct idle_queue {
    struct hash_link link;
    struct shard *shard;
    struct resource *resource;
    uint64_t cursor;
    struct timer lease;
};

static struct idle_queue *find(const struct shard *shard, uint64_t queue)
{
    HASH_EACH_WITH (link, &shard->idle_queues, hash_bytes(&queue, sizeof queue)) {
        struct idle_queue *idle = CONTAINER_OF(link, struct idle_queue, link);

        if (idle->resource->queue == queue)
            return idle;
    }
    return NULL;
}

static void watch_lease(struct idle_queue *idle)
{
    struct shard *shard = idle->shard;
    int64_t left = idle->resource->expires - shard_set_now(shard->set);

    /* It looks again now and then, so that a step of the wall clock is noticed. */
    timer_start(shard->loop, &idle->lease, left < LONGEST_SLEEP ? left : LONGEST_SLEEP);
}

static void on_lease(struct timer *timer)
{
    struct idle_queue *idle = CONTAINER_OF(timer, struct idle_queue, lease);
    struct shard *shard = idle->shard;

    if (idle->resource->expires > shard_set_now(shard->set)) {
        watch_lease(idle);
        return;
    }
    idle_queue_activate(shard, idle->resource->queue);
    shard_serve(shard);
}

static void make_idle(struct shard *shard, struct resource *resource, uint64_t cursor)
{
    struct idle_queue *idle = memory_new(sizeof *idle);

    *idle = (struct idle_queue){
        .shard = shard, .resource = resource_ref(resource), .cursor = cursor, .lease.fire = on_lease};
    hash_table_add(&shard->idle_queues, &idle->link, hash_bytes(&resource->queue, sizeof resource->queue));
    if (resource->expires != TIME_NEVER)
        watch_lease(idle);
}

/* A pull point needs its sources at hand. */
static bool can_idle(const struct resource *resource)
{
    return resource->kind != RESOURCE_PULL_POINT && !resource->pull_point && !resource->local &&
           !resource->replay_until;
}

void idle_queue_admit(struct shard *shard, struct resource *resource, const struct store_queue *state)
{
    resource->state->suspended = resource->suspended;

    /* Its former node may have told the others that it is full, which only an active queue takes back. */
    bool may_be_full = shard->set->shared && resource->policy->discard == DISCARD_REJECT;

    if (can_idle(resource) && !state->rows && !may_be_full)
        make_idle(shard, resource, state->cursor);
    else
        active_queue_new(shard, resource, state);
}

static void forget(struct idle_queue *idle)
{
    hash_table_remove(&idle->shard->idle_queues, &idle->link);
    timer_stop(idle->shard->loop, &idle->lease);
    resource_unref(idle->resource);
    free(idle);
}

void idle_queue_forget(struct shard *shard, uint64_t queue)
{
    struct idle_queue *idle = find(shard, queue);

    if (idle)
        forget(idle);
}

void idle_queue_forget_slots(struct shard *shard, const struct slot_set *slots)
{
    HASH_EACH (link, &shard->idle_queues) {
        struct idle_queue *idle = CONTAINER_OF(link, struct idle_queue, link);

        if (slot_set_has(slots, store_slot(idle->resource->queue)))
            forget(idle);
    }
}

struct active_queue *idle_queue_activate(struct shard *shard, uint64_t queue)
{
    struct active_queue *active = shard_active_queue(shard, queue);
    struct idle_queue *idle = active ? NULL : find(shard, queue);

    if (!idle)
        return active;
    active = active_queue_new(shard, idle->resource, &(struct store_queue){.cursor = idle->cursor});
    forget(idle);
    return active;
}

struct resource *idle_queue_resource(const struct shard *shard, uint64_t queue)
{
    const struct idle_queue *idle = find(shard, queue);

    return idle ? idle->resource : NULL;
}

static bool is_idle(const struct active_queue *active)
{
    const struct queue *queue = &active->queue;

    return can_idle(active->resource) && !queue->waiting.count && !queue->away.count &&
           queue->scan == SCAN_NONE && !active->judging && !deferred_filter_holds(active) &&
           !active->leaving && !active->end_retry && !push_is_waiting(active->push);
}

void idle_queue_consider(struct active_queue *active)
{
    struct shard *shard = active->shard;
    size_t share = UNUSED_QUEUES / shard->set->wiring->loop_count;

    if (!is_idle(active) || !list_empty(&active->touched))
        return;
    list_append(&shard->unused, &active->unused);
    shard->unused_count++;
    while (shard->unused_count > share && shard->unused_count > LEAST_UNUSED_QUEUES_PER_LOOP) {
        struct active_queue *oldest = CONTAINER_OF(shard->unused.next, struct active_queue, unused);

        if (oldest->leaving || queue_has_progress(&oldest->queue))
            return;
        active_queue_announce_drops(oldest);
        make_idle(shard, oldest->resource, oldest->queue.cursor);
        active_queue_free(oldest);
    }
}
