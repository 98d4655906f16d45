#include "core/catalog/catalog.h"

#include "base/log.h"
#include "base/text.h"
#include "core/catalog/history.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void catalog_init(struct catalog *catalog, const struct broker_wiring *wiring,
                  struct topic_definitions *definitions)
{
    pthread_rwlockattr_t attributes;

    *catalog = (struct catalog){.wiring = wiring, .definitions = definitions};
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&catalog->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    router_init(&catalog->stored);
    router_init(&catalog->local);
    broker_properties_init(&catalog->properties, catalog);
    snapshot_cache_init(&catalog->snapshots);
}

static void free_records(void *records)
{
    map_fini(records, free);
    free(records);
}

void catalog_fini(struct catalog *catalog)
{
    for (size_t kind = 0; kind < RESOURCE_KINDS; kind++) {
        MAP_EACH (entry, &catalog->resources[kind]) {
            struct resource *resource = resource_ref(((struct resource_state *)entry->value)->current);

            catalog_remove_resource(catalog, resource);
            resource_unref(resource);
        }
        map_fini(&catalog->resources[kind], NULL);
    }
    map_fini(&catalog->records, free_records);
    map_fini(&catalog->usage, free);
    router_fini(&catalog->stored);
    router_fini(&catalog->local);
    snapshot_cache_fini(&catalog->snapshots);
    broker_properties_fini(&catalog->properties);
    topic_definitions_free(catalog->definitions);
    pthread_rwlock_destroy(&catalog->lock);
}

void catalog_read(struct catalog *catalog)
{
    pthread_rwlock_rdlock(&catalog->lock);
}

void catalog_write(struct catalog *catalog)
{
    pthread_rwlock_wrlock(&catalog->lock);
}

void catalog_unlock(struct catalog *catalog)
{
    pthread_rwlock_unlock(&catalog->lock);
}

struct resource *catalog_get(const struct catalog *catalog, enum resource_kind kind, const char *id)
{
    const struct resource_state *state = map_get_text(&catalog->resources[kind], id);

    return state ? state->current : NULL;
}

bool catalog_is_alive(const struct catalog *catalog, const struct resource *resource, int64_t now)
{
    if (resource->ended || resource->expires <= now)
        return false;
    if (!resource->pull_point)
        return true;
    const struct resource *pull_point = catalog_get(catalog, RESOURCE_PULL_POINT, resource->pull_point);
    return pull_point && pull_point->expires > now;
}

struct resource *catalog_find(const struct catalog *catalog, enum resource_kind kind, const char *id,
                              int64_t now, struct error *error)
{
    struct resource *resource = catalog_get(catalog, kind, id);

    if (resource && catalog_is_alive(catalog, resource, now))
        return resource;
    error_set(error, ERROR_NOT_FOUND, "there is no %s \"%.64s\"; it may have expired or been ended",
              resource_noun(kind), id);
    return NULL;
}

bool catalog_may_see(void *viewer, const char *topic)
{
    const struct catalog_viewer *asking = viewer;
    const struct broker_wiring *wiring = asking->catalog->wiring;

    return !wiring->may_see || wiring->may_see(wiring->context, asking->owner, topic);
}

const struct map *catalog_kind(const struct catalog *catalog, const char *kind)
{
    static const struct map none = {0};
    const struct map *records = map_get_text(&catalog->records, kind);

    return records ? records : &none;
}

const struct kept_record *catalog_record(const struct catalog *catalog, const char *kind, const char *key)
{
    return map_get_text(catalog_kind(catalog, kind), key);
}

json_t *catalog_records(const struct catalog *catalog, const char *kind)
{
    const struct map *records = catalog_kind(catalog, kind);
    json_t *object = json_object();

    if (!records->count)
        return object;
    struct map_entry **sorted = map_sorted(records);
    for (size_t i = 0; i < records->count; i++)
        json_object_set_new(object, sorted[i]->key,
                            json_string(((struct kept_record *)sorted[i]->value)->value));
    free(sorted);
    return object;
}

struct queue_key catalog_queue_key(uint64_t queue)
{
    struct queue_key key;

    (void)snprintf(key.text, sizeof key.text, "%016" PRIx64, queue);
    return key;
}

bool catalog_queue_is_full(const struct catalog *catalog, uint64_t queue)
{
    struct queue_key key = catalog_queue_key(queue);

    return catalog_record(catalog, RECORD_FULL_QUEUE, key.text) != NULL;
}

static struct usage *usage_of(struct catalog *catalog, const char *owner)
{
    const char *key = owner ? owner : "";
    struct usage *usage = map_get_text(&catalog->usage, key);

    if (!usage) {
        usage = memory_new(sizeof *usage);
        map_put_text(&catalog->usage, key, usage);
    }
    return usage;
}

