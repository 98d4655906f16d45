#include "frontend/prefixes.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/manage.h"
#include "core/topics.h"
#include "topic/tree.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OFFERED = 64
};

struct prefixes {
    struct broker *broker;
    bool strict;
    pthread_mutex_t lock; /* to replace `current`, or to take a reference to it */
    struct namespaces *_Atomic current;
    struct namespaces *given;   /* by the operator */
    struct namespaces *offered; /* ONVIF's, and those of prefixes_offer() */
};

struct namespaces *prefixes_configured(const struct config *config)
{
    struct namespace_binding *bindings = memory_array(config->namespace_count, sizeof *bindings);

    for (size_t i = 0; i < config->namespace_count; i++)
        bindings[i] = (struct namespace_binding){config->namespaces[i].prefix, config->namespaces[i].uri};
    struct namespaces *namespaces = namespaces_new(bindings, config->namespace_count);
    free(bindings);
    return namespaces;
}

static void copy_declared(void *declared, const struct topic_tree *tree)
{
    *(struct namespaces **)declared = namespaces_merge(topic_tree_prefixes(tree), NULL);
}

static bool is_free(const struct namespaces *namespaces, const char *prefix, const char *uri)
{
    return !namespaces_lookup(namespaces, prefix) && !namespaces_prefix_of(namespaces, uri);
}

static void add_binding(struct namespaces **namespaces, const char *prefix, const char *uri)
{
    struct namespaces *more = namespaces_with(*namespaces, prefix, uri);

    namespaces_unref(*namespaces);
    *namespaces = more;
}

/* Under the lock. */
static void rebuild(struct prefixes *prefixes)
{
    struct namespaces *fresh = namespaces_ref(prefixes->given);

    for (size_t i = 0; i < namespaces_count(prefixes->offered); i++) {
        const struct namespace_binding *binding = namespaces_at(prefixes->offered, i);

        if (is_free(fresh, binding->prefix, binding->uri))
            add_binding(&fresh, binding->prefix, binding->uri);
    }
    namespaces_unref(atomic_exchange(&prefixes->current, fresh));
}

struct root_question {
    const char *name;
    bool exists;
};

static void find_root(void *context, const struct topic_tree *tree)
{
    struct root_question *question = context;

    question->exists = topic_tree_kind(tree, question->name) != TOPIC_ABSENT;
}

static bool has_room_for(const struct prefixes *prefixes, const char *prefix, const char *uri)
{
    return is_free(prefixes->current, prefix, uri) && is_free(prefixes->offered, prefix, uri) &&
           namespaces_count(prefixes->offered) <= MOST_OFFERED;
}

bool prefixes_offer(struct prefixes *prefixes, const char *prefix, const char *uri)
{
    struct root_question root = {.name = prefix};

    pthread_mutex_lock(&prefixes->lock);
    bool is_new = has_room_for(prefixes, prefix, uri);
    pthread_mutex_unlock(&prefixes->lock);
    if (!is_new || !*prefix || text_starts(uri, "urn:wsnd:") || !namespaces_check_binding(prefix, uri, NULL))
        return false;
    broker_with_topic_tree(prefixes->broker, find_root, &root);

    pthread_mutex_lock(&prefixes->lock);
    is_new = !root.exists && has_room_for(prefixes, prefix, uri);
    if (is_new) {
        add_binding(&prefixes->offered, prefix, uri);
        rebuild(prefixes);
    }
    pthread_mutex_unlock(&prefixes->lock);
    return is_new;
}

void prefixes_reload(struct prefixes *prefixes, const struct config *config)
{
    struct namespaces *configured = prefixes_configured(config);
    struct namespaces *declared = NULL;

    broker_with_topic_tree(prefixes->broker, copy_declared, (void *)&declared);
    struct namespaces *fresh = namespaces_merge(declared, configured);
    namespaces_unref(declared);
    namespaces_unref(configured);

    pthread_mutex_lock(&prefixes->lock);
    namespaces_unref(prefixes->given);
    prefixes->given = fresh;
    rebuild(prefixes);
    pthread_mutex_unlock(&prefixes->lock);
}

struct prefixes *prefixes_new(struct broker *broker, const struct config *config)
{
    struct prefixes *prefixes = memory_new(sizeof *prefixes);

    prefixes->broker = broker;
    prefixes->strict = config->settings->server_strict;
    prefixes->offered = namespaces_with(NULL, "tns1", TOPIC_ONVIF_NAMESPACE);
    pthread_mutex_init(&prefixes->lock, NULL);
    prefixes_reload(prefixes, config);
    return prefixes;
}

void prefixes_free(struct prefixes *prefixes)
{
    if (!prefixes)
        return;
    namespaces_unref(prefixes->current);
    namespaces_unref(prefixes->given);
    namespaces_unref(prefixes->offered);
    pthread_mutex_destroy(&prefixes->lock);
    free(prefixes);
}

