#include "corba/model/directory.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct corba_directory {
    struct observer observer;
    struct metrics *metrics;

    pthread_mutex_t lock;
    struct map objects;
    struct map usages; /* by owner, with "" for none */
};

static void charge(struct corba_directory *directory, const struct corba_object *object, int64_t sign)
{
    if (!object)
        return;
    const char *owner = object->owner ? object->owner : "";
    struct corba_usage *usage = map_get_text(&directory->usages, owner);

    if (!usage) {
        usage = memory_new(sizeof *usage);
        map_put_text(&directory->usages, owner, usage);
    }
    usage->count += sign;
    usage->bytes += sign * (int64_t)object->size;
    if (object->kind != CORBA_FACTORY)
        metrics_add(directory->metrics, METRIC_CORBA_OBJECTS, sign);
}

static void on_recorded(struct observer *observer, const char *key, const char *value, uint64_t version)
{
    struct corba_directory *directory = CONTAINER_OF(observer, struct corba_directory, observer);
    struct corba_object *object = value ? corba_object_decode(key, value, version) : NULL;

    pthread_mutex_lock(&directory->lock);
    struct corba_object *before =
        object ? map_put_text(&directory->objects, key, object) : map_remove_text(&directory->objects, key);
    charge(directory, before, -1);
    charge(directory, object, 1);
    pthread_mutex_unlock(&directory->lock);
    corba_object_unref(before);
}

struct corba_directory *corba_directory_new(struct broker *broker, struct metrics *metrics)
{
    struct corba_directory *directory = memory_new(sizeof *directory);

    directory->observer.record_kind = CORBA_RECORD;
    directory->observer.recorded = on_recorded;
    directory->metrics = metrics;
    pthread_mutex_init(&directory->lock, NULL);
    broker_observe(broker, &directory->observer);
    return directory;
}

void corba_directory_free(struct corba_directory *directory)
{
    if (!directory)
        return;
    MAP_EACH (entry, &directory->objects)
        corba_object_unref(entry->value);
    map_fini(&directory->objects, NULL);
    map_fini(&directory->usages, free);
    pthread_mutex_destroy(&directory->lock);
    free(directory);
}

struct corba_object *corba_directory_find(struct corba_directory *directory, const char *key)
{
    if (!key)
        return NULL;
    pthread_mutex_lock(&directory->lock);
    struct corba_object *object = corba_object_ref(map_get_text(&directory->objects, key));
    pthread_mutex_unlock(&directory->lock);
    return object;
}

static void append_take(struct corba_objects *objects, struct corba_object *object)
{
    objects->items =
        memory_reserve(objects->items, &objects->capacity, objects->count + 1, sizeof(struct corba_object *));
    objects->items[objects->count++] = object;
}

void corba_objects_fini(struct corba_objects *objects)
{
    for (size_t i = 0; i < objects->count; i++)
        corba_object_unref(objects->items[i]);
    free(objects->items);
    *objects = (struct corba_objects){0};
}

static int compare_objects(const void *left, const void *right)
{
    const struct corba_object *first = *(struct corba_object *const *)left;
    const struct corba_object *second = *(struct corba_object *const *)right;
    int order = (first->kind > second->kind) - (first->kind < second->kind);

    if (!order && first->kind > CORBA_CHANNEL)
        order = strcmp(first->channel, second->channel);
    return order ? order : (first->number > second->number) - (first->number < second->number);
}

struct corba_objects corba_directory_select(struct corba_directory *directory,
                                            bool (*test)(const struct corba_object *object,
                                                         const void *context),
                                            const void *context)
{
    struct corba_objects objects = {0};

    pthread_mutex_lock(&directory->lock);
    MAP_EACH (entry, &directory->objects)
        if (test(entry->value, context))
            append_take(&objects, corba_object_ref(entry->value));
    pthread_mutex_unlock(&directory->lock);
    if (objects.count > 1)
        qsort(objects.items, objects.count, sizeof(struct corba_object *), compare_objects);
    return objects;
}

struct listing {
    enum corba_kind kind;
    const char *within;
};

static bool is_listed(const struct corba_object *object, const void *context)
{
    const struct listing *listing = context;

    return object->kind == listing->kind &&
           (!listing->within || text_equal(object->parent, listing->within) ||
            text_equal(object->channel, listing->within));
}

struct corba_objects corba_directory_list(struct corba_directory *directory, enum corba_kind kind,
                                          const char *within)
{
    return corba_directory_select(directory, is_listed, &(struct listing){kind, within});
}

struct corba_usage corba_directory_usage(struct corba_directory *directory, const char *owner)
{
    pthread_mutex_lock(&directory->lock);
    const struct corba_usage *found = map_get_text(&directory->usages, owner ? owner : "");
    struct corba_usage usage = found ? *found : (struct corba_usage){0};
    pthread_mutex_unlock(&directory->lock);
    return usage;
}

bool corba_lineage_init(struct corba_lineage *lineage, struct corba_directory *directory,
                        const struct corba_object *object)
{
    *lineage = (struct corba_lineage){0};
    if (corba_is_proxy(object)) {
        lineage->proxy = corba_object_ref(object);
        lineage->admin = corba_directory_find(directory, object->parent);
    } else if (corba_is_admin(object)) {
        lineage->admin = corba_object_ref(object);
    }
    lineage->channel = object->kind == CORBA_CHANNEL ? corba_object_ref(object)
                                                     : corba_directory_find(directory, object->channel);
    return (lineage->channel || object->kind == CORBA_FACTORY) && (lineage->admin || !lineage->proxy);
}

void corba_lineage_fini(struct corba_lineage *lineage)
{
    corba_object_unref(lineage->proxy);
    corba_object_unref(lineage->admin);
    corba_object_unref(lineage->channel);
    *lineage = (struct corba_lineage){0};
}

struct corba_objects corba_directory_filters(struct corba_directory *directory,
                                             const struct corba_object *holder)
{
    struct corba_objects filters = {0};
    json_t *attached = corba_member(holder, "filters");

    for (void *each = json_object_iter(attached); each; each = json_object_iter_next(attached, each)) {
        struct corba_object *filter =
            corba_directory_find(directory, json_string_value(json_object_iter_value(each)));

        if (filter)
            append_take(&filters, filter);
    }
    return filters;
}
