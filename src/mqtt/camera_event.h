/* A camera's event, read for ONVIF's MQTT binding and for Home Assistant. */
#pragma once

#include "core/message.h"

#include <jansson.h>

struct mqtt_camera_event {
    json_t *source; /* the SimpleItems of its Source, and of its Key: names to values, in the event's order */
    json_t *key;
    json_t *flags; /* an array: the names of its Data items that are on or off */
    bool is_state; /* and so retained; otherwise it is momentary */
    bool deleted;  /* a state that is no more */
    bool restated; /* the camera only repeats it, as after a new subscription */
};

void mqtt_camera_event_read(struct mqtt_camera_event *event, const struct message_parts *parts);
void mqtt_camera_event_fini(struct mqtt_camera_event *event);

/* Appends "onvif-ej/TOPIC", "/&SOURCE..." and "/KEY...". `order` lists the names of items that come first. */
void mqtt_camera_event_write_topic(struct buffer *output, const struct mqtt_camera_event *event,
                                   const struct message_parts *parts, const json_t *order);
