/* An ONVIF property: an event that tells the state of something, which its topic, Source and Key name.
 *
 * Cameras also put a PropertyOperation on momentary events, such as a line crossing; those are no properties.
 * A detection is a property that tells of something seen or heard now: motion or a person, but not tampering,
 * a counter or a contact. Any thread. */
#pragma once

#include "core/message.h"

struct camera_property {
    char *key;   /* its identity as text */
    char *value; /* its Data as text */
    bool deleted;
    bool keyed;     /* it has a Key, as each tracked object does */
    bool detecting; /* a detection that is on */
    bool implied;   /* a detection that came with no PropertyOperation */
    bool momentary; /* it tells of a moment, whatever its PropertyOperation */
    bool restated;  /* its PropertyOperation is not Changed */
};

/* False, with nothing to finish, if the event is no property; the last two members are set even then. */
bool camera_property_read(struct camera_property *property, const struct message_parts *event);
void camera_property_fini(struct camera_property *property);

/* Whether an item with this name and value is on or off, and not a number or a text. */
bool camera_property_is_flag(const char *name, const char *value);

/* What the functions below need of the event. */
json_t *camera_property_to_json(const struct message_parts *event);

/* Each makes a message with the camera and producer of `origin`, or NULL from a damaged record. */
struct message *camera_property_initialized(const json_t *record, const struct message_parts *origin);

/* The detection, switched off at `now`, with the PropertyOperation `operation`. NULL for anything but a
 * detection that is on. */
struct message *camera_property_ended(const json_t *record, const struct message_parts *origin,
                                      const char *operation, int64_t now);
