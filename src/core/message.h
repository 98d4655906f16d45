/* One published event, shared by every queue that holds it. Immutable once published; any thread. */
#pragma once

#include "base/buffer.h"
#include "base/message_header.h"
#include "core/qos.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MESSAGE_ID_SIZE = 64
};

/* The names of wsnd's own headers. They are stored. */
#define HEADER_ACTION "action" /* of a bare event */
#define HEADER_JSON "json"     /* a JSON publisher's own bytes */
#define HEADER_CAMERA "camera" /* the name of the camera that it came from, which decides who may read it */
#define HEADER_NO_CHANGE "no-change" /* a camera's property is only restated, or withdrawn */
#define HEADER_BODY "body"           /* a body that is neither XML nor JSON; the payload is its XML view */
#define HEADER_CONTENT_TYPE "content-type" /* of that body; or of XML or JSON, if it is an unusual one */
#define HEADER_ORIGIN "origin" /* the section by which it came in, such as "mqtt home"; it may repeat */
#define HEADER_EVENT_TYPE "event-type" /* of a message that was published as a CloudEvent */
#define HEADER_HANDLERS "handlers"     /* the queues of those that it has been given to on this topic */
#define HEADER_MOVES "moves"         /* how often handlers have sent it, or its forebears, to another topic */
#define HEADER_RECIPIENT "recipient" /* the id of the one subscription that gets it after the handlers */

/* What the publisher said. Every string is UTF-8, and all but the payload may be NULL. */
struct message_parts {
    const char *payload; /* one XML element that declares every prefix it had in scope */
    size_t payload_size;
    const char *topic;              /* a concrete topic's key */
    const char *topic_text;         /* as the publisher spelt it; not escaped */
    const char *topic_declarations; /* the ` xmlns:p="..."` attributes that the spelling needs; escaped */
    const char *producer;           /* the ProducerReference's address */
    const char *producer_xml;       /* the ProducerReference element, self-contained */
    const char *path;               /* identities of the brokers that it has been through, space-separated */
    const struct message_header *headers; /* in the publisher's order; a name may repeat */
    size_t header_count;
};

/* One of wsnd's own headers, to make a message with. Borrows both; `text` may be NULL. */
struct message_header message_own_header(const char *name, const char *text);

/* The first header of that name, or NULL. */
const struct message_header *message_find_header(const struct message_parts *parts, const char *name,
                                                 bool own);

/* The value of one of wsnd's own headers, or NULL. */
const char *message_own_text(const struct message_parts *parts, const char *name);

/* Embed it in your own struct. `freed` is called on the thread that drops the last reference, just before. */
struct message_watcher {
    void (*freed)(struct message_watcher *watcher);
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
    struct message_watcher *watcher;               /* may be NULL */
    _Atomic(struct buffer *) without_instructions; /* NULL until asked for; empty if it has none */
    size_t stored_size;
    char stored[];
};

/* Copies `parts`. `qos` may be NULL. `id` is that of a trusted stamp, shorter than MESSAGE_ID_SIZE, or NULL
 * for a message that starts here. */
struct message *message_new(const struct message_parts *parts, const struct message_qos *qos, const char *id);
struct message *message_ref(struct message *message);
struct message *message_ref_unless_freed(struct message *message); /* for its watcher; else NULL */
void message_unref(struct message *message);

/* What it counts for in quotas, queues and batches: all that is stored of it. One that wsnd 1.0 stored counts
 * for its payload, as its backlog rows do. */
size_t message_size(const struct message *message);

/* Settles `asked` into the values in force, and completes the stored form. For the core. */
void message_seal(struct message *message, int64_t now);

/* A published message as one queue is to treat it: a new reference, to a copy if it has other values. */
struct message *message_with_terms(struct message *message, int16_t priority, int64_t expires);

/* The payload as SOAP may carry it, without processing instructions. It is worked out once, and lives as long
 * as the message. */
const char *message_without_instructions(const struct message *message, size_t *size);

/* From the stored form; NULL when that is malformed. Its checksum is the store's to keep and to verify. */
struct message *message_decode(const void *data, size_t size);
