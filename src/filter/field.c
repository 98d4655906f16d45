#include "filter/field.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/structured.h"
#include "xml/document.h"
#include "xml/values.h"

#include <string.h>

static bool in_namespace(const xmlNode *node, const char *uri)
{
    return node->type == XML_ELEMENT_NODE && node->ns && text_equal((const char *)node->ns->href, uri);
}

const char *field_attribute(const xmlNode *element, const char *uri, const char *name)
{
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next) {
        if (text_equal((const char *)attribute->name, name) &&
            text_equal(attribute->ns ? (const char *)attribute->ns->href : NULL, uri))
            return attribute->children && attribute->children->content
                       ? (const char *)attribute->children->content
                       : "";
    }
    return NULL;
}

bool field_is_structured(const xmlNode *node)
{
    return in_namespace(node, STRUCTURED_EVENT_NAMESPACE);
}

bool field_is_property(const xmlNode *node)
{
    return xml_node_is(node, STRUCTURED_EVENT_NAMESPACE, "Field");
}

bool field_names_properties(const char *name)
{
    return text_equal(name, "filterable_data") || text_equal(name, "variable_header");
}

const char *field_name(const xmlNode *node)
{
    const char *name = NULL;

    if (node->type == XML_ELEMENT_NODE && node->properties) {
        if (in_namespace(node, JSON_XML_NAMESPACE))
            name = field_attribute(node, NULL, "key");
        else if (field_is_property(node))
            name = field_attribute(node, NULL, "name");
    }
    return name ? name : (const char *)node->name;
}

bool field_is_array(const xmlNode *node)
{
    return xml_node_is(node, JSON_XML_NAMESPACE, "array") ||
           (node->type == XML_ELEMENT_NODE && field_attribute(node, STRUCTURED_EVENT_NAMESPACE, "sequence"));
}

bool field_is_null(const xmlNode *node)
{
    const char *text =
        node->type == XML_ELEMENT_NODE ? field_attribute(node, SCHEMA_INSTANCE_NAMESPACE, "nil") : NULL;
    bool nil = false;

    return (text && xsd_parse_boolean(text, &nil, NULL) && nil) ||
           xml_node_is(node, JSON_XML_NAMESPACE, "null");
}

const xmlNode *field_seek(const xmlNode *node, const char *name, struct meter *meter)
{
    for (; node && meter_add_steps(meter, 1); node = node->next)
        if (node->type == XML_ELEMENT_NODE && (!name || text_equal(field_name(node), name)))
            return node;
    return NULL;
}

static const xmlNode *find_child(const xmlNode *parent, const char *name, struct meter *meter)
{
    return parent ? field_seek(parent->children, name, meter) : NULL;
}

static const xmlNode *find_structured(const xmlNode *root, const char *name, struct meter *meter)
{
    const xmlNode *header = find_child(root, "header", meter);
    const xmlNode *fixed_header = find_child(header, "fixed_header", meter);
    const xmlNode *holders[] = {
        find_child(fixed_header, "event_type", meter),
        fixed_header,
        find_child(header, "variable_header", meter),
        find_child(root, "filterable_data", meter),
    };

    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        const xmlNode *found = find_child(holders[i], name, meter);
        if (found && field_is_structured(found))
            return found;
    }
    return NULL;
}

const xmlNode *field_find(const xmlNode *parent, const char *name, struct meter *meter)
{
    if (parent->type != XML_ELEMENT_NODE)
        return NULL;
    const xmlNode *found = NULL;
    if (parent->parent->type == XML_DOCUMENT_NODE &&
        xml_node_is(parent, STRUCTURED_EVENT_NAMESPACE, "StructuredEvent"))
        found = find_structured(parent, name, meter);
    if (!found)
        found = find_child(parent, name, meter);
    /* The attributes of JSON's form are its syntax, not its members. */
    if (found || in_namespace(parent, JSON_XML_NAMESPACE))
        return found;
    for (const xmlAttr *attribute = parent->properties; attribute && meter_add_steps(meter, 1);
         attribute = attribute->next)
        if (text_equal((const char *)attribute->name, name) &&
            !(attribute->ns && text_equal((const char *)attribute->ns->href, STRUCTURED_EVENT_NAMESPACE)))
            return (const xmlNode *)attribute;
    return NULL;
}

static size_t count_nodes(const xmlNode *node)
{
    size_t count = 1;

    for (const xmlNode *child = node->children; child; child = child->next)
        count += child->type == XML_ELEMENT_NODE ? count_nodes(child) : 1;
    return count;
}

const char *field_text(const xmlNode *node, xmlChar **storage, struct meter *meter)
{
    const xmlNode *child = node->children;
    const xmlChar *text = NULL;

    *storage = NULL;
    if (child && child->type == XML_TEXT_NODE && !child->next) {
        text = child->content;
    } else if (child && meter_add_steps(meter, count_nodes(node))) {
        *storage = xmlNodeGetContent(node);
        text = *storage;
    }
    if (!text)
        return "";
    meter_add_steps(meter, strlen((const char *)text) / METER_BYTES_PER_STEP);
    return (const char *)text;
}
