#include "wsn/message_reader.h"

#include "base/memory.h"
#include "base/text.h"
#include "wsn/expression.h"
#include "wsn/message_headers.h"
#include "wsn/message_writer.h"
#include "wsn/value.h"
#include "xml/capture.h"
#include "xml/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PATH_SIZE = 16 * 1024,
    MAX_GROWTH = 4 /* all the messages, with the declarations that each inherits, to the largest body */
};

/* The children of one NotificationMessage. */
struct holder {
    const struct xml_element *topic;
    const struct xml_element *producer;
    const struct xml_element *message;
};

struct reader {
    const struct message_reader_rules *rules;
    struct message_qos qos;
    struct buffer payload;
    struct buffer declarations;
    struct buffer producer;
    size_t total_size;
};

bool message_reader_is_payload(const struct xml_element *element, void *context)
{
    (void)context;
    return element->depth == 5 && xml_is(element->parent, NULL, "Message") &&
           xml_is(element->parent->parent, NULL, "NotificationMessage");
}

static bool read_quality(const struct xml_element *element, struct message_qos *qos, bool *idempotent,
                         struct error *error)
{
    if (!text_equal(element->uri, QOS_NAMESPACE))
        return error_set(error, ERROR_POLICY_UNKNOWN, "%s is not in " QOS_NAMESPACE, element->name);
    if (xml_next(element, element->uri, element->name))
        return error_set(error, ERROR_INVALID, "%s is given twice", element->name);
    if (!value_check(element, "the value", ERROR_POLICY_UNSUPPORTED, error))
        return false;
    if (text_equal(element->name, "Idempotent"))
        return xsd_parse_boolean(element->text, idempotent, error) || error_prefix(error, "Idempotent: ");
    return message_qos_set(qos, element->name, element->text, error);
}

/* Passing it over would publish the message without the quality that its sender counts on. */
static bool refuse_stray_quality(const struct xml_element *element, struct error *error)
{
    return error_set(error, ERROR_INVALID,
                     "%.80s has no effect in %s; a message's qualities of service are children of a "
                     "Delivery element in the SOAP Header",
                     element->name, element->parent->name);
}

bool message_reader_read_delivery(const struct envelope *envelope, struct message_qos *qos, bool *idempotent,
                                  struct error *error)
{
    const struct xml_element *delivery = envelope_header(envelope, QOS_NAMESPACE, "Delivery");
    if (envelope_next_header(envelope, delivery))
        return error_set(error, ERROR_INVALID, "there are two Delivery headers; send one");
    if (delivery && delivery->has_text)
        return error_set(error, ERROR_INVALID,
                         "the Delivery header holds bare text; each quality is an element");
    XML_EACH_CHILD(child, envelope->header)
    if (child != delivery && text_equal(child->uri, QOS_NAMESPACE) &&
        envelope_header_is_ours(envelope, child))
        return refuse_stray_quality(child, error);
    XML_EACH_CHILD(child, delivery)
    if (!read_quality(child, qos, idempotent, error))
        return error_prefix(error, "Delivery header: ");
    return true;
}

