/* Makes a message for a protocol that names topics without XML. Any thread. */
#pragma once

#include "core/message.h"
#include "xml/namespaces.h"

/* As message_new(). Spells `parts.topic`, a key, with `prefixes`, and fills in its declarations. */
struct message *message_on_topic(struct message_parts parts, const struct namespaces *prefixes,
                                 const struct message_qos *qos);
