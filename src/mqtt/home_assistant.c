#include "mqtt/home_assistant.h"

#include "base/json.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/body.h"
#include "mqtt/names.h"
#include "topic/key.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define EVENT_TYPE "detected"

enum {
    LONGEST_NAME = 100
};

/* The first row whose word is in the topic holds. Without a name, the topic's last step is put into words. */
static const struct kind {
    const char *word;
    const char *name;
    const char *device_class;
} kinds[] = {
    {"/LineDetector/Crossed", "Line crossed", NULL},
    {"/Recognition/Face", "Face recognised", NULL},
    {"/Recognition/LicensePlate", "Licence plate recognised", NULL},
    {"/DigitalInput", "Input", NULL},
    {"/Relay", "Relay", "power"},
    {"Tamper", NULL, "tamper"},
    {"SceneChange", "Scene change", "tamper"},
    {"ImageTooBlurry", "Image too blurry", "problem"},
    {"ImageTooDark", "Image too dark", "problem"},
    {"ImageTooBright", "Image too bright", "problem"},
    {"SignalLoss", "Signal loss", "problem"},
    {"Failure", NULL, "problem"},
    {"People", "Person", "occupancy"},
    {"Person", "Person", "occupancy"},
    {"Vehicle", "Vehicle", "occupancy"},
    {"DogCat", "Pet", "occupancy"},
    {"FaceDetect", "Face", "occupancy"},
    {"/FieldDetector/", NULL, "occupancy"},
    {"Sound", NULL, "sound"},
    {"Audio", NULL, "sound"},
    {"/PIR", "Infrared motion", "motion"},
    {"/VMD", "Motion", "motion"},
    {"Motion", NULL, "motion"},
    {"", NULL, NULL},
};

static const struct kind *kind_of(const char *topic)
{
    struct buffer path = {0};
    struct topic_step step;
    const struct kind *kind = kinds;

    while (topic_key_next(&topic, &step))
        buffer_printf(&path, "/%.*s", (int)(step.size - step.qualifier_size),
                      step.text + step.qualifier_size);
    while (!strcasestr(buffer_text(&path), kind->word))
        kind++;
    buffer_fini(&path);
    return kind;
}

/* "ObjectsInside" becomes "Objects inside", and "Front_x0020_gate" "Front gate". An acronym stays. */
static void append_words(struct buffer *name, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool starts_word = i && isupper((unsigned char)text[i]) && islower((unsigned char)text[i - 1]);
        bool is_lowered =
            (starts_word || (!i && name->size)) && i + 1 < size && islower((unsigned char)text[i + 1]);

        if (starts_word || text[i] == '_')
            buffer_append_byte(name, ' ');
        if (size - i > 6 && text_starts(text + i, "_x") && text[i + 6] == '_')
            i += 6;
        else if (text[i] != '_')
            buffer_append_byte(name, (char)(is_lowered ? tolower((unsigned char)text[i]) : text[i]));
    }
}

/* The name that the installer gave the rule, or else which input or relay it is. */
static const char *qualifier_of(const struct mqtt_camera_event *event)
{
    static const char *const items[] = {"Rule", "RuleName", "InputToken", "RelayToken", "port"};

    for (size_t i = 0; i < COUNT_OF(items); i++) {
        const char *value = json_member_text(event->source, items[i]);
        bool is_factory_name = value && text_starts(value, "My") && text_ends(value, "Rule");

        if (value && *value && !is_factory_name)
            return value;
    }
    return NULL;
}

/* `item` tells apart the flags of one event, and is NULL if there is only one. */
static json_t *name_of(const struct mqtt_camera_event *event, const char *topic, const char *item)
{
    const char *known = kind_of(topic)->name;
    const char *qualifier = qualifier_of(event);
    struct topic_step step = {.text = ""};
    struct buffer name = {0};
    char cut[LONGEST_NAME];

    for (struct topic_step next; topic_key_next(&topic, &next);)
        step = next;
    if (known)
        buffer_append_text(&name, known);
    else
        append_words(&name, step.text + step.qualifier_size, step.size - step.qualifier_size);
    if (item) {
        item += text_starts(item, "Is") && isupper((unsigned char)item[2]) ? 2 : 0;
        buffer_append_byte(&name, ' ');
        append_words(&name, item, strlen(item));
    }
    if (qualifier)
        buffer_printf(&name, " %s", qualifier);
    text_copy(cut, sizeof cut, name.size ? name.data : "Event");
    buffer_fini(&name);
    return json_string(cut);
}

/* It rests on the MQTT topic alone, so an entity and its settings outlast even wsnd's store. */
static json_t *id_of(const char *mqtt_topic, const char *item)
{
    char *whole = text_format("%s#%s", mqtt_topic, item);
    json_t *id = json_sprintf("%016" PRIx64, stable_hash(whole, strlen(whole)));

    free(whole);
    return id;
}

json_t *home_assistant_connection(const struct mqtt_options *options, const char *camera)
{
    char *topic = mqtt_options_camera_topic(options, camera, "status");
    json_t *entity = json_pack("{ss so ss ss ss}", "component", "binary_sensor", "id", id_of(topic, ""),
                               "name", "Connection", "state_topic", topic, "device_class", "connectivity");

    free(topic);
    return entity;
}