struct namespaces *prefixes_get(struct prefixes *prefixes)
{
    pthread_mutex_lock(&prefixes->lock);
    struct namespaces *current = namespaces_ref(prefixes->current);
    pthread_mutex_unlock(&prefixes->lock);
    return current;
}

const struct namespaces *prefixes_hold(struct prefixes *prefixes, struct namespaces **held)
{
    if (*held != prefixes->current) {
        namespaces_unref(*held);
        *held = prefixes_get(prefixes);
    }
    return *held;
}

struct search {
    struct prefixes *prefixes;
    const struct namespaces *declared;
    struct namespaces **held; /* NULL until a prefix is missing, which is seldom */
};

static const struct namespace_binding *find_missing(const void *context, const char *prefix, size_t size)
{
    const struct search *search = context;

    if (!size || namespaces_lookup_sized(search->declared, prefix, size) ||
        topic_prefix_is_well_known(prefix, size))
        return NULL;
    if (!*search->held)
        *search->held = prefixes_get(search->prefixes);
    for (size_t i = 0; i < namespaces_count(*search->held); i++) {
        const struct namespace_binding *binding = namespaces_at(*search->held, i);

        if (strncmp(binding->prefix, prefix, size) == 0 && !binding->prefix[size])
            return binding;
    }
    return NULL;
}

struct namespaces *prefixes_complete(struct prefixes *prefixes, const struct namespaces *declared,
                                     const char *text)
{
    if (!prefixes || prefixes->strict)
        return namespaces_ref(declared);

    struct namespaces *held = NULL;
    struct namespaces *missing =
        namespaces_gather(find_missing, &(struct search){prefixes, declared, &held}, text);
    struct namespaces *all =
        namespaces_count(missing) ? namespaces_merge(missing, declared) : namespaces_ref(declared);

    namespaces_unref(missing);
    namespaces_unref(held);
    return all;
}

/* Returns whether it has changed. */
static bool complete_part(struct prefixes *prefixes, json_t *part)
{
    if (!text_equal(json_string_value(json_object_get(part, "kind")), "topic"))
        return false;
    struct namespaces *declared = namespaces_from_json(json_object_get(part, "namespaces"), NULL);
    struct namespaces *all =
        prefixes_complete(prefixes, declared, json_string_value(json_object_get(part, "text")));
    bool changed = namespaces_count(all) > namespaces_count(declared);

    if (changed)
        json_object_set_new(part, "namespaces", namespaces_to_json(all));
    namespaces_unref(all);
    namespaces_unref(declared);
    return changed;
}

struct update {
    struct resource_result result;
    const struct resource *resource;
    sem_t *finished;
};

static void on_updated(struct completion *completion)
{
    struct update *update = CONTAINER_OF(completion, struct update, result.completion);

    if (completion_failed(completion))
        log_warning("%s %.8s cannot be given the broker's prefixes: %s",
                    resource_noun(update->resource->kind), update->resource->id, completion->error.text);
    resource_unref(update->result.resource);
    sem_post(update->finished);
    free(update);
}

/* Returns whether it has begun an update. */
static bool complete_resource(struct prefixes *prefixes, const struct resource *resource, struct loop *loop,
                              sem_t *finished)
{
    if (!resource->has_literal_topics)
        return false;
    json_t *record = resource_record(resource);
    json_t *filter = json_object_get(record, "filter");
    bool changed = false;

    for (size_t i = 0; i < json_array_size(filter); i++)
        changed |= complete_part(prefixes, json_array_get(filter, i));
    if (changed) {
        struct update *update = memory_new(sizeof *update);

        *update = (struct update){{.completion = {.loop = loop, .done = on_updated}}, resource, finished};
        broker_update_take(prefixes->broker, resource->kind, resource->id,
                           json_pack("{so}", "filter", json_deep_copy(filter)), &update->result);
    }
    json_decref(record);
    return changed;
}

void prefixes_complete_stored(struct prefixes *prefixes, struct loop *loop)
{
    sem_t finished;

    sem_init(&finished, 0, 0);
    for (enum resource_kind kind = 0; kind < RESOURCE_KINDS; kind++) {
        struct resource_list list = broker_list(prefixes->broker, kind);
        size_t count = 0;

        for (size_t i = 0; i < list.count; i++)
            count += complete_resource(prefixes, list.items[i], loop, &finished);
        if (count)
            log_info("giving the broker's prefixes to %zu %s(s) that did not declare them", count,
                     resource_noun(kind));
        while (count)
            count -= sem_wait(&finished) == 0;
        resource_list_fini(&list);
    }
    sem_destroy(&finished);
}

json_t *prefixes_filter_part(const char *kind, const char *dialect, const char *text,
                             const struct namespaces *prefixes)
{
    struct namespaces *used = namespaces_used_by(prefixes, text);
    json_t *part = json_pack("{ss ss ss so}", "kind", kind, "text", text, "dialect", dialect, "namespaces",
                             namespaces_to_json(used));

    namespaces_unref(used);
    return part;
}
