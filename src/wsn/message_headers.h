/* What a message has beside its XML, as the children of its Info: the publisher's headers, and a body that is
 * JSON or other bytes. That is how those cross a link. Any thread.
 *
 * The own bytes of JSON or of a CORBA event say again what the payload says, and may double a message's size.
 * So they go only to a reader that has said how much `room` it has, and only if the message then fits in
 * that. */
#pragma once

#include "base/settings.h"
#include "core/message.h"
#include "xml/tree.h"

/* Appends the children, for a place where "fed" is bound. Most messages have none. */
void message_headers_write(struct buffer *output, const struct message *message, int64_t room);

/* The child of Subscribe or GetMessages that says it. There is none for a room of 0. */
void message_headers_write_room(struct buffer *output, int64_t room);
bool message_headers_read_room(const struct xml_element *operation, int64_t *room, struct error *error);

/* As message_new(), with what the children of a trusted `info` add to `parts`. Where they give the body, the
 * payload is made from that again, so the two cannot disagree. */
struct message *message_headers_read(const struct xml_element *info, const struct message_parts *parts,
                                     const struct message_qos *qos, const char *id,
                                     const struct settings *settings, struct error *error);

/* Appends a JSON publisher's own bytes, unchecked. False if `info`, which may be NULL, has none. */
bool message_headers_json(struct buffer *output, const struct xml_element *info);
