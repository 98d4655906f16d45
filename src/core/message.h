/* One published event, shared by every queue that holds it. Immutable once published; any thread. */
#pragma once

#include "core/qos.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MESSAGE_ID_SIZE = 64
};

/* What the publisher said. Every string is UTF-8, and all but the payload may be NULL. */
struct message_parts {
    const char *payload; /* one XML element that declares every prefix it had in scope */
    size_t payload_size;
    const char *topic;              /* a concrete topic's key */
    const char *topic_text;         /* as the publisher spelt it; not escaped */
    const char *topic_declarations; /* the ` xmlns:p="..."` attributes that the spelling needs; escaped */
    const char *producer;           /* the ProducerReference's address */
    const char *producer_xml;       /* the ProducerReference element, self-contained */
    const char *action;             /* of a bare event */
    const char *json;               /* a Bayeux publisher's own bytes */
    const char *camera;             /* name of the camera that it came from, which decides who may read it */
    const char *path;               /* identities of the brokers that it has been through, space-separated */
};

struct message {
    struct message_parts parts;
    char id[MESSAGE_ID_SIZE]; /* the same on every delivery, at every broker */

    /* In force, once published. */
    int64_t published;
    int64_t starts;  /* 0 unless held */
    int64_t expires; /* or TIME_NEVER */
    int16_t priority;
    bool best_effort;

    /* The core's own. */
    struct message_qos asked;
    uint64_t topic_hash;
    atomic_uint references;
    size_t stored_size;
    char stored[];
};

/* Copies `parts`. `qos` may be NULL. `id` is that of a trusted stamp, shorter than MESSAGE_ID_SIZE, or NULL
 * for a message that starts here. */
struct message *message_new(const struct message_parts *parts, const struct message_qos *qos, const char *id);
struct message *message_ref(struct message *message);
void message_unref(struct message *message);

/* Settles `asked` into the values in force, and completes the stored form. For the core. */
void message_seal(struct message *message, int64_t now);

/* From the stored form; NULL when that is damaged. */
struct message *message_decode(const void *data, size_t size);
