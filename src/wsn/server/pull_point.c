/* CreatePullPoint and GetMessages. */
#include "base/memory.h"
#include "base/text.h"
#include "core/pull.h"
#include "soapH.h"
#include "wsn/message_headers.h"
#include "wsn/message_writer.h"
#include "wsn/server/fault.h"
#include "wsn/subscription_terms.h"
#include "wsn/value.h"
#include "xml/escape.h"
#include "xml/times.h"
#include "xml/values.h"

struct fetch {
    struct pull pull;
    struct call *call;
    int64_t own_bytes_room;
};

static void answer_create(struct call *call, const struct resource *pull_point)
{
    struct wsa__EndpointReferenceType reference = {.Address = wsn_address(call, pull_point)};
    const struct _wsnt__CreatePullPointResponse response = {.PullPoint = &reference};
    CALL_REPLY(call, wsnt, CreatePullPointResponse, &response);
    free(reference.Address);
}

/* The policy is that of the messages that are sent to the pull point itself. */
static bool read_policy(const struct xml_element *operation, struct subscription_terms *terms,
                        struct error *error)
{
    XML_EACH_CHILD(child, operation)
    {
        if (text_equal(child->name, "SubscriptionPolicy") &&
            !subscription_terms_read_policy(terms, child, error))
            return false;
        if (text_equal(child->uri, QOS_NAMESPACE) && !subscription_terms_read_quality(terms, child, error))
            return false;
        if (text_equal(child->name, "Filter") || subscription_terms_kind_of(child))
            return error_set(error, ERROR_INVALID,
                             "a pull point has no filter; give that to the Subscribe that feeds it");
    }
    return wsn_check_children(operation, "SubscriptionPolicy", error) &&
           (!terms->raw ||
            error_set(error, ERROR_INVALID, "a pull point takes Notify only; leave out UseRaw"));
}

int __wsnd__CreatePullPoint(struct soap *soap, struct _wsnt__CreatePullPoint *request,
                            struct _wsnt__CreatePullPointResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct wsn_services *services = wsn_target(call)->services;
    if (!wsn_expect_broker(call))
        return CALL_TAKEN;

    struct subscription_terms terms;
    struct error error;
    subscription_terms_init(&terms, services->settings, services->wiring->prefixes, &services->leniency);
    if (read_policy(call->envelope.operation, &terms, &error))
        wsn_create_take(call, RESOURCE_PULL_POINT,
                        json_pack("{so}", "policy", qos_policy_to_json(&terms.policy)), answer_create);
    else
        wsn_refuse(call, &error, NULL);
    subscription_terms_fini(&terms);
    return CALL_TAKEN;
}

/* Points `form` at a subscription as its subscriber knows it. `*address` holds the text. */
static void describe_subscription(struct call *call, const char *id, struct message_writer_form *form,
                                  char **address)
{
    struct wsn_services *services = wsn_target(call)->services;
    struct resource *subscription =
        *id ? broker_find(services->wiring->broker, RESOURCE_SUBSCRIPTION, id, NULL) : NULL;
    json_t *stored = subscription ? resource_form(subscription) : NULL;
    struct consumer_form known;
    if (!consumer_form_from_json(&known, stored, NULL))
        known = (struct consumer_form){.dialect = TOPIC_CONCRETE,
                                       .base_url = wsn_base_url(services, call->request)};
    free(*address);
    *address = *id ? text_format("%s" WSN_SUBSCRIPTIONS_PATH "%s", known.base_url, id) : NULL;
    form->subscription = *address;
    form->dialect = known.dialect;
    consumer_form_fini(&known);
    json_decref(stored);
    resource_unref(subscription);
}

static void write_batch(struct buffer *content, const struct fetch *fetch)
{
    struct call *call = fetch->call;
    const struct pull *pull = &fetch->pull;
    struct message_writer_form form = {.version = wsn_target(call)->version,
                                       .addressing = call->form.addressing};
    char *address = NULL;
    for (size_t i = 0; i < pull->count; i++) {
        if (i == 0 || !text_equal(pull->items[i].subscription, pull->items[i - 1].subscription))
            describe_subscription(call, pull->items[i].subscription, &form, &address);
        message_writer_write(content, pull->items[i].message, &form);
    }
    free(address);
    if (pull->acknowledged && *pull->batch) {
        buffer_append_text(content, "<qos:Batch xmlns:qos=\"" QOS_NAMESPACE "\">");
        xml_escape_text(content, pull->batch);
        buffer_append_text(content, "</qos:Batch>");
    }
    for (size_t i = 0; i < pull->count; i++)
        message_writer_info(content, pull->items[i].message,
                            broker_identity(wsn_target(call)->services->wiring->broker),
                            fetch->own_bytes_room);
}

