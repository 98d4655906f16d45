#include "corba/event/from_xml.h"

#include "base/base64.h"
#include "base/text.h"
#include "corba/event/event.h"
#include "corba/event/standard_types.h"
#include "filter/structured.h"
#include "giop/any.h"
#include "xml/document.h"
#include "json/to_xml.h"

#include <stdlib.h>
#include <string.h>

static xmlNode *child_named(xmlNode *parent, const char *name)
{
    xmlNode *child = parent ? xmlFirstElementChild(parent) : NULL;

    while (child && !xml_node_is(child, STRUCTURED_EVENT_NAMESPACE, name))
        child = xmlNextElementSibling(child);
    return child;
}

static void write_trimmed(struct cdr_writer *writer, const xmlNode *node)
{
    char *text = node ? xml_node_text(node) : NULL;

    cdr_write_string(writer, text ? text : "");
    free(text);
}

/* Its text; or its markup, if it has elements in it. */
static void write_value(struct cdr_writer *writer, xmlNode *node)
{
    bool is_element = node->type == XML_ELEMENT_NODE;
    xmlChar *encoding =
        is_element ? xmlGetNsProp(node, BAD_CAST "encoding", BAD_CAST STRUCTURED_EVENT_NAMESPACE) : NULL;
    xmlChar *content = xmlNodeGetContent(node);
    const char *text = content ? (const char *)content : "";
    struct buffer value = {0};

    if (is_element && xmlFirstElementChild(node)) {
        for (const xmlNode *child = node->children; child; child = child->next)
            xml_node_write(&value, child);
        any_write_string(writer, buffer_text(&value));
    } else if (text_equal((const char *)encoding, "base64") && base64_decode(&value, text, strlen(text))) {
        any_write_octets(writer, buffer_text(&value), value.size);
    } else {
        any_write_string(writer, text);
    }
    buffer_fini(&value);
    xmlFree(content);
    xmlFree(encoding);
}

/* In the standard's type, if it is a quality of service. */
static bool write_quality(struct cdr_writer *writer, const char *name, const xmlNode *field)
{
    struct message_qos qos = {0};
    char *text = xml_node_text(field);
    bool known = message_qos_set(&qos, name, text, NULL);

    free(text);
    if (!known)
        return false;
    if (text_equal(name, "Priority"))
        any_write_integer(writer, TK_SHORT, qos.priority);
    else if (text_equal(name, "EventReliability"))
        any_write_integer(writer, TK_SHORT, qos.reliability == RELIABILITY_PERSISTENT);
    else if (text_equal(name, "Timeout"))
        any_write_integer(writer, TK_ULONGLONG, qos.timeout * CORBA_UNITS_PER_MILLISECOND);
    else
        corba_write_time(writer, qos.start ? qos.start : qos.stop);
    return true;
}

/* These return how many they wrote. */
static uint32_t write_fields(struct cdr_writer *writer, xmlNode *holder, bool has_qualities)
{
    uint32_t count = 0;

    for (xmlNode *field = holder ? xmlFirstElementChild(holder) : NULL; field;
         field = xmlNextElementSibling(field), count++) {
        char *given = xml_node_attribute(field, "name");
        const char *name = given ? given : (const char *)field->name;

        cdr_write_string(writer, name);
        if (!has_qualities || !write_quality(writer, name, field))
            write_value(writer, field);
        free(given);
    }
    return count;
}

static uint32_t write_headers(struct cdr_writer *writer, const struct message_parts *parts)
{
    uint32_t count = 0;

    for (size_t i = 0; i < parts->header_count; i++) {
        const struct message_header *header = &parts->headers[i];

        if (header->own)
            continue;
        cdr_write_string(writer, header->name);
        if (header->type == HEADER_BYTES)
            any_write_octets(writer, header->value, header->size);
        else
            any_write_string(writer, header->value);
        count++;
    }
    return count;
}

static uint32_t write_simple_members(struct cdr_writer *writer, xmlNode *root)
{
    bool is_json = xml_node_is(root, JSON_XML_NAMESPACE, (const char *)root->name);
    uint32_t count = 0;

    for (xmlNode *child = xmlFirstElementChild(root); child; child = xmlNextElementSibling(child)) {
        if (xmlFirstElementChild(child))
            continue;
        char *key = is_json ? xml_node_attribute(child, "key") : NULL;
        cdr_write_string(writer, key ? key : (const char *)child->name);
        write_value(writer, child);
        free(key);
        count++;
    }
    for (xmlAttr *attribute = root->properties; attribute; attribute = attribute->next, count++) {
        cdr_write_string(writer, (const char *)attribute->name);
        write_value(writer, (xmlNode *)attribute);
    }
    return count;
}

static void write_structured(struct cdr_writer *writer, xmlNode *root, const struct message_parts *parts)
{
    xmlNode *header = child_named(root, "header");
    xmlNode *fixed = child_named(header, "fixed_header");
    xmlNode *body = child_named(root, "remainder_of_body");

    write_trimmed(writer, child_named(child_named(fixed, "event_type"), "domain_name"));
    write_trimmed(writer, child_named(child_named(fixed, "event_type"), "type_name"));
    write_trimmed(writer, child_named(fixed, "event_name"));
    size_t place = cdr_reserve_ulong(writer);
    uint32_t count = write_fields(writer, child_named(header, "variable_header"), true);
    cdr_patch_ulong(writer, place, count + write_headers(writer, parts));
    place = cdr_reserve_ulong(writer);
    cdr_patch_ulong(writer, place, write_fields(writer, child_named(root, "filterable_data"), false));
    if (body)
        write_value(writer, body);
    else
        any_write_null(writer);
}

static void write_other(struct cdr_writer *writer, xmlNode *root, const struct message_parts *parts)
{
    cdr_write_string(writer, root->ns ? (const char *)root->ns->href : "");
    cdr_write_string(writer, (const char *)root->name);
    cdr_write_string(writer, parts->topic_text ? parts->topic_text : "");
    size_t place = cdr_reserve_ulong(writer);
    cdr_patch_ulong(writer, place, write_headers(writer, parts));
    place = cdr_reserve_ulong(writer);
    cdr_patch_ulong(writer, place, write_simple_members(writer, root));
    any_write_string(writer, parts->payload);
}

void corba_write_payload(struct cdr_writer *writer, const struct message *message)
{
    const struct message_parts *parts = &message->parts;
    xmlDoc *document = xml_document_parse(parts->payload, parts->payload_size, XML_DOCUMENT_LOCAL, NULL);
    xmlNode *root = document ? xmlDocGetRootElement(document) : NULL;

    if (!root)
        cdr_writer_fail(writer, CDR_MALFORMED, "the payload cannot be read");
    else if (xml_node_is(root, STRUCTURED_EVENT_NAMESPACE, "StructuredEvent"))
        write_structured(writer, root, parts);
    else
        write_other(writer, root, parts);
    xmlFreeDoc(document);
}
