#include "json/from_xml.h"

#include "base/text.h"
#include "xml/document.h"
#include "xml/values.h"
#include "json/to_xml.h"

#include <stdlib.h>
#include <string.h>

#define EACH_ELEMENT(child, parent)                                                                          \
    for (const xmlNode *child = xmlFirstElementChild((xmlNode *)(parent)); child;                            \
         child = xmlNextElementSibling((xmlNode *)child))

/* The text directly inside an element or an attribute. */
static void append_own_text(struct buffer *text, const xmlNode *first_child)
{
    for (const xmlNode *child = first_child; child; child = child->next)
        if ((child->type == XML_TEXT_NODE || child->type == XML_CDATA_SECTION_NODE) && child->content)
            buffer_append_text(text, (const char *)child->content);
}

static json_t *own_text(const xmlNode *first_child)
{
    struct buffer text = {0};

    append_own_text(&text, first_child);
    json_t *string = json_stringn_nocheck(buffer_text(&text), text.size);
    buffer_fini(&text);
    return string;
}

static const xmlAttr *attribute_named(const xmlNode *element, const char *name)
{
    return xmlHasNsProp(element, (const xmlChar *)name, NULL);
}

/* No value is an array but for repeats, so one that is found there is theirs. */
static void add_member_take(json_t *object, const char *name, json_t *value)
{
    json_t *earlier = json_object_get(object, name);

    if (json_is_array(earlier))
        json_array_append_new(earlier, value);
    else
        json_object_set_new_nocheck(object, name, earlier ? json_pack("[Oo]", earlier, value) : value);
}

/* `left_out` is one of its attributes, or NULL. */
static json_t *content_of(const xmlNode *element, const xmlAttr *left_out)
{
    json_t *text = own_text(element->children);
    bool has_attributes = element->properties && (element->properties != left_out || left_out->next);

    if (!has_attributes && !xmlFirstElementChild((xmlNode *)element))
        return text;

    json_t *object = json_object();
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next) {
        char *name = text_format("@%s", attribute->name);

        if (attribute != left_out)
            add_member_take(object, name, own_text(attribute->children));
        free(name);
    }
    /* Between children, white space is only their layout. */
    size_t layout = xmlFirstElementChild((xmlNode *)element) ? strspn(json_string_value(text), " \t\r\n") : 0;
    EACH_ELEMENT (child, element)
        add_member_take(object, (const char *)child->name, content_of(child, NULL));
    if (json_string_length(text) > layout)
        json_object_set(object, "#text", text);
    json_decref(text);
    return object;
}

static json_t *onvif_items(const xmlNode *list)
{
    json_t *object = json_object();

    EACH_ELEMENT (item, list) {
        const xmlAttr *name = attribute_named(item, "Name");
        const xmlAttr *value = attribute_named(item, "Value");
        json_t *key = name ? own_text(name->children) : json_string((const char *)item->name);

        add_member_take(object, json_string_value(key),
                        name && value && xml_node_is(item, NULL, "SimpleItem") ? own_text(value->children)
                                                                               : content_of(item, name));
        json_decref(key);
    }
    return object;
}

static json_t *onvif_message(const xmlNode *message)
{
    const xmlAttr *time = attribute_named(message, "UtcTime");
    json_t *object = json_pack("{so*}", "UtcTime", time ? own_text(time->children) : NULL);

    EACH_ELEMENT (child, message) {
        bool has_items = xml_node_is(child, NULL, "Source") || xml_node_is(child, NULL, "Key") ||
                         xml_node_is(child, NULL, "Data");

        add_member_take(object, (const char *)child->name,
                        has_items ? onvif_items(child) : content_of(child, NULL));
    }
    json_object_update_missing_new(object, json_pack("{s{} s{}}", "Source", "Data"));
    return object;
}

static bool restore_value(struct buffer *output, const xmlNode *element);

static bool restore_members(struct buffer *output, const xmlNode *element, bool keyed)
{
    const char *separator = "";
    bool restored = true;

    buffer_append_byte(output, keyed ? '{' : '[');
    for (const xmlNode *child = element->children; restored && child; child = child->next) {
        if (child->type != XML_ELEMENT_NODE) {
            restored = child->type != XML_TEXT_NODE || xmlIsBlankNode(child);
            continue;
        }
        const xmlAttr *key = attribute_named(child, "key");
        if (keyed && !key)
            return false;
        buffer_append_text(output, separator);
        separator = ",";
        if (keyed) {
            json_t *name = own_text(key->children);

            span_quote(output, json_string_value(name), json_string_length(name));
            buffer_append_byte(output, ':');
            json_decref(name);
        }
        restored = restore_value(output, child);
    }
    buffer_append_byte(output, keyed ? '}' : ']');
    return restored;
}

static bool restore_scalar(struct buffer *output, const char *name, const struct buffer *text)
{
    struct span number;
    bool truth = false;

    if (text_equal(name, "string"))
        span_quote(output, buffer_text(text), text->size);
    else if (text_equal(name, "null") && !text->size)
        buffer_append_text(output, "null");
    else if (text_equal(name, "boolean") && xsd_parse_boolean(buffer_text(text), &truth, NULL))
        buffer_append_text(output, truth ? "true" : "false");
    else if (text_equal(name, "number") && span_parse(&number, buffer_text(text), text->size, 0, NULL) &&
             span_kind(number) == SPAN_NUMBER)
        buffer_append(output, number.data, number.size);
    else
        return false;
    return true;
}

/* False, perhaps after some output, unless it is the XML form of JSON throughout. */
static bool restore_value(struct buffer *output, const xmlNode *element)
{
    const char *name = (const char *)element->name;
    struct buffer text = {0};

    if (!xml_node_is(element, JSON_XML_NAMESPACE, name))
        return false;
    if (text_equal(name, "map") || text_equal(name, "array"))
        return restore_members(output, element, text_equal(name, "map"));
    append_own_text(&text, element->children);
    bool restored = !xmlFirstElementChild((xmlNode *)element) && restore_scalar(output, name, &text);
    buffer_fini(&text);
    return restored;
}

static int append_dump(const char *text, size_t size, void *output)
{
    buffer_append(output, text, size);
    return 0;
}

void json_from_element(struct buffer *output, const xmlNode *root)
{
    size_t start = output->size;

    if (restore_value(output, root))
        return;
    buffer_truncate(output, start);
    json_t *value =
        xml_node_is(root, ONVIF_SCHEMA_NAMESPACE, "Message") ? onvif_message(root) : content_of(root, NULL);
    json_dump_callback(value, append_dump, output, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

void json_from_xml(struct buffer *output, const char *xml, size_t size)
{
    xmlDoc *document = xml_document_parse(xml, size, XML_DOCUMENT_LOCAL, NULL);

    if (document)
        json_from_element(output, xmlDocGetRootElement(document));
    else
        buffer_append_text(output, "null");
    xmlFreeDoc(document);
}
