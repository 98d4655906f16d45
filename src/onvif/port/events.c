/* The subscriptions on a camera's port.
 *
 * To the core, ONVIF's pull point subscription is a subscription that feeds a pull point of its own. The
 * client knows only the subscription, which has the lease. The pull point is destroyed when that ends; its
 * own, longer lease is for a crash in between. */
#include "base/memory.h"
#include "base/text.h"
#include "core/pull.h"
#include "onvif/event_publisher.h"
#include "onvif/port/port.h"
#include "soapH.h"
#include "wsn/message_writer.h"
#include "wsn/server/fault.h"
#include "wsn/server/lease.h"
#include "wsn/subscription_terms.h"
#include "wsn/value.h"
#include "xml/values.h"

enum {
    PULL_POINT_LEASE = 2 * 24 * 3600 * 1000, /* twice the longest of a subscription */
    DEFAULT_WAIT = 60 * 1000
};

/* A call that takes several commits. */
struct errand {
    struct resource_result result;
    struct call *call;
    wsn_answer *answer;
    json_t *record; /* of the subscription, while its pull point is being made */
    char pull_point[RANDOM_ID_SIZE];
};

struct fetch {
    struct resource_result extension;
    struct pull pull;
    struct call *call;
};

static struct broker *broker_of(const struct call *call)
{
    return port_of(call)->services.wiring->broker;
}

/* What the port noted in a resource's form; NULL if it is not of this port. The caller releases it. */
static json_t *own_form(const struct port *port, const struct resource *resource)
{
    json_t *form = resource ? resource_form(resource) : NULL;
    if (text_equal(json_string_value(json_object_get(form, "camera")), port->camera->name))
        return form;
    json_decref(form);
    return NULL;
}

/* The lease that a pull renews; 0 for a subscription that is not this port's, or is pushed to. */
static int64_t pull_lease(const struct port *port, const struct resource *subscription)
{
    json_t *form = subscription->pull_point ? own_form(port, subscription) : NULL;
    int64_t lease = json_integer_value(json_object_get(form, "lease"));
    json_decref(form);
    return lease;
}

static json_t *expiry(int64_t expires)
{
    return json_pack("{so}", "expires", lease_to_json(expires));
}

bool port_check_subscription(struct call *call, struct error *error)
{
    const struct port *port = port_of(call);
    const struct wsn_target *target = wsn_target(call);
    if (target->kind == WSN_BROKER)
        return true;
    struct resource *subscription = broker_find(broker_of(call), RESOURCE_SUBSCRIPTION, target->id, NULL);
    json_t *form = own_form(port, subscription);
    struct resource *pull_point =
        json_object_get(form, "lease")
            ? broker_find(broker_of(call), RESOURCE_PULL_POINT, subscription->pull_point, NULL)
            : NULL;
    if (pull_point && pull_point->expires - call->received < PULL_POINT_LEASE / 4 * 3)
        broker_update_take(broker_of(call), RESOURCE_PULL_POINT, pull_point->id,
                           expiry(call->received + PULL_POINT_LEASE), NULL);
    bool found = form != NULL;
    json_decref(form);
    resource_unref(pull_point);
    resource_unref(subscription);
    return found ||
           error_set(error, ERROR_NOT_FOUND,
                     "this camera's port has no such subscription; it may have expired, so subscribe again");
}

void port_note_end(struct broker *broker, const struct resource *resource, enum end_reason reason)
{
    json_t *form = resource->pull_point ? resource_form(resource) : NULL;
    if (json_object_get(form, "camera") && json_object_get(form, "lease"))
        broker_destroy(broker, RESOURCE_PULL_POINT, resource->pull_point, reason, NULL);
    json_decref(form);
}

static struct errand *errand_new(struct call *call, wsn_answer *answer, void (*done)(struct completion *))
{
    struct errand *errand = memory_new(sizeof *errand);
    errand->result.completion = (struct completion){.loop = call->request->loop, .done = done};
    errand->call = call;
    errand->answer = answer;
    return errand;
}

