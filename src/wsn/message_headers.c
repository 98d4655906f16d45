#include "wsn/message_headers.h"

#include "base/base64.h"
#include "base/charset.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/structured.h"
#include "frontend/body.h"
#include "wsn/value.h"
#include "wsn/version.h"
#include "xml/escape.h"
#include "xml/scan.h"
#include "xml/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    ENVELOPE_ROOM = 16 * 1024 /* for all that a request has beside a message's parts, with a signature */
};

/* Those of wsnd's own headers that mean the same at another broker. HEADER_BODY is sent empty, since the
 * payload already holds all of it. */
static const char *const travelling[] = {HEADER_JSON,       HEADER_BODY,        HEADER_CONTENT_TYPE,
                                         HEADER_EVENT_TYPE, HEADER_CORBA_EVENT, HEADER_CORBA_OPERATION};

static const char *const type_names[HEADER_TYPE_COUNT] = {"string", "bytes", "boolean", "integer", "double"};

static bool travels(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(travelling); i++)
        if (text_equal(name, travelling[i]))
            return true;
    return false;
}

static void write_header(struct buffer *output, const struct message_header *header)
{
    const char *tag = header->own ? "fed:Part" : "fed:Header";

    buffer_printf(output, "<%s name=\"", tag);
    xml_escape_attribute(output, header->name);
    if (header->type != HEADER_TEXT)
        buffer_printf(output, "\" type=\"%s", type_names[header->type]);
    if (header->own && text_equal(header->name, HEADER_BODY)) {
        buffer_append_text(output, "\">");
    } else if (header->type != HEADER_BYTES &&
               body_is_text((struct body){header->value, header->size, NULL})) {
        buffer_append_text(output, "\">");
        xml_escape_text(output, header->value);
    } else {
        buffer_append_text(output, "\" encoding=\"base64\">");
        base64_encode(output, header->value, header->size);
    }
    buffer_printf(output, "</%s>", tag);
}

/* Whether one of wsnd's own says again what the payload says, or describes a header that does. */
static bool is_of_own_bytes(const struct message_parts *parts, const char *name)
{
    return text_equal(name, HEADER_JSON) || text_equal(name, HEADER_CORBA_EVENT) ||
           text_equal(name, HEADER_CORBA_OPERATION) ||
           (text_equal(name, HEADER_CONTENT_TYPE) && message_find_header(parts, HEADER_JSON, true));
}

static void write_headers(struct buffer *output, const struct message_parts *parts, bool with_own_bytes)
{
    for (size_t i = 0; i < parts->header_count; i++) {
        const struct message_header *header = &parts->headers[i];

        if (!header->own ||
            (travels(header->name) && (with_own_bytes || !is_of_own_bytes(parts, header->name))))
            write_header(output, header);
    }
}

void message_headers_write(struct buffer *output, const struct message *message, int64_t room)
{
    const struct message_parts *parts = &message->parts;
    size_t start = output->size;
    size_t rest =
        parts->payload_size + (parts->producer_xml ? strlen(parts->producer_xml) : 0) + ENVELOPE_ROOM;

    write_headers(output, parts, room > 0);
    if (room > 0 && output->size > start && (int64_t)(output->size - start + rest) > room) {
        buffer_truncate(output, start);
        write_headers(output, parts, false);
    }
}

void message_headers_write_room(struct buffer *output, int64_t room)
{
    if (room > 0)
        buffer_printf(
            output, "<fed:OwnBytes xmlns:fed=\"" FEDERATION_NAMESPACE "\">%" PRId64 "</fed:OwnBytes>", room);
}

bool message_headers_read_room(const struct xml_element *operation, int64_t *room, struct error *error)
{
    static const struct value_rule rule = {"OwnBytes", VALUE_COUNT, ERROR_INVALID, FEDERATION_NAMESPACE};
    struct value value;

    return value_read(&value, operation, &rule, error) &&
           (!value.text || xsd_parse_integer(value.text, 0, INT64_MAX, room, error) ||
            error_prefix(error, "OwnBytes: "));
}

/* The text of a header or of a Content view, decoded. */
static bool read_bytes(struct buffer *output, const struct xml_element *element)
{
    if (xml_attribute(element, "", "encoding"))
        return text_equal(xml_attribute(element, "", "encoding"), "base64") &&
               base64_decode(output, element->raw_text, strlen(element->raw_text));
    buffer_append_text(output, element->raw_text);
    return true;
}

