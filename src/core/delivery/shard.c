#include "core/delivery/shard.h"

#include "core/delivery/active_queue.h"
#include "core/delivery/idle_queue.h"
#include "core/delivery/shard_set.h"
#include "core/delivery/shard_store.h"

void shard_init(struct shard *shard, struct shard_set *set, struct loop *loop)
{
    *shard = (struct shard){.set = set, .loop = loop, .evaluator = evaluator_new(set->wiring->settings)};
    list_init(&shard->touched);
    list_init(&shard->unused);
    destinations_init(&shard->destinations, loop, set->wiring->settings, set->wiring->metrics);
    permit_queue_init(&shard->permits, &set->connections, loop);
    deferred_filter_init(&shard->deferred);
    shard_store_init(shard);
}

void shard_fini(struct shard *shard)
{
    deferred_filter_fini(&shard->deferred);
    map_fini(&shard->active_queues, NULL);
    map_fini(&shard->idle_queues, NULL);
    map_fini(&shard->pull_points, NULL);
    map_fini(&shard->served, NULL);
    destinations_fini(&shard->destinations);
    permit_queue_fini(&shard->permits);
    evaluator_free(shard->evaluator);
}

struct active_queue *shard_active_queue(const struct shard *shard, uint64_t queue)
{
    return map_get(&shard->active_queues, &queue, sizeof queue);
}

void shard_serve(struct shard *shard)
{
    if (shard->serving)
        return;
    shard->serving = true;
    while (!list_empty(&shard->touched)) {
        struct active_queue *active = CONTAINER_OF(shard->touched.next, struct active_queue, touched);

        list_remove(&active->touched);
        active_queue_serve(active);
    }
    deferred_filter_serve(shard);
    shard->serving = false;
}

static void on_resource(struct shard *shard, const struct shard_update *update)
{
    struct active_queue *active = idle_queue_activate(shard, update->resource->queue);

    if (active)
        active_queue_change(active, update->resource);
    else if (!shard->stopped)
        idle_queue_admit(shard, update->resource, &update->state);
}

static void on_end(struct shard *shard, uint64_t queue)
{
    struct active_queue *active = shard_active_queue(shard, queue);

    if (active)
        active_queue_end(active);
    idle_queue_forget(shard, queue);
    deferred_filter_forget(shard, queue);
    if (!(queue & QUEUE_LOCAL) && !shard->stopped)
        shard_store_end_queue(shard, queue);
}

static void on_message(struct shard *shard, const struct shard_update *update, const uint64_t *targets)
{
    uint64_t newest = shard->position;
    uint32_t tie = shard->tie;

    shard->position = update->position ? update->position : newest;
    shard->tie = update->position ? 0 : tie + 1;
    for (size_t i = 0; i < update->target_count; i++) {
        if (deferred_filter_take_message(shard, update->message, targets[i]))
            continue;
        struct active_queue *active = idle_queue_activate(shard, targets[i] & QUEUE_ID_BITS);
        if (active)
            active_queue_receive(active, update->message, shard->position, shard->tie, targets[i]);
    }
    if (shard->position < newest) { /* it was replayed */
        shard->position = newest;
        shard->tie = tie;
    }
}

static void on_generation(struct shard *shard, uint64_t generation)
{
    /* A stopped shard starts no queues for the new slots, so its last floor must not speak for them. */
    if (shard->stopped)
        return;
    shard->generation = generation;
    shard_store_start(shard);
}

static void on_drain(struct shard *shard)
{
    MAP_EACH (entry, &shard->pull_points)
        active_queue_touch(entry->value);
}

static void process_inbox(struct task *task)
{
    struct shard_inbox *inbox = CONTAINER_OF(task, struct shard_inbox, task);
    struct shard *shard = inbox->shard;
    const uint64_t *targets = inbox->targets;

    /* A message that bypasses the journal comes after those of the last run too, and after a pause began. */
    if (inbox->dispatched > shard->position) {
        shard->position = inbox->dispatched;
        shard->tie = 0;
    }
    for (size_t i = 0; i < inbox->count; i++) {
        const struct shard_update *update = &inbox->updates[i];

        switch (update->kind) {
        case UPDATE_RESOURCE:
            on_resource(shard, update);
            break;
        case UPDATE_ENDED:
            on_end(shard, update->queue);
            break;
        case UPDATE_MESSAGE:
            on_message(shard, update, targets);
            targets += update->target_count;
            break;
        case UPDATE_GENERATION:
            on_generation(shard, update->generation);
            break;
        case UPDATE_TASK:
            update->task->run(update->task, shard);
            break;
        case UPDATE_DRAIN:
            on_drain(shard);
            break;
        }
    }
    shard_inbox_free(inbox);
    shard_serve(shard);
}

void shard_post(struct shard *shard, struct shard_inbox *inbox)
{
    inbox->shard = shard;
    inbox->dispatched = shard->set->dispatched;
    inbox->task.run = process_inbox;
    loop_post(shard->loop, &inbox->task);
}