static void finish_errand(struct completion *completion)
{
    struct errand *errand = CONTAINER_OF(completion, struct errand, result.completion);
    struct call *call = errand->call;
    if (completion_failed(completion) && *errand->pull_point)
        broker_destroy(broker_of(call), RESOURCE_PULL_POINT, errand->pull_point, END_REQUESTED, NULL);
    if (completion_failed(completion))
        wsn_refuse(call, &completion->error, NULL);
    else
        errand->answer(call, errand->result.resource);
    resource_unref(errand->result.resource);
    json_decref(errand->record);
    free(errand);
}

/* One that pulls finds the state waiting. One that is pushed to gets its answer first. */
static void on_subscribed(struct completion *completion)
{
    struct errand *errand = CONTAINER_OF(completion, struct errand, result.completion);
    struct event_publisher *ledger = port_of(errand->call)->camera->ledger;
    const struct resource *subscription = errand->result.resource;
    identity_audit(errand->call->caller, errand->call->envelope.operation->name,
                   subscription ? subscription->id : NULL, subscription ? NULL : &completion->error);
    completion->done = finish_errand;
    if (subscription && *errand->pull_point) {
        event_publisher_replay(ledger, subscription->id, completion);
        return;
    }
    char id[RANDOM_ID_SIZE];
    text_copy(id, sizeof id, subscription ? subscription->id : "");
    finish_errand(completion);
    if (*id)
        event_publisher_replay(ledger, id, NULL);
}

static void set_owner(const struct call *call, json_t *record)
{
    if (identity_name(call->caller))
        json_object_set_new(record, "owner", json_string(identity_name(call->caller)));
}

static void create_subscription_take(struct errand *errand, json_t *record)
{
    const char *name = port_of(errand->call)->camera->name;
    json_array_append_new(json_object_get(record, "filter"),
                          json_pack("{ss ss}", "kind", "camera", "text", name));
    json_object_update_new(json_object_get(record, "form"),
                           json_pack("{ss sb ss}", "camera", name, "plain", true, "dialect",
                                     topic_dialect_name(TOPIC_CONCRETE_SET)));
    set_owner(errand->call, record);
    errand->result.completion.done = on_subscribed;
    broker_create_take(broker_of(errand->call), RESOURCE_SUBSCRIPTION, record, &errand->result);
}

void port_subscribe_take(struct call *call, json_t *record, wsn_answer *answer)
{
    create_subscription_take(errand_new(call, answer, on_subscribed), record);
}

static void on_pull_point(struct completion *completion)
{
    struct errand *errand = CONTAINER_OF(completion, struct errand, result.completion);
    if (completion_failed(completion)) {
        finish_errand(completion);
        return;
    }
    json_t *record = errand->record;
    errand->record = NULL;
    text_copy(errand->pull_point, sizeof errand->pull_point, errand->result.resource->id);
    resource_unref(errand->result.resource);
    json_object_set_new(record, "pull_point", json_string(errand->pull_point));
    create_subscription_take(errand, record);
}

static void answer_create(struct call *call, const struct resource *subscription)
{
    char now[XSD_TIME_SIZE];
    char expires[XSD_TIME_SIZE];
    struct wsa__EndpointReferenceType reference = {.Address = wsn_address(call, subscription)};
    const struct _tev__CreatePullPointSubscriptionResponse response = {
        &reference, xsd_format_time(now, call->received), lease_format(expires, subscription->expires)};
    CALL_REPLY(call, tev, CreatePullPointSubscriptionResponse, &response);
    free(reference.Address);
}

/* Children are found by name, in any order. Only an extension in a foreign namespace may be passed over. */
static bool read_child(struct subscription_terms *terms, const struct xml_element *child, struct error *error)
{
    if (text_equal(child->name, "Filter"))
        return subscription_terms_read_filter(terms, child, error);
    if (text_equal(child->name, "SubscriptionPolicy"))
        return subscription_terms_read_policy(terms, child, error);
    if (subscription_terms_is_filter_name(child))
        return subscription_terms_read_part(terms, child, error);
    return text_equal(child->name, "InitialTerminationTime") || wsn_is_extension(child) ||
           error_set(error, ERROR_INVALID,
                     "CreatePullPointSubscription has no child \"%.80s\"; it takes Filter, "
                     "InitialTerminationTime and SubscriptionPolicy",
                     child->name);
}

