/* Looking at resources, without changing them. */
#include "core/manage.h"

#include "core/state.h"

#include <stdlib.h>

struct resource *broker_find(struct broker *broker, enum resource_kind kind, const char *id,
                             struct error *error)
{
    catalog_read(&broker->catalog);
    struct resource *resource = catalog_find(&broker->catalog, kind, id, broker_now(broker), error);
    if (resource)
        resource_ref(resource);
    catalog_unlock(&broker->catalog);
    return resource;
}

struct resource_list broker_list(struct broker *broker, enum resource_kind kind)
{
    struct catalog *catalog = &broker->catalog;
    int64_t now = broker_now(broker);

    catalog_read(catalog);
    struct resource_list list = {memory_array(catalog->resources[kind].count, sizeof(struct resource *)), 0};
    MAP_EACH (entry, &catalog->resources[kind]) {
        struct resource *resource = ((struct tally *)entry->value)->current;

        if (catalog_is_alive(catalog, resource, now))
            list.items[list.count++] = resource_ref(resource);
    }
    catalog_unlock(catalog);
    return list;
}

void resource_list_fini(struct resource_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        resource_unref(list->items[i]);
    free(list->items);
    *list = (struct resource_list){0};
}

static bool could_match(const struct criteria *criteria, const struct topic_tree *tree,
                        const struct topic_expression *topics)
{
    bool overlap = !criteria->broken;

    for (size_t i = 0; overlap && topics && i < criteria->topic_count; i++) {
        struct topic_expression *expanded = topic_tree_expand(tree, criteria->topics[i]);

        overlap = topic_expression_overlaps(expanded, topics);
        topic_expression_unref(expanded);
    }
    return overlap;
}

bool broker_has_demand(struct broker *broker, const struct topic_expression *topics,
                       bool (*ignore)(void *context, const struct resource *subscription), void *context)
{
    struct catalog *catalog = &broker->catalog;
    int64_t now = broker_now(broker);
    bool found = false;

    catalog_read(catalog);
    const struct topic_tree *tree = catalog->vocabulary->tree;
    struct topic_expression *expanded = topics ? topic_tree_expand(tree, topics) : NULL;
    MAP_EACH (entry, &catalog->resources[RESOURCE_SUBSCRIPTION]) {
        const struct resource *subscription = ((struct tally *)entry->value)->current;

        found = !subscription->paused && !subscription->suspended &&
                catalog_is_alive(catalog, subscription, now) &&
                could_match(subscription->criteria, tree, expanded) &&
                !(ignore && ignore(context, subscription));
        if (found)
            break;
    }
    catalog_unlock(catalog);
    topic_expression_unref(expanded);
    return found;
}

bool broker_covers(struct broker *broker, const struct resource *resource, const char *topic)
{
    const struct criteria *criteria = resource->criteria;
    bool covers = false;

    catalog_read(&broker->catalog);
    if (resource->kind != RESOURCE_REGISTRATION || !criteria->topic_count)
        covers = router_topics_hold(criteria, broker->catalog.vocabulary->tree, topic);
    else
        for (size_t i = 0; !covers && i < criteria->topic_count; i++)
            covers = router_topics_hold(&(struct criteria){.topics = &criteria->topics[i], .topic_count = 1},
                                        broker->catalog.vocabulary->tree, topic);
    catalog_unlock(&broker->catalog);
    return covers;
}

json_t *inspect_tally(struct broker *broker, struct tally *tally)
{
    json_t *dropped = json_object();

    for (enum drop_reason reason = 0; reason < DROP_REASONS; reason++)
        if (tally->dropped[reason])
            json_object_set_new(dropped, drop_reason_name(reason), json_integer(tally->dropped[reason]));
    pthread_mutex_lock(&broker->status_lock);
    json_t *json =
        json_pack("{sI sI sI so ss so? so?}", "backlog", (json_int_t)tally->backlog, "backlog_bytes",
                  (json_int_t)tally->backlog_bytes, "delivered", (json_int_t)tally->delivered, "dropped",
                  dropped, "health", health_name(tally->health), "last_error", json_string(tally->last_error),
                  "last_error_time", tally->last_error ? json_integer(tally->last_error_time) : NULL);
    pthread_mutex_unlock(&broker->status_lock);
    return json;
}

void broker_inspect(struct broker *broker, const struct resource_list *resources, struct report *report)
{
    report->json = json_array();
    for (size_t i = 0; i < resources->count; i++)
        json_array_append_new(report->json, inspect_tally(broker, resources->items[i]->tally));
    completion_post(&report->completion, NULL);
}
