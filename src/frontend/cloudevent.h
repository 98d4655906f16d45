/* Messages as CloudEvents 1.0, in its JSON format and its HTTP binding. Any thread. */
#pragma once

#include "frontend/body.h"
#include "net/http/http.h"
#include "json/span.h"

#define CLOUDEVENT_TYPE "application/cloudevents+json"
#define CLOUDEVENT_BATCH_TYPE "application/cloudevents-batch+json"

/* Appends one event. `subject` may be NULL; `broker` is the source of a message that has no producer. */
void cloudevent_write(struct buffer *output, const struct message *message, const char *subject,
                      const char *broker);

/* These make a message as message_from_body() does. The event's data is the body, its source the producer,
 * and its attributes are the publisher's headers, in place of those in `composition`. They also fail as
 * ERROR_INVALID, for what is no CloudEvent. The first reads an event in JSON; the second the ce- headers of
 * one whose data is the composition's body. */
struct message *cloudevent_read(struct span event, const struct composition *composition,
                                struct error *error);
struct message *cloudevent_read_binary(const struct http_header *headers, size_t count,
                                       const struct composition *composition, struct error *error);
