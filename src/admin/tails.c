/* A live tail: a pull point in this node's memory with one subscription. It holds few messages, never holds
 * up a publisher, and ends soon after its reader stops pulling. */
#include "admin/routes.h"
#include "base/text.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"

enum {
    LEASE = 60 * 1000,
    LONGEST_WAIT_SECONDS = 30,
    CAPACITY = 1000,
    PAYLOAD_LIMIT = 64 * 1024
};

static json_t *new_record(const struct api_call *call)
{
    int64_t cap = call->wiring->settings->qos_max_events_per_consumer;

    return json_pack("{ss* sb sb sb s{sb} s{ss ss ss so}}", "owner", identity_name(call->caller), "local",
                     true, "ends_quietly", true, "sampling", true, "form", "tail", true, "policy",
                     "EventReliability", "BestEffort", "OrderPolicy", "FifoOrder", "DiscardPolicy",
                     "FifoOrder", "MaxEventsPerConsumer",
                     json_sprintf("%d", cap < CAPACITY ? (int)cap : CAPACITY));
}

static json_t *new_lease(const struct api_call *call)
{
    return json_pack("{sI}", "expires", (json_int_t)clock_wall(call->wiring->clock) + LEASE);
}

static void abandon(struct api_call *call)
{
    broker_destroy(call->broker, RESOURCE_PULL_POINT, call->resource->id, END_REQUESTED, NULL);
}

static bool answer_created(struct api_call *call, struct error *error)
{
    json_t *json =
        json_pack("{ss ss}", "id", call->resource->id, "subscription", call->wait.changed.resource->id);

    (void)error;
    resource_unref(call->wait.changed.resource);
    call->cleanup = NULL;
    return api_reply_take(call, 201, json);
}

static bool subscribe(struct api_call *call, struct error *error)
{
    call->resource = call->wait.changed.resource;
    call->object = text_duplicate(call->resource->id);
    call->cleanup = abandon;
    json_t *filter = filter_arguments_read(call, error);
    if (!filter)
        return false;
    json_t *record = new_record(call);
    json_object_update_new(record, json_pack("{so ss}", "filter", filter, "pull_point", call->resource->id));
    api_await(call, answer_created);
    broker_create_take(call->broker, RESOURCE_SUBSCRIPTION, record, &call->wait.changed);
    return true;
}

bool tails_create(struct api_call *call, struct error *error)
{
    json_t *record = new_record(call);

    (void)error;
    json_object_update_new(record, new_lease(call));
    api_await(call, subscribe);
    broker_create_take(call->broker, RESOURCE_PULL_POINT, record, &call->wait.changed);
    return true;
}

/* Pulling takes messages away, so somebody's real pull point must not pass for a tail. */
static bool find_tail(struct api_call *call, struct error *error)
{
    call->resource = broker_find(call->broker, RESOURCE_PULL_POINT, call->id, NULL);
    json_t *form = call->resource ? resource_form(call->resource) : NULL;
    bool found = json_is_true(json_object_get(form, "tail"));

    json_decref(form);
    return found || error_set(error, ERROR_NOT_FOUND,
                              "no such tail; one ends %d seconds after its last pull began", LEASE / 1000);
}

static bool answer_pulled(struct api_call *call, struct error *error)
{
    const struct pull *pull = &call->wait.pull;
    struct namespaces *prefixes = prefixes_get(call->wiring->prefixes);
    json_t *messages = json_array();

    (void)error;
    for (size_t i = 0; i < pull->count; i++)
        json_array_append_new(messages, api_value_message(pull->items[i].message, prefixes, PAYLOAD_LIMIT));
    namespaces_unref(prefixes);
    return api_reply_take(call, 200, json_pack("{so}", "messages", messages));
}

static void interrupt(struct http_request *request, void *call)
{
    (void)request;
    pull_cancel(&((struct api_call *)call)->wait.pull);
}

static void clean_pull(struct api_call *call)
{
    pull_fini(&call->wait.pull);
}

bool tails_pull(struct api_call *call, struct error *error)
{
    int64_t seconds = 0;
    int64_t limit = PAGE_DEFAULT_LIMIT;

    if (!api_argument_number(call->arguments, "wait", LONGEST_WAIT_SECONDS, &seconds, error) ||
        !api_argument_number(call->arguments, "limit", CAPACITY, &limit, error) || !find_tail(call, error))
        return false;
    broker_update_take(call->broker, RESOURCE_PULL_POINT, call->id, new_lease(call), NULL);
    api_await(call, answer_pulled);
    call->wait.pull.limit = (size_t)limit;
    call->wait.pull.wait = seconds * 1000;
    call->cleanup = clean_pull;
    http_request_owe_reply(call->request);
    broker_pull(call->broker, call->resource, &call->wait.pull);
    http_request_on_interrupt(call->request, interrupt, call);
    return true;
}

bool tails_remove(struct api_call *call, struct error *error)
{
    if (!find_tail(call, error))
        return false;
    api_await(call, api_reply_nothing);
    broker_destroy(call->broker, RESOURCE_PULL_POINT, call->id, END_REQUESTED, &call->wait.completion);
    return true;
}
