/* What an engine reports, on its way to the hooks, and the store's own note of slots and nodes. */
#include "store/store_private.h"

#include "base/text.h"

#include <string.h>

void store_pass_record(struct store *store, const struct store_record *record)
{
    if (record->version > store->foreign_change)
        store->foreign_change = record->version;
    store->hooks.record(store->hooks.context, record);
}

void store_pass_message(struct store *store, const struct store_message *message,
                        const struct slot_set *replay)
{
    store->hooks.message(store->hooks.context, message, replay);
}

void store_pass_position(struct store *store, uint64_t position)
{
    store->hooks.caught_up(store->hooks.context, position);
}

void store_pass_acquired(struct store *store, const struct slot_set *slots, const struct store_queue *queues,
                         size_t count)
{
    store->generation++;
    for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
        if (slot_set_has(slots, slot))
            store->acquired_in[slot] = store->generation;
    store->hooks.acquired(store->hooks.context, slots, store->generation, queues, count);
}

void store_pass_releasing(struct store *store, const struct slot_set *slots)
{
    store->hooks.releasing(store->hooks.context, slots);
}

void store_pass_released(struct store *store, const struct slot_set *slots)
{
    for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
        if (slot_set_has(slots, slot))
            store->acquired_in[slot] = 0;
}

void store_pass_lost(struct store *store)
{
    struct slot_set slots = {0};

    for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
        if (store->acquired_in[slot] != 0)
            slot_set_add(&slots, slot);
    memset(store->acquired_in, 0, sizeof store->acquired_in);
    progress_clear(&store->progress);
    store->unwritten_inserts = 0;
    if (slot_set_count(&slots) > 0)
        store->hooks.lost(store->hooks.context, &slots);
}

void store_pass_mail(struct store *store, uint64_t sender, const void *data, size_t size)
{
    if (store->hooks.mail)
        store->hooks.mail(store->hooks.context, sender, data, size);
}

void store_pass_cluster_take(struct store *store, json_t *cluster)
{
    pthread_mutex_lock(&store->lock);
    json_t *former = store->cluster;
    store->cluster = cluster;
    pthread_mutex_unlock(&store->lock);
    json_decref(former);
    if (store->hooks.surveyed)
        store->hooks.surveyed(store->hooks.context);
}

json_t *store_cluster(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    json_t *cluster = json_deep_copy(store->cluster);
    pthread_mutex_unlock(&store->lock);
    return cluster;
}

char *store_report(struct store *store)
{
    json_t *report = store->hooks.report ? store->hooks.report(store->hooks.context) : NULL;
    char *text = json_dumps(report, JSON_COMPACT);

    json_decref(report);
    return text ? text : text_duplicate("{}");
}
