/* Writes a message as a NotificationMessage, and its Info: for Notify, and for the reply to a pull.
 * The text is for a place where "wsnt" and "wsa" are bound as the form says, and no default namespace is. */
#pragma once

#include "core/message.h"
#include "soap/reference.h"
#include "wsn/version.h"

struct message_writer_form {
    const struct wsn_version *version;
    enum addressing_version addressing;
    enum topic_dialect dialect; /* for the Topic, if it can name it; otherwise Concrete is used */
    const char *subscription;   /* the address for SubscriptionReference, or NULL */
};

void message_writer_write(struct buffer *output, const struct message *message,
                          const struct message_writer_form *form);

/* Its two halves, for a writer that puts the payload between them without copying it. */
void message_writer_head(struct buffer *output, const struct message *message,
                         const struct message_writer_form *form);
#define HOLDER_TAIL "</wsnt:Message></wsnt:NotificationMessage>"

/* The Topic alone, of a message that has one. */
void message_writer_topic(struct buffer *output, const struct message_parts *parts,
                          const struct message_writer_form *form);

/* Self-contained. `identity` is broker_identity(), which goes at the end of the path; NULL outside a broker.
 * `room` is that of message_headers.h, or 0. */
void message_writer_info(struct buffer *output, const struct message *message, const char *identity,
                         int64_t room);

/* A self-contained ProducerReference, in the spelling that message_writer_write() can copy without parsing
 * it. */
void message_writer_producer(struct buffer *output, const struct reference *producer,
                             const struct wsn_version *version, enum addressing_version addressing);
