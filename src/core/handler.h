/* What modules need of handlers. The sink of one ends a delivery with what it made of each message.
 *
 * A handler is a subscription whose record has "handler" (resource.h). The core keeps the messages of the
 * topics that it stands in front of from every reader, and publishes each result once. */
#pragma once

#include "core/sink.h"

struct broker;

/* Whether a handler stands in front of the topic, which may be NULL. Then a module must show readers nothing
 * that it has kept of the topic's messages, except by publishing that to their subscriptions. Any thread. */
bool broker_has_handler_in_front(struct broker *broker, const char *topic);

struct handler_result {
    /* Only its body and its topic count; the rest is the original's. The original itself leaves all as it is.
     * NULL drops the message, unless there is a failure. */
    struct message *message;
    char *failure; /* why the message is a dead letter; or NULL */
};

/* Frees the array too. */
void handler_results_free(struct handler_result *results, size_t count);

/* In place of delivery_finish(): the sink hears no more of the delivery. Takes the results, which are those
 * of its first `count` messages, and at least one. The other messages are sent again. */
void delivery_finish_handled(struct delivery *delivery, struct handler_result *results, size_t count);
