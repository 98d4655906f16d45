/* What is particular to an [mqtt] section. Immutable once it is read. */
#pragma once

#include "bridge/bridge.h"
#include "mqtt/packet.h"

/* The payloads of a status topic. */
#define MQTT_ONLINE "online"
#define MQTT_OFFLINE "offline"

struct mqtt_options {
    enum mqtt_version version;
    char *client_id;     /* or NULL */
    uint16_t keep_alive; /* in seconds */
    char *prefix;
    char *status_topic;
    bool as_json;
    bool retain;
    json_t *filters; /* an array of those of `receive` */
    char *into;      /* a key, or NULL */
    json_t *cameras; /* an array of names, or of "*" */

    /* Both NULL without home_assistant. */
    char *discovery_prefix;
    char *birth_topic; /* on which Home Assistant says that it has started */
};

/* For struct bridge_protocol. */
bool mqtt_options_read(struct bridge_definition *definition, const struct section *section,
                       const struct namespaces *prefixes, struct error *error);
void mqtt_options_free(void *options);

const struct mqtt_options *mqtt_options_of(const struct bridge *bridge);
bool mqtt_options_receives(const struct mqtt_options *options, const char *topic);

/* "PREFIX/CAMERA/REST", for free(). */
char *mqtt_options_camera_topic(const struct mqtt_options *options, const char *camera, const char *rest);

/* The items of a key that lists names or filters, as an array. */
json_t *mqtt_options_list(const struct section *section, const char *key);
bool mqtt_list_has(const json_t *list, const char *item);
