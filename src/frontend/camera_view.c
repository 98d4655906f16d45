#include "frontend/camera_view.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/records.h"
#include "topic/key.h"
#include "xml/document.h"

#include <stdlib.h>
#include <string.h>

json_t *camera_view_list(struct broker *broker)
{
    json_t *states = broker_records(broker, RECORD_CAMERA_STATE);
    json_t *statuses = broker_statuses(broker, RECORD_CAMERA);
    json_t *list = json_object();
    const char *name;
    json_t *value;

    json_object_foreach (states, name, value)
        json_object_set_new(list, name, json_false());
    json_object_foreach (statuses, name, value) {
        const char *state = json_member_text(value, "state");

        json_object_set_new(list, name,
                            json_boolean(text_equal(state, "up") || text_equal(state, "degraded")));
    }
    json_decref(statuses);
    json_decref(states);
    return list;
}

static json_t *profile_member(struct broker *broker, const char *camera, const char *member)
{
    char *text = broker_record(broker, RECORD_CAMERA_PROFILE, camera, NULL);
    json_t *profile = text ? json_loads(text, 0, NULL) : NULL;
    json_t *value = json_incref(json_object_get(profile, member));

    json_decref(profile);
    free(text);
    return value;
}

json_t *camera_view_device(struct broker *broker, const char *camera)
{
    return profile_member(broker, camera, "device");
}

json_t *camera_view_properties(struct broker *broker, const char *camera)
{
    char *kind = text_format(RECORD_CAMERA_PROPERTIES "%s", camera);
    json_t *records = broker_records(broker, kind);
    json_t *list = json_array();
    const char *key;
    json_t *text;

    json_object_foreach (records, key, text)
        json_array_append_new(list, json_loads(json_string_value(text), 0, NULL));
    json_decref(records);
    free(kind);
    return list;
}

static xmlNode *child_named(xmlNode *parent, const char *name)
{
    xmlNode *child = parent ? xmlFirstElementChild(parent) : NULL;

    while (child && !xml_node_is(child, NULL, name))
        child = xmlNextElementSibling(child);
    return child;
}

static void add_item_names(json_t *names, xmlNode *part)
{
    for (xmlNode *item = part ? xmlFirstElementChild(part) : NULL; item; item = xmlNextElementSibling(item)) {
        char *name = xml_node_attribute(item, "Name");

        json_array_append_new(names, name ? json_string(name) : NULL);
        free(name);
    }
}

json_t *camera_view_item_order(struct broker *broker, const char *camera, const char *topic)
{
    json_t *text = profile_member(broker, camera, "topics");
    xmlDoc *document =
        json_is_string(text)
            ? xml_document_parse(json_string_value(text), json_string_length(text), XML_DOCUMENT_LOCAL, NULL)
            : NULL;
    xmlNode *node = document ? xmlDocGetRootElement(document) : NULL;
    json_t *names = json_array();
    struct topic_step step;

    while (topic_key_next(&topic, &step)) {
        char *name = memory_copy(step.text + step.qualifier_size, step.size - step.qualifier_size);

        node = child_named(node, name);
        free(name);
    }
    node = child_named(node, "MessageDescription");
    add_item_names(names, child_named(node, "Source"));
    add_item_names(names, child_named(node, "Key"));
    xmlFreeDoc(document);
    json_decref(text);
    return names;
}
