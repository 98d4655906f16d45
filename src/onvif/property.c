#include "onvif/property.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/document.h"
#include "xml/times.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define OPERATION "PropertyOperation"

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Lengths keep one item's text from reading as several. */
static char *describe_item(const xmlNode *item)
{
    char *name = xml_node_attribute(item, "Name");
    char *value =
        xml_node_is(item, NULL, "SimpleItem") ? xml_node_attribute(item, "Value") : xml_node_text(item);
    char *text = text_format(" %s %zu:%s=%zu:%s", (const char *)item->parent->name, name ? strlen(name) : 0,
                             name ? name : "", value ? strlen(value) : 0, value ? value : "");
    free(name);
    free(value);
    return text;
}

static char *make_key(const char *topic, const xmlNode *message)
{
    char **items = NULL;
    size_t count = 0;
    size_t capacity = 0;
    for (xmlNode *part = message->children; part; part = part->next) {
        if (!xml_node_is(part, NULL, "Source") && !xml_node_is(part, NULL, "Key"))
            continue;
        for (xmlNode *item = xmlFirstElementChild(part); item; item = xmlNextElementSibling(item)) {
            items = memory_reserve(items, &capacity, count + 1, sizeof *items);
            items[count++] = describe_item(item);
        }
    }
    if (count)
        qsort(items, count, sizeof *items, compare_texts);

    struct buffer key = {0};
    buffer_append_text(&key, topic);
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&key, items[i]);
        free(items[i]);
    }
    free(items);
    return buffer_take(&key);
}

char *property_key(const struct message_parts *event, bool *deleted)
{
    xmlDoc *document = xml_document_parse(event->payload, event->payload_size, XML_DOCUMENT_LOCAL, NULL);
    const xmlNode *root = document ? xmlDocGetRootElement(document) : NULL;
    char *operation = root && event->topic ? xml_node_attribute(root, OPERATION) : NULL;
    char *key = operation ? make_key(event->topic, root) : NULL;
    *deleted = text_equal(operation, "Deleted");
    free(operation);
    xmlFreeDoc(document);
    return key;
}

json_t *property_to_json(const struct message_parts *event)
{
    return json_pack("{ss ss* ss* ss%}", "topic", event->topic, "text", event->topic_text, "declarations",
                     event->topic_declarations, "payload", event->payload, event->payload_size);
}

static void set_attribute(xmlNode *element, const char *name, const char *value)
{
    xmlSetProp(element, (const xmlChar *)name, (const xmlChar *)value);
}

static void switch_off(xmlNode *data)
{
    static const char *const opposites[][2] = {{"true", "false"}, {"1", "0"}, {"active", "inactive"}};
    for (xmlNode *item = xmlFirstElementChild(data); item; item = xmlNextElementSibling(item)) {
        char *value = xml_node_attribute(item, "Value");
        for (size_t i = 0; value && i < COUNT_OF(opposites); i++)
            if (strcasecmp(value, opposites[i][0]) == 0)
                set_attribute(item, "Value", opposites[i][1]);
        free(value);
    }
}

/* `ended` is the time of its withdrawal, or NULL. */
static struct message *restate(const json_t *property, const struct message_parts *origin, const char *ended)
{
    const char *stored = json_member_text(property, "payload");
    xmlDoc *document = stored ? xml_document_parse(stored, strlen(stored), XML_DOCUMENT_LOCAL, NULL) : NULL;
    if (!document)
        return NULL;
    xmlNode *root = xmlDocGetRootElement(document);
    set_attribute(root, OPERATION, ended ? "Deleted" : "Initialized");
    if (ended)
        set_attribute(root, "UtcTime", ended);
    for (xmlNode *part = root->children; ended && part; part = part->next)
        if (xml_node_is(part, NULL, "Data"))
            switch_off(part);

    struct buffer payload = {0};
    xml_node_write(&payload, root);
    xmlFreeDoc(document);
    struct message_parts parts = *origin;
    parts.payload = payload.data;
    parts.payload_size = payload.size;
    parts.topic = json_member_text(property, "topic");
    parts.topic_text = json_member_text(property, "text");
    parts.topic_declarations = json_member_text(property, "declarations");
    struct message *message = message_new(&parts, NULL, NULL);
    buffer_fini(&payload);
    return message;
}

struct message *property_initialized(const json_t *property, const struct message_parts *origin)
{
    return restate(property, origin, NULL);
}

struct message *property_withdrawn(const json_t *property, const struct message_parts *origin, int64_t now)
{
    char time[XSD_TIME_SIZE];
    return restate(property, origin, xsd_format_time(time, now));
}
