/* Subscribe, in its nested form and in the drafts' flat one; pausing and resuming. */
#include "base/text.h"
#include "soapH.h"
#include "wsn/message_headers.h"
#include "wsn/server/consumer_address.h"
#include "wsn/server/fault.h"
#include "wsn/server/lease.h"
#include "wsn/subscription_terms.h"
#include "wsn/value.h"

enum {
    MAX_DEMAND_SIZE = 4096
};

static bool is_standard(const struct xml_element *element)
{
    return !*element->uri || wsn_version_of(element->uri, NULL);
}

static bool allow_flat(struct subscription_terms *terms, const struct wsn_version *version,
                       struct error *error)
{
    return version->draft ||
           leniency_allow(terms->leniency, "a filter or policy directly inside Subscribe", error);
}

/* Children are found by name, in any order. Only an extension in a foreign namespace may be passed over. */
static bool read_child(struct subscription_terms *terms, const struct wsn_version *version,
                       const struct xml_element *child, struct error *error)
{
    if (text_equal(child->name, "Filter"))
        return subscription_terms_read_filter(terms, child, error);
    if (text_equal(child->name, "SubscriptionPolicy"))
        return subscription_terms_read_policy(terms, child, error);
    if (text_equal(child->name, "InitialTerminationTime") || (value_is_nil(child) && is_standard(child)))
        return true;
    if (text_equal(child->uri, FILTER_NAMESPACE) || subscription_terms_is_filter_name(child))
        return allow_flat(terms, version, error) && subscription_terms_read_part(terms, child, error);
    if (text_equal(child->uri, QOS_NAMESPACE) || text_equal(child->name, "UseNotify") ||
        text_equal(child->name, "UseRaw"))
        return allow_flat(terms, version, error) && subscription_terms_read_quality(terms, child, error);
    if (text_equal(child->name, "ConsumerReference"))
        return !xml_next(child, NULL, child->name) ||
               error_set(error, ERROR_INVALID, "Subscribe has two of %s", child->name);
    return !is_standard(child) ||
           error_set(error, ERROR_INVALID,
                     "Subscribe has no child \"%s\"; it takes ConsumerReference, %s, InitialTerminationTime "
                     "and SubscriptionPolicy",
                     child->name,
                     version->draft ? "TopicExpression, UseNotify, Precondition, Selector" : "Filter");
}

static bool read_terms(struct call *call, struct subscription_terms *terms, struct error *error)
{
    const struct wsn_target *target = wsn_target(call);
    terms->check_topics = wsn_check_subscribe;
    terms->context = call;
    XML_EACH_CHILD(child, call->envelope.operation)
    if (!read_child(terms, target->version, child, error))
        return false;

    return subscription_terms_have(terms, "topic") ||
           (identity_require_subscribe(call->caller, NULL, error) &&
            subscription_terms_default_topics(terms, target->version, error));
}

static bool read_expiry(struct call *call, int64_t *expires, struct error *error)
{
    const struct settings *settings = wsn_target(call)->services->settings;
    struct value asked;
    if (!lease_read(&asked, call->envelope.operation, "InitialTerminationTime", error))
        return false;
    if (asked.text || (asked.is_nil && !wsn_target(call)->services->subscribe_take))
        return lease_grant(wsn_target(call)->services, RESOURCE_SUBSCRIPTION, call->received, asked.text,
                           expires, error);
    *expires = lease_default(settings, RESOURCE_SUBSCRIPTION, call->received);
    return true;
}

static bool read_consumer(struct call *call, struct consumer_form *form, json_t *record, struct error *error)
{
    struct wsn_services *services = wsn_target(call)->services;
    const struct xml_element *element = xml_child(call->envelope.operation, NULL, "ConsumerReference");
    if (!element)
        return error_set(error, ERROR_INVALID,
                         "Subscribe needs a ConsumerReference, whose wsa:Address says where messages go");
    if (!subscription_terms_check_no_filter(element, error) ||
        !reference_read(&form->consumer, element, &services->leniency, error))
        return false;
    wsn_reply_in(call, &form->consumer);

    char pull_point[RANDOM_ID_SIZE];
    if (!consumer_address_resolve(services->wiring, call->caller, form->base_url, form->consumer.address,
                                  pull_point, error))
        return error_prefix(error, "ConsumerReference: ");
    json_object_set_new(record, "consumer", json_string(form->consumer.address));
    if (form->format != FORMAT_SOAP && (form->raw || *pull_point))
        return error_set(error, ERROR_POLICY_UNSUPPORTED, "%s is SOAP; leave out the Format",
                         form->raw ? "a raw delivery" : "what a pull point gives");
    if (!*pull_point)
        return json_object_set_new(
                   record, "sink",
                   json_string(form->format == FORMAT_SOAP ? WSN_SINK_NAME : WEBHOOK_SINK_NAME)) == 0;
    json_object_set_new(record, "pull_point", json_string(pull_point));
    return !form->raw ||
           error_set(error, ERROR_POLICY_UNSUPPORTED, "a pull point takes Notify only; leave out UseRaw");
}

