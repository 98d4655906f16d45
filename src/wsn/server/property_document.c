#include "wsn/server/property_document.h"

#include "base/memory.h"
#include "base/text.h"
#include "core/records.h"
#include "core/topics.h"
#include "topic/tree.h"
#include "wsn/server/lease.h"
#include "wsn/server/registration.h"
#include "wsn/subscription_terms.h"
#include "xml/escape.h"

#include <stdlib.h>

#define EVERYWHERE true, true
#define STANDARD_ONLY true, false
#define DRAFTS_ONLY false, true

static const struct property properties[] = {
    {WSN_BROKER, WSN_BASE, "TopicExpression", STANDARD_ONLY, false},
    {WSN_BROKER, WSN_BASE, "Topic", DRAFTS_ONLY, false},
    {WSN_BROKER, WSN_BASE, "FixedTopicSet", EVERYWHERE, false},
    {WSN_BROKER, WSN_BASE, "TopicExpressionDialect", STANDARD_ONLY, false},
    {WSN_BROKER, WSN_BASE, "TopicExpressionDialects", DRAFTS_ONLY, false},
    {WSN_BROKER, WSN_BROKERED, "RequiresRegistration", EVERYWHERE, false},

    {RESOURCE_SUBSCRIPTION, WSN_BASE, "ConsumerReference", EVERYWHERE, false},
    {RESOURCE_SUBSCRIPTION, WSN_BASE, "Filter", STANDARD_ONLY, true},
    {RESOURCE_SUBSCRIPTION, WSN_BASE, "TopicExpression", DRAFTS_ONLY, true},
    {RESOURCE_SUBSCRIPTION, WSN_BASE, "UseNotify", DRAFTS_ONLY, true},
    {RESOURCE_SUBSCRIPTION, WSN_BASE, "Precondition", DRAFTS_ONLY, true},
    {RESOURCE_SUBSCRIPTION, WSN_BASE, "Selector", DRAFTS_ONLY, true},
    {RESOURCE_SUBSCRIPTION, WSN_BASE, "SubscriptionPolicy", EVERYWHERE, true},
    {RESOURCE_SUBSCRIPTION, WSN_BASE, "CreationTime", EVERYWHERE, false},
    {RESOURCE_SUBSCRIPTION, WSN_LIFETIME, "CurrentTime", EVERYWHERE, false},
    {RESOURCE_SUBSCRIPTION, WSN_LIFETIME, "TerminationTime", EVERYWHERE, false},

    {RESOURCE_PULL_POINT, WSN_BASE, "SubscriptionPolicy", EVERYWHERE, true},
    {RESOURCE_PULL_POINT, WSN_BASE, "CreationTime", EVERYWHERE, false},
    {RESOURCE_PULL_POINT, WSN_LIFETIME, "CurrentTime", EVERYWHERE, false},
    {RESOURCE_PULL_POINT, WSN_LIFETIME, "TerminationTime", EVERYWHERE, false},

    {RESOURCE_REGISTRATION, WSN_BROKERED, "PublisherReference", EVERYWHERE, false},
    {RESOURCE_REGISTRATION, WSN_BROKERED, "Topic", EVERYWHERE, false},
    {RESOURCE_REGISTRATION, WSN_BROKERED, "Demand", EVERYWHERE, false},
    {RESOURCE_REGISTRATION, WSN_BROKERED, "CreationTime", EVERYWHERE, false},
    {RESOURCE_REGISTRATION, WSN_LIFETIME, "CurrentTime", EVERYWHERE, false},
    {RESOURCE_REGISTRATION, WSN_LIFETIME, "TerminationTime", EVERYWHERE, false},
};

const struct property *property_declared(const struct wsn_target *target, const char *uri, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        const struct property *property = &properties[i];
        if (property->kind == target->kind &&
            (target->version->draft ? property->in_drafts : property->in_standard) &&
            text_equal(name, property->name) && text_equal(uri, wsn_uri(target->version, property->family)))
            return property;
    }
    return NULL;
}