/* The value is for free(). */
static bool read_header(struct message_header *header, const struct xml_element *element, struct error *error)
{
    const char *type = xml_attribute(element, "", "type");
    struct buffer value = {0};

    *header = (struct message_header){.name = xml_attribute(element, "", "name"),
                                      .own = text_equal(element->name, "Part")};
    while (type && header->type < HEADER_TYPE_COUNT && !text_equal(type, type_names[header->type]))
        header->type++;
    bool sound = header->name && header->type < HEADER_TYPE_COUNT && read_bytes(&value, element);
    header->size = value.size;
    header->value = buffer_take(&value);

    /* Other text is checked with the body, or among the publisher's headers. */
    if (sound && header->own && header->type != HEADER_BYTES)
        sound = utf8_span(header->value, strlen(header->value)) == header->size;
    if (sound && header->own && header->type == HEADER_BYTES)
        sound =
            !text_equal(header->name, HEADER_EVENT_TYPE) && !text_equal(header->name, HEADER_CONTENT_TYPE);
    if (!sound)
        error_set(error, ERROR_INVALID, "Info: a %s needs a name, a known type, and text or base64",
                  element->name);
    return sound;
}

static struct message *from_view(struct composition *composition, struct error *error)
{
    const struct message_parts *parts = &composition->parts;
    struct xml_tree *tree = xml_scan(parts->payload, parts->payload_size, NULL, NULL);
    const struct xml_element *view = tree ? xml_tree_root(tree) : NULL;
    struct message *message = NULL;
    struct buffer bytes = {0};

    if (view && xml_is(view, STRUCTURED_EVENT_NAMESPACE, "Content") && !view->children &&
        read_bytes(&bytes, view)) {
        const char *type = message_own_text(parts, HEADER_CONTENT_TYPE);

        composition->body = (struct body){bytes.data, bytes.size, type ? type : BODY_TYPE_BYTES};
        message = message_from_body(composition, error);
    } else {
        error_set(error, ERROR_INVALID, "Info tells of a body, and the payload is not its Content");
    }
    buffer_fini(&bytes);
    xml_tree_free(tree);
    return message;
}

static struct message *compose(struct composition *composition, struct error *error)
{
    const struct message_parts *parts = &composition->parts;
    const struct message_header *json = message_find_header(parts, HEADER_JSON, true);
    const char *type = message_own_text(parts, HEADER_CONTENT_TYPE);

    if (json) {
        composition->body =
            (struct body){json->value, json->size, body_kind_of(type) == BODY_JSON ? type : BODY_TYPE_JSON};
        return message_from_body(composition, error);
    }
    if (message_find_header(parts, HEADER_BODY, true))
        return from_view(composition, error);
    return body_check_headers(parts, error) ? message_new(parts, composition->qos, composition->id) : NULL;
}

static bool is_known(const struct xml_element *child)
{
    return xml_is(child, FEDERATION_NAMESPACE, "Header") ||
           (xml_is(child, FEDERATION_NAMESPACE, "Part") && travels(xml_attribute(child, "", "name")));
}

struct message *message_headers_read(const struct xml_element *info, const struct message_parts *parts,
                                     const struct message_qos *qos, const char *id,
                                     const struct settings *settings, struct error *error)
{
    if (!info->children)
        return message_new(parts, qos, id);

    struct composition composition = {.settings = settings, .parts = *parts, .qos = qos, .id = id};
    struct message_header *headers = memory_array(parts->header_count + info->child_count, sizeof *headers);
    size_t count = 0;
    bool sound = true;

    for (; count < parts->header_count; count++)
        headers[count] = parts->headers[count];
    for (const struct xml_element *child = info->children; sound && child; child = child->next)
        if (is_known(child))
            sound = read_header(&headers[count++], child, error);
    composition.parts.headers = headers;
    composition.parts.header_count = count;

    struct message *message = sound ? compose(&composition, error) : NULL;
    while (count > parts->header_count)
        free((char *)headers[--count].value);
    free(headers);
    return message;
}

bool message_headers_json(struct buffer *output, const struct xml_element *info)
{
    for (const struct xml_element *part = xml_child(info, FEDERATION_NAMESPACE, "Part"); part;
         part = xml_next(part, FEDERATION_NAMESPACE, "Part"))
        if (text_equal(xml_attribute(part, "", "name"), HEADER_JSON))
            return read_bytes(output, part);
    return false;
}
