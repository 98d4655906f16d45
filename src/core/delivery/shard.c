#include "core/delivery/shard.h"

#include "core/broker_private.h"
#include "core/cluster/slot_handover.h"
#include "core/delivery/active_queue.h"
#include "core/delivery/idle_queue.h"
#include "core/delivery/shard_store.h"

void shard_init(struct shard *shard, struct broker *broker, struct loop *loop)
{
    *shard =
        (struct shard){.broker = broker, .loop = loop, .evaluator = evaluator_new(broker->wiring.settings)};
    list_init(&shard->touched);
    list_init(&shard->idle);
    destinations_init(&shard->destinations, loop, broker->wiring.settings, broker->wiring.metrics);
    progress_init(shard);
}

void shard_fini(struct shard *shard)
{
    map_fini(&shard->outlets, NULL);
    map_fini(&shard->dormant, NULL);
    map_fini(&shard->pull_points, NULL);
    map_fini(&shard->served, NULL);
    destinations_fini(&shard->destinations);
    evaluator_free(shard->evaluator);
}

struct outlet *shard_outlet(const struct shard *shard, uint64_t queue)
{
    return map_get(&shard->outlets, &queue, sizeof queue);
}

void shard_serve(struct shard *shard)
{
    if (shard->serving)
        return;
    shard->serving = true;
    while (!list_empty(&shard->touched)) {
        struct outlet *outlet = CONTAINER_OF(shard->touched.next, struct outlet, touched);

        list_remove(&outlet->touched);
        outlet_serve(outlet);
    }
    shard->serving = false;
}

static void hear_resource(struct shard *shard, const struct news *news)
{
    struct outlet *outlet = dormant_wake(shard, news->resource->queue);

    if (outlet)
        outlet_change(outlet, news->resource);
    else if (!shard->stopped)
        dormant_admit(shard, news->resource, &news->state);
}

static void hear_end(struct shard *shard, uint64_t queue)
{
    struct outlet *outlet = shard_outlet(shard, queue);

    if (outlet)
        outlet_end(outlet);
    dormant_forget(shard, queue);
    if (!(queue & QUEUE_LOCAL) && !shard->stopped)
        progress_end_queue(shard, queue);
}

static void hear_message(struct shard *shard, const struct news *news, const uint64_t *targets)
{
    uint64_t newest = shard->position;
    uint32_t tie = shard->tie;

    shard->position = news->position ? news->position : newest;
    shard->tie = news->position ? 0 : tie + 1;
    for (size_t i = 0; i < news->target_count; i++) {
        struct outlet *outlet = dormant_wake(shard, targets[i] & QUEUE_ID_BITS);

        if (outlet)
            outlet_receive(outlet, news->message, targets[i]);
    }
    if (shard->position < newest) { /* it was replayed */
        shard->position = newest;
        shard->tie = tie;
    }
}

static void hear_generation(struct shard *shard, uint64_t generation)
{
    /* A stopped shard starts no queues for the new slots, so its last floor must not speak for them. */
    if (shard->stopped)
        return;
    shard->generation = generation;
    progress_start(shard);
}

static void hear_drain(struct shard *shard)
{
    MAP_EACH (entry, &shard->pull_points)
        outlet_touch(entry->value);
}

static void open_parcel(struct task *task)
{
    struct parcel *parcel = CONTAINER_OF(task, struct parcel, task);
    struct shard *shard = parcel->shard;
    const uint64_t *targets = parcel->targets;

    /* A message that bypasses the journal comes after those of the last run too, and after a pause began. */
    if (parcel->dispatched > shard->position) {
        shard->position = parcel->dispatched;
        shard->tie = 0;
    }
    for (size_t i = 0; i < parcel->count; i++) {
        const struct news *news = &parcel->news[i];

        switch (news->kind) {
        case NEWS_RESOURCE:
            hear_resource(shard, news);
            break;
        case NEWS_ENDED:
            hear_end(shard, news->queue);
            break;
        case NEWS_MESSAGE:
            hear_message(shard, news, targets);
            targets += news->target_count;
            break;
        case NEWS_GENERATION:
            hear_generation(shard, news->generation);
            break;
        case NEWS_HANDOVER:
            handover_begin(shard, news->handover);
            break;
        case NEWS_DRAIN:
            hear_drain(shard);
            break;
        }
    }
    parcel_free(parcel);
    shard_serve(shard);
}

void shard_post(struct shard *shard, struct parcel *parcel)
{
    parcel->shard = shard;
    parcel->dispatched = shard->broker->dispatched;
    parcel->task.run = open_parcel;
    loop_post(shard->loop, &parcel->task);
}

void shards_post(struct broker *broker, struct parcel **parcels)
{
    for (size_t i = 0; i < broker->wiring.loop_count; i++) {
        if (parcels[i])
            shard_post(&broker->shards[i], parcels[i]);
        parcels[i] = NULL;
    }
}