static bool read_terms(struct call *call, struct subscription_terms *terms, struct error *error)
{
    terms->for_onvif = true;
    terms->check_topics = wsn_check_subscribe;
    terms->context = call;
    XML_EACH_CHILD(child, call->envelope.operation)
    {
        if (!read_child(terms, child, error))
            return false;
    }
    return !terms->raw ||
           error_set(error, ERROR_POLICY_UNSUPPORTED, "a pull point has no raw form; leave out UseRaw");
}

int __onvif__CreatePullPointSubscription(struct soap *soap, struct _tev__CreatePullPointSubscription *request,
                                         struct _tev__CreatePullPointSubscriptionResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct wsn_services *services = wsn_target(call)->services;
    struct value lease;
    int64_t expires = lease_default(services->settings, RESOURCE_SUBSCRIPTION, call->received);
    struct subscription_terms terms;
    struct error error;
    subscription_terms_init(&terms, services->settings, services->wiring->prefixes, &services->leniency);
    if (!read_terms(call, &terms, &error)) {
        wsn_refuse(call, &error, terms.offender);
    } else if (!lease_read(&lease, call->envelope.operation, "InitialTerminationTime", &error) ||
               (lease.text && !lease_grant(services, RESOURCE_SUBSCRIPTION, call->received, lease.text,
                                           &expires, &error))) {
        wsn_refuse(call, &error, NULL);
    } else {
        struct errand *errand = errand_new(call, answer_create, on_pull_point);
        errand->record = json_pack("{so so so s{sI}}", "filter", json_deep_copy(terms.filter), "policy",
                                   qos_policy_to_json(&terms.policy), "expires", lease_to_json(expires),
                                   "form", "lease", (json_int_t)(expires - call->received));
        json_t *pull_point = expiry(call->received + PULL_POINT_LEASE);
        set_owner(call, pull_point);
        broker_create_take(services->wiring->broker, RESOURCE_PULL_POINT, pull_point, &errand->result);
    }
    subscription_terms_fini(&terms);
    return CALL_TAKEN;
}

static void answer_synchronize(struct call *call, const struct resource *subscription)
{
    (void)subscription;
    CALL_REPLY_EMPTY(call, tev, SetSynchronizationPointResponse);
}

int __onvif__SetSynchronizationPoint(struct soap *soap, struct _tev__SetSynchronizationPoint *request,
                                     struct _tev__SetSynchronizationPointResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct resource *subscription = wsn_expect_resource(call, RESOURCE_SUBSCRIPTION);
    if (subscription)
        event_publisher_replay(port_of(call)->camera->ledger, subscription->id,
                               &errand_new(call, answer_synchronize, finish_errand)->result.completion);
    resource_unref(subscription);
    return CALL_TAKEN;
}

static void answer_pull(struct call *call, const struct pull *pull, const struct resource *subscription)
{
    const struct message_writer_form form = {WSN_1_3, call->form.addressing, TOPIC_CONCRETE_SET, NULL};
    struct buffer content = {0};
    char now[XSD_TIME_SIZE];
    char expires[XSD_TIME_SIZE];
    for (size_t i = 0; i < pull->count; i++)
        message_writer_write(&content, pull->items[i].message, &form);
    const struct _tev__PullMessagesResponse response = {
        xsd_format_time(now, clock_wall(port_of(call)->services.wiring->clock)),
        lease_format(expires, subscription->expires), content.size > 0, &content.data};
    CALL_REPLY(call, tev, PullMessagesResponse, &response);
    buffer_fini(&content);
}

/* What is waiting is handed out all the same, such as the end of a detection. */
static bool fails_when_empty(const struct call *call)
{
    const struct camera *camera = port_of(call)->camera;
    return camera->fail_when_down && camera_is_down(camera);
}

static void end_fetch(struct fetch *fetch, const struct error *error)
{
    if (error->code != ERROR_NONE)
        wsn_refuse(fetch->call, error, NULL);
    else if (!fetch->pull.count && fails_when_empty(fetch->call))
        call_fault(fetch->call, &(struct fault){.code = FAULT_RECEIVER,
                                                .reason = "the camera is down; wsnctl camera list says why"});
    else
        answer_pull(fetch->call, &fetch->pull, fetch->extension.resource);
    resource_unref(fetch->extension.resource);
    pull_fini(&fetch->pull);
    free(fetch);
}

