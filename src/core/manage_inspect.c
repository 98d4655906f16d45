/* Looking at resources, without changing them. */
#include "core/manage.h"

#include "core/broker_private.h"
#include "core/catalog/full_evaluation.h"
#include "core/handler.h"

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

bool broker_check_filter(struct broker *broker, const json_t *filter, struct error *error)
{
    catalog_read(&broker->catalog);
    bool good =
        topic_definitions_check_filter(broker->catalog.definitions, filter, broker->wiring.settings, error);
    catalog_unlock(&broker->catalog);
    return good;
}

struct listing {
    struct resource_list list;
    size_t capacity;
};

static void add_to_list(struct resource *resource, void *context)
{
    struct listing *listing = context;
    struct resource_list *list = &listing->list;

    list->items = memory_reserve(list->items, &listing->capacity, list->count + 1, sizeof(struct resource *));
    list->items[list->count++] = resource_ref(resource);
}

struct resource_list broker_list(struct broker *broker, enum resource_kind kind)
{
    struct listing listing = {{memory_array(1, sizeof(struct resource *)), 0}, 1};

    for (size_t cursor = 0; catalog_scan(&broker->catalog, kind, &cursor, add_to_list, &listing);)
        ;
    return listing.list;
}

struct resource_list broker_list_sources(struct broker *broker, const struct resource *pull_point)
{
    struct catalog *catalog = &broker->catalog;
    int64_t now = broker_now(broker);

    catalog_read(catalog);
    const struct map *sources = source_index_get(&catalog->sources, pull_point->id);
    struct resource_list list = {memory_array(sources->count, sizeof(struct resource *)), 0};
    MAP_EACH (entry, sources) {
        struct resource *resource = ((struct resource_state *)entry->value)->current;

        if (catalog_is_alive(catalog, resource, now))
            list.items[list.count++] = resource_ref(resource);
    }
    catalog_unlock(catalog);
    return list;
}

size_t broker_count_idle_timeouts(struct broker *broker)
{
    return broker->catalog.idle_timeout_count;
}

void resource_list_fini(struct resource_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        resource_unref(list->items[i]);
    free(list->items);
    *list = (struct resource_list){0};
}

static bool could_match(const struct compiled_filter *compiled, const struct topic_tree *tree,
                        const struct topic_expression *topics)
{
    bool overlap = !compiled->broken;

    for (size_t i = 0; overlap && topics && i < compiled->topic_count; i++) {
        struct topic_expression *expanded = topic_tree_expand(tree, compiled->topics[i]);

        overlap = topic_expression_overlaps(expanded, topics);
        topic_expression_unref(expanded);
    }
    return overlap;
}

struct demand_search {
    const struct catalog *catalog;
    struct topic_expression *topics; /* expanded */
    bool (*ignore)(void *context, const struct resource *subscription);
    void *context;
    bool found;
};

static void look_for_demand(struct resource *subscription, void *context)
{
    struct demand_search *search = context;

    search->found = search->found ||
                    (!subscription->paused && !subscription->suspended && !subscription->handler.in_front &&
                     !subscription->handler.retired &&
                     could_match(subscription->filter, search->catalog->definitions->tree, search->topics) &&
                     !(search->ignore && search->ignore(search->context, subscription)));
}

bool broker_has_demand(struct broker *broker, const struct topic_expression *topics,
                       bool (*ignore)(void *context, const struct resource *subscription), void *context)
{
    struct catalog *catalog = &broker->catalog;
    struct demand_search search = {.catalog = catalog, .ignore = ignore, .context = context};
    size_t cursor = 0;

    catalog_read(catalog);
    search.topics = topics ? topic_tree_expand(catalog->definitions->tree, topics) : NULL;
    catalog_unlock(catalog);
    while (catalog_scan(catalog, RESOURCE_SUBSCRIPTION, &cursor, look_for_demand, &search) && !search.found)
        ;
    topic_expression_unref(search.topics);
    return search.found;
}

bool broker_has_handler_in_front(struct broker *broker, const char *topic)
{
    struct catalog *catalog = &broker->catalog;

    catalog_read(catalog);
    bool found = handler_chain_first_in_front(&catalog->handlers, catalog->definitions->tree, topic) != NULL;
    catalog_unlock(catalog);
    return found;
}

bool broker_covers(struct broker *broker, const struct resource *resource, const char *topic)
{
    const struct compiled_filter *compiled = resource->filter;
    bool covers = false;

    if (resource->kind != RESOURCE_REGISTRATION || !compiled->topic_count)
        return full_evaluation_topics(&broker->catalog, compiled, resource->owner, topic, SNAPSHOT_NOW) ==
               FILTER_TRUE;
    for (size_t i = 0; topic && !covers && i < compiled->topic_count; i++)
        covers = full_evaluation_topic(&broker->catalog, compiled->topics[i], resource->owner, topic,
                                       SNAPSHOT_NOW) == FILTER_TRUE;
    return covers;
}