static bool read_stamp_qualities(struct message_qos *qos, const struct xml_element *info, struct error *error)
{
    static const char *const names[][2] = {{"priority", "Priority"},
                                           {"startTime", "StartTime"},
                                           {"stopTime", "StopTime"},
                                           {"reliability", "EventReliability"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = xml_attribute(info, "", names[i][0]);
        if (value && !message_qos_set(qos, names[i][1], value, error))
            return error_prefix(error, "Info: ");
    }
    return true;
}

/* Of a path that is not trusted, only the brokers' digits are passed on, as one hop with no name. That is
 * enough for each of those brokers to know the message when it comes round again. */
static char *unverified_path(const char *path, const char *identity)
{
    const char *own = strrchr(identity, '/');
    if (!path || !own)
        return NULL;
    if (strstr(path, own))
        return text_duplicate(identity);

    struct buffer kept = {0};
    size_t size = strlen(own);
    for (const char *at = path; kept.size < MAX_PATH_SIZE / 2 && (at = strchr(at, '/')); at++)
        if (strspn(at + 1, "0123456789abcdef") == size - 1)
            buffer_printf(&kept, "%s%.*s", kept.size ? "" : "?", (int)size, at);
    return kept.data;
}

struct message *message_reader_stamp(const struct message_parts *parts, const struct message_qos *qos,
                                     const struct xml_element *info, const struct message_reader_rules *rules,
                                     struct error *error)
{
    if (!info)
        return message_new(parts, qos, NULL);

    struct message_parts stamped = *parts;
    const char *path = xml_attribute(info, "", "path");
    if (!rules->trust_stamps) {
        char *unverified = unverified_path(path, rules->identity);
        stamped.path = unverified;
        struct message *message = message_new(&stamped, qos, NULL);
        free(unverified);
        return message;
    }

    const char *id = xml_attribute(info, "", "id");
    if (!id || !*id || strlen(id) >= MESSAGE_ID_SIZE || (path && strlen(path) > MAX_PATH_SIZE)) {
        error_set(error, ERROR_INVALID, "Info needs an id of 1 to %d bytes, and a path of at most %d",
                  MESSAGE_ID_SIZE - 1, MAX_PATH_SIZE);
        return NULL;
    }
    struct message_qos carried = {0};
    if (!read_stamp_qualities(&carried, info, error))
        return NULL;
    message_qos_inherit(&carried, qos);
    stamped.path = path;
    const char *action = message_own_text(parts, HEADER_ACTION) ? NULL : xml_attribute(info, "", "action");
    if (action && strlen(action) > NOTIFICATION_MAX_ACTION_SIZE) {
        error_set(error, ERROR_INVALID, "Info's action may have %d bytes", NOTIFICATION_MAX_ACTION_SIZE);
        return NULL;
    }
    struct message_header *headers = memory_array(parts->header_count + 1, sizeof *headers);
    for (size_t i = 0; i < parts->header_count; i++)
        headers[i] = parts->headers[i];
    headers[stamped.header_count++] = message_own_header(HEADER_ACTION, action);
    stamped.headers = headers;
    struct message *message = message_headers_read(info, &stamped, &carried, id, rules->settings, error);
    free(headers);
    return message;
}

/* The standards' own children are found by name, in any order; one in another namespace is a slip. */
static bool check_namespace(const struct xml_element *element, struct leniency *leniency, struct error *error)
{
    return text_equal(element->uri, element->parent->uri) ||
           leniency_allow(leniency, "a part of a NotificationMessage in another namespace", error);
}

static bool find_parts(struct holder *holder, const struct xml_element *element,
                       const struct message_reader_rules *rules, struct error *error)
{
    XML_EACH_CHILD(child, element)
    {
        if (text_equal(child->name, "SubscriptionReference"))
            continue;
        const struct xml_element **part = text_equal(child->name, "Message")             ? &holder->message
                                          : text_equal(child->name, "Topic")             ? &holder->topic
                                          : text_equal(child->name, "ProducerReference") ? &holder->producer
                                                                                         : NULL;
        if (!part && rules->camera)
            continue;
        if (!part || *part) {
            error_set(error, ERROR_INVALID,
                      "unexpected \"%s\"; a NotificationMessage takes one each of Topic, "
                      "ProducerReference and Message",
                      child->name);
            return false;
        }
        if (!check_namespace(child, rules->leniency, error))
            return false;
        *part = child;
    }
    const struct xml_element *message = holder->message;
    if (message && message->child_count == 1 && !message->has_text)
        return true;
    error_set(error, ERROR_INVALID,
              "NotificationMessage needs a Message with exactly one element, and no text beside it");
    return false;
}

static bool read_producer(struct reader *reader, struct message_parts *parts,
                          const struct xml_element *element, struct error *error)
{
    /* Some toolkits write an optional element as nil or empty. */
    if (!element || (!element->children && !element->has_text))
        return true;
    struct reference producer;
    if (!reference_read(&producer, element, reader->rules->leniency, error))
        return reader->rules->camera != NULL; /* a camera's event is worth more than its reference */
    const struct wsn_version *version = wsn_version_of(element->uri, NULL);
    message_writer_producer(&reader->producer, &producer, version ? version : WSN_1_3, producer.version);
    reference_fini(&producer);
    parts->producer = xml_child_text(element, NULL, "Address");
    parts->producer_xml = reader->producer.data;
    return true;
}

static char *read_topic(struct reader *reader, struct message_parts *parts, const struct xml_element *element,
                        struct topic_spelling *spelling, struct error *error)
{
    struct expression expression;
    if (!expression_read(&expression, element, reader->rules->settings, reader->rules->prefixes,
                         ERROR_TOPIC_EXPRESSION, error))
        return NULL;
    char *key = expression_topic_key(&expression, spelling, reader->rules->leniency, error);
    if (key) {
        namespaces_write(spelling->namespaces, &reader->declarations);
        parts->topic = key;
        parts->topic_text = spelling->text;
        parts->topic_declarations = buffer_text(&reader->declarations);
    }
    expression_fini(&expression);
    return key;
}

static bool has_outgrown(const struct reader *reader)
{
    return reader->total_size > MAX_GROWTH * (size_t)reader->rules->settings->limits_max_body_size;
}

static struct message *read_message(struct reader *reader, const struct xml_element *element,
                                    const struct xml_element *info, struct error *error)
{
    const struct message_reader_rules *rules = reader->rules;
    struct holder holder = {0};
    const struct message_header camera = message_own_header(HEADER_CAMERA, rules->camera);
    struct message_parts parts = {.headers = &camera, .header_count = 1};
    buffer_truncate(&reader->payload, 0);
    buffer_truncate(&reader->declarations, 0);
    buffer_truncate(&reader->producer, 0);
    if (!check_namespace(element, rules->leniency, error) || !find_parts(&holder, element, rules, error) ||
        !read_producer(reader, &parts, holder.producer, error))
        return NULL;
    const struct wsn_version *version = holder.topic ? NULL : wsn_version_of(element->uri, NULL);
    if (version && version->draft &&
        !leniency_allow(rules->leniency, "a 2004 NotificationMessage with no Topic", error))
        return NULL;

    xml_capture_payload(&reader->payload, holder.message->children);
    parts.payload = reader->payload.data;
    parts.payload_size = reader->payload.size;

    struct topic_spelling spelling = {0};
    char *key = NULL;
    if (holder.topic && !value_is_nil(holder.topic) &&
        !(key = read_topic(reader, &parts, holder.topic, &spelling, error)))
        return NULL;

    struct message *message = NULL;
    reader->total_size += reader->payload.size + reader->producer.size + reader->declarations.size;
    if (has_outgrown(reader))
        error_set(error, ERROR_TOO_LARGE,
                  "with the namespaces that each inherits, the messages are over %d times "
                  "limits.max_body_size; send fewer at once",
                  MAX_GROWTH);
    else
        message = message_reader_stamp(&parts, &reader->qos, info, rules, error);
    topic_spelling_fini(&spelling);
    free(key);
    return message;
}

static size_t count_named(const struct envelope *envelope, const struct xml_element *first)
{
    size_t count = 0;
    for (const struct xml_element *each = first; each; each = envelope_next_header(envelope, each))
        count++;
    return count;
}

static bool count_messages(const struct xml_element *operation, const struct message_reader_rules *rules,
                           size_t *count, struct error *error)
{
    const struct settings *settings = rules->settings;
    /* A reply to a pull has children of its own, and a camera is taken as it is. */
    bool only_messages = text_equal(operation->name, "Notify") && !rules->camera;
    XML_EACH_CHILD(child, operation)
    {
        if (text_equal(child->name, "NotificationMessage"))
            ++*count;
        else if (text_equal(child->name, "Message") || text_equal(child->name, "Topic"))
            return error_set(error, ERROR_INVALID, "%s belongs inside a NotificationMessage", child->name);
        else if (only_messages && text_equal(child->uri, QOS_NAMESPACE))
            return refuse_stray_quality(child, error);
        else if (only_messages && text_equal(child->uri, operation->uri))
            return error_set(error, ERROR_INVALID,
                             "Notify has no child \"%.80s\"; it takes NotificationMessage", child->name);
    }
    if (*count > (size_t)settings->limits_max_messages_per_notify)
        return error_set(error, ERROR_TOO_LARGE,
                         "%zu messages are more than limits.max_messages_per_notify (%" PRId64 ")", *count,
                         settings->limits_max_messages_per_notify);
    return true;
}

bool message_reader_read(struct notifications *notifications, const struct envelope *envelope,
                         const struct message_reader_rules *rules, struct error *error)
{
    struct reader reader = {.rules = rules};
    size_t count = 0;
    if (!count_messages(envelope->operation, rules, &count, error) ||
        !message_reader_read_delivery(envelope, &reader.qos, &notifications->idempotent, error))
        return false;

    const struct xml_element *info = xml_child(envelope->operation, FEDERATION_NAMESPACE, "Info");
    if (!info)
        info = envelope_header(envelope, FEDERATION_NAMESPACE, "Info");
    if (info && count_named(envelope, info) != count)
        return error_set(error, ERROR_INVALID,
                         "there are %zu Info elements for %zu messages; give one for each, or none",
                         count_named(envelope, info), count);

    notifications->messages = memory_array(count, sizeof(struct message *));
    const struct xml_element *element = xml_child(envelope->operation, NULL, "NotificationMessage");
    for (; element; element = xml_next(element, NULL, "NotificationMessage")) {
        struct message *message = read_message(&reader, element, info, error);
        if (message)
            notifications->messages[notifications->count++] = message;
        else if (rules->skip && !has_outgrown(&reader))
            rules->skip(rules->context, error);
        else
            break;
        info = envelope_next_header(envelope, info);
    }
    buffer_fini(&reader.payload);
    buffer_fini(&reader.declarations);
    buffer_fini(&reader.producer);
    if (element && count > 1)
        error_prefix(error, "message %zu of %zu: ", notifications->count + 1, count);
    return !element;
}

bool message_reader_read_bare(struct notifications *notifications, const struct envelope *envelope,
                              const struct message_parts *parts, const struct message_reader_rules *rules,
                              struct error *error)
{
    struct message_qos qos = {0};
    const struct xml_element *info = envelope_header(envelope, FEDERATION_NAMESPACE, "Info");
    if (count_named(envelope, info) > 1)
        return error_set(error, ERROR_INVALID,
                         "there are several Info headers for one event; give one, or none");
    if (!message_reader_read_delivery(envelope, &qos, &notifications->idempotent, error))
        return false;

    struct buffer payload = {0};
    xml_capture_payload(&payload, envelope->operation);
    struct message_parts whole = *parts;
    whole.payload = payload.data;
    whole.payload_size = payload.size;
    notifications->messages = memory_array(1, sizeof(struct message *));
    notifications->messages[0] = message_reader_stamp(&whole, &qos, info, rules, error);
    notifications->count = notifications->messages[0] != NULL;
    buffer_fini(&payload);
    return notifications->count > 0;
}

void notifications_fini(struct notifications *notifications)
{
    for (size_t i = 0; i < notifications->count; i++)
        message_unref(notifications->messages[i]);
    free(notifications->messages);
    *notifications = (struct notifications){0};
}