struct writer {
    struct buffer *output;
    struct call *call;
    const struct wsn_target *target;
    const struct wsn_version *version;
};

/* The standards' own roots cannot hold the lifetime's properties, or an administrator's. */
static void open_document(const struct writer *writer, const char *tag)
{
    buffer_printf(writer->output, "<%s xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\"", tag);
    namespaces_write_binding(writer->output, "wsnd", "urn:wsnd:properties:1");
    namespaces_write_binding(writer->output, "wsa", addressing_versions[writer->call->form.addressing].uri);
    for (enum wsn_family each = WSN_BASE; each <= WSN_LIFETIME; each++)
        namespaces_write_binding(writer->output, writer->version->prefixes[each].prefix,
                                 wsn_uri(writer->version, each));
    buffer_append_byte(writer->output, '>');
}

/* `value` needs no escaping; NULL is nil. */
static void write_value(const struct writer *writer, const char *tag, const char *value)
{
    if (value)
        buffer_printf(writer->output, "<%s>%s</%s>", tag, value, tag);
    else
        buffer_printf(writer->output, "<%s xsi:nil=\"true\"/>", tag);
}

static void write_flag(const struct writer *writer, const char *tag, bool value)
{
    write_value(writer, tag, value ? "true" : "false");
}

static void write_time(const struct writer *writer, const char *tag, int64_t time)
{
    char text[XSD_TIME_SIZE];
    write_value(writer, tag, lease_format(text, time));
}

static void write_reference(const struct writer *writer, const char *tag, const struct reference *reference)
{
    if (!reference->address)
        return;
    struct reference shown = *reference;
    shown.address = url_mask(reference->address);
    buffer_printf(writer->output, "<%s>", tag);
    reference_write(writer->output, &shown, writer->call->form.addressing);
    free(shown.address);
    buffer_printf(writer->output, "</%s>", tag);
}

static void write_policy(const struct writer *writer, const struct resource *resource, bool use_raw)
{
    buffer_printf(writer->output, "<wsnt:SubscriptionPolicy>%s", use_raw ? "<wsnt:UseRaw/>" : "");
    subscription_terms_write_policy(writer->output, resource->policy);
    buffer_append_text(writer->output, "</wsnt:SubscriptionPolicy>");
}

static void write_subscription(const struct writer *writer, const struct resource *subscription,
                               const json_t *record)
{
    /* One that another front end made has an address and nothing more. */
    struct consumer_form form;
    if (!consumer_form_from_json(&form, json_object_get(record, "form"), NULL))
        form.consumer.address = text_duplicate(subscription->consumer);
    write_reference(writer, "wsnt:ConsumerReference", &form.consumer);

    const json_t *filter = json_object_get(record, "filter");
    if (writer->version->draft) {
        subscription_terms_write_parts(writer->output, filter, "topic", writer->version);
        write_flag(writer, "wsnt:UseNotify", !form.raw);
        subscription_terms_write_parts(writer->output, filter, "precondition", writer->version);
        subscription_terms_write_parts(writer->output, filter, "selector", writer->version);
    } else if (json_array_size(filter) > 0) {
        buffer_append_text(writer->output, "<wsnt:Filter>");
        subscription_terms_write_parts(writer->output, filter, NULL, writer->version);
        buffer_append_text(writer->output, "</wsnt:Filter>");
    }
    write_policy(writer, subscription, form.raw && !writer->version->draft);
    consumer_form_fini(&form);
}

static void write_registration(const struct writer *writer, const json_t *record)
{
    struct registration_form form;
    registration_form_read(&form, record);
    write_reference(writer, "wsbr:PublisherReference", &form.publisher);
    const json_t *topics = json_object_get(record, "filter");
    for (size_t i = 0; i < json_array_size(topics); i++)
        subscription_terms_write_topics(writer->output, json_array_get(topics, i), writer->version,
                                        WSN_BROKERED, "Topic");
    write_flag(writer, "wsbr:Demand", form.demand);
    registration_form_fini(&form);
}