static void finish_fetch(struct completion *completion)
{
    struct fetch *fetch = CONTAINER_OF(completion, struct fetch, pull.completion);
    if (completion_failed(completion)) {
        wsn_refuse(fetch->call, &completion->error, NULL);
    } else {
        struct buffer content = {0};
        write_batch(&content, fetch);
        const struct _wsnt__GetMessagesResponse response = {.__size = content.size > 0,
                                                            .__any = &content.data};
        CALL_REPLY(fetch->call, wsnt, GetMessagesResponse, &response);
        buffer_fini(&content);
    }
    pull_fini(&fetch->pull);
    free(fetch);
}

static void interrupt_fetch(struct http_request *request, void *pull)
{
    (void)request;
    pull_cancel(pull);
}

/* Passing over a misspelt Acknowledge would remove messages that the caller believes to be kept. */
static bool check_extensions(const struct xml_element *operation, struct error *error)
{
    XML_EACH_CHILD(child, operation)
    {
        bool is_named = text_equal(child->name, "Wait") || text_equal(child->name, "Acknowledge");
        bool is_unqualified = !*child->uri || text_equal(child->uri, operation->uri);
        if (is_named ? is_unqualified : text_equal(child->uri, QOS_NAMESPACE))
            return error_set(error, ERROR_INVALID,
                             "GetMessages has no child %.80s in \"%s\"; it takes Wait and Acknowledge "
                             "in " QOS_NAMESPACE,
                             child->name, child->uri);
    }
    return wsn_check_children(operation, "MaximumNumber", error);
}

static bool read_pull(struct pull *pull, struct call *call, struct error *error)
{
    static const struct value_rule rules[] = {
        {"MaximumNumber", VALUE_COUNT, ERROR_INVALID, NULL},
        {"Wait", VALUE_DURATION, ERROR_INVALID, QOS_NAMESPACE},
        {"Acknowledge", "the Batch of the last reply", ERROR_INVALID, QOS_NAMESPACE},
    };
    const struct xml_element *operation = call->envelope.operation;
    struct value maximum;
    struct value wait;
    struct value acknowledge;
    if (!check_extensions(operation, error) || !value_read(&maximum, operation, &rules[0], error) ||
        !value_read(&wait, operation, &rules[1], error) ||
        !value_read(&acknowledge, operation, &rules[2], error))
        return false;

    int64_t limit = 0;
    if (maximum.text && !xsd_parse_integer(maximum.text, 0, INT64_MAX, &limit, error))
        return error_prefix(error, "MaximumNumber: ");
    pull->limit = maximum.text ? (size_t)limit : SIZE_MAX;

    if (wait.element && !xsd_parse_duration(wait.element->text, &pull->wait, error))
        return error_prefix(error, "Wait: ");
    if (pull->wait < 0)
        return error_set(error, ERROR_INVALID, "Wait cannot be negative");

    const char *batch = acknowledge.element ? acknowledge.element->text : NULL;
    if (batch && strlen(batch) >= sizeof pull->acknowledge)
        return error_set(error, ERROR_INVALID,
                         "Acknowledge must be empty, or quote the Batch of an earlier reply");
    pull->acknowledged = batch != NULL;
    text_copy(pull->acknowledge, sizeof pull->acknowledge, batch ? batch : "");
    return true;
}

int __wsnd__GetMessages(struct soap *soap, struct _wsnt__GetMessages *request,
                        struct _wsnt__GetMessagesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct resource *pull_point = wsn_expect_resource(call, RESOURCE_PULL_POINT);
    if (!pull_point)
        return CALL_TAKEN;

    struct fetch *fetch = memory_new(sizeof *fetch);
    struct error error;
    if (read_pull(&fetch->pull, call, &error) &&
        message_headers_read_room(call->envelope.operation, &fetch->own_bytes_room, &error)) {
        fetch->call = call;
        fetch->pull.completion.loop = call->request->loop;
        fetch->pull.completion.done = finish_fetch;
        http_request_owe_reply(call->request);
        broker_pull(wsn_target(call)->services->wiring->broker, pull_point, &fetch->pull);
        if (fetch->pull.wait > 0)
            http_request_on_interrupt(call->request, interrupt_fetch, &fetch->pull);
    } else {
        free(fetch);
        wsn_refuse(call, &error, NULL);
    }
    resource_unref(pull_point);
    return CALL_TAKEN;
}
