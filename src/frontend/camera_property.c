#include "frontend/camera_property.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "topic/key.h"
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

/* `start`, and then the items of the parts called `first` and `second`, in an order of their own. */
static char *describe_items(const char *start, const xmlNode *message, const char *first, const char *second)
{
    char **items = NULL;
    size_t count = 0;
    size_t capacity = 0;
    for (xmlNode *part = message->children; part; part = part->next) {
        if (!xml_node_is(part, NULL, first) && !xml_node_is(part, NULL, second))
            continue;
        for (xmlNode *item = xmlFirstElementChild(part); item; item = xmlNextElementSibling(item)) {
            items = memory_reserve(items, &capacity, count + 1, sizeof *items);
            items[count++] = describe_item(item);
        }
    }
    if (count)
        qsort(items, count, sizeof *items, compare_texts);

    struct buffer text = {0};
    buffer_append_text(&text, start);
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&text, items[i]);
        free(items[i]);
    }
    free(items);
    return buffer_take(&text);
}

/* The names of a topic's steps, with a "/" on each side of each. */
static char *path_of(const char *topic)
{
    struct buffer path = {0};
    struct topic_step step;
    while (topic_key_next(&topic, &step))
        buffer_printf(&path, "/%.*s", (int)(step.size - step.qualifier_size),
                      step.text + step.qualifier_size);
    buffer_append_byte(&path, '/');
    return buffer_take(&path);
}

static bool mentions(const char *text, const char *const *words)
{
    while (*words && !strcasestr(text, *words))
        words++;
    return *words != NULL;
}

static bool is_among(const char *text, const char *const *words)
{
    while (*words && (!text || strcasecmp(text, *words) != 0))
        words++;
    return *words != NULL;
}

static xmlNode *first_item(const xmlNode *message, const char *part_name)
{
    for (xmlNode *part = message->children; part; part = part->next)
        if (xml_node_is(part, NULL, part_name))
            return xmlFirstElementChild(part);
    return NULL;
}

/* By its topic, or because its Data only names an object, and tells no state. */
static bool is_momentary(const char *path, const xmlNode *message)
{
    static const char *const topics[] = {"/Crossed/", "/Recognition/", NULL};
    static const char *const descriptions[] = {"ObjectId", "ObjectType", "ClassTypes", "Direction", NULL};
    bool names_object = false;
    for (xmlNode *item = first_item(message, "Data"); item; item = xmlNextElementSibling(item)) {
        char *name = xml_node_attribute(item, "Name");
        bool describes = is_among(name, descriptions);
        names_object = names_object || is_among(name, (const char *const[]){"ObjectId", NULL});
        free(name);
        if (!describes)
            return mentions(path, topics);
    }
    return names_object || mentions(path, topics);
}

static bool is_detection(const char *path)
{
    static const char *const analytics[] = {"/RuleEngine/", "Analytics/", "/IVA/",  "/VMD",
                                            "Motion",       "/PIR/",      "Guard/", NULL};
    static const char *const lasting[] = {"Tamper",    "Count", "SceneChange", "ImageToo",
                                          "Signal",    "Cover", "Defocus",     "Occupancy",
                                          "/Trigger/", "Input", NULL};
    return mentions(path, analytics) && !mentions(path, lasting);
}

/* The row, of on and off, that has `value` in `column`. A 1 or a 0 is a number unless the item's name is that
 * of a flag. */
static const char *const *flag_words(const char *name, const char *value, size_t column)
{
    static const char *const words[][2] = {{"true", "false"}, {"active", "inactive"}, {"1", "0"}};
    static const char *const flags[] = {"State", "LogicalState", "Active",    "Motion",
                                        "Alarm", "Detected",     "Triggered", NULL};
    bool is_flag = name && (text_starts(name, "Is") || is_among(name, flags));
    for (size_t i = 0; value && i < COUNT_OF(words) - !is_flag; i++)
        if (strcasecmp(value, words[i][column]) == 0)
            return words[i];
    return NULL;
}

bool camera_property_is_flag(const char *name, const char *value)
{
    return flag_words(name, value, 0) || flag_words(name, value, 1);
}

