/* The event source's one operation. */
#include "base/text.h"
#include "eventing/expiry.h"
#include "eventing/fault.h"
#include "eventing/form.h"
#include "filter/selector.h"
#include "soapH.h"
#include "wsn/server/consumer_address.h"
#include "wsn/server/lease.h"
#include "wsn/subscription_terms.h"
#include "wsn/value.h"

/* The schema of 2004/08 demands an Expires in the reply, and has no value for "never". */
#define END_OF_TIME "9999-12-31T23:59:59Z"

struct order {
    struct call *call;
    struct eventing_form form;
    struct subscription_terms terms;
    char pull_point[RANDOM_ID_SIZE];
    enum eventing_fault fault; /* after a failure */
};

static bool read_filter(struct order *order, const struct xml_element *filter, struct error *error)
{
    const char *dialect = expression_dialect(filter);
    const char *on_envelope =
        order->form.envelope == ENVELOPE_1_1 ? SELECTOR_DIALECT_ENVELOPE_1_1 : SELECTOR_DIALECT_ENVELOPE_1_2;
    if (text_equal(dialect, DPWS_ACTION_DIALECT) || text_equal(dialect, DPWS_ACTION_DIALECT_2006))
        return subscription_terms_read_actions(&order->terms, filter, error);
    if (!dialect || text_equal(dialect, SELECTOR_DIALECT_XPATH))
        dialect = order->form.version->draft ? on_envelope : SELECTOR_DIALECT_XPATH;
    else if (text_equal(dialect, EVENTING_XPATH_2011))
        dialect = SELECTOR_DIALECT_XPATH;
    if (selector_dialect_known(dialect))
        return subscription_terms_read_selector(&order->terms, filter, dialect, error);

    enum topic_dialect topics;
    if (topic_dialect_of(&(struct topic_source){.dialect = dialect, .text = filter->text}, &topics, NULL,
                         NULL))
        return subscription_terms_read_topics(&order->terms, filter, error);
    return error_set(
        error, ERROR_FILTER,
        "the Filter's Dialect \"%.200s\" is not known; leave it out for XPath 1.0, or use one of "
        "those in the fault's detail",
        dialect);
}

static bool is_own(const struct xml_element *element)
{
    return !*element->uri || eventing_version_find(element->uri);
}

static bool is_setting(const char *name)
{
    return text_equal(name, "EndTo") || text_equal(name, "Delivery") || text_equal(name, "Format");
}

/* Only an extension in a foreign namespace may be passed over, and not one that could narrow the events. */
static bool read_child(struct order *order, const struct xml_element *child, struct error *error)
{
    struct subscription_terms *terms = &order->terms;
    bool is_notification = wsn_version_of(child->uri, NULL) != NULL;
    if (text_equal(child->name, "Expires"))
        return true;
    if (is_setting(child->name))
        return !xml_next(child, NULL, child->name) ||
               error_set(error, ERROR_INVALID, "Subscribe has two of %s", child->name);
    if (text_equal(child->name, "Filter") && is_own(child))
        return value_is_nil(child) || read_filter(order, child, error);
    if (text_equal(child->name, "Filter") && is_notification)
        return subscription_terms_read_filter(terms, child, error);
    if (text_equal(child->name, "SubscriptionPolicy"))
        return subscription_terms_read_policy(terms, child, error);
    if (text_equal(child->uri, QOS_NAMESPACE))
        return subscription_terms_read_quality(terms, child, error);
    if (subscription_terms_is_filter_name(child) || text_equal(child->uri, FILTER_NAMESPACE) ||
        is_notification)
        return subscription_terms_read_part(terms, child, error);
    return !is_own(child) ||
           error_set(error, ERROR_INVALID,
                     "Subscribe has no child \"%s\"; it takes EndTo, Delivery, %sExpires and Filter",
                     child->name, order->form.version->draft ? "" : "Format, ");
}

static bool read_terms(struct order *order, struct error *error)
{
    struct call *call = order->call;
    order->terms.check_topics = wsn_check_subscribe;
    order->terms.context = call;
    XML_EACH_CHILD(child, call->envelope.operation)
    if (!read_child(order, child, error))
        return false;
    return subscription_terms_have(&order->terms, "topic") ||
           identity_require_subscribe(call->caller, NULL, error);
}

static bool check_format(struct order *order, const char *name, struct error *error)
{
    const struct eventing_version *version = order->form.version;
    char *trimmed = name ? text_trimmed(name, strlen(name)) : NULL;
    bool wrapped = trimmed && text_equal(trimmed, version->wrapped);
    bool known = wrapped || !trimmed || text_equal(trimmed, version->unwrapped);
    free(trimmed);
    order->form.wrapped |= wrapped;
    if (known)
        return true;
    order->fault = EVENTING_FAULT_FORMAT;
    return error_set(error, ERROR_UNSUPPORTED, "events cannot be delivered as \"%.200s\"; use %s%s%s", name,
                     version->unwrapped, version->wrapped ? " or " : "",
                     version->wrapped ? version->wrapped : "");
}

