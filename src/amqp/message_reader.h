/* Reads an AMQP message, as JMS clients write it. Any thread. */
#pragma once

#include "base/error.h"
#include "core/message.h"

/* Zero-initialise it. */
struct amqp_message {
    struct buffer body;
    char *content_type; /* NULL if it has none */
    struct message_qos qos;
    struct message_header *headers; /* with the id and path that bridge_take() reads */
    size_t header_count;

    /* The reader's own. */
    size_t header_capacity;
    char *message_id;
};

/* The bytes need not have passed the guard. `address` is where they came from. After a failure `message` has
 * what could be read. */
bool amqp_message_read(struct amqp_message *message, const char *data, size_t size, const char *address,
                       struct error *error);
void amqp_message_fini(struct amqp_message *message);

/* The value of a property, or NULL. */
const char *amqp_message_property(const struct amqp_message *message, const char *name);
void amqp_message_remove_property(struct amqp_message *message, const char *name);
