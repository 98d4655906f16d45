#include "frontend/cloudevent.h"

#include "base/base64.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/document.h"
#include "xml/times.h"
#include "json/from_xml.h"

#include <stdlib.h>
#include <string.h>

static void write_name(struct buffer *output, const char *name)
{
    buffer_append_text(output, ",\"");
    buffer_append_text(output, name);
    buffer_append_text(output, "\":");
}

/* An attribute is never empty. */
static void write_text(struct buffer *output, const char *name, const char *text)
{
    if (!text || !*text)
        return;
    write_name(output, name);
    span_quote(output, text, strlen(text));
}

static void write_bytes(struct buffer *output, const char *name, const char *bytes, size_t size)
{
    write_name(output, name);
    buffer_append_byte(output, '"');
    base64_encode(output, bytes, size);
    buffer_append_byte(output, '"');
}

static bool can_be_extension(const char *name)
{
    static const char *const taken[] = {"specversion", "id",   "source",          "type",
                                        "subject",     "time", "datacontenttype", "data"};

    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (text_equal(name, taken[i]))
            return false;
    return !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789")];
}

/* CloudEvents has booleans and integers of 32 bits; any other value is a string. */
static void write_extension(struct buffer *output, const struct message_header *header)
{
    char *end = NULL;
    long long number = header->type == HEADER_INTEGER ? strtoll(header->value, &end, 10) : 0;

    if (header->type == HEADER_BYTES) {
        write_bytes(output, header->name, header->value, header->size);
        return;
    }
    write_name(output, header->name);
    if (header->type == HEADER_BOOLEAN)
        buffer_append_text(output, *header->value == 't' || *header->value == '1' ? "true" : "false");
    else if (end && !*end && number >= INT32_MIN && number <= INT32_MAX)
        buffer_printf(output, "%lld", number);
    else
        span_quote(output, header->value, header->size);
}

static void write_extensions(struct buffer *output, const struct message_parts *parts)
{
    for (size_t i = 0; i < parts->header_count; i++) {
        const struct message_header *header = &parts->headers[i];

        if (!header->own && can_be_extension(header->name) &&
            message_find_header(parts, header->name, false) == header)
            write_extension(output, header);
    }
}

/* ONVIF's JSON leaves out whether a property was only restated, changed or withdrawn. */
static void write_property_operation(struct buffer *output, const struct message_parts *parts,
                                     const xmlNode *root)
{
    if (!xml_node_is(root, ONVIF_SCHEMA_NAMESPACE, "Message") ||
        message_find_header(parts, "propertyoperation", false))
        return;
    char *operation = xml_node_attribute(root, "PropertyOperation");
    write_text(output, "propertyoperation", operation);
    free(operation);
}

static void write_xml_data(struct buffer *output, const struct message_parts *parts, const char *type)
{
    xmlDoc *document = xml_document_parse(parts->payload, parts->payload_size, XML_DOCUMENT_LOCAL, NULL);
    const xmlNode *root = document ? xmlDocGetRootElement(document) : NULL;

    write_text(output, "type", type ? type : root ? (const char *)root->name : "unreadable");
    write_text(output, "datacontenttype", BODY_TYPE_JSON);
    if (root) {
        write_property_operation(output, parts, root);
        write_name(output, "data");
        json_from_element(output, root);
    }
    xmlFreeDoc(document);
}

/* The XML view of such a body begins with its root's start tag. */
static void write_kept_data(struct buffer *output, const struct message *message, const char *type)
{
    const char *tag = message->parts.payload + 1;
    char *root = memory_copy(tag, strcspn(tag, " />"));
    struct body body = message_body(message);

    write_text(output, "type", type ? type : root);
    write_text(output, "datacontenttype", body.type);
    if (body_kind_of(body.type) == BODY_JSON) {
        write_name(output, "data");
        buffer_append(output, body.data, body.size);
    } else if (body_is_text(body)) {
        write_name(output, "data");
        span_quote(output, body.data, body.size);
    } else {
        write_bytes(output, "data_base64", body.data, body.size);
    }
    free(root);
}

void cloudevent_write(struct buffer *output, const struct message *message, const char *subject,
                      const char *broker)
{
    const struct message_parts *parts = &message->parts;
    const char *type = message_own_text(parts, HEADER_EVENT_TYPE);
    const struct message_header *time = type ? message_find_header(parts, "time", false) : NULL;
    char published[XSD_TIME_SIZE];

    buffer_append_text(output, "{\"specversion\":\"1.0\"");
    write_text(output, "id", message->id);
    write_text(output, "source", parts->producer && *parts->producer ? parts->producer : broker);
    write_text(output, "subject", subject);
    write_text(output, "time",
               time && time->type == HEADER_TEXT ? time->value
                                                 : xsd_format_time(published, message->published));
    write_extensions(output, parts);
    if (message_body(message).data == parts->payload)
        write_xml_data(output, parts, type);
    else
        write_kept_data(output, message, type);
    buffer_append_byte(output, '}');
}
