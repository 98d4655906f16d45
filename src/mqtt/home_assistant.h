/* Home Assistant's MQTT discovery: which entities a camera has, and how each is announced. Pure functions.
 *
 * An entity is a JSON object that can be stored: "component", "id", "name" and "state_topic"; and for a
 * binary sensor perhaps "device_class", and the Data "item" that it shows. */
#pragma once

#include "mqtt/camera_event.h"
#include "mqtt/options.h"

/* The sensor that every camera has: whether it is up. */
json_t *home_assistant_connection(const struct mqtt_options *options, const char *camera);

/* An array: a binary sensor for each flag of a state, or one event entity for a momentary event. `topic` is a
 * key, and `onvif_topic` the event's MQTT topic. */
json_t *home_assistant_entities(const struct mqtt_options *options, const char *camera,
                                const struct mqtt_camera_event *event, const char *topic,
                                const char *onvif_topic);

/* Each result is for free(). `device` is that of camera_view_device(). */
char *home_assistant_config_topic(const struct mqtt_options *options, const json_t *entity);
char *home_assistant_config(const struct mqtt_options *options, const char *camera, const json_t *entity,
                            const json_t *device);

/* What fires an event entity, on its "state_topic". */
char *home_assistant_event(const struct message *message);

/* Whether it is the topic of an announcement under these options. */
bool home_assistant_is_own_topic(const struct mqtt_options *options, const char *topic);
