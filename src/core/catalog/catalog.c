#include "core/catalog/catalog.h"

#include "base/log.h"
#include "base/text.h"
#include "core/catalog/history.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RESOURCES_IN_STEP = 256
};

void catalog_init(struct catalog *catalog, const struct broker_wiring *wiring,
                  struct topic_definitions *definitions)
{
    pthread_rwlockattr_t attributes;

    *catalog = (struct catalog){.wiring = wiring, .definitions = definitions};
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&catalog->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    pthread_mutex_init(&catalog->reservations_lock, NULL);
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
    history_rules_fini(&catalog->histories);
    for (size_t kind = 0; kind < RESOURCE_KINDS; kind++) {
        HASH_EACH (link, &catalog->resources[kind]) {
            struct resource *resource = resource_ref(catalog_resource_at(link));

            catalog_remove_resource(catalog, resource);
            resource_unref(resource);
        }
        hash_table_fini(&catalog->resources[kind]);
    }
    map_fini(&catalog->records, free_records);
    map_fini(&catalog->usage, free);
    router_fini(&catalog->stored);
    router_fini(&catalog->local);
    handler_chain_fini(&catalog->handlers);
    registration_index_fini(&catalog->registrations);
    snapshot_cache_fini(&catalog->snapshots);
    broker_properties_fini(&catalog->properties);
    source_index_fini(&catalog->sources);
    topic_definitions_free(catalog->definitions);
    pthread_mutex_destroy(&catalog->reservations_lock);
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
    HASH_EACH_WITH (link, &catalog->resources[kind], hash_bytes(id, strlen(id)))
        if (strcmp(catalog_resource_at(link)->id, id) == 0)
            return catalog_resource_at(link);
    return NULL;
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

struct scan {
    const struct catalog *catalog;
    int64_t now;
    void (*visit)(struct resource *resource, void *context);
    void *context;
};

static void visit_if_alive(struct hash_link *link, void *context)
{
    const struct scan *scan = context;
    struct resource *resource = catalog_resource_at(link);

    if (catalog_is_alive(scan->catalog, resource, scan->now))
        scan->visit(resource, scan->context);
}

bool catalog_scan(struct catalog *catalog, enum resource_kind kind, size_t *cursor,
                  void (*visit)(struct resource *resource, void *context), void *context)
{
    struct scan scan = {catalog, clock_wall(catalog->wiring->clock), visit, context};

    catalog_read(catalog);
    bool more = hash_table_scan(&catalog->resources[kind], cursor, RESOURCES_IN_STEP, visit_if_alive, &scan);
    catalog_unlock(catalog);
    return more;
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
        list_init(&usage->reservations);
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
        resource->kind == RESOURCE_SUBSCRIPTION && !resource->handler.exists &&
        (!previous || previous->filter != resource->filter || previous->suspended != resource->suspended);

    if (!previous) {
        hash_table_add(&catalog->resources[resource->kind], &state->by_id,
                       hash_bytes(resource->id, strlen(resource->id)));
        source_index_add(&catalog->sources, resource);
        catalog->idle_timeout_count += resource->idle_timeout != 0;
        state->usage = usage_of(catalog, resource->owner);
        state->usage->held.resources++;
    }
    catalog->ended_count += resource->ended && !(previous && previous->ended);
    if (refile || resource->ended)
        router_remove(router_of(catalog, resource), state);
    state->usage->held.filter_bytes +=
        compiled_filter_charge(resource->filter) - (previous ? compiled_filter_charge(previous->filter) : 0);
    state->usage->record_bytes +=
        resource_record_size(resource) - (previous ? resource_record_size(previous) : 0);
    if (resource->kind == RESOURCE_REGISTRATION) {
        if (previous)
            registration_index_remove(&catalog->registrations, previous);
        registration_index_add(&catalog->registrations, resource);
    }
    if (resource->handler.exists)
        handler_chain_replace(&catalog->handlers, previous, resource);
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
    hash_table_remove(&catalog->resources[resource->kind], &state->by_id);
    source_index_remove(&catalog->sources, current);
    catalog->idle_timeout_count -= current->idle_timeout != 0;
    catalog->ended_count -= current->ended;
    state->usage->held.resources--;
    state->usage->held.filter_bytes -= compiled_filter_charge(current->filter);
    state->usage->record_bytes -= resource_record_size(current);
    if (current->kind == RESOURCE_REGISTRATION)
        registration_index_remove(&catalog->registrations, current);
    if (current->handler.exists)
        handler_chain_replace(&catalog->handlers, current, NULL);
    state->current = NULL;
    resource_unref(current);
}

void catalog_add_topic(struct topic_tree *tree, const char *topic)
{
    struct error error;

    if (!topic_tree_add(tree, topic, &error))
        log_warning("a topic that was made at run time is left out of the topic set: %s", error.text);
}

static void charge_topic(struct catalog *catalog, const struct kept_record *kept, int64_t sign)
{
    if (kept && text_starts(kept->value, RECORD_TOPIC_BY))
        usage_of(catalog, kept->value + strlen(RECORD_TOPIC_BY))->topics += sign * kept->steps;
}

/* `before` and `after` are its records, of which either may be NULL. */
static void change_topic(struct catalog *catalog, const char *topic, const struct kept_record *before,
                         struct kept_record *after)
{
    struct topic_tree *const trees[] = {catalog->definitions->tree, catalog->next_tree};
    size_t size = topic_tree_size(trees[0]);

    for (size_t i = 0; i < COUNT_OF(trees) && trees[i]; i++)
        if (after)
            catalog_add_topic(trees[i], topic);
        else
            topic_tree_remove(trees[i], topic, NULL);
    if (after)
        after->steps = before ? before->steps : (int64_t)(topic_tree_size(trees[0]) - size);
    if (after && before) /* publishers that race each write the record, and the first made the topic */
        after->version = before->version;
    charge_topic(catalog, before, -1);
    charge_topic(catalog, after, 1);
    catalog->snapshots.topic_additions += after != NULL;
    catalog->snapshots.resets += !after;
}

void catalog_put_record(struct catalog *catalog, const struct store_record *record)
{
    struct map *records = map_get_text(&catalog->records, record->kind);

    if (!records) {
        records = memory_new(sizeof *records);
        map_put_text(&catalog->records, record->kind, records);
    }
    struct kept_record *before = map_remove_text(records, record->key);
    struct kept_record *kept = NULL;

    if (record->value) {
        size_t size = strlen(record->value) + 1;

        kept = memory_new(sizeof *kept + size);
        kept->version = record->version;
        memcpy(kept->value, record->value, size);
        map_put_text(records, record->key, kept);
    }
    if (text_equal(record->kind, RECORD_PROPERTY) || text_equal(record->kind, RECORD_PROPERTY_CHANGE))
        broker_properties_note_change(&catalog->properties);
    if (text_equal(record->kind, RECORD_TOPIC))
        change_topic(catalog, record->key, before, kept);
    free(before);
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