static void on_pulled(struct completion *completion)
{
    end_fetch(CONTAINER_OF(completion, struct fetch, pull.completion), &completion->error);
}

static void interrupt_pull(struct http_request *request, void *pull)
{
    (void)request;
    pull_cancel(pull);
}

static void on_extended(struct completion *completion)
{
    struct fetch *fetch = CONTAINER_OF(completion, struct fetch, extension.completion);
    struct call *call = fetch->call;
    struct resource *pull_point =
        completion_failed(completion)
            ? NULL
            : broker_find(broker_of(call), RESOURCE_PULL_POINT, fetch->extension.resource->pull_point,
                          &completion->error);
    if (!pull_point) {
        end_fetch(fetch, &completion->error);
        return;
    }
    if (fails_when_empty(call))
        fetch->pull.wait = 0;
    fetch->pull.completion = (struct completion){.loop = call->request->loop, .done = on_pulled};
    http_request_owe_reply(call->request);
    broker_pull(broker_of(call), pull_point, &fetch->pull);
    http_request_on_interrupt(call->request, interrupt_pull, &fetch->pull);
    resource_unref(pull_point);
}

static bool read_pull(struct pull *pull, const struct call *call, const struct settings *settings,
                      struct error *error)
{
    static const struct value_rule limit_rule = {"MessageLimit", VALUE_COUNT, ERROR_INVALID, NULL};
    static const struct value_rule timeout_rule = {"Timeout", VALUE_DURATION, ERROR_INVALID, NULL};
    struct value message_limit;
    struct value timeout;
    if (!value_read(&message_limit, call->envelope.operation, &limit_rule, error) ||
        !value_read(&timeout, call->envelope.operation, &timeout_rule, error))
        return false;

    int64_t limit = INT32_MAX;
    pull->wait = DEFAULT_WAIT;
    if (message_limit.text && !xsd_parse_integer(message_limit.text, 1, INT32_MAX, &limit, error))
        return error_prefix(error, "MessageLimit: ");
    if (timeout.text && !xsd_parse_duration(timeout.text, &pull->wait, error))
        return error_prefix(error, "Timeout: ");
    pull->limit = (size_t)limit;
    if (pull->wait > settings->delivery_longest_wait)
        pull->wait = settings->delivery_longest_wait;
    return pull->wait >= 0 || error_set(error, ERROR_INVALID, "Timeout cannot be negative");
}

/* The lease is extended first, to outlast the wait by as much as was granted at the start. */
static void extend(struct fetch *fetch, const struct resource *subscription, int64_t lease)
{
    struct call *call = fetch->call;
    int64_t longest = port_of(call)->settings.subscriptions_max_lease;
    int64_t expires = call->received + fetch->pull.wait + (lease < longest ? lease : longest);
    if (subscription->expires > expires && subscription->expires != TIME_NEVER)
        expires = subscription->expires;
    fetch->extension.completion = (struct completion){.loop = call->request->loop, .done = on_extended};
    broker_update_take(broker_of(call), RESOURCE_SUBSCRIPTION, subscription->id, expiry(expires),
                       &fetch->extension);
}

int __onvif__PullMessages(struct soap *soap, struct _tev__PullMessages *request,
                          struct _tev__PullMessagesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct resource *subscription = wsn_expect_resource(call, RESOURCE_SUBSCRIPTION);
    if (!subscription)
        return CALL_TAKEN;

    struct fetch *fetch = memory_new(sizeof *fetch);
    int64_t lease = pull_lease(port_of(call), subscription);
    struct error error;
    fetch->call = call;
    if (!lease)
        error_set(&error, ERROR_INVALID,
                  "this subscription is pushed to; use CreatePullPointSubscription to pull");
    if (lease && read_pull(&fetch->pull, call, &port_of(call)->settings, &error)) {
        extend(fetch, subscription, lease);
    } else {
        free(fetch);
        call_refuse(call, &error);
    }
    resource_unref(subscription);
    return CALL_TAKEN;
}
