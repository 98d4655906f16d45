#include "onvif/camera_report.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/records.h"
#include "frontend/api_values.h"
#include "onvif/names.h"
#include "xml/escape.h"

#include <stdlib.h>
#include <string.h>

enum {
    LAST_EVENTS = 10,
    MOST_ITEMS = 16, /* of each of Source, Key and Data */
    MAX_TEXT_SIZE = 200,
    MAX_SUMMARIZED_SIZE = 64 * 1024,
    MOST_TOPICS = 2000
};

static json_t *load(struct broker *broker, const char *kind, const char *name)
{
    char *text = broker_record(broker, kind, name, NULL);
    json_t *record = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    return record;
}

static json_t *shortened(const char *text)
{
    struct buffer start = {0};
    if (!text)
        return json_null();
    xml_sanitize(&start, text, strnlen(text, MAX_TEXT_SIZE));
    json_t *value = json_string(buffer_text(&start));
    buffer_fini(&start);
    return value;
}

/* An ElementItem has no Value, and shows as null. */
static json_t *items_of(const struct xml_element *message, const char *part)
{
    json_t *items = json_object();
    XML_EACH_CHILD(item, xml_child(message, NULL, part))
    {
        const char *name = xml_attribute(item, NULL, "Name");
        if (name && strlen(name) <= MAX_TEXT_SIZE && json_object_size(items) < MOST_ITEMS)
            json_object_set_new(items, name, shortened(xml_attribute(item, NULL, "Value")));
    }
    return items;
}

static json_t *summarize(const char *topic, const char *payload, size_t size)
{
    struct xml_tree *tree = size <= MAX_SUMMARIZED_SIZE
                                ? xml_scan(payload, size, &(struct xml_scan_options){0}, &(struct error){0})
                                : NULL;
    const struct xml_element *message = tree ? xml_tree_root(tree) : NULL;
    json_t *summary = json_pack("{so so so so so so}", "topic", shortened(topic), "time",
                                shortened(xml_attribute(message, NULL, "UtcTime")), "operation",
                                shortened(xml_attribute(message, NULL, "PropertyOperation")), "source",
                                items_of(message, "Source"), "key", items_of(message, "Key"), "data",
                                items_of(message, "Data"));
    xml_tree_free(tree);
    return summary;
}

json_t *camera_report_note_events(const struct camera *camera, struct message *const *events, size_t count)
{
    if (!count)
        return NULL;
    json_t *last = load(camera->wiring->broker, RECORD_CAMERA_EVENTS, camera->name);
    if (!last)
        last = json_array();
    for (size_t i = count > LAST_EVENTS ? count - LAST_EVENTS : 0; i < count; i++) {
        const struct message_parts *event = &events[i]->parts;
        json_t *summary = summarize(event->topic_text, event->payload, event->payload_size);
        json_object_set_new(summary, "received", api_value_time(clock_wall(camera->wiring->clock)));
        json_array_append_new(last, summary);
    }
    while (json_array_size(last) > LAST_EVENTS)
        json_array_remove(last, 0);
    return last;
}

/* Cameras mark a topic, or describe its message, or just end the path. The depth is bounded by the scan. */
static void list_topics(json_t *topics, struct buffer *path,
                        const struct xml_element *parent) /* NOLINT(misc-no-recursion) */
{
    size_t size = path->size;
    XML_EACH_CHILD(step, parent)
    {
        if (text_equal(step->uri, ONVIF_SCHEMA) || text_starts(step->name, "Message") ||
            text_equal(step->name, "documentation") || json_array_size(topics) >= MOST_TOPICS)
            continue;
        buffer_printf(path, "%s%s%s%s", size ? "/" : "", step->prefix, *step->prefix ? ":" : "", step->name);
        size_t before = json_array_size(topics);
        list_topics(topics, path, step);
        if (json_array_size(topics) == before || xml_child(step, NULL, "MessageDescription"))
            json_array_insert_new(topics, before, shortened(path->data));
        buffer_truncate(path, size);
    }
}

static json_t *topics_of(const json_t *profile)
{
    const char *text = json_member_text(profile, "topics");
    struct xml_tree *tree =
        text ? xml_scan(text, strlen(text), &(struct xml_scan_options){0}, &(struct error){0}) : NULL;
    struct buffer path = {0};
    json_t *topics = json_array();
    list_topics(topics, &path, tree ? xml_tree_root(tree) : NULL);
    buffer_fini(&path);
    xml_tree_free(tree);
    return topics;
}

static json_t *properties_of(struct broker *broker, const char *name)
{
    char *kind = text_format(RECORD_CAMERA_PROPERTIES "%s", name);
    json_t *state = load(broker, RECORD_CAMERA_STATE, name);
    json_t *stored = broker_records(broker, kind);
    json_t *properties = json_array();
    const char *key;
    json_t *text;
    json_object_foreach (stored, key, text) {
        json_t *record = json_loads(json_string_value(text), 0, NULL);
        const char *payload = json_member_text(record, "payload");
        if (payload) {
            json_t *summary = summarize(json_member_text(record, "text"), payload, strlen(payload));
            bool is_known = json_equal(json_object_get(record, "epoch"), json_object_get(state, "epoch"));
            json_object_set_new(summary, "in_doubt", json_boolean(!is_known));
            json_array_append_new(properties, summary);
        }
        json_decref(record);
    }
    json_decref(stored);
    json_decref(state);
    free(kind);
    return properties;
}

json_t *camera_report(struct broker *broker, const char *name)
{
    json_t *profile = load(broker, RECORD_CAMERA_PROFILE, name);
    json_t *last = load(broker, RECORD_CAMERA_EVENTS, name);
    json_t *report = json_pack("{sO? so so so}", "device", json_object_get(profile, "device"), "topics",
                               topics_of(profile), "properties", properties_of(broker, name), "last_events",
                               last ? last : json_array());
    json_decref(profile);
    return report;
}
