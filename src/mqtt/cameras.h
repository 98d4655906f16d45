/* The cameras of one session: their events by ONVIF's MQTT binding, their retained state and availability,
 * and their entities in Home Assistant. On the bridge's loop. */
#pragma once

#include "mqtt/sender.h"

struct mqtt_cameras;

/* Also for a bridge without cameras, which may have to withdraw those that it had. */
struct mqtt_cameras *mqtt_cameras_new(struct bridge *bridge, struct mqtt_sender *sender);
void mqtt_cameras_free(struct mqtt_cameras *cameras);

void mqtt_cameras_send(struct mqtt_cameras *cameras, const struct bridge_departure *departure);

/* Does what is due, a camera at a time, for as long as the sender has room. */
void mqtt_cameras_serve(struct mqtt_cameras *cameras);

void mqtt_cameras_announce(struct mqtt_cameras *cameras); /* again, since Home Assistant has started */
void mqtt_cameras_withdraw(struct mqtt_cameras *cameras); /* all of them, at once: the bridge is removed */
