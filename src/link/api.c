#include "link/api.h"

#include "base/memory.h"
#include "base/text.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"
#include "link/definition.h"

#include <stdlib.h>

/* On the pool, since it may read certificates. The call's state is the error, if it is not admitted; and
 * otherwise its arguments become the record. */
static void admit(struct api_call *call)
{
    json_t *record = link_definition_admit(call->wiring, call->object, call->arguments, call->state);

    json_decref(call->arguments);
    call->arguments = record;
}

static bool answer_added(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 201, json_pack("{ss}", "name", call->object));
}

static bool store(struct api_call *call, struct error *error)
{
    if (!call->arguments) {
        *error = *(struct error *)call->state;
        return false;
    }
    char *value = json_dumps(call->arguments, JSON_COMPACT);
    const struct record_change change = {
        .kind = RECORD_LINK, .key = call->object, .value = value, .checked = true, .version = 0};
    api_await(call, answer_added);
    broker_change_records(call->broker, &change, 1, &call->wait.completion);
    free(value);
    return true;
}

/* A link is added as a record, which links.c observes. */
static bool add_link(struct api_call *call, struct error *error)
{
    call->object = text_duplicate(api_argument_required(call->arguments, "name", error));
    if (!call->object)
        return false;
    struct namespaces *prefixes = api_value_read_prefixes(call, error);
    if (!prefixes)
        return false;
    json_object_set_new(call->arguments, "namespaces", namespaces_to_json(prefixes));
    namespaces_unref(prefixes);
    json_object_del(call->arguments, "name");
    call->state = memory_new(sizeof(struct error));
    api_offload(call, admit, store);
    return true;
}

static bool refuse_removal(const struct api_call *call, struct error *error)
{
    json_t *statuses = broker_statuses(call->broker, RECORD_LINK);
    bool configured = json_is_true(json_object_get(json_object_get(statuses, call->id), "configured"));

    json_decref(statuses);
    if (configured)
        return error_set(error, ERROR_CONFLICT,
                         "the link \"%s\" is in the configuration file; remove it there", call->id);
    return error_set(error, ERROR_NOT_FOUND, "there is no link called \"%.100s\"", call->id);
}

static bool remove_link(struct api_call *call, struct error *error)
{
    char *record = broker_record(call->broker, RECORD_LINK, call->id, NULL);

    if (!record)
        return refuse_removal(call, error);
    free(record);
    api_await(call, api_reply_nothing);
    broker_change_records(call->broker, &(struct record_change){.kind = RECORD_LINK, .key = call->id}, 1,
                          &call->wait.completion);
    return true;
}

static bool list_links(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200,
                          json_pack("{so}", "links", api_value_statuses(call->broker, RECORD_LINK)));
}

const struct api_route link_api_routes[] = {
    {"GET", API_PATH "/links", list_links, "", NULL, 0},
    {"POST", API_PATH "/links", add_link,
     "name url topics selector where mode on_demand policy soap soap_action callback_url pull_point_url user "
     "password sign ca certificate key namespaces",
     "add link", 0},
    {"DELETE", API_PATH "/links/{id}", remove_link, "", "remove link", 0},
    {0},
};