static void write_lifetime(const struct writer *writer, const struct resource *resource)
{
    write_time(writer, "wsrl:CurrentTime", writer->call->received);
    write_time(writer, "wsrl:TerminationTime", resource->expires);
}

static void write_resource(const struct writer *writer, const struct resource *resource)
{
    static const char *const roots[RESOURCE_KINDS] = {
        [RESOURCE_SUBSCRIPTION] = "wsnd:SubscriptionRP",
        [RESOURCE_PULL_POINT] = "wsnd:PullPointRP",
        [RESOURCE_REGISTRATION] = "wsnd:RegistrationRP",
    };
    json_t *record = resource_record(resource);
    open_document(writer, roots[resource->kind]);
    if (writer->version->draft)
        write_lifetime(writer, resource);

    if (resource->kind == RESOURCE_SUBSCRIPTION)
        write_subscription(writer, resource, record);
    else if (resource->kind == RESOURCE_PULL_POINT)
        write_policy(writer, resource, false);
    else
        write_registration(writer, record);
    write_time(writer, resource->kind == RESOURCE_REGISTRATION ? "wsbr:CreationTime" : "wsnt:CreationTime",
               resource->created);

    if (!writer->version->draft)
        write_lifetime(writer, resource);
    buffer_printf(writer->output, "</%s>", roots[resource->kind]);
    json_decref(record);
}

static bool is_visible(void *context, const char *topic)
{
    const struct writer *writer = context;
    return auth_allows(writer->target->services->wiring->auth, identity_name(writer->call->caller),
                       GRANT_SUBSCRIBE, topic);
}

static void write_draft_topic(void *context, const char *topic, uint64_t published)
{
    (void)published;
    const struct writer *writer = context;
    if (!is_visible(context, topic))
        return;
    struct topic_spelling spelling;
    topic_key_spell(topic, NULL, &spelling);
    const char *dialect = topic_dialect_uri(topic_key_is_simple(topic) ? TOPIC_SIMPLE : TOPIC_CONCRETE,
                                            writer->version->generation);
    expression_write(writer->output, &writer->version->prefixes[WSN_BASE], "Topic", dialect, spelling.text,
                     spelling.namespaces);
    topic_spelling_fini(&spelling);
}

/* The drafts have no TopicSet, and list each topic instead. */
static void write_draft_broker(struct writer *writer, bool with_topics)
{
    const struct wsn_services *services = writer->target->services;
    open_document(writer, "wsnd:BrokerRP");
    if (with_topics)
        broker_each_topic(services->wiring->broker, write_draft_topic, writer);
    write_flag(writer, "wsnt:FixedTopicSet", services->settings->topics_fixed);
    for (enum topic_dialect each = TOPIC_SIMPLE; each <= TOPIC_FULL; each++)
        write_value(writer, "wsnt:TopicExpressionDialects",
                    topic_dialect_uri(each, writer->version->generation));
    write_flag(writer, "wsbr:RequiresRegistration", services->settings->publishers_require_registration);

    json_t *records = broker_records(services->wiring->broker, RECORD_PROPERTY);
    const char *key;
    json_t *value;
    json_object_foreach (records, key, value)
        buffer_append_text(writer->output, json_string_value(value));
    json_decref(records);
    buffer_append_text(writer->output, "</wsnd:BrokerRP>");
}

void property_document_write(struct buffer *output, struct call *call, const struct resource *resource,
                             bool with_topics)
{
    const struct wsn_target *target = wsn_target(call);
    struct writer writer = {output, call, target, target->version};
    if (resource)
        write_resource(&writer, resource);
    else if (target->version->draft)
        write_draft_broker(&writer, with_topics);
    else
        broker_write_properties(target->services->wiring->broker, with_topics ? is_visible : NULL, &writer,
                                output);
}
