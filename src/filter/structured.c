#include "filter/structured.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/field.h"
#include "xml/document.h"
#include "xml/escape.h"

#include <stdlib.h>
#include <string.h>

static const xmlNode *find_child(const xmlNode *parent, const char *name)
{
    for (const xmlNode *child = parent ? parent->children : NULL; child; child = child->next)
        if (xml_node_is(child, STRUCTURED_EVENT_NAMESPACE, name))
            return child;
    return NULL;
}

bool structured_event_is_quality(const char *name)
{
    static const char *const names[] = {"Priority", "StartTime", "StopTime", "Timeout", "EventReliability"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(name, names[i]))
            return true;
    return false;
}

bool structured_event_qualities(struct event *event, quality_visit *visit, void *context, struct error *error)
{
    static const char root_name[] = "StructuredEvent";
    static const char header_name[] = "variable_header";
    struct xml_range tag = event_start_tag(event);
    bool good = true;

    if (!memmem(tag.data, tag.size, root_name, sizeof root_name - 1) ||
        !memmem(event->payload, event->size, header_name, sizeof header_name - 1))
        return true;
    const xmlNode *root = event_root(event);
    if (!root || !xml_node_is(root, STRUCTURED_EVENT_NAMESPACE, root_name))
        return true;
    const xmlNode *header = find_child(find_child(root, "header"), header_name);
    for (const xmlNode *field = header ? header->children : NULL; field && good; field = field->next) {
        if (!xml_node_is(field, STRUCTURED_EVENT_NAMESPACE, "Field") ||
            !structured_event_is_quality(field_name(field)))
            continue;
        char *value = xml_node_text(field);
        good = visit(field_name(field), value, context, error);
        free(value);
    }
    return good;
}

static void write_element(struct buffer *output, const char *name, const char *text)
{
    buffer_printf(output, "<ev:%s>", name);
    xml_escape_text(output, text ? text : "");
    buffer_printf(output, "</ev:%s>", name);
}

static void write_fields(struct buffer *output, const char *name, const struct structured_field *fields,
                         size_t count)
{
    if (!count)
        return;
    buffer_printf(output, "<ev:%s>", name);
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(output, "<ev:Field name=\"");
        xml_escape_attribute(output, fields[i].name);
        buffer_append_text(output, "\">");
        xml_escape_text(output, fields[i].value);
        buffer_append_text(output, "</ev:Field>");
    }
    buffer_printf(output, "</ev:%s>", name);
}

void structured_event_write(const struct structured_event *event, struct buffer *output)
{
    /* With a prefix, so that the body's unprefixed names stay in no namespace. */
    buffer_append_text(output, "<ev:StructuredEvent xmlns:ev=\"" STRUCTURED_EVENT_NAMESPACE "\">"
                               "<ev:header><ev:fixed_header><ev:event_type>");
    write_element(output, "domain_name", event->domain_name);
    write_element(output, "type_name", event->type_name);
    buffer_append_text(output, "</ev:event_type>");
    write_element(output, "event_name", event->event_name);
    buffer_append_text(output, "</ev:fixed_header>");
    write_fields(output, "variable_header", event->variable_header, event->variable_header_count);
    buffer_append_text(output, "</ev:header>");
    write_fields(output, "filterable_data", event->filterable_data, event->filterable_data_count);
    if (event->body)
        buffer_printf(output, "<ev:remainder_of_body>%s</ev:remainder_of_body>", event->body);
    buffer_append_text(output, "</ev:StructuredEvent>");
}
