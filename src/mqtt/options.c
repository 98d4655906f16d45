#include "mqtt/options.h"

#include "base/memory.h"
#include "base/setting.h"
#include "base/text.h"
#include "mqtt/names.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_FILTERS = 256
};

json_t *mqtt_options_list(const struct section *section, const char *key)
{
    static const char separators[] = " \t,|";
    char *text = text_duplicate(section_text(section, key) ? section_text(section, key) : "");
    json_t *list = json_array();
    char *rest = NULL;

    for (char *item = strtok_r(text, separators, &rest); item; item = strtok_r(NULL, separators, &rest))
        json_array_append_new(list, json_string(item));
    free(text);
    return list;
}

bool mqtt_list_has(const json_t *list, const char *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_string_value(json_array_get(list, i)), item))
            return true;
    return false;
}

static bool read_prefix(char **prefix, const struct section *section, const char *key, struct error *error)
{
    const char *text = section_text(section, key) ? section_text(section, key) : "";

    *prefix = memory_copy(text, strlen(text) - text_ends(text, "/"));
    return mqtt_check_name(*prefix, error) || section_blame(section, key, error);
}

/* A server may send a message once for each filter that it matches. */
static bool check_filters(const json_t *filters, struct error *error)
{
    if (json_array_size(filters) > MOST_FILTERS)
        return error_set(error, ERROR_INVALID, "there may be %d filters", MOST_FILTERS);
    for (size_t i = 0; i < json_array_size(filters); i++) {
        const char *filter = json_string_value(json_array_get(filters, i));

        if (!mqtt_check_filter(filter, error))
            return false;
        for (size_t j = 0; j < i; j++) {
            const char *other = json_string_value(json_array_get(filters, j));

            if (mqtt_filters_overlap(other, filter))
                return error_set(error, ERROR_INVALID,
                                 "\"%.200s\" and \"%.200s\" overlap, so a message could come twice", other,
                                 filter);
        }
    }
    return true;
}

static bool read_receive(struct mqtt_options *options, const struct section *section,
                         const struct namespaces *prefixes, struct error *error)
{
    options->filters = mqtt_options_list(section, "receive");
    if (!bridge_definition_topic(section, "into", prefixes, &options->into, error))
        return false;
    if (!json_array_size(options->filters) && section_is_given(section, "receive"))
        error_set(error, ERROR_INVALID,
                  "it is empty; a # after a space starts a comment, so write \"#\" in quotes");
    else if (!json_array_size(options->filters) && options->into)
        error_set(error, ERROR_INVALID, "missing; into applies to what is received");
    else if (check_filters(options->filters, error))
        return true;
    return section_blame(section, "receive", error);
}

static bool read_cameras(struct mqtt_options *options, const struct section *section, struct error *error)
{
    options->cameras = mqtt_options_list(section, "cameras");
    if (!section_flag(section, "home_assistant"))
        return true;
    if (!json_array_size(options->cameras)) {
        error_set(error, ERROR_INVALID, "missing; name the cameras for Home Assistant, or write *");
        return section_blame(section, "cameras", error);
    }
    if (!read_prefix(&options->discovery_prefix, section, "discovery_prefix", error))
        return false;
    options->birth_topic = text_format("%s/status", options->discovery_prefix);
    if (!text_equal(options->birth_topic, options->status_topic))
        return true;
    error_set(error, ERROR_INVALID, "it is Home Assistant's own; choose another");
    return section_blame(section, "prefix", error);
}

static bool check_lengths(const struct bridge_definition *definition, const struct section *section,
                          struct error *error)
{
    const char *const texts[][2] = {{"client_id", section_text(section, "client_id")},
                                    {"user", definition->user},
                                    {"password_file", definition->password}};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i][1] && strlen(texts[i][1]) > MQTT_LONGEST_TEXT) {
            error_set(error, ERROR_INVALID, "MQTT allows %d bytes", MQTT_LONGEST_TEXT);
            return section_blame(section, texts[i][0], error);
        }
    }
    return true;
}

bool mqtt_options_read(struct bridge_definition *definition, const struct section *section,
                       const struct namespaces *prefixes, struct error *error)
{
    struct mqtt_options *options = definition->options = memory_new(sizeof *options);

    options->version = section_number(section, "version") ? MQTT_3_1_1 : MQTT_5;
    options->client_id = text_duplicate(section_text(section, "client_id"));
    options->keep_alive = (uint16_t)(section_number(section, "keep_alive") / 1000);
    options->as_json = !section_number(section, "format");
    options->retain = section_flag(section, "retain");
    if (!read_prefix(&options->prefix, section, "prefix", error))
        return false;
    options->status_topic = text_format("%s/status", options->prefix);
    if (!check_lengths(definition, section, error) || !read_receive(options, section, prefixes, error) ||
        !read_cameras(options, section, error))
        return false;
    json_object_update_new(definition->details,
                           json_pack("{ss ss ss? ss? ss*}", "version",
                                     options->version == MQTT_5 ? "5" : "3.1.1", "prefix", options->prefix,
                                     "receive", section_text(section, "receive"), "cameras",
                                     section_text(section, "cameras"), "client_id", options->client_id));
    return true;
}

void mqtt_options_free(void *options)
{
    struct mqtt_options *own = options;

    if (!own)
        return;
    free(own->client_id);
    free(own->prefix);
    free(own->status_topic);
    json_decref(own->filters);
    free(own->into);
    json_decref(own->cameras);
    free(own->discovery_prefix);
    free(own->birth_topic);
    free(own);
}

const struct mqtt_options *mqtt_options_of(const struct bridge *bridge)
{
    return bridge_definition(bridge)->options;
}

bool mqtt_options_receives(const struct mqtt_options *options, const char *topic)
{
    for (size_t i = 0; i < json_array_size(options->filters); i++)
        if (mqtt_filters_overlap(json_string_value(json_array_get(options->filters, i)), topic))
            return true;
    return false;
}

char *mqtt_options_camera_topic(const struct mqtt_options *options, const char *camera, const char *rest)
{
    struct buffer topic = {0};

    buffer_printf(&topic, "%s/", options->prefix);
    mqtt_name_append(&topic, camera, strlen(camera));
    buffer_printf(&topic, "/%s", rest);
    return buffer_take(&topic);
}
