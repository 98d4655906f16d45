#include "wsn/client/operations.h"

#include "base/memory.h"
#include "base/text.h"
#include "soapH.h"
#include "wsn/message_headers.h"
#include "wsn/message_writer.h"
#include "wsn/subscription_terms.h"
#include "xml/times.h"

enum {
    DEFAULT_TIMEOUT = 30000
};

/* The members of a generated struct that make `buffer` its literal content. */
#define LITERAL(buffer) .__size = (buffer).size > 0, .__any = &(buffer).data

/* Sends an operation that has no arguments. */
#define SEND_EMPTY(request, prefix, name)                                                                    \
    struct client_call *call = begin(request, #name, #name "Response");                                      \
    soap_send___wsnd__##name(client_writer(call), "", "", &(struct _##prefix##__##name){});                  \
    return client_send(call)

static const struct namespace_binding qos_family = {"qos", QOS_NAMESPACE};

static const struct wsn_version *version_of(const struct client_request *request)
{
    return request->version ? request->version : WSN_1_3;
}

/* `extra` is one more prefix for the envelope to declare, or NULL. */
static struct client_call *begin_with(const struct client_request *request, const char *operation,
                                      const char *response, const struct namespace_binding *extra)
{
    const struct wsn_version *version = version_of(request);
    enum wsn_family family = wsn_operation_named(operation)->family;
    struct namespace_binding prefixes[2] = {version->prefixes[family]};
    if (extra)
        prefixes[1] = *extra;

    char action[WSN_ACTION_SIZE];
    struct client_call *call =
        client_begin(request, wsn_action(action, version, operation, false), prefixes, extra ? 2 : 1);
    client_expect(call, response);
    if (!version->draft)
        client_blank_soap_action(call);
    return call;
}

static struct client_call *begin(const struct client_request *request, const char *operation,
                                 const char *response)
{
    return begin_with(request, operation, response, NULL);
}

/* `rest` gets all that follows the address, and must outlive the result. */
static struct wsa__EndpointReferenceType reference_argument(const struct client_request *request,
                                                            const struct reference *reference,
                                                            struct buffer *rest)
{
    static const char address_end[] = "</wsa:Address>";
    struct buffer whole = {0};
    reference_write(&whole, reference, request->to->version);
    buffer_append_text(rest, strstr(whole.data, address_end) + strlen(address_end));
    buffer_fini(&whole);
    return (struct wsa__EndpointReferenceType){.Address = reference->address, LITERAL(*rest)};
}

static bool is_never(const char *termination)
{
    return termination && !*termination;
}

/* For a place that takes only a dateTime. NULL for no termination. What cannot be read goes as it is. */
static char *absolute_time(char text[XSD_TIME_SIZE], const struct client_request *request,
                           const char *termination)
{
    int64_t time;
    if (!termination || is_never(termination))
        return NULL;
    if (xsd_is_duration(termination) &&
        xsd_add_duration(termination, clock_wall(loop_clock(request->loop)), &time, NULL))
        return xsd_format_time(text, time);
    return gsoap_text(termination);
}

struct client_call *client_notify(const struct client_request *request, struct message *const *messages,
                                  size_t count, const char *identity)
{
    const struct message_writer_form form = {version_of(request), request->to->version, TOPIC_CONCRETE, NULL};
    struct buffer content = {0};
    struct buffer headers = {0};
    buffer_append_text(&headers, request->headers ? request->headers : "");
    for (size_t i = 0; i < count; i++)
        message_writer_write(&content, messages[i], &form);
    for (size_t i = 0; identity && i < count; i++)
        message_writer_info(form.version->draft ? &headers : &content, messages[i], identity, 0);

    struct client_request one_way = *request;
    one_way.one_way = true;
    one_way.headers = headers.data;
    struct client_call *call = begin(&one_way, "Notify", NULL);
    soap_send___wsnd__Notify(client_writer(call), "", "", &(struct _wsnt__Notify){LITERAL(content)});
    client_send(call);
    buffer_fini(&content);
    buffer_fini(&headers);
    return call;
}

static void write_policy_element(struct buffer *output, const struct client_subscription *subscription,
                                 bool raw)
{
    const struct qos_policy *policy = subscription->policy;
    if (!raw && !subscription->format && !(policy && policy->given))
        return;
    buffer_append_text(output, raw ? "<wsnt:SubscriptionPolicy><wsnt:UseRaw/>" : "<wsnt:SubscriptionPolicy>");
    if (policy)
        subscription_terms_write_policy(output, policy);
    if (subscription->format)
        expression_write(output, &(struct namespace_binding){"qos", QOS_NAMESPACE}, "Format", NULL,
                         subscription->format, NULL);
    buffer_append_text(output, "</wsnt:SubscriptionPolicy>");
}

/* All that follows ConsumerReference, in the order of the drafts' schema. */
static void write_flat_terms(struct buffer *output, const struct client_request *request,
                             const struct client_subscription *subscription)
{
    const struct wsn_version *version = version_of(request);
    subscription_terms_write_parts(output, subscription->filter, "topic", version);
    if (subscription->raw)
        buffer_append_text(output, "<wsnt:UseNotify>false</wsnt:UseNotify>");
    subscription_terms_write_parts(output, subscription->filter, "precondition", version);
    subscription_terms_write_parts(output, subscription->filter, "selector", version);
    write_policy_element(output, subscription, false);

    char text[XSD_TIME_SIZE];
    const char *termination = absolute_time(text, request, subscription->termination);
    if (is_never(subscription->termination))
        buffer_append_text(output, "<wsnt:InitialTerminationTime xsi:nil=\"true\"/>");
    else if (termination)
        expression_write(output, &version->prefixes[WSN_BASE], "InitialTerminationTime", NULL, termination,
                         NULL);
    subscription_terms_write_parts(output, subscription->filter, "type", version);
    subscription_terms_write_parts(output, subscription->filter, "producer", version);
}

struct client_call *client_subscribe(const struct client_request *request,
                                     const struct client_subscription *subscription)
{
    struct buffer reference_rest = {0};
    struct buffer parts = {0};
    struct buffer rest = {0};
    const char *termination = NULL;
    if (version_of(request)->draft) {
        write_flat_terms(&rest, request, subscription);
    } else {
        subscription_terms_write_parts(&parts, subscription->filter, NULL, version_of(request));
        if (is_never(subscription->termination)) /* the serialiser would leave it out */
            buffer_append_text(&rest, "<wsnt:InitialTerminationTime xsi:nil=\"true\"/>");
        else
            termination = subscription->termination;
        write_policy_element(&rest, subscription, subscription->raw);
    }
    message_headers_write_room(&rest, subscription->own_bytes_room);
    if (subscription->extensions)
        buffer_append_text(&rest, subscription->extensions);

    struct wsa__EndpointReferenceType consumer =
        reference_argument(request, subscription->consumer, &reference_rest);
    struct wsnt__FilterType filter = {LITERAL(parts)};
    struct _wsnt__Subscribe arguments = {.ConsumerReference = &consumer,
                                         .Filter = parts.size ? &filter : NULL,
                                         .InitialTerminationTime = gsoap_text(termination),
                                         LITERAL(rest)};
    struct client_call *call = begin(request, "Subscribe", "SubscribeResponse");
    soap_send___wsnd__Subscribe(client_writer(call), "", "", &arguments);
    buffer_fini(&reference_rest);
    buffer_fini(&parts);
    buffer_fini(&rest);
    return client_send(call);
}

struct client_call *client_renew(const struct client_request *request, const char *termination)
{
    if (version_of(request)->draft)
        return client_set_termination_time(request, termination);
    struct _wsnt__Renew arguments = {.TerminationTime =
                                         is_never(termination) ? NULL : gsoap_text(termination)};
    struct client_call *call = begin(request, "Renew", "RenewResponse");
    soap_send___wsnd__Renew(client_writer(call), "", "", &arguments);
    return client_send(call);
}

struct client_call *client_unsubscribe(const struct client_request *request)
{
    if (version_of(request)->draft)
        return client_destroy(request);
    SEND_EMPTY(request, wsnt, Unsubscribe);
}

struct client_call *client_pause(const struct client_request *request)
{
    SEND_EMPTY(request, wsnt, PauseSubscription);
}

struct client_call *client_resume(const struct client_request *request)
{
    return client_resume_with(request, NULL);
}

struct client_call *client_resume_with(const struct client_request *request, const char *extensions)
{
    char *content = gsoap_text(extensions);
    struct client_call *call = begin(request, "ResumeSubscription", "ResumeSubscriptionResponse");
    soap_send___wsnd__ResumeSubscription(client_writer(call), "", "",
                                         &(struct _wsnt__ResumeSubscription){content != NULL, &content});
    return client_send(call);
}

static bool is_in_response(const struct xml_element *element, void *context)
{
    (void)context;
    return element->depth == 3 && text_ends(element->parent->name, "Response");
}

struct client_call *client_get_current_message(const struct client_request *request, const json_t *topic)
{
    struct buffer content = {0};
    subscription_terms_write_topics(&content, topic, version_of(request), WSN_BASE, "Topic");
    struct client_request opaque = *request;
    opaque.scan.is_opaque = is_in_response;

    /* The stub cannot declare the topic's prefixes, and would write an empty Topic if given none. */
    struct client_call *call = begin(&opaque, "GetCurrentMessage", "GetCurrentMessageResponse");
    client_write_literal(call, "wsnt:GetCurrentMessage", content.data);
    buffer_fini(&content);
    return client_send(call);
}

struct client_call *client_create_pull_point(const struct client_request *request,
                                             const struct qos_policy *policy)
{
    struct buffer content = {0};
    if (policy) /* only elements of other namespaces may stand here */
        subscription_terms_write_policy(&content, policy);
    struct client_call *call = begin(request, "CreatePullPoint", "CreatePullPointResponse");
    soap_send___wsnd__CreatePullPoint(client_writer(call), "", "",
                                      &(struct _wsnt__CreatePullPoint){LITERAL(content)});
    buffer_fini(&content);
    return client_send(call);
}

struct client_call *client_get_messages(const struct client_request *request, const struct client_pull *pull)
{
    struct buffer extensions = {0};
    char wait[XSD_TIME_SIZE];
    if (pull->wait > 0)
        expression_write(&extensions, &qos_family, "Wait", NULL, xsd_format_duration(wait, pull->wait), NULL);
    if (pull->acknowledge)
        expression_write(&extensions, &qos_family, "Acknowledge", NULL, pull->acknowledge, NULL);
    message_headers_write_room(&extensions, pull->own_bytes_room);
    char *maximum = pull->only_acknowledge ? text_duplicate("0")
                    : pull->maximum        ? text_format("%zu", pull->maximum)
                                           : NULL;

    struct client_request patient = *request;
    patient.timeout = (request->timeout > 0 ? request->timeout : DEFAULT_TIMEOUT) + pull->wait;
    struct client_call *call = begin(&patient, "GetMessages", "GetMessagesResponse");
    soap_send___wsnd__GetMessages(
        client_writer(call), "", "",
        &(struct _wsnt__GetMessages){.MaximumNumber = maximum, LITERAL(extensions)});
    buffer_fini(&extensions);
    free(maximum);
    return client_send(call);
}

struct client_call *client_destroy_pull_point(const struct client_request *request)
{
    SEND_EMPTY(request, wsnt, DestroyPullPoint);
}

struct client_call *client_register_publisher(const struct client_request *request,
                                              const struct client_registration *registration)
{
    const struct wsn_version *version = version_of(request);
    const struct namespace_binding *family = &version->prefixes[WSN_BROKERED];
    struct buffer reference_rest = {0};
    struct wsa__EndpointReferenceType publisher = {0};
    if (registration->publisher)
        publisher = reference_argument(request, registration->publisher, &reference_rest);

    /* Each Topic declares its own prefixes, so it is literal, and to keep the order so is all after it. */
    struct buffer rest = {0};
    for (size_t i = 0; i < json_array_size(registration->topics); i++)
        subscription_terms_write_topics(&rest, json_array_get(registration->topics, i), version, WSN_BROKERED,
                                        "Topic");
    expression_write(&rest, family, "Demand", NULL, registration->demand ? "true" : "false", NULL);
    char text[XSD_TIME_SIZE];
    const char *termination = absolute_time(text, request, registration->termination);
    if (termination)
        expression_write(&rest, family, "InitialTerminationTime", NULL, termination, NULL);
    if (registration->policy)
        subscription_terms_write_policy(&rest, registration->policy);

    struct _wsbr__RegisterPublisher arguments = {
        .PublisherReference = registration->publisher ? &publisher : NULL, LITERAL(rest)};
    struct client_call *call = begin(request, "RegisterPublisher", "RegisterPublisherResponse");
    soap_send___wsnd__RegisterPublisher(client_writer(call), "", "", &arguments);
    buffer_fini(&reference_rest);
    buffer_fini(&rest);
    return client_send(call);
}

struct client_call *client_destroy_registration(const struct client_request *request)
{
    if (version_of(request)->draft)
        return client_destroy(request);
    SEND_EMPTY(request, wsbr, DestroyRegistration);
}

struct client_call *client_destroy(const struct client_request *request)
{
    SEND_EMPTY(request, wsrl, Destroy);
}

struct client_call *client_set_termination_time(const struct client_request *request, const char *termination)
{
    char text[XSD_TIME_SIZE];
    struct _wsrl__SetTerminationTime arguments = {0};
    if (xsd_is_duration(termination) && !version_of(request)->draft)
        arguments.RequestedLifetimeDuration = gsoap_text(termination);
    else
        arguments.RequestedTerminationTime = absolute_time(text, request, termination);

    struct client_call *call = begin(request, "SetTerminationTime", "SetTerminationTimeResponse");
    if (is_never(termination)) /* the serialiser would leave it out */
        client_write_literal(call, "wsrl:SetTerminationTime",
                             "<wsrl:RequestedTerminationTime xsi:nil=\"true\"/>");
    else
        soap_send___wsnd__SetTerminationTime(client_writer(call), "", "", &arguments);
    return client_send(call);
}

struct client_call *client_get_property_document(const struct client_request *request)
{
    SEND_EMPTY(request, wsrp, GetResourcePropertyDocument);
}

/* Begins an operation that names a property. `*qname` is for free(). */
static struct client_call *begin_naming(const struct client_request *request, const char *operation,
                                        const char *response, const char *uri, const char *name, char **qname)
{
    const struct namespace_binding binding = {"property", uri};
    *qname = text_format("%s%s", *uri ? "property:" : "", name);
    return begin_with(request, operation, response, *uri ? &binding : NULL);
}

struct client_call *client_get_property(const struct client_request *request, const char *uri,
                                        const char *name)
{
    char *qname;
    struct client_call *call =
        begin_naming(request, "GetResourceProperty", "GetResourcePropertyResponse", uri, name, &qname);
    soap_send___wsnd__GetResourceProperty(client_writer(call), "", "", qname);
    free(qname);
    return client_send(call);
}

struct client_call *client_query_properties(const struct client_request *request, const char *query,
                                            const struct namespaces *bindings)
{
    struct buffer content = {0};
    expression_write(&content, &version_of(request)->prefixes[WSN_PROPERTIES], "QueryExpression",
                     TOPIC_DIALECT_XPATH_URI, query, bindings);
    struct client_call *call = begin(request, "QueryResourceProperties", "QueryResourcePropertiesResponse");
    client_write_literal(call, "wsrp:QueryResourceProperties", content.data);
    buffer_fini(&content);
    return client_send(call);
}

static struct client_call *send_changes(struct client_call *call,
                                        struct __wsrp__union_SetResourceProperties *changes, size_t count)
{
    soap_send___wsnd__SetResourceProperties(client_writer(call), "", "",
                                            &(struct _wsrp__SetResourceProperties){(int)count, changes});
    return client_send(call);
}

struct client_call *client_delete_property(const struct client_request *request, const char *uri,
                                           const char *name)
{
    struct wsrp__DeleteType deletion;
    struct client_call *call = begin_naming(request, "SetResourceProperties", "SetResourcePropertiesResponse",
                                            uri, name, &deletion.ResourceProperty);
    struct __wsrp__union_SetResourceProperties change = {SOAP_UNION__wsrp__union_SetResourceProperties_Delete,
                                                         {.Delete = &deletion}};
    send_changes(call, &change, 1);
    free(deletion.ResourceProperty);
    return call;
}

struct client_call *client_update_properties(const struct client_request *request, char *const *values,
                                             size_t count)
{
    struct wsrp__UpdateType *updates = memory_array(count, sizeof *updates);
    struct __wsrp__union_SetResourceProperties *changes = memory_array(count, sizeof *changes);
    for (size_t i = 0; i < count; i++) {
        updates[i] = (struct wsrp__UpdateType){1, (char **)&values[i]};
        changes[i].__union_SetResourceProperties = SOAP_UNION__wsrp__union_SetResourceProperties_Update;
        changes[i].union_SetResourceProperties.Update = &updates[i];
    }
    struct client_call *call = send_changes(
        begin(request, "SetResourceProperties", "SetResourcePropertiesResponse"), changes, count);
    free(changes);
    free(updates);
    return call;
}

bool client_read_reference(const struct client_reply *reply, struct reference *reference, struct error *error)
{
    static const char *const names[] = {"SubscriptionReference", "PullPoint",
                                        "PublisherRegistrationReference"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct xml_element *element = xml_child(reply->envelope.operation, NULL, names[i]);
        if (element)
            return reference_read(reference, element, NULL, error) || error_prefix(error, "%s: ", names[i]);
    }
    *reference = (struct reference){0};
    return error_set(error, ERROR_INVALID, "the reply has no reference to what it made");
}

static const struct xml_element *termination_element(const struct client_reply *reply)
{
    const struct xml_element *element = xml_child(reply->envelope.operation, NULL, "TerminationTime");
    return element ? element : xml_child(reply->envelope.operation, NULL, "NewTerminationTime");
}

const char *client_read_termination(const struct client_reply *reply)
{
    const struct xml_element *element = termination_element(reply);
    return element && *element->text ? element->text : NULL;
}

int64_t client_read_lease(const struct client_reply *reply, int64_t now, int64_t unstated)
{
    if (xml_is_nil(termination_element(reply)))
        return TIME_NEVER;
    const char *current = xml_child_text(reply->envelope.operation, NULL, "CurrentTime");
    const char *termination = client_read_termination(reply);
    int64_t start;
    int64_t end;
    if (!current || !xsd_parse_time(current, &start, NULL))
        start = now;
    return termination && xsd_parse_time_or_duration(termination, start, &end, NULL) ? end - start : unstated;
}

const char *client_read_batch(const struct client_reply *reply)
{
    const char *batch = xml_child_text(reply->envelope.operation, QOS_NAMESPACE, "Batch");
    return batch ? batch : "";
}
