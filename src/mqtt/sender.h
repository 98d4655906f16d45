/* Everything that one session publishes, in order, at QoS 1 and within the server's Receive Maximum.
 * On the bridge's loop. */
#pragma once

#include "bridge/bridge.h"
#include "mqtt/packet.h"

struct mqtt_sender;

struct mqtt_sender *mqtt_sender_new(struct bridge *bridge, const struct mqtt_packet *connack);
void mqtt_sender_free(struct mqtt_sender *sender);

/* Whether something added now would go out at once. Callers ask first, which bounds what waits. */
bool mqtt_sender_has_room(const struct mqtt_sender *sender);

/* Sends a message on `topic`, and settles it when the server has answered. XML and JSON go as `as_json` says.
 */
void mqtt_sender_send(struct mqtt_sender *sender, const struct bridge_departure *departure, const char *topic,
                      bool as_json, bool retain);

/* The same with an empty payload, which removes what is retained on that topic. */
void mqtt_sender_send_removal(struct mqtt_sender *sender, const struct bridge_departure *departure,
                              const char *topic);

/* A notice is the bridge's own, such as a status, and is not tried again on another connection. */
void mqtt_sender_notify(struct mqtt_sender *sender, const char *topic, const char *text, bool retain);
bool mqtt_sender_has_notices(const struct mqtt_sender *sender); /* that the server has yet to answer */

/* From now on notices go at once, at QoS 0: the session is about to end. */
void mqtt_sender_hurry(struct mqtt_sender *sender);

void mqtt_sender_answered(struct mqtt_sender *sender, const struct mqtt_packet *puback);

/* A reason code in words, with the `text` of the server unless that is NULL. For free(). */
char *mqtt_describe_reason(uint8_t reason, const char *text);
