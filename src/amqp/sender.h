/* The link by which messages go out. Proton holds all its state: a delivery's tag is the message's ticket. */
#pragma once

#include "bridge/bridge.h"

#include <proton/engine.h>

/* Sends what waits, as far as the link has credit. `id_start` is from jms_id_start(). */
void amqp_sender_send(struct bridge *bridge, pn_link_t *link, const char *id_start);

/* The broker has said something of a delivery. */
void amqp_sender_update(struct bridge *bridge, pn_delivery_t *delivery);