/* How the item would say "off", if it says "on". */
static const char *opposite_of(const xmlNode *item)
{
    char *name = xml_node_attribute(item, "Name");
    char *value = xml_node_attribute(item, "Value");
    const char *const *words = flag_words(name, value, 0);
    free(name);
    free(value);
    return words ? words[1] : NULL;
}

static bool is_on(const xmlNode *message)
{
    xmlNode *item = first_item(message, "Data");
    while (item && !opposite_of(item))
        item = xmlNextElementSibling(item);
    return item != NULL;
}

static bool read_message(struct camera_property *property, const char *topic, const xmlNode *message)
{
    char *operation = xml_node_attribute(message, OPERATION);
    char *path = path_of(topic);
    property->momentary = is_momentary(path, message);
    bool is_property = (operation || is_detection(path)) && !property->momentary;
    if (is_property)
        *property = (struct camera_property){
            .key = describe_items(topic, message, "Source", "Key"),
            .value = describe_items("", message, "Data", "Data"),
            .deleted = text_equal(operation, "Deleted"),
            .keyed = first_item(message, "Key") != NULL,
            .detecting = is_detection(path) && is_on(message),
            .implied = !operation,
        };
    property->restated = operation && !text_equal(operation, "Changed");
    free(path);
    free(operation);
    return is_property;
}

static xmlDoc *parse(const struct message_parts *event)
{
    if (!event->topic || !event->payload)
        return NULL;
    return xml_document_parse(event->payload, event->payload_size, XML_DOCUMENT_LOCAL, NULL);
}

bool camera_property_read(struct camera_property *property, const struct message_parts *event)
{
    xmlDoc *document = parse(event);
    *property = (struct camera_property){0};
    bool is_property = document && read_message(property, event->topic, xmlDocGetRootElement(document));
    xmlFreeDoc(document);
    return is_property;
}

void camera_property_fini(struct camera_property *property)
{
    free(property->key);
    free(property->value);
}

json_t *camera_property_to_json(const struct message_parts *event)
{
    return json_pack("{ss ss* ss* ss%}", "topic", event->topic, "text", event->topic_text, "declarations",
                     event->topic_declarations, "payload", event->payload, event->payload_size);
}

static struct message_parts event_of(const json_t *record, const struct message_parts *origin)
{
    struct message_parts event = *origin;
    event.payload = json_member_text(record, "payload");
    event.payload_size = event.payload ? strlen(event.payload) : 0;
    event.topic = json_member_text(record, "topic");
    event.topic_text = json_member_text(record, "text");
    event.topic_declarations = json_member_text(record, "declarations");
    return event;
}

static void set_attribute(xmlNode *element, const char *name, const char *value)
{
    xmlSetProp(element, (const xmlChar *)name, (const xmlChar *)value);
}

/* `ended` is the time at which to switch it off, or NULL. */
static struct message *restate(struct message_parts event, const char *operation, const char *ended)
{
    xmlDoc *document = parse(&event);
    if (!document)
        return NULL;
    xmlNode *root = xmlDocGetRootElement(document);
    set_attribute(root, OPERATION, operation);
    if (ended)
        set_attribute(root, "UtcTime", ended);
    for (xmlNode *item = first_item(root, "Data"); ended && item; item = xmlNextElementSibling(item))
        if (opposite_of(item))
            set_attribute(item, "Value", opposite_of(item));

    struct buffer payload = {0};
    xml_node_write(&payload, root);
    xmlFreeDoc(document);
    event.payload = payload.data;
    event.payload_size = payload.size;
    struct message *message = message_new(&event, NULL, NULL);
    buffer_fini(&payload);
    return message;
}

struct message *camera_property_initialized(const json_t *record, const struct message_parts *origin)
{
    return restate(event_of(record, origin), "Initialized", NULL);
}

struct message *camera_property_ended(const json_t *record, const struct message_parts *origin,
                                      const char *operation, int64_t now)
{
    const struct message_parts event = event_of(record, origin);
    struct camera_property property;
    char time[XSD_TIME_SIZE];
    if (!camera_property_read(&property, &event))
        return NULL;
    camera_property_fini(&property);
    return property.detecting ? restate(event, operation, xsd_format_time(time, now)) : NULL;
}
