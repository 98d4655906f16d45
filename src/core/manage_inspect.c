/* Looking at resources, without changing them. */
#include "core/manage.h"

#include "core/broker_private.h"

#include <stdlib.h>

enum {
    ANSWER_TIMEOUT = 3000
};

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

static json_t *inspect_tally(struct broker *broker, struct tally *tally)
{
    json_int_t backlog = tally->backlog + tally->inherited;
    json_int_t backlog_bytes = tally->backlog_bytes + tally->inherited_bytes;
    json_t *dropped = json_object();

    for (enum drop_reason reason = 0; reason < DROP_REASONS; reason++)
        if (tally->dropped[reason])
            json_object_set_new(dropped, drop_reason_name(reason), json_integer(tally->dropped[reason]));
    pthread_mutex_lock(&broker->status_lock);
    json_t *json =
        json_pack("{sI sI sI so ss so? so?}", "backlog", backlog, "backlog_bytes", backlog_bytes, "delivered",
                  (json_int_t)tally->delivered, "dropped", dropped, "health", health_name(tally->health),
                  "last_error", json_string(tally->last_error), "last_error_time",
                  tally->last_error ? json_integer(tally->last_error_time) : NULL);
    pthread_mutex_unlock(&broker->status_lock);
    return json;
}

/* With the node's name; NULL when another node delivers it. */
static json_t *inspect_here(struct broker *broker, const struct resource *resource)
{
    catalog_read(&broker->catalog);
    bool runs = catalog_runs(&broker->catalog, resource->queue);
    catalog_unlock(&broker->catalog);
    if (!runs)
        return NULL;
    json_t *json = inspect_tally(broker, resource->tally);
    json_object_set_new(json, "node", json_string(store_node_name(broker->wiring.store)));
    return json;
}

/* The question lists a kind and an id for each resource, and null in the place of one that is known already.
 * The answer has null where this node knows nothing. */
void inspect_serve(struct question *question)
{
    json_t *answer = json_array();

    for (size_t i = 0; i < json_array_size(question->body); i++) {
        int kind = 0;
        const char *id = NULL;
        bool named = json_unpack(json_array_get(question->body, i), "[is]", &kind, &id) == 0 && kind >= 0 &&
                     kind < RESOURCE_KINDS;
        struct resource *resource =
            named ? broker_find(question->broker, (enum resource_kind)kind, id, NULL) : NULL;
        json_t *json = resource ? inspect_here(question->broker, resource) : NULL;

        json_array_append_new(answer, json ? json : json_null());
        resource_unref(resource);
    }
    question_answer_take(question, answer, NULL, NULL);
}

/* An inspection that waits for the other nodes. */
struct poll {
    struct report *report;
    size_t unanswered;
    struct ballot {
        struct courier_call call;
        struct poll *poll;
    } ballots[];
};

static void count_ballot(struct completion *completion)
{
    struct ballot *ballot = CONTAINER_OF(completion, struct ballot, call.completion);
    struct poll *poll = ballot->poll;

    for (size_t i = 0; i < json_array_size(ballot->call.answer); i++)
        if (json_is_object(json_array_get(ballot->call.answer, i)))
            json_array_set(poll->report->json, i, json_array_get(ballot->call.answer, i));
    courier_call_fini(&ballot->call);
    if (--poll->unanswered > 0)
        return;
    completion_post(&poll->report->completion, NULL);
    free(poll);
}

static void ask_others(struct broker *broker, const json_t *wanted, struct report *report)
{
    size_t count = 0;
    uint64_t *nodes = courier_others(broker, &count);

    if (count == 0) {
        completion_post(&report->completion, NULL);
        free(nodes);
        return;
    }
    struct poll *poll = memory_new(sizeof *poll + count * sizeof poll->ballots[0]);
    *poll = (struct poll){report, count};
    for (size_t i = 0; i < count; i++) {
        poll->ballots[i] =
            (struct ballot){{.completion = {.loop = report->completion.loop, .done = count_ballot},
                             .node = nodes[i],
                             .timeout = ANSWER_TIMEOUT},
                            poll};
        courier_ask_take(broker, &poll->ballots[i].call, QUESTION_INSPECT, json_deep_copy(wanted));
    }
    free(nodes);
}

static void inspect_cluster(struct broker *broker, const struct resource_list *resources,
                            struct report *report)
{
    json_t *wanted = json_array();
    bool complete = true;

    for (size_t i = 0; i < resources->count; i++) {
        const struct resource *resource = resources->items[i];
        json_t *json = inspect_here(broker, resource);

        json_array_append_new(wanted,
                              json ? json_null() : json_pack("[is]", (int)resource->kind, resource->id));
        if (!json) {
            complete = false;
            json = inspect_tally(broker, resource->tally);
            json_object_set_new(json, "health", json_string("unknown"));
        }
        json_array_append_new(report->json, json);
    }
    if (complete)
        completion_post(&report->completion, NULL);
    else
        ask_others(broker, wanted, report);
    json_decref(wanted);
}

void broker_inspect(struct broker *broker, const struct resource_list *resources, struct report *report)
{
    report->json = json_array();
    if (broker->shared) {
        inspect_cluster(broker, resources, report);
        return;
    }
    for (size_t i = 0; i < resources->count; i++)
        json_array_append_new(report->json, inspect_tally(broker, resources->items[i]->tally));
    completion_post(&report->completion, NULL);
}