bool broker_has_registration(struct broker *broker, const char *owner, const char *topic)
{
    struct registration_search search = {.owner = owner, .topic = topic, .now = broker_now(broker)};

    catalog_read(&broker->catalog);
    search.tree = broker->catalog.definitions->tree;
    registration_index_search(&broker->catalog.registrations, &search);
    catalog_unlock(&broker->catalog);
    for (size_t i = 0; i < search.query_count; i++) {
        search.found = search.found || broker_covers(broker, search.queries[i], topic);
        resource_unref(search.queries[i]);
    }
    free(search.queries);
    return search.found;
}

static json_t *inspect_sources(struct broker *broker, const struct resource *pull_point, json_int_t waiting)
{
    struct resource_list sources = broker_list_sources(broker, pull_point);

    for (size_t i = 0; i < sources.count; i++)
        waiting += sources.items[i]->state->backlog;
    json_t *json = json_pack("{sI sI}", "sources", (json_int_t)sources.count, "waiting", waiting);
    resource_list_fini(&sources);
    return json;
}

static json_t *inspect_state(struct broker *broker, const struct resource *resource)
{
    struct resource_state *state = resource->state;
    const struct rare_state *rare = resource_state_rare(state);
    json_int_t backlog = state->backlog + rare->leftover;
    json_int_t backlog_bytes = state->backlog_bytes + rare->leftover_bytes;
    json_t *dropped = json_object();

    for (enum drop_reason reason = 0; reason < DROP_REASONS; reason++)
        if (rare->dropped[reason])
            json_object_set_new(dropped, drop_reason_name(reason), json_integer(rare->dropped[reason]));
    pthread_mutex_lock(&broker->shards.lock);
    json_t *json =
        json_pack("{sI sI sI so ss so? so?}", "backlog", backlog, "backlog_bytes", backlog_bytes, "delivered",
                  (json_int_t)state->delivered, "dropped", dropped, "health", health_name(state->health),
                  "last_error", json_string(rare->last_error), "last_error_time",
                  rare->last_error ? json_integer(rare->last_error_time) : NULL);
    pthread_mutex_unlock(&broker->shards.lock);
    if (resource->kind == RESOURCE_PULL_POINT)
        json_object_update_new(json, inspect_sources(broker, resource, backlog));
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
    json_t *json = inspect_state(broker, resource);
    json_object_set_new(json, "node", json_string(store_node_name(broker->wiring.store)));
    return json;
}

/* The request lists a kind and an id for each resource, and null in the place of one that is known already.
 * The answer has null where this node knows nothing. */
void manage_inspect_serve(struct node_rpc_request *request)
{
    struct broker *broker = CONTAINER_OF(request->rpc, struct broker, rpc);
    json_t *answer = json_array();

    for (size_t i = 0; i < json_array_size(request->body); i++) {
        int kind = 0;
        const char *id = NULL;
        bool named = json_unpack(json_array_get(request->body, i), "[is]", &kind, &id) == 0 && kind >= 0 &&
                     kind < RESOURCE_KINDS;
        struct resource *resource = named ? broker_find(broker, (enum resource_kind)kind, id, NULL) : NULL;
        json_t *json = resource ? inspect_here(broker, resource) : NULL;

        json_array_append_new(answer, json ? json : json_null());
        resource_unref(resource);
    }
    node_rpc_reply_take(request, answer, NULL, NULL);
}

/* An inspection that waits for the other nodes. */
struct inspection {
    struct report *report;
    size_t unanswered;
    struct node_call {
        struct node_rpc_call call;
        struct inspection *inspection;
    } node_calls[];
};

static void merge_reply(struct completion *completion)
{
    struct node_call *node_call = CONTAINER_OF(completion, struct node_call, call.completion);
    struct inspection *inspection = node_call->inspection;

    for (size_t i = 0; i < json_array_size(node_call->call.answer); i++)
        if (json_is_object(json_array_get(node_call->call.answer, i)))
            json_array_set(inspection->report->json, i, json_array_get(node_call->call.answer, i));
    node_rpc_call_fini(&node_call->call);
    if (--inspection->unanswered > 0)
        return;
    completion_post(&inspection->report->completion, NULL);
    free(inspection);
}

static void ask_others(struct broker *broker, const json_t *wanted, struct report *report)
{
    size_t count = 0;
    uint64_t *nodes = node_rpc_others(&broker->rpc, &count);

    if (count == 0) {
        completion_post(&report->completion, NULL);
        free(nodes);
        return;
    }
    struct inspection *inspection = memory_new(sizeof *inspection + count * sizeof inspection->node_calls[0]);
    *inspection = (struct inspection){report, count};
    for (size_t i = 0; i < count; i++) {
        inspection->node_calls[i] =
            (struct node_call){{.completion = {.loop = report->completion.loop, .done = merge_reply},
                                .node = nodes[i],
                                .timeout = ANSWER_TIMEOUT},
                               inspection};
        node_rpc_send_take(&broker->rpc, &inspection->node_calls[i].call, NODE_RPC_INSPECT,
                           json_deep_copy(wanted));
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
            json = inspect_state(broker, resource);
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
    if (broker->shards.shared) {
        inspect_cluster(broker, resources, report);
        return;
    }
    for (size_t i = 0; i < resources->count; i++)
        json_array_append_new(report->json, inspect_state(broker, resources->items[i]));
    completion_post(&report->completion, NULL);
}
