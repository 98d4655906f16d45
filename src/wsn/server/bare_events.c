#include "wsn/server/bare_events.h"

#include "base/header_parameters.h"
#include "base/memory.h"
#include "base/text.h"
#include "topic/channel.h"
#include "topic/label.h"
#include "wsn/server/fault.h"
#include "wsn/server/json_events.h"
#include "wsn/server/module.h"
#include "wsn/server/notify.h"
#include "xml/encoding.h"

#include <stdlib.h>
#include <string.h>

struct bare {
    struct service service;
    struct endpoint endpoint;
    struct wsn_services *services;
};

static struct bare *bare_of(const struct call *call)
{
    return CONTAINER_OF(call->service, struct bare, service);
}

static bool is_payload(const struct xml_element *element, void *context)
{
    (void)context;
    if (element->depth == 0)
        return !envelope_is_root(element);
    return element->depth == 2 && xml_is(element->parent, NULL, "Body");
}

/* For free(); NULL or "" without one. */
static char *find_action(const struct call *call)
{
    if (call->envelope.action)
        return text_duplicate(call->envelope.action);
    char *action = media_type_parameter(http_request_header(call->request, "Content-Type"), "action");
    const char *header = http_request_header(call->request, "SOAPAction");
    if ((action && *action) || !header)
        return action;
    free(action);
    size_t size = strlen(header);
    bool quoted = size >= 2 && header[0] == '"' && header[size - 1] == '"';
    return quoted ? text_trimmed(header + 1, size - 2) : text_duplicate(header);
}

/* What a client may send to a topic's address in the belief that it is the topic's endpoint. */
static bool is_for_broker(const struct xml_element *element)
{
    if (text_equal(element->name, "Subscribe"))
        return wsn_version_of(element->uri, NULL) || text_equal(element->uri, EVENTING_2004) ||
               text_equal(element->uri, EVENTING_2011);
    return (text_equal(element->name, "Notify") || text_equal(element->name, "GetCurrentMessage")) &&
           wsn_version_of(element->uri, NULL);
}

static bool check_event(const struct call *call, const char *action, struct error *error)
{
    const struct xml_element *event = call->envelope.operation;
    if (call->envelope.body && call->envelope.body->has_text)
        return error_set(error, ERROR_INVALID,
                         "the Body has text beside its element; an event is one element");
    if (is_for_broker(event))
        return error_set(error, ERROR_INVALID, "this address takes a bare event; send %s to " WSN_PATH "%s",
                         event->name, text_equal(event->name, "Notify") ? ", or subscribe with UseRaw" : "");
    size_t size = action ? strlen(action) : 0;
    if (action && (size > NOTIFICATION_MAX_ACTION_SIZE || utf8_span(action, size) != size))
        return error_set(error, ERROR_INVALID, "the action must be a URI of at most %d bytes",
                         NOTIFICATION_MAX_ACTION_SIZE);
    return true;
}

/* The topic and the action are outside the Body. Without these, anything that a user ever signed could be
 * posted as that user's event, on any topic. */
static bool check_signed_parts(const struct security_check *check, const char *action, struct error *error)
{
    if (!check || !check->is_signed)
        return true;
    if (!check->facts.covers_to)
        return error_set(
            error, ERROR_INVALID,
            "the signature does not cover the topic; sign a wsa:To with this address, or send a Notify");
    return !action || !*action || check->facts.covers_action ||
           error_set(error, ERROR_INVALID,
                     "the signature does not cover the action; give it in a signed wsa:Action");
}

/* The quality of service that a parameter's name spells, in any case and with any "-" or "_"; or NULL. */
static const char *quality_named(const char *name)
{
    static const char *const qualities[] = {"Priority", "StartTime",        "StopTime",
                                            "Timeout",  "EventReliability", "Idempotent"};
    char letters[sizeof "EventReliability" + 1] = "";
    size_t size = 0;
    name += text_starts(name, "qos:") ? strlen("qos:") : 0;
    for (; *name && size < sizeof letters - 1; name++)
        if (*name != '-' && *name != '_')
            letters[size++] = *name;
    for (size_t i = 0; i < COUNT_OF(qualities); i++)
        if (strcasecmp(letters, qualities[i]) == 0)
            return qualities[i];
    return NULL;
}

