/* Writes a message in AMQP, as JMS clients read it. Any thread. */
#pragma once

#include "bridge/bridge.h"

/* Appends its sections. `id_start` is from jms_id_start(). */
void amqp_message_write(struct buffer *output, const struct bridge_departure *departure, const char *id_start,
                        const struct namespaces *prefixes, int64_t now);
