/* A subscription that an operator makes. It is one of WS-Notification 1.3, as if by Subscribe in SOAP 1.1. */
#include "admin/routes.h"
#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"
#include "frontend/api_arguments.h"
#include "wsn/consumer_form.h"
#include "wsn/server/consumer_address.h"
#include "wsn/server/lease.h"
#include "wsn/server/module.h"

#include <stdlib.h>
#include <string.h>

static bool read_id(const struct api_call *call, json_t *record, struct error *error)
{
    const char *id = NULL;

    if (!api_argument_text(call->arguments, "id", &id, error))
        return false;
    if (id && (strspn(id, "0123456789abcdef") != RANDOM_ID_SIZE - 1 || id[RANDOM_ID_SIZE - 1]))
        return error_set(error, ERROR_INVALID, "\"id\" must be %d random hexadecimal digits",
                         RANDOM_ID_SIZE - 1);
    json_object_update_new(record, json_pack("{ss*}", "id", id));
    return true;
}

static bool read_filter(const struct api_call *call, json_t *record, struct error *error)
{
    json_t *filter = filter_arguments_read(call, error);

    if (!filter)
        return false;
    json_object_set_new(record, "filter", filter);
    if (!text_equal(json_member_text(json_array_get(filter, 0), "kind"), "topic"))
        return true;
    struct topic_expression *topics = filter_arguments_topics(filter, true, error);
    bool sound = topics != NULL;
    topic_expression_unref(topics);
    return sound;
}

static bool read_policy(const struct api_call *call, json_t *record, struct error *error)
{
    struct qos_policy policy = {0};
    const char *text = NULL;
    const char *since = NULL;
    char time[XSD_TIME_SIZE];

    if (!api_argument_text(call->arguments, "policy", &text, error) ||
        !api_argument_text(call->arguments, "since", &since, error) ||
        !qos_policy_parse(&policy, text, error) ||
        (since && !qos_policy_set(&policy, "StartFrom", history_read_place(call, since, time), error)))
        return false;
    json_object_set_new(record, "policy", qos_policy_to_json(&policy));
    return true;
}

static bool read_lease(const struct api_call *call, const struct wsn_services *services, json_t *record,
                       struct error *error)
{
    int64_t now = clock_wall(call->wiring->clock);
    int64_t expires = lease_default(services->settings, RESOURCE_SUBSCRIPTION, now);
    const char *lease = NULL;
    int64_t duration = 0;
    char time[XSD_TIME_SIZE];

    if (!api_argument_text(call->arguments, "lease", &lease, error))
        return false;
    if (lease && quantity_duration(lease, &duration, NULL))
        lease = xsd_format_time(time, duration < TIME_NEVER - now ? now + duration : TIME_NEVER);
    if (lease && !lease_grant(services, RESOURCE_SUBSCRIPTION, now, text_equal(lease, "never") ? NULL : lease,
                              &expires, error))
        return error_prefix(error, "\"lease\": ");
    if (expires != TIME_NEVER)
        json_object_set_new(record, "expires", lease_to_json(expires));
    return true;
}

static bool read_consumer(const struct api_call *call, struct consumer_form *form, json_t *record,
                          struct error *error)
{
    const char *address = api_argument_required(call->arguments, "consumer", error);
    const char *format = consumer_format_names[FORMAT_SOAP];
    char pull_point[RANDOM_ID_SIZE];

    if (!address || !api_argument_text(call->arguments, "format", &format, error) ||
        !consumer_format_parse(format, &form->format, error))
        return false;
    if (!consumer_address_resolve(call->wiring, call->caller, form->base_url, address, pull_point, error))
        return error_prefix(error, "\"consumer\": ");
    if (*pull_point && form->format != FORMAT_SOAP)
        return error_set(error, ERROR_POLICY_UNSUPPORTED,
                         "what a pull point gives is SOAP; leave out the format");
    form->consumer.address = text_duplicate(address);
    json_object_update_new(record,
                           json_pack("{ss sb so}", "consumer", address, "single",
                                     consumer_form_is_single(form), "form", consumer_form_to_json(form)));
    if (*pull_point)
        json_object_set_new(record, "pull_point", json_string(pull_point));
    else
        json_object_set_new(record, "sink",
                            json_string(form->format == FORMAT_SOAP ? WSN_SINK_NAME : WEBHOOK_SINK_NAME));
    return true;
}

static bool show_created(struct api_call *call, struct error *error)
{
    call->resource = call->wait.changed.resource;
    call->object = text_duplicate(call->resource->id);
    return resources_show_created(call, error);
}

bool subscribe_create(struct api_call *call, struct error *error)
{
    const struct wsn_services *services = wsn_shared_services(module_state(call->wiring, &wsn_module));
    struct consumer_form form = {.version = WSN_1_3,
                                 .envelope = ENVELOPE_1_1,
                                 .consumer.version = ADDRESSING_2005_08,
                                 .dialect = TOPIC_CONCRETE,
                                 .base_url = wsn_base_url(services, call->request)};
    json_t *record = json_pack("{ss*}", "owner", identity_name(call->caller));
    bool sound = read_id(call, record, error) && read_consumer(call, &form, record, error) &&
                 read_filter(call, record, error) && read_policy(call, record, error) &&
                 read_lease(call, services, record, error);

    consumer_form_fini(&form);
    if (!sound) {
        json_decref(record);
        return false;
    }
    api_await(call, show_created);
    broker_create_take(call->broker, RESOURCE_SUBSCRIPTION, record, &call->wait.changed);
    return true;
}
