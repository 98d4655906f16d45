/* An ONVIF property: an event that tells the state of something, which its topic, Source and Key name.
 * Any thread. */
#pragma once

#include "core/message.h"

/* Its identity as text, for free(); NULL if the event is no property. */
char *property_key(const struct message_parts *event, bool *deleted);

/* What property_initialized() and property_withdrawn() need of the event. */
json_t *property_to_json(const struct message_parts *event);

/* Each makes a message with the camera and producer of `origin`, or NULL from a damaged record.
 * A withdrawn property is Deleted at `now` and also switched off, since most clients read only the value. */
struct message *property_initialized(const json_t *property, const struct message_parts *origin);
struct message *property_withdrawn(const json_t *property, const struct message_parts *origin, int64_t now);