static bool read_format(struct order *order, struct error *error)
{
    const struct xml_element *subscribe = order->call->envelope.operation;
    const struct xml_element *format = xml_child(subscribe, NULL, "Format");
    const char *name = xml_attribute(format, NULL, "Name");
    if (format && !name && (format->has_text || xml_child(format, NULL, "Name")))
        return error_set(error, ERROR_INVALID,
                         "Format names nothing; write the format's URI as its attribute Name");
    if (!check_format(order, xml_attribute(xml_child(subscribe, NULL, "Delivery"), NULL, "Mode"), error) ||
        !check_format(order, name, error))
        return false;
    return !(order->form.wrapped && order->terms.raw) ||
           error_set(error, ERROR_INVALID, "UseRaw contradicts the Wrap format; leave one out");
}

static bool read_references(struct order *order, struct error *error)
{
    struct call *call = order->call;
    struct eventing_form *form = &order->form;
    struct wsn_services *services = wsn_target(call)->services;
    const struct xml_element *subscribe = call->envelope.operation;
    const struct xml_element *delivery = xml_child(subscribe, NULL, "Delivery");
    const struct xml_element *notify_to = xml_child(delivery, NULL, "NotifyTo");
    const struct xml_element *end_to = xml_child(subscribe, NULL, "EndTo");

    order->fault = notify_to ? EVENTING_FAULT_REFERENCE : EVENTING_FAULT_NO_DELIVERY;
    if (!notify_to)
        return error_set(
            error, ERROR_INVALID,
            "Subscribe needs a Delivery with a NotifyTo, whose wsa:Address says where events go");
    if (!subscription_terms_check_no_filter(delivery, error) ||
        !wsn_check_children(delivery, "NotifyTo", error) ||
        !subscription_terms_check_no_filter(notify_to, error) ||
        !reference_read(&form->notify_to, notify_to, &services->leniency, error))
        return false;
    wsn_reply_in(call, &form->notify_to);
    if (!consumer_address_resolve(services->wiring, call->caller, form->base_url, form->notify_to.address,
                                  order->pull_point, error))
        return error_prefix(error, "NotifyTo: ");
    if (end_to && !value_is_nil(end_to)) {
        if (!reference_read(&form->end_to, end_to, &services->leniency, error))
            return false;
        if (!consumer_address_check(services->wiring, call->caller, form->base_url, form->end_to.address,
                                    error))
            return error_prefix(error, "EndTo: ");
    }
    order->fault = EVENTING_FAULT_BY_CODE;
    return true;
}

static json_t *make_record(const struct order *order, int64_t expires)
{
    json_t *record = json_pack("{so so ss so}", "filter", json_deep_copy(order->terms.filter), "policy",
                               qos_policy_to_json(&order->terms.policy), "consumer",
                               order->form.notify_to.address, "form", eventing_form_to_json(&order->form));
    if (*order->pull_point)
        json_object_set_new(record, "pull_point", json_string(order->pull_point));
    else
        json_object_update_new(record, json_pack("{ss sb}", "sink", EVENTING_SINK_NAME, "single", true));
    if (expires != TIME_NEVER)
        json_object_set_new(record, "expires", lease_to_json(expires));
    return record;
}

static void answer(struct call *call, const struct resource *subscription)
{
    struct expiry_reply expiry;
    expiry_describe(&expiry, call, subscription->expires);
    struct wsa__EndpointReferenceType manager = {.Address = wsn_address(call, subscription)};
    const struct _wse__SubscribeResponse response = {
        .SubscriptionManager = &manager,
        .GrantedExpires = expiry.granted,
        .Expires = expiry.granted || expiry.expires ? expiry.expires : gsoap_text(END_OF_TIME),
    };
    CALL_REPLY(call, wse, SubscribeResponse, &response);
    free(manager.Address);
}

int __wse__SubscribeOp(struct soap *soap, struct _wse__Subscribe *request,
                       struct _wse__SubscribeResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct wsn_services *services = wsn_target(call)->services;
    if (!wsn_expect_broker(call))
        return CALL_TAKEN;

    struct order order = {.call = call,
                          .form = {.version = eventing_target(call)->version,
                                   .envelope = call->envelope.version,
                                   .sign = call->signs,
                                   .base_url = wsn_base_url(services, call->request)}};
    subscription_terms_init(&order.terms, services->settings, services->wiring->prefixes,
                            &services->leniency);
    struct error error;
    int64_t expires;
    if (read_terms(&order, &error) && read_format(&order, &error) && read_references(&order, &error) &&
        expiry_grant(call, &expires, &error))
        wsn_create_take(call, RESOURCE_SUBSCRIPTION, make_record(&order, expires), answer);
    else
        eventing_refuse_as(call, order.fault, &error);
    subscription_terms_fini(&order.terms);
    eventing_form_fini(&order.form);
    return CALL_TAKEN;
}
