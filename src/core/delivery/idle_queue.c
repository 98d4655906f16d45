#include "core/delivery/idle_queue.h"

#include "core/broker_private.h"

#include <stdlib.h>

enum {
    IDLE_OUTLETS = 12000,
    LEAST_IDLE_OUTLETS_PER_LOOP = 1000,
    LONGEST_SLEEP = 600000
};

struct dormant {
    struct shard *shard;
    struct resource *resource;
    uint64_t cursor;
    struct timer lease;
};

static void watch_lease(struct dormant *dormant)
{
    struct shard *shard = dormant->shard;
    int64_t left = dormant->resource->expires - broker_now(shard->broker);

    /* It looks again now and then, so that a step of the wall clock is noticed. */
    timer_start(shard->loop, &dormant->lease, left < LONGEST_SLEEP ? left : LONGEST_SLEEP);
}

static void on_lease(struct timer *timer)
{
    struct dormant *dormant = CONTAINER_OF(timer, struct dormant, lease);
    struct shard *shard = dormant->shard;

    if (dormant->resource->expires > broker_now(shard->broker)) {
        watch_lease(dormant);
        return;
    }
    dormant_wake(shard, dormant->resource->queue);
    shard_serve(shard);
}

static void put_to_sleep(struct shard *shard, struct resource *resource, uint64_t cursor)
{
    struct dormant *dormant = memory_new(sizeof *dormant);

    *dormant = (struct dormant){shard, resource_ref(resource), cursor, {.fire = on_lease}};
    map_put(&shard->dormant, &resource->queue, sizeof resource->queue, dormant);
    if (resource->expires != TIME_NEVER)
        watch_lease(dormant);
}

/* A pull point needs its sources at hand. */
static bool can_sleep(const struct resource *resource)
{
    return resource->kind != RESOURCE_PULL_POINT && !resource->pull_point && !resource->local;
}

void dormant_admit(struct shard *shard, struct resource *resource, const struct store_queue *state)
{
    /* Its former node may have told the others that it is full, which only an outlet takes back. */
    bool may_be_full = shard->broker->shared && resource->policy.discard == DISCARD_REJECT;

    if (can_sleep(resource) && !state->rows && !may_be_full)
        put_to_sleep(shard, resource, state->cursor);
    else
        outlet_new(shard, resource, state);
}

void dormant_forget(struct shard *shard, uint64_t queue)
{
    struct dormant *dormant = map_remove(&shard->dormant, &queue, sizeof queue);

    if (!dormant)
        return;
    timer_stop(shard->loop, &dormant->lease);
    resource_unref(dormant->resource);
    free(dormant);
}

void dormant_forget_slots(struct shard *shard, const struct slot_set *slots)
{
    MAP_EACH (entry, &shard->dormant) {
        uint64_t queue = ((struct dormant *)entry->value)->resource->queue;

        if (slot_set_has(slots, store_slot(queue)))
            dormant_forget(shard, queue);
    }
}

struct outlet *dormant_wake(struct shard *shard, uint64_t queue)
{
    struct outlet *outlet = shard_outlet(shard, queue);
    const struct dormant *dormant = outlet ? NULL : map_get(&shard->dormant, &queue, sizeof queue);

    if (!dormant)
        return outlet;
    outlet = outlet_new(shard, dormant->resource, &(struct store_queue){.cursor = dormant->cursor});
    dormant_forget(shard, queue);
    return outlet;
}

static bool is_idle(const struct outlet *outlet)
{
    const struct queue *queue = &outlet->queue;

    return can_sleep(outlet->resource) && !queue->waiting.count && !queue->away.count &&
           queue->scan == SCAN_NONE && !outlet->judging && !outlet->suspending && !outlet->leaving &&
           !outlet->end_retry && !push_is_waiting(outlet->push);
}

void dormant_consider(struct outlet *outlet)
{
    struct shard *shard = outlet->shard;
    size_t share = IDLE_OUTLETS / shard->broker->wiring.loop_count;

    if (!is_idle(outlet) || !list_empty(&outlet->touched))
        return;
    list_append(&shard->idle, &outlet->idle);
    shard->idle_count++;
    while (shard->idle_count > share && shard->idle_count > LEAST_IDLE_OUTLETS_PER_LOOP) {
        struct outlet *oldest = CONTAINER_OF(shard->idle.next, struct outlet, idle);

        if (oldest->leaving || queue_has_progress(&oldest->queue))
            return;
        outlet_announce_drops(oldest);
        put_to_sleep(shard, oldest->resource, oldest->queue.cursor);
        outlet_free(oldest);
    }
}
