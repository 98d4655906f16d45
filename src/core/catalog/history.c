/* A record's version is the position of its commit, so the past needs only the values that were replaced.
 *
 * Each change of a property is committed together with a record of kind RECORD_PROPERTY_CHANGE, whose key is
 * the time, a random id and the property's name, and whose value is {"before", "after"}. A property's value
 * at a position is the "after" of its last change before that, or else the "before" of its first change
 * since. The former is preferred because two changes that race read the same "before".
 *
 * A subscription's record keeps its "former_filters", the oldest first: [{"filter", "since", "replaced"}].
 * Each held from the position `since` until the next one's, and the last until the record's "filter_since".
 * Callers choose how often they change a filter, so that list is also bounded by count and size. */
#include "core/catalog/history.h"

#include "base/text.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FORMER_FILTERS = 32,
    MOST_FORMER_BYTES = 64 * 1024, /* the last one is kept whatever its size */
    MOST_REMOVALS = 256            /* in one commit */
};

struct record_list {
    struct store_record *items;
    size_t count;
    size_t capacity;
};

void history_span_exclude(struct history_span *span, uint64_t position, uint64_t version)
{
    if (version <= position && version > span->from)
        span->from = version;
    if (version > position && version < span->until)
        span->until = version;
}

static void add_take(struct record_list *list, char *key, char *value)
{
    list->items = memory_reserve(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] =
        (struct store_record){text_duplicate(RECORD_PROPERTY_CHANGE), key, value, STORE_ANY_VERSION};
}

static void log_change(struct record_list *list, const struct catalog *catalog,
                       const struct record_change *change)
{
    const struct kept_record *before = catalog_record(catalog, RECORD_PROPERTY, change->key);
    json_t *values = json_pack("{ss? ss?}", "before", before ? before->value : NULL, "after", change->value);
    char id[RANDOM_ID_SIZE];

    random_id(id);
    add_take(list, text_format("%" PRId64 "-%s %s", clock_wall(catalog->wiring->clock), id, change->key),
             json_dumps(values, JSON_COMPACT));
    json_decref(values);
}

struct store_record *history_log_properties(struct catalog *catalog, const struct record_change *changes,
                                            size_t change_count, struct history_horizon horizon,
                                            size_t *count)
{
    struct record_list list = {0};

    catalog_read(catalog);
    for (size_t i = 0; i < change_count; i++)
        if (text_equal(changes[i].kind, RECORD_PROPERTY))
            log_change(&list, catalog, &changes[i]);
    size_t most = list.count + MOST_REMOVALS;
    MAP_EACH (entry, catalog_kind(catalog, RECORD_PROPERTY_CHANGE))
        if (list.count < most && ((const struct kept_record *)entry->value)->version <= horizon.position &&
            strtoll(entry->key, NULL, 10) < horizon.time)
            add_take(&list, text_duplicate(entry->key), NULL);
    catalog_unlock(catalog);
    *count = list.count;
    return list.items;
}

static void restore(json_t *values, const char *name, const struct kept_record *change, const char *member)
{
    json_t *both = json_loads(change->value, 0, NULL);
    json_t *value = json_object_get(both, member);

    if (json_is_string(value))
        json_object_set(values, name, value);
    else
        json_object_del(values, name);
    json_decref(both);
}

/* In the order of their names, as catalog_records() gives them, since a precondition can tell the order. */
static json_t *sorted_take(json_t *values)
{
    char *text = json_dumps(values, JSON_SORT_KEYS);
    json_t *sorted = json_loads(text, 0, NULL);

    free(text);
    json_decref(values);
    return sorted;
}

json_t *history_properties(const struct catalog *catalog, uint64_t position, struct history_span *span)
{
    json_t *values = catalog_records(catalog, RECORD_PROPERTY);
    struct map last_before = {0}; /* both from a name to a change */
    struct map first_since = {0};

    MAP_EACH (entry, catalog_kind(catalog, RECORD_PROPERTY_CHANGE)) {
        const struct kept_record *change = entry->value;
        const char *name = strchr(entry->key, ' ') + 1;
        bool is_since = change->version > position;
        struct map *nearest = is_since ? &first_since : &last_before;
        const struct kept_record *other = map_get_text(nearest, name);

        history_span_exclude(span, position, change->version);
        if (!other || (change->version < other->version) == is_since)
            map_put_text(nearest, name, entry->value);
    }
    MAP_EACH (entry, &first_since) {
        const struct kept_record *earlier = map_get_text(&last_before, entry->key);

        restore(values, entry->key, earlier ? earlier : entry->value, earlier ? "after" : "before");
    }
    if (first_since.count)
        values = sorted_take(values);
    map_fini(&last_before, NULL);
    map_fini(&first_since, NULL);
    return values;
}

static uint64_t since_of(const json_t *former)
{
    return (uint64_t)json_integer_value(json_object_get(former, "since"));
}

static bool may_forget_first(const json_t *formers, struct history_horizon horizon)
{
    return json_array_size(formers) > MOST_FORMER_FILTERS ||
           json_dumpb(formers, NULL, 0, JSON_COMPACT) > MOST_FORMER_BYTES ||
           (since_of(json_array_get(formers, 1)) <= horizon.position &&
            json_integer_value(json_object_get(json_array_get(formers, 0), "replaced")) < horizon.time);
}

void history_log_filter(json_t *record, const struct resource *subscription, int64_t now,
                        struct history_horizon horizon)
{
    if (!json_object_get(record, "former_filters"))
        json_object_set_new(record, "former_filters", json_array());
    json_t *formers = json_object_get(record, "former_filters");

    json_array_append_new(formers,
                          json_pack("{sO* sI sI}", "filter", json_object_get(record, "filter"), "since",
                                    (json_int_t)subscription->filter_since, "replaced", (json_int_t)now));
    while (json_array_size(formers) > 1 && may_forget_first(formers, horizon))
        json_array_remove(formers, 0);
    json_object_del(record, "filter_since");
}

struct compiled_filter *history_filter(const struct resource *subscription, uint64_t position)
{
    if (position >= subscription->filter_since)
        return compiled_filter_ref(subscription->filter);

    json_t *record = resource_record(subscription);
    const json_t *formers = json_object_get(record, "former_filters");
    size_t count = json_array_size(formers);
    while (count && since_of(json_array_get(formers, count - 1)) > position)
        count--;
    struct compiled_filter *filter =
        count ? compiled_filter_new(json_object_get(json_array_get(formers, count - 1), "filter"), NULL, NULL)
              : NULL;
    json_decref(record);
    return filter;
}