/* Passing one over would publish the event without the quality that its sender counts on. */
static bool check_query(const char *query, struct error *error)
{
    while (query && *query) {
        char *name = url_decode(query, strcspn(query, "=&"));
        const char *quality = name ? quality_named(name) : NULL;
        free(name);
        if (quality)
            return error_set(
                error, ERROR_INVALID,
                "%s has no effect in the address; post a SOAP envelope, with %s inside a Delivery "
                "header in " QOS_NAMESPACE ", or use wsnctl publish",
                quality, quality);
        query += strcspn(query, "&");
        query += *query == '&';
    }
    return true;
}

/* The key of the topic that the path names, for free(). `label` may be NULL. */
static char *read_topic(const struct bare *bare, const struct http_request *request,
                        struct topic_label *label, struct error *error)
{
    const char *rest = request->rest;
    size_t size = strlen(rest) - text_ends(rest, "/");
    char *path = size > 0 ? url_decode(rest, size) : NULL;
    if (!path) {
        error_set(error, ERROR_TOPIC_EXPRESSION,
                  "the address must end in a topic, as " WSN_TOPICS_PATH
                  "/m/Quotes/ACME does, with sound escapes");
        return NULL;
    }

    struct namespaces *prefixes = prefixes_get(bare->services->wiring->prefixes);
    char *key = topic_channel_to_key(path, prefixes, error);
    if (key && label)
        *label = topic_label_of(key, prefixes);
    namespaces_unref(prefixes);
    free(path);
    return key;
}

static void publish(struct call *call)
{
    struct error error;
    struct topic_label label = {0};
    char *action = find_action(call);
    bool sound = check_query(call->request->query, &error) && check_event(call, action, &error) &&
                 check_signed_parts(call->security, action, &error);
    char *key = sound ? read_topic(bare_of(call), call->request, &label, &error) : NULL;
    if (key) {
        const struct message_header header =
            message_own_header(HEADER_ACTION, action && *action ? action : NULL);
        notify_take(call, &(struct message_parts){.topic = key,
                                                  .topic_text = label.text,
                                                  .topic_declarations = label.declarations,
                                                  .headers = &header,
                                                  .header_count = 1});
    } else {
        metrics_add(wsn_target(call)->services->wiring->metrics, METRIC_MESSAGES_REFUSED, 1);
        wsn_refuse(call, &error, NULL);
    }
    topic_label_fini(&label);
    free(key);
    free(action);
}

static bool accept_call(const struct service *service, struct call *call)
{
    (void)service;
    *wsn_target(call) = (struct wsn_target){.services = bare_of(call)->services,
                                            .version = WSN_1_3,
                                            .operation = wsn_operation_named("Notify"),
                                            .kind = WSN_BROKER,
                                            .run = publish};
    call->form.prefixes = WSN_1_3->prefixes;
    return true;
}

static void handle(struct http_request *request, void *endpoint)
{
    const struct bare *bare = CONTAINER_OF(endpoint, struct bare, endpoint);
    struct error error;
    if (!json_events_claims(request)) {
        endpoint_handle(request, endpoint);
        return;
    }
    char *topic = check_query(request->query, &error) ? read_topic(bare, request, NULL, &error) : NULL;
    json_events_take(bare->services->wiring, request, topic, &error);
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    struct bare *bare = memory_new(sizeof *bare);
    bare->services = wsn_shared_services(module_state(wiring, &wsn_module));
    bare->service = (struct service){.accept = accept_call,
                                     .state_size = sizeof(struct wsn_target),
                                     .is_opaque = is_payload,
                                     .understands = wsn_understands,
                                     .prepare = wsn_prepare};
    bare->endpoint = wsn_endpoint(bare->services);
    bare->endpoint.takes_plain_xml = true;
    endpoint_add(&bare->endpoint, &bare->service);
    http_listener_route(wiring->listener, &(struct http_route){.prefix = WSN_TOPICS_PATH,
                                                               .handle = handle,
                                                               .refuse = endpoint_refuse,
                                                               .context = &bare->endpoint});
    return bare;
}

const struct module bare_module = {.create = create, .destroy = free};