static json_t *event_entity(const struct mqtt_options *options, const char *camera,
                            const struct mqtt_camera_event *event, const char *topic, const char *onvif_topic)
{
    json_t *id = id_of(onvif_topic, "");
    char *events = mqtt_options_camera_topic(options, camera, "event");
    json_t *entity =
        json_pack("{ss so so so}", "component", "event", "id", id, "name", name_of(event, topic, NULL),
                  "state_topic", json_sprintf("%s/%s", events, json_string_value(id)));

    free(events);
    return entity;
}

/* An item's name goes into a template, where it must stay text. */
static bool is_plain(const char *item)
{
    return !item[strspn(item, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.: ")];
}

/* An event with a Key is about one of ever more objects, so it gets no entity of its own. */
json_t *home_assistant_entities(const struct mqtt_options *options, const char *camera,
                                const struct mqtt_camera_event *event, const char *topic,
                                const char *onvif_topic)
{
    json_t *entities = json_array();
    size_t count = event->deleted || json_object_size(event->key) ? 0 : json_array_size(event->flags);

    if (!event->is_state)
        json_array_append_new(entities, event_entity(options, camera, event, topic, onvif_topic));
    for (size_t i = 0; event->is_state && i < count; i++) {
        const char *item = json_string_value(json_array_get(event->flags, i));

        if (is_plain(item))
            json_array_append_new(entities, json_pack("{ss so so ss ss* ss}", "component", "binary_sensor",
                                                      "id", id_of(onvif_topic, item), "name",
                                                      name_of(event, topic, count > 1 ? item : NULL),
                                                      "state_topic", onvif_topic, "device_class",
                                                      kind_of(topic)->device_class, "item", item));
    }
    return entities;
}

static char *node_of(const struct mqtt_options *options)
{
    return text_format("wsnd_%08" PRIx32, (uint32_t)stable_hash(options->prefix, strlen(options->prefix)));
}

char *home_assistant_config_topic(const struct mqtt_options *options, const json_t *entity)
{
    char *node = node_of(options);
    char *topic = text_format("%s/%s/%s/%s/config", options->discovery_prefix,
                              json_member_text(entity, "component"), node, json_member_text(entity, "id"));

    free(node);
    return topic;
}

bool home_assistant_is_own_topic(const struct mqtt_options *options, const char *topic)
{
    if (!options->discovery_prefix || !mqtt_name_is_under(topic, options->discovery_prefix))
        return false;
    char *node = node_of(options);
    bool is_own = strstr(topic, node) != NULL;

    free(node);
    return is_own;
}

static json_t *describe_device(const struct mqtt_options *options, const char *camera, const json_t *device)
{
    return json_pack("{s[o] ss ss* ss* ss* ss*}", "identifiers",
                     json_sprintf("wsnd:%s/%s", options->prefix, camera), "name", camera, "manufacturer",
                     json_member_text(device, "manufacturer"), "model", json_member_text(device, "model"),
                     "sw_version", json_member_text(device, "firmware"), "serial_number",
                     json_member_text(device, "serial_number"));
}

/* An empty payload, which is ONVIF's Deleted, switches a sensor off. */
static json_t *describe_state(const json_t *entity)
{
    if (text_equal(json_member_text(entity, "component"), "event"))
        return json_pack("{s[s]}", "event_types", EVENT_TYPE);
    if (!json_member_text(entity, "item"))
        return json_pack("{ss ss ss}", "payload_on", MQTT_ONLINE, "payload_off", MQTT_OFFLINE,
                         "entity_category", "diagnostic");
    return json_pack("{so}", "value_template",
                     json_sprintf("{{ 'ON' if value and value_json['Data']['%s'] | string | trim | lower"
                                  " in ['true', '1', 'active'] else 'OFF' }}",
                                  json_member_text(entity, "item")));
}

char *home_assistant_config(const struct mqtt_options *options, const char *camera, const json_t *entity,
                            const json_t *device)
{
    char *status = mqtt_options_camera_topic(options, camera, "status");
    json_t *availability = json_pack("[{ss}]", "topic", options->status_topic);

    if (!text_equal(json_member_text(entity, "state_topic"), status))
        json_array_append_new(availability, json_pack("{ss}", "topic", status));
    json_t *config =
        json_pack("{ss so ss ss* so ss so s{ss}}", "name", json_member_text(entity, "name"), "unique_id",
                  json_sprintf("wsnd_%s", json_member_text(entity, "id")), "state_topic",
                  json_member_text(entity, "state_topic"), "device_class",
                  json_member_text(entity, "device_class"), "availability", availability, "availability_mode",
                  "all", "device", describe_device(options, camera, device), "origin", "name", "wsnd");
    json_object_update_new(config, describe_state(entity));
    char *text = json_dumps(config, JSON_COMPACT);
    json_decref(config);
    free(status);
    return text ? text : text_duplicate("");
}

/* The other members become the event's attributes. */
char *home_assistant_event(const struct message *message)
{
    struct buffer mapped = {0};

    message_write_json(&mapped, message);
    json_t *members = json_loadb(mapped.data, mapped.size, 0, NULL);
    json_t *event = json_is_object(members) ? json_incref(members) : json_object();
    json_object_set_new(event, "event_type", json_string(EVENT_TYPE));
    char *text = json_dumps(event, JSON_COMPACT);
    json_decref(event);
    json_decref(members);
    buffer_fini(&mapped);
    return text;
}
