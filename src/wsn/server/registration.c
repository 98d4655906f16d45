#include "wsn/server/registration.h"

#include "base/text.h"
#include "soapH.h"
#include "wsn/server/consumer_address.h"
#include "wsn/server/fault.h"
#include "wsn/server/lease.h"
#include "wsn/subscription_terms.h"
#include "wsn/value.h"
#include "xml/values.h"

static json_t *form_to_json(const struct registration_form *form)
{
    return json_pack("{ss ss so* sb ss so*}", "version", form->version->name, "soap",
                     envelope_versions[form->envelope].name, "publisher",
                     form->publisher.address ? reference_to_json(&form->publisher) : NULL, "demand",
                     form->demand, "base", form->base_url, "sign", form->sign ? json_true() : NULL);
}

void registration_form_read(struct registration_form *form, const json_t *record)
{
    const json_t *object = json_object_get(record, "form");
    const struct wsn_version *version =
        wsn_version_named(json_string_value(json_object_get(object, "version")));
    *form = (struct registration_form){
        .version = version ? version : WSN_1_3,
        .demand = json_is_true(json_object_get(object, "demand")),
        .sign = json_is_true(json_object_get(object, "sign")),
        .base_url = text_duplicate(json_string_value(json_object_get(object, "base"))),
    };
    envelope_version_find(json_string_value(json_object_get(object, "soap")), &form->envelope);
    reference_from_json(&form->publisher, json_object_get(object, "publisher"), NULL);
}

void registration_form_fini(struct registration_form *form)
{
    reference_fini(&form->publisher);
    free(form->base_url);
    form->base_url = NULL;
}

/* A wildcard is judged message by message, as the registration is used. */
static bool check_topics(void *context, const struct topic_expression *topics, struct error *error)
{
    const struct call *call = context;
    return identity_require_publish_some(call->caller, topics, error);
}

static bool read_topics(struct call *call, struct subscription_terms *terms, struct error *error)
{
    terms->check_topics = check_topics;
    terms->context = call;
    XML_EACH_CHILD(child, call->envelope.operation)
    {
        if (text_equal(child->name, "Topic") && !subscription_terms_read_topics(terms, child, error))
            return false;
        if (xml_is(child, QOS_NAMESPACE, "SoapAction") &&
            !subscription_terms_read_quality(terms, child, error))
            return false;
        if (subscription_terms_kind_of(child) || text_equal(child->name, "Filter"))
            return error_set(error, ERROR_INVALID,
                             "RegisterPublisher takes no %s; name each topic in a Topic", child->name);
    }
    return wsn_check_children(call->envelope.operation,
                              "PublisherReference, Topic, Demand, InitialTerminationTime", error) &&
           (subscription_terms_have(terms, "topic") || check_topics(call, NULL, error));
}

static bool read_publisher(struct call *call, struct registration_form *form, struct error *error)
{
    const struct xml_element *element = xml_child(call->envelope.operation, NULL, "PublisherReference");
    if (xml_next(element, NULL, "PublisherReference"))
        return error_set(error, ERROR_INVALID, "RegisterPublisher has two of PublisherReference; give one");
    if (!element || (!element->children && !element->has_text))
        return true;
    if (!reference_read(&form->publisher, element, &wsn_target(call)->services->leniency, error))
        return false;
    wsn_reply_in(call, &form->publisher);
    return true;
}

static bool read_demand(const struct call *call, struct registration_form *form, struct error *error)
{
    static const struct value_rule rule = {"Demand", VALUE_BOOLEAN, ERROR_INVALID, NULL};
    struct value demand;
    return value_read(&demand, call->envelope.operation, &rule, error) &&
           (!demand.text || xsd_parse_boolean(demand.text, &form->demand, error) ||
            error_prefix(error, "Demand: "));
}

static bool check_demand(struct call *call, const struct registration_form *form,
                         const struct subscription_terms *terms, struct error *error)
{
    if (!form->publisher.address || !subscription_terms_have(terms, "topic"))
        return error_set(error, ERROR_INVALID,
                         "Demand needs a PublisherReference to subscribe at, and at least one Topic");
    return consumer_address_check(wsn_target(call)->services->wiring, call->caller, form->base_url,
                                  form->publisher.address, error) ||
           error_prefix(error, "PublisherReference: ");
}

static void answer_register(struct call *call, const struct resource *registration)
{
    struct wsa__EndpointReferenceType reference = {.Address = wsn_address(call, registration)};
    const struct _wsbr__RegisterPublisherResponse response = {
        .PublisherRegistrationReference = &reference,
        .ConsumerReference = wsn_target(call)->version->draft ? NULL : &reference,
    };
    CALL_REPLY(call, wsbr, RegisterPublisherResponse, &response);
    free(reference.Address);
}

int __wsnd__RegisterPublisher(struct soap *soap, struct _wsbr__RegisterPublisher *request,
                              struct _wsbr__RegisterPublisherResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    const struct wsn_target *target = wsn_target(call);
    if (!wsn_expect_broker(call))
        return CALL_TAKEN;

    struct subscription_terms terms;
    subscription_terms_init(&terms, target->services->settings, target->services->wiring->prefixes,
                            &target->services->leniency);
    struct registration_form form = {.version = target->version,
                                     .envelope = call->envelope.version,
                                     .sign = call->signs,
                                     .base_url = wsn_base_url(target->services, call->request)};
    struct error error;
    struct value asked;
    int64_t expires;
    if (!read_demand(call, &form, &error) || !read_topics(call, &terms, &error) ||
        !read_publisher(call, &form, &error) ||
        !lease_read(&asked, call->envelope.operation, "InitialTerminationTime", &error) ||
        !lease_grant(target->services, RESOURCE_REGISTRATION, call->received, asked.text, &expires, &error)) {
        wsn_refuse(call, &error, NULL);
    } else if (form.demand && !check_demand(call, &form, &terms, &error)) {
        wsn_refuse_as(call, WSN_FAULT_REGISTRATION_REJECTED, &error);
    } else {
        json_t *record = json_pack("{so so* so}", "filter", json_deep_copy(terms.filter), "policy",
                                   terms.policy.given ? qos_policy_to_json(&terms.policy) : NULL, "form",
                                   form_to_json(&form));
        if (expires != TIME_NEVER)
            json_object_set_new(record, "expires", lease_to_json(expires));
        wsn_create_take(call, RESOURCE_REGISTRATION, record, answer_register);
    }
    registration_form_fini(&form);
    subscription_terms_fini(&terms);
    return CALL_TAKEN;
}
