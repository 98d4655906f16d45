/* The link by which messages come in: a durable subscription to a topic, or a consumer of a queue.
 * It is on the bridge's loop, and must be freed before the connection. */
#pragma once

#include "bridge/bridge.h"

#include <proton/engine.h>

struct amqp_receiver;

/* Opens `link`, whose source has its address already. `id_start` is from jms_id_start(). */
struct amqp_receiver *amqp_receiver_new(struct bridge *bridge, pn_link_t *link, const char *id_start);
void amqp_receiver_free(struct amqp_receiver *receiver);

/* The broker has attached the link. Invites messages, or fails the bridge. */
void amqp_receiver_start(struct amqp_receiver *receiver);

/* Hands the bridge the messages that are whole. */
void amqp_receiver_read(struct amqp_receiver *receiver);

/* `refusal` is NULL if the message is stored. */
void amqp_receiver_settle(struct amqp_receiver *receiver, uint64_t tag, const struct error *refusal);
