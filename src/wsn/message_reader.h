/* Reads NotificationMessage elements, of any generation, into the core's messages: those of a Notify, and
 * those in the reply to a pull. Nothing here judges who may publish. Any thread. */
#pragma once

#include "core/message.h"
#include "soap/envelope.h"
#include "soap/leniency.h"

enum {
    NOTIFICATION_MAX_ACTION_SIZE = 2048 /* it goes into an HTTP header of each raw delivery */
};

struct message_reader_rules {
    const struct settings *settings;
    struct prefixes *prefixes; /* may be NULL */
    struct leniency *leniency; /* may be NULL */
    const char *identity;      /* broker_identity() */
    bool trust_stamps;         /* else Info counts only to show where the message has been */
    const char *camera;        /* the name of the camera that sent them, or NULL */

    /* Optional: told of each message that cannot be read, which is then left out instead of failing all. */
    void (*skip)(void *context, const struct error *error);
    void *context;
};

/* Zero-initialise it. */
struct notifications {
    struct message **messages;
    size_t count;
    bool idempotent; /* the Delivery header says so */
};

/* An `is_opaque` for the scan of anything that holds NotificationMessages. */
bool message_reader_is_payload(const struct xml_element *element, void *context);

/* Reads all messages in the envelope's operation element, with their Info and the Delivery header.
 * There may be none. Call notifications_fini() even after a failure. */
bool message_reader_read(struct notifications *notifications, const struct envelope *envelope,
                         const struct message_reader_rules *rules, struct error *error);

/* In its place: takes the operation element itself as the one message's payload, and the rest from `parts`.
 */
bool message_reader_read_bare(struct notifications *notifications, const struct envelope *envelope,
                              const struct message_parts *parts, const struct message_reader_rules *rules,
                              struct error *error);
void notifications_fini(struct notifications *notifications);

/* The steps of that, for a front end that takes bare events. */

/* Reads the Delivery header, if there is one, into the zeroed `qos` and `idempotent`. */
bool message_reader_read_delivery(const struct envelope *envelope, struct message_qos *qos, bool *idempotent,
                                  struct error *error);

/* Makes a message of `parts`. What a trusted `info` (may be NULL) says wins over `qos`. */
struct message *message_reader_stamp(const struct message_parts *parts, const struct message_qos *qos,
                                     const struct xml_element *info, const struct message_reader_rules *rules,
                                     struct error *error);