struct usage *catalog_usage(struct catalog *catalog, const char *owner)
{
    catalog_read(catalog);
    struct usage *usage = map_get_text(&catalog->usage, owner ? owner : "");
    catalog_unlock(catalog);
    if (usage)
        return usage;
    catalog_write(catalog);
    usage = usage_of(catalog, owner);
    catalog_unlock(catalog);
    return usage;
}

static struct router *router_of(struct catalog *catalog, const struct resource *resource)
{
    return resource->local ? &catalog->local : &catalog->stored;
}

void catalog_put_resource(struct catalog *catalog, struct resource *resource)
{
    struct resource_state *state = resource->state;
    struct resource *previous = state->current;
    bool refile =
        resource->kind == RESOURCE_SUBSCRIPTION &&
        (!previous || previous->filter != resource->filter || previous->suspended != resource->suspended);

    if (!previous) {
        map_put_text(&catalog->resources[resource->kind], resource->id, state);
        state->usage = usage_of(catalog, resource->owner);
        state->usage->resources++;
    }
    catalog->ended_count += resource->ended && !(previous && previous->ended);
    if (refile || resource->ended)
        router_remove(router_of(catalog, resource), state);
    state->usage->filter_bytes +=
        compiled_filter_charge(resource->filter) - (previous ? compiled_filter_charge(previous->filter) : 0);
    state->current = resource_ref(resource);
    if (refile && !resource->ended)
        router_add(router_of(catalog, resource), catalog->definitions->tree, state);
    resource_unref(previous);
}

void catalog_remove_resource(struct catalog *catalog, struct resource *resource)
{
    struct resource_state *state = resource->state;
    struct resource *current = state->current;

    router_remove(router_of(catalog, resource), state);
    map_remove_text(&catalog->resources[resource->kind], resource->id);
    catalog->ended_count -= current->ended;
    state->usage->resources--;
    state->usage->filter_bytes -= compiled_filter_charge(current->filter);
    state->current = NULL;
    resource_unref(current);
}

static void add_topic(struct catalog *catalog, const char *topic)
{
    struct error error;

    if (!topic_tree_add(catalog->definitions->tree, topic, &error))
        log_warning("a topic that was made at run time is left out of the topic set: %s", error.text);
}

void catalog_put_record(struct catalog *catalog, const struct store_record *record)
{
    struct map *records = map_get_text(&catalog->records, record->kind);

    if (!records) {
        records = memory_new(sizeof *records);
        map_put_text(&catalog->records, record->kind, records);
    }
    free(map_remove_text(records, record->key));
    if (record->value) {
        size_t size = strlen(record->value) + 1;
        struct kept_record *kept = memory_new(sizeof *kept + size);

        kept->version = record->version;
        memcpy(kept->value, record->value, size);
        map_put_text(records, record->key, kept);
    }
    if (text_equal(record->kind, RECORD_PROPERTY) || text_equal(record->kind, RECORD_PROPERTY_CHANGE))
        broker_properties_note_change(&catalog->properties);
    if (!text_equal(record->kind, RECORD_TOPIC))
        return;
    if (record->value)
        add_topic(catalog, record->key);
    else
        topic_tree_remove(catalog->definitions->tree, record->key, NULL);
    catalog->snapshots.topic_additions += record->value != NULL;
    catalog->snapshots.resets += !record->value;
}

void catalog_replace_definitions(struct catalog *catalog, struct topic_definitions *definitions)
{
    struct topic_definitions *previous = catalog->definitions;
    const struct map *added = map_get_text(&catalog->records, RECORD_TOPIC);

    catalog->definitions = definitions;
    if (added)
        MAP_EACH (entry, added)
            add_topic(catalog, entry->key);
    router_refile(&catalog->stored, definitions->tree);
    router_refile(&catalog->local, definitions->tree);
    catalog->snapshots.resets++;
    topic_definitions_free(previous);
}

void catalog_report(const struct catalog *catalog, struct metrics *metrics)
{
    metrics_set(metrics, METRIC_SUBSCRIPTIONS,
                (int64_t)(catalog->resources[RESOURCE_SUBSCRIPTION].count - catalog->ended_count));
    metrics_set(metrics, METRIC_PULL_POINTS, (int64_t)catalog->resources[RESOURCE_PULL_POINT].count);
    metrics_set(metrics, METRIC_REGISTRATIONS, (int64_t)catalog->resources[RESOURCE_REGISTRATION].count);
    metrics_set(metrics, METRIC_TOPICS, (int64_t)topic_tree_count(catalog->definitions->tree));
    metrics_set(metrics, METRIC_SELECTORS_UNINDEXED,
                (int64_t)(catalog->stored.unindexed + catalog->local.unindexed));
}
