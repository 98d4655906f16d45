#include "mqtt/camera_event.h"

#include "base/text.h"
#include "frontend/camera_property.h"
#include "mqtt/names.h"
#include "mqtt/options.h"
#include "topic/key.h"
#include "xml/document.h"

#include <stdlib.h>
#include <string.h>

static void read_items(struct mqtt_camera_event *event, xmlNode *part)
{
    for (xmlNode *item = xmlFirstElementChild(part); item; item = xmlNextElementSibling(item)) {
        char *name = xml_node_attribute(item, "Name");
        char *value = xml_node_attribute(item, "Value");

        if (name && value && xml_node_is(part, NULL, "Source"))
            json_object_set_new(event->source, name, json_string(value));
        else if (name && value && xml_node_is(part, NULL, "Key"))
            json_object_set_new(event->key, name, json_string(value));
        else if (name && value && xml_node_is(part, NULL, "Data") && camera_property_is_flag(name, value))
            json_array_append_new(event->flags, json_string(name));
        free(name);
        free(value);
    }
}

/* Some cameras give a state no PropertyOperation, so a flag makes one too. */
void mqtt_camera_event_read(struct mqtt_camera_event *event, const struct message_parts *parts)
{
    xmlDoc *document = xml_document_parse(parts->payload, parts->payload_size, XML_DOCUMENT_LOCAL, NULL);
    xmlNode *root = document ? xmlDocGetRootElement(document) : NULL;
    struct camera_property property;

    *event = (struct mqtt_camera_event){.source = json_object(), .key = json_object(), .flags = json_array()};
    for (xmlNode *part = root ? xmlFirstElementChild(root) : NULL; part; part = xmlNextElementSibling(part))
        read_items(event, part);
    xmlFreeDoc(document);

    bool is_property = camera_property_read(&property, parts);
    event->is_state =
        (is_property && !property.implied) || (!property.momentary && json_array_size(event->flags));
    event->deleted = property.deleted;
    event->restated = property.restated;
    camera_property_fini(&property);
}

void mqtt_camera_event_fini(struct mqtt_camera_event *event)
{
    json_decref(event->source);
    json_decref(event->key);
    json_decref(event->flags);
}

/* A maker's step keeps the prefix that the camera gave it. */
static void write_path(struct buffer *output, const struct message_parts *parts)
{
    const char *key = parts->topic ? parts->topic : "";
    const char *spelt = parts->topic_text ? parts->topic_text : "";
    struct topic_step step;

    while (topic_key_next(&key, &step)) {
        size_t prefix_size = strcspn(spelt, ":/");

        buffer_append_byte(output, '/');
        if (step.qualifier_size && spelt[prefix_size] == ':' &&
            !text_starts(step.text, "{" TOPIC_ONVIF_NAMESPACE "}"))
            mqtt_name_append(output, spelt, prefix_size + 1);
        mqtt_name_append(output, step.text + step.qualifier_size, step.size - step.qualifier_size);
        spelt = strchrnul(spelt, '/');
        spelt += *spelt == '/';
    }
}

static void write_value(struct buffer *output, const json_t *value, const char **separator)
{
    if (!value)
        return;
    buffer_append_text(output, *separator);
    mqtt_name_append(output, json_string_value(value), json_string_length(value));
    *separator = "/";
}

static void write_values(struct buffer *output, json_t *items, const json_t *order, const char **separator)
{
    const char *name;
    json_t *value;

    for (size_t i = 0; i < json_array_size(order); i++)
        write_value(output, json_object_get(items, json_string_value(json_array_get(order, i))), separator);
    json_object_foreach (items, name, value)
        if (!mqtt_list_has(order, name))
            write_value(output, value, separator);
}

void mqtt_camera_event_write_topic(struct buffer *output, const struct mqtt_camera_event *event,
                                   const struct message_parts *parts, const json_t *order)
{
    const char *separator = "/&";

    buffer_append_text(output, "onvif-ej");
    write_path(output, parts);
    write_values(output, event->source, order, &separator);
    write_values(output, event->key, order, &separator);
}
