/* Puts a changed subscription, pull point or registration in the catalog, and tells its shard. */
#include "core/catalog/apply.h"

#include "core/broker_private.h"

/* Under the write lock. Fills in the update for the resource's shard, and returns its queue, or 0 if there is
 * none. */
static uint64_t change_resource(struct broker *broker, enum resource_kind kind, const char *id,
                                struct resource *resource, struct shard_update *update)
{
    struct catalog *catalog = &broker->catalog;
    struct resource *previous = catalog_get(catalog, kind, id);
    uint64_t queue = 0;
    bool on_demand = resource ? resource->on_demand : previous && previous->on_demand;

    if (resource) {
        queue = resource->queue;
        if ((!previous && resource->replay_until) || resource->handler.exists)
            store_note_join(broker->wiring.store);
        catalog_put_resource(catalog, resource);
        *update = (struct shard_update){.kind = UPDATE_RESOURCE, .resource = resource};
    } else if (previous) {
        queue = previous->queue;
        catalog_remove_resource(catalog, resource_ref(previous));
        resource_unref(previous);
        *update = (struct shard_update){.kind = UPDATE_ENDED, .queue = queue};
    }
    catalog_report(catalog, broker->wiring.metrics);
    if (kind != RESOURCE_REGISTRATION)
        observers_note(broker, CHANGED_SUBSCRIPTIONS);
    else if (on_demand)
        observers_note(broker, CHANGED_REGISTRATIONS);
    return queue;
}

static struct resource *decode(struct broker *broker, enum resource_kind kind,
                               const struct store_record *record)
{
    if (!record->value)
        return NULL;
    catalog_read(&broker->catalog);
    struct resource *previous = catalog_get(&broker->catalog, kind, record->key);
    if (previous)
        resource_ref(previous);
    catalog_unlock(&broker->catalog);

    struct resource *resource =
        resource_decode(kind, record->key, record->value, record->version, previous, broker->wiring.settings);
    resource_unref(previous);
    return resource;
}

bool apply_local(struct broker *broker, enum resource_kind kind, const char *id, const char *text,
                 uint64_t version, struct error *error)
{
    struct resource *resource = decode(
        broker, kind,
        &(struct store_record){.key = id, .value = text, .version = broker->shards.dispatched + version + 1});
    struct shard_inbox *inbox = NULL;
    struct shard_update update = {0};

    catalog_write(&broker->catalog);
    const struct resource *previous = catalog_get(&broker->catalog, kind, id);
    bool fits =
        version == STORE_ANY_VERSION ? previous != NULL : version == (previous ? previous->version : 0);
    if (fits) {
        /* Posted under the lock, so that the shard gets it before any message that matches it. */
        uint64_t queue = change_resource(broker, kind, id, resource, &update);
        shard_inbox_add(&inbox, update);
        shard_post(shard_set_find(&broker->shards, queue), inbox);
    } else {
        resource_unref(resource);
    }
    catalog_unlock(&broker->catalog);
    return fits || error_set(error, ERROR_CONFLICT, "the %s has changed", resource_noun(kind));
}

/* ConnectionReliability BestEffort means that the subscription ends with the broker's process. */
static bool ended_with_last_run(const struct broker *broker, const struct resource *resource)
{
    return resource && !broker->started && !broker->shards.shared &&
           resource->kind != RESOURCE_REGISTRATION &&
           resource->policy->connection_reliability == RELIABILITY_BEST_EFFORT;
}

void apply_resource(struct broker *broker, enum resource_kind kind, const struct store_record *record)
{
    struct resource *resource = decode(broker, kind, record);
    struct shard_update update;

    if (ended_with_last_run(broker, resource)) {
        broker_change_records(broker, &(struct record_change){.kind = record->kind, .key = record->key}, 1,
                              NULL);
        resource_unref(resource);
        return;
    }
    catalog_write(&broker->catalog);
    uint64_t queue = change_resource(broker, kind, record->key, resource, &update);
    bool runs_here = queue && catalog_runs(&broker->catalog, queue);
    if (record->version > broker->catalog.position)
        broker->catalog.position = record->version;
    catalog_unlock(&broker->catalog);
    if (runs_here)
        shard_inbox_add(shard_set_inbox(&broker->shards, broker->inboxes, queue), update);
    else
        resource_unref(resource);
}
