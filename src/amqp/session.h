/* One AMQP 1.0 connection of a bridge, run by Proton's connection driver on bytes that have passed the guard.
 * These are the functions of struct bridge_protocol. */
#pragma once

#include "bridge/bridge.h"

void *amqp_session_open(struct bridge *bridge);
void amqp_session_received(void *state, const char *data, size_t size);
void amqp_session_send(void *state);
void amqp_session_acknowledge(void *state, uint64_t tag, const struct error *refusal);
void amqp_session_flush(void *state);
void amqp_session_close(void *state, enum bridge_ending ending);
