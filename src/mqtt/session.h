/* One connection to an MQTT broker: the members of struct bridge_protocol. On the bridge's loop. */
#pragma once

#include "bridge/bridge.h"

void *mqtt_session_open(struct bridge *bridge);
void mqtt_session_received(void *context, const char *data, size_t size);
void mqtt_session_send(void *context);
void mqtt_session_acknowledge(void *context, uint64_t tag, const struct error *refusal);
void mqtt_session_close(void *context, enum bridge_ending ending);
