#include "handler/reply.h"

#include "base/text.h"
#include "frontend/cloudevent.h"
#include "frontend/compose.h"
#include "handler/definition.h"
#include "soap/envelope.h"
#include "topic/channel.h"
#include "xml/capture.h"
#include "xml/encoding.h"
#include "xml/scan.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_blank(struct body body)
{
    while (body.size && xml_is_space(body.data[body.size - 1]))
        body.size--;
    return !body.size;
}

static bool is_in_body(const struct xml_element *element, void *context)
{
    (void)context;
    return element->depth == 2 && xml_is(element->parent, NULL, "Body");
}

/* Appends the element in the Body of a SOAP reply, if it has one. */
static bool open_envelope(struct buffer *payload, struct body body, const struct settings *settings,
                          struct error *error)
{
    struct xml_scan_options options = xml_scan_limits(settings);

    options.content_type = body.type;
    options.is_opaque = is_in_body;
    struct xml_tree *tree = xml_scan(body.data, body.size, &options, error);
    if (!tree)
        return false;
    const struct xml_element *root = xml_tree_root(tree);
    const struct xml_element *holder = envelope_is_root(root) ? xml_child(root, root->uri, "Body") : NULL;
    const struct xml_element *element = holder ? holder->children : NULL;
    bool good =
        holder && !holder->has_text && !(element && (element->next || xml_is(element, root->uri, "Fault")));

    if (good && element)
        xml_capture_payload(payload, element);
    xml_tree_free(tree);
    return good || error_set(error, ERROR_MALFORMED,
                             "it must be a SOAP envelope, whose Body has the new payload or nothing");
}

static struct message *on_topic(const struct message *message, const char *topic,
                                const struct namespaces *prefixes)
{
    return message_on_topic((struct message_parts){.payload = message->parts.payload,
                                                   .payload_size = message->parts.payload_size,
                                                   .topic = topic,
                                                   .headers = message->parts.headers,
                                                   .header_count = message->parts.header_count},
                            prefixes, NULL);
}

static struct message *read_event(const struct composition *composition, struct error *error)
{
    struct body body = composition->body;
    struct span event;

    return span_parse(&event, body.data, body.size, (size_t)composition->settings->limits_max_depth, error)
               ? cloudevent_read(event, composition, error)
               : NULL;
}

/* NULL, with no error, if there is no payload. */
static struct message *read_body(struct composition *composition, bool is_envelope, struct error *error)
{
    struct buffer payload = {0};

    if (is_blank(composition->body))
        return NULL;
    if (composition->body.type &&
        strncasecmp(composition->body.type, CLOUDEVENT_TYPE, strlen(CLOUDEVENT_TYPE)) == 0)
        return read_event(composition, error);
    if (!is_envelope)
        return message_from_body(composition, error);
    if (!open_envelope(&payload, composition->body, composition->settings, error) || !payload.size)
        return NULL;
    composition->body = (struct body){payload.data, payload.size, BODY_TYPE_XML};
    struct message *message = message_from_body(composition, error);
    buffer_fini(&payload);
    return message;
}

struct handler_result handler_reply_read(const struct handler_reply *reply,
                                         const struct handler_definition *definition,
                                         struct message *original, const struct settings *settings,
                                         const struct namespaces *prefixes)
{
    struct error error = {0};

    if (reply->failure)
        return (struct handler_result){.failure = text_duplicate(reply->failure)};
    char *rerouted = reply->channel ? topic_channel_to_key(reply->channel, prefixes, &error) : NULL;
    if (reply->channel && !rerouted)
        return (struct handler_result){.failure =
                                           text_format("the handler named a bad topic: %s", error.text)};

    const char *topic = rerouted ? rerouted : definition->publish_to;
    struct composition composition = {
        .settings = settings,
        .body = reply->body,
        .parts = {.topic = topic ? topic : original->parts.topic,
                  .topic_text = topic ? NULL : original->parts.topic_text},
        .prefixes = prefixes,
    };
    struct handler_result result = {0};

    if (reply->is_unchanged)
        result.message = topic ? on_topic(original, topic, prefixes) : message_ref(original);
    else
        result.message = read_body(&composition, definition->format == WEBHOOK_SOAP, &error);
    if (!result.message && error.code != ERROR_NONE)
        result.failure = text_format("what the handler returned cannot be a message: %s", error.text);
    free(rerouted);
    return result;
}