/* An on-demand link says on whose behalf it subscribes: see link/demand.h. */
static bool read_demand(const struct call *call, json_t *record, struct error *error)
{
    const struct xml_element *demand = xml_child(call->envelope.operation, FEDERATION_NAMESPACE, "Demand");
    if (demand && !value_check(demand, "the brokers' names", ERROR_INVALID, error))
        return false;
    const char *chain = demand ? demand->text : NULL;
    if (chain && strlen(chain) > MAX_DEMAND_SIZE)
        return error_set(error, ERROR_INVALID, "Demand may have %d bytes", MAX_DEMAND_SIZE);
    if (chain)
        json_object_set_new(record, "demand", json_string(chain));
    return true;
}

/* Such a link pauses when nobody wants its messages, so none are kept for it meanwhile. */
static void default_for_demand(struct qos_policy *policy, const json_t *record)
{
    struct qos_policy defaults = {0};
    if (json_object_get(record, "demand"))
        qos_policy_set(&defaults, "OnResume", "None", NULL);
    qos_policy_inherit(policy, &defaults);
}

static bool names_action(const struct http_request *request)
{
    const char *action = http_request_header(request, "SOAPAction");
    return action && action[strspn(action, "\"")];
}

static void answer_subscribe(struct call *call, const struct resource *subscription)
{
    struct wsa__EndpointReferenceType reference = {.Address = wsn_address(call, subscription)};
    struct _wsnt__SubscribeResponse response = {.SubscriptionReference = &reference};
    char now[XSD_TIME_SIZE];
    char expires[XSD_TIME_SIZE];
    char *nil =
        gsoap_text("<wsnt:TerminationTime xsi:nil=\"true\"/>"); /* the serialiser would leave it out */
    if (!wsn_target(call)->version->draft) {
        response.CurrentTime = xsd_format_time(now, call->received);
        response.TerminationTime = lease_format(expires, subscription->expires);
        response.__size = response.TerminationTime ? 0 : 1;
        response.__any = &nil;
    }
    CALL_REPLY(call, wsnt, SubscribeResponse, &response);
    free(reference.Address);
}

int __wsnd__Subscribe(struct soap *soap, struct _wsnt__Subscribe *request,
                      struct _wsnt__SubscribeResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    const struct wsn_target *target = wsn_target(call);
    if (!wsn_expect_broker(call))
        return CALL_TAKEN;

    struct subscription_terms terms;
    subscription_terms_init(&terms, target->services->settings, target->services->wiring->prefixes,
                            &target->services->leniency);
    terms.for_onvif = target->services->for_onvif;
    struct consumer_form form = {.version = target->version,
                                 .envelope = call->envelope.version,
                                 .sign = call->signs,
                                 .blank_action = !target->version->draft && !names_action(call->request),
                                 .base_url = wsn_base_url(target->services, call->request)};
    json_t *record = json_object();
    struct error error;
    int64_t expires = TIME_NEVER;
    terms.format = terms.for_onvif ? NULL : &form.format;
    bool sound = read_terms(call, &terms, &error);
    const struct xml_element *offender = sound ? NULL : terms.offender;
    form.raw = terms.raw;
    form.dialect = terms.dialect;
    if (sound && read_consumer(call, &form, record, &error) && read_demand(call, record, &error) &&
        read_expiry(call, &expires, &error) &&
        message_headers_read_room(call->envelope.operation, &form.own_bytes_room, &error)) {
        default_for_demand(&terms.policy, record);
        json_object_update_new(record, json_pack("{so so sb so}", "filter", json_deep_copy(terms.filter),
                                                 "policy", qos_policy_to_json(&terms.policy), "single",
                                                 consumer_form_is_single(&form), "form",
                                                 consumer_form_to_json(&form)));
        if (expires != TIME_NEVER)
            json_object_set_new(record, "expires", lease_to_json(expires));
        if (target->services->subscribe_take)
            target->services->subscribe_take(call, record, answer_subscribe);
        else
            wsn_create_take(call, RESOURCE_SUBSCRIPTION, record, answer_subscribe);
    } else {
        json_decref(record);
        wsn_refuse(call, &error, offender);
    }
    consumer_form_fini(&form);
    subscription_terms_fini(&terms);
    return CALL_TAKEN;
}

static void answer_pause(struct call *call, const struct resource *subscription)
{
    (void)subscription;
    CALL_REPLY_EMPTY(call, wsnt, PauseSubscriptionResponse);
}

int __wsnd__PauseSubscription(struct soap *soap, struct _wsnt__PauseSubscription *request,
                              struct _wsnt__PauseSubscriptionResponse *later)
{
    (void)request, (void)later;
    wsn_update_take(call_of(soap), RESOURCE_SUBSCRIPTION, json_pack("{sb}", "paused", true), answer_pause);
    return CALL_TAKEN;
}

static void answer_resume(struct call *call, const struct resource *subscription)
{
    (void)subscription;
    CALL_REPLY_EMPTY(call, wsnt, ResumeSubscriptionResponse);
}

int __wsnd__ResumeSubscription(struct soap *soap, struct _wsnt__ResumeSubscription *request,
                               struct _wsnt__ResumeSubscriptionResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    json_t *patch = json_pack("{sb}", "paused", false);
    struct error error;
    if (read_demand(call, patch, &error)) {
        wsn_update_take(call, RESOURCE_SUBSCRIPTION, patch, answer_resume);
    } else {
        json_decref(patch);
        wsn_refuse(call, &error, NULL);
    }
    return CALL_TAKEN;
}
