#include "core/delivery/shard_set.h"

#include "base/descriptors.h"
#include "base/memory.h"
#include "store/progress.h"

#include <stdlib.h>

enum {
    MOST_WAITING_TARGETS = 256 * 1024,
};

struct late_completion {
    struct shard_task task;
    struct completion *completion;
    atomic_size_t shards_left;
};

void shard_set_init(struct shard_set *shards, struct catalog *catalog, const struct shard_set_calls *calls)
{
    const struct broker_wiring *wiring = catalog->wiring;

    *shards = (struct shard_set){
        .wiring = wiring,
        .catalog = catalog,
        .calls = calls,
        .cache = message_cache_new(wiring->settings, wiring->metrics),
        .items = memory_array(wiring->loop_count, sizeof *shards->items),
        .shared = store_is_shared(wiring->store),
        .connections = {.purpose = "deliveries",
                        .size = descriptor_shares(wiring->settings).deliveries,
                        .metrics = wiring->metrics,
                        .used = METRIC_DELIVERIES_OPEN,
                        .waiting = METRIC_DELIVERIES_WAITING},
    };
    connection_budget_init(&shards->connections);
    dead_letter_ledger_init(&shards->dead_letters, shards);
    pthread_mutex_init(&shards->lock, NULL);
    for (size_t i = 0; i < wiring->loop_count; i++)
        shard_init(&shards->items[i], shards, wiring->loops[i]);
}

void shard_set_fini(struct shard_set *shards)
{
    for (size_t i = 0; i < shards->wiring->loop_count; i++)
        shard_fini(&shards->items[i]);
    connection_budget_fini(&shards->connections);
    dead_letter_ledger_fini(&shards->dead_letters);
    pthread_mutex_destroy(&shards->lock);
    message_cache_release(shards->cache);
    free(shards->items);
}

void shard_set_dispatch(const struct shard_set *shards, struct shard_inbox **inboxes,
                        const struct match *match, uint64_t position)
{
    const struct positions *const lists[] = {&match->targets, &match->local};

    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            uint64_t target = lists[list]->items[i];

            shard_inbox_add_target(shard_set_inbox(shards, inboxes, target), match_message(match), position,
                                   target);
        }
    }
}

void shard_set_post(struct shard_set *shards, struct shard_inbox **inboxes)
{
    for (size_t i = 0; i < shards->wiring->loop_count; i++) {
        if (inboxes[i])
            shard_post(&shards->items[i], inboxes[i]);
        inboxes[i] = NULL;
    }
}

struct history_horizon shard_set_horizon(struct shard_set *shards)
{
    /* The other nodes' floors are not known here, so on a shared store only the time counts. */
    struct history_horizon horizon = {UINT64_MAX, shard_set_now(shards) -
                                                      2 * shards->wiring->settings->limits_max_filter_delay};

    pthread_mutex_lock(&shards->lock);
    for (size_t i = 0; !shards->shared && i < shards->wiring->loop_count; i++)
        if (shards->items[i].floor < horizon.position)
            horizon.position = shards->items[i].floor;
    pthread_mutex_unlock(&shards->lock);
    return horizon;
}

static void on_shard_reached(struct shard_task *task, struct shard *shard)
{
    struct late_completion *late = CONTAINER_OF(task, struct late_completion, task);

    (void)shard;
    if (atomic_fetch_sub(&late->shards_left, 1) != 1)
        return;
    completion_post(late->completion, NULL);
    free(late);
}

void shard_set_complete(struct shard_set *shards, struct completion *completion, size_t message_count,
                        size_t target_count)
{
    size_t shard_count = shards->wiring->loop_count;

    if (target_count <= WIDE_FAN_OUT * message_count || shards->waiting_targets <= MOST_WAITING_TARGETS ||
        shards->draining) {
        completion_post(completion, NULL);
        return;
    }
    struct late_completion *late = memory_new(sizeof *late);
    *late = (struct late_completion){{on_shard_reached}, completion, shard_count};
    for (size_t i = 0; i < shard_count; i++)
        shard_post_task(&shards->items[i], &late->task);
}
