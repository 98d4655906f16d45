/* One bridge on the node that drives it: the connection to another make of broker, and the messages that
 * cross it. This is what a protocol sees of the code that all bridges share.
 *
 * The shared code dials, with TLS and back-off, and shows how the bridge fares. For each connection the
 * protocol makes a session, which turns bytes into calls of this header and back. A bridge, its session and
 * the queues of its subscriptions are all on one loop. No function here calls the protocol back. */
#pragma once

#include "bridge/definition.h"
#include "core/message.h"
#include "frontend/declared.h"

/* The properties that carry a message's id and path from one wsnd to another. */
#define BRIDGE_ID_PROPERTY "wsn_id"
#define BRIDGE_PATH_PROPERTY "wsn_path"

enum {
    BRIDGE_WINDOW = 1024 /* how many unacknowledged messages to invite from the far broker */
};

struct bridge;

enum bridge_ending {
    BRIDGE_LOST,     /* the connection has failed; nothing more can be written */
    BRIDGE_MOVING,   /* it will be back at once: its section has changed, or another node takes over */
    BRIDGE_STOPPING, /* this node stops */
    BRIDGE_REMOVED   /* its section is gone, so what it keeps at the far broker should go too */
};

struct bridge_protocol {
    const char *name;             /* of its sections and its sink: "mqtt" */
    struct url_scheme schemes[2]; /* plain, and with TLS */

    /* Reads the section's keys that definition.h does not, on the main thread, into `definition->options`.
     * Fails with section_blame(). `free_options` is called even then. */
    bool (*read)(struct bridge_definition *definition, const struct section *section,
                 const struct namespaces *prefixes, struct error *error);
    void (*free_options)(void *options); /* accepts NULL */

    /* Optional: declares further subscriptions than that of `send`, each as a `part` of `common`. */
    bool (*declare)(struct declarations *declarations, const struct declaration *common, struct error *error);

    /* The connection is made. Returns a session, which must soon call bridge_up() or bridge_fail(). */
    void *(*open)(struct bridge *bridge);
    void (*received)(void *session, const char *data, size_t size);

    /* bridge_next() may have more to give. */
    void (*send)(void *session);

    /* An arrival of this session is stored: published or, with a `refusal`, as a dead letter. Called in the
     * order of arrival. */
    void (*acknowledge)(void *session, uint64_t tag, const struct error *refusal);

    /* Optional: the end of a round of the calls above, before what was written goes out. */
    void (*flush)(void *session);

    /* Frees the session. Unless the connection is lost, what it writes now is still sent. */
    void (*close)(void *session, enum bridge_ending ending);
};

const struct bridge_definition *bridge_definition(const struct bridge *bridge);
const struct module_wiring *bridge_wiring(const struct bridge *bridge);
struct loop *bridge_loop(const struct bridge *bridge);
const struct namespaces *bridge_prefixes(struct bridge *bridge); /* valid until the next such call */

/* "wsnd" and 16 hexadecimal digits: its own for each store and bridge, and the same on every node. */
const char *bridge_client_id(const struct bridge *bridge);

/* The connection. */

void bridge_write(struct bridge *bridge, const void *data, size_t size); /* sent at the end of the round */
void bridge_wake(struct bridge *bridge); /* asks for a round with `send` and `flush`, as from a timer */
void bridge_up(struct bridge *bridge);   /* logged in and subscribed; bridge_next() gives nothing before */

/* Gives the connection up, and dials again later. The session is closed once the present call has returned.
 * The first cause counts; it is shown to operators, so it never holds the password. */
void bridge_fail(struct bridge *bridge, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same when the far broker has ended the connection. A message that it does that to time and again, with
 * nothing else in flight, becomes a dead letter. */
void bridge_dropped(struct bridge *bridge, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool bridge_has_failed(const struct bridge *bridge);

/* Whether reading is paused because too much waits for the store. The far side's silence then means nothing.
 */
bool bridge_is_paused(const struct bridge *bridge);

/* Bytes that were written and that the far side has yet to read. It costs a system call. */
size_t bridge_undelivered(const struct bridge *bridge);

/* Trouble that leaves the bridge up: its last error, and now and then a line in the log, after `words`. */
void bridge_warn(struct bridge *bridge, const char *words, const struct error *problem);

/* The way in. Each arrival gets exactly one bridge_take() or bridge_refuse(), and then one `acknowledge`
 * unless the session ends first. */

struct bridge_arrival {
    uint64_t tag;       /* the protocol's own */
    const char *origin; /* for the cause of a refusal: the far broker's topic or address, in UTF-8 */
    const char *topic;  /* a key; NULL only acknowledges it in its turn, and publishes nothing */
    const char *body;
    size_t size;
    const char *content_type; /* may be NULL */
    struct message_qos qos;

    /* The publisher's. BRIDGE_ID_PROPERTY and BRIDGE_PATH_PROPERTY are taken out here. */
    const struct message_header *headers;
    size_t header_count;
};

/* Publishes it, after those before it. What the broker will not take becomes a dead letter. Copies all. */
void bridge_take(struct bridge *bridge, const struct bridge_arrival *arrival);

/* Makes a dead letter of one that the protocol cannot read. Only `tag` and `origin` are required. */
void bridge_refuse(struct bridge *bridge, const struct bridge_arrival *arrival, const struct error *cause);

/* The way out. Take messages for as long as the far broker gives credit, and settle each when it has. */

struct bridge_departure {
    uint64_t ticket;         /* never 0 */
    const char *part;        /* of its subscription; NULL for that of `send` */
    struct message *message; /* the three are valid until the next bridge_next(), or the end of the round */
    const char *path;        /* for BRIDGE_PATH_PROPERTY; `message->id` is for BRIDGE_ID_PROPERTY */
};

/* The next message in order, or false. It passes over those that have expired. What
 * is unsettled when a connection ends is given again to the next. */
bool bridge_next(struct bridge *bridge, struct bridge_departure *departure);

/* `refusal` is NULL if the far broker has it. Otherwise the message can never be sent, and becomes a dead
 * letter with that cause; for a refusal that may pass, call bridge_fail(). Any order will do, and a ticket
 * that is no longer wanted is ignored. */
void bridge_settle(struct bridge *bridge, uint64_t ticket, const char *refusal);
