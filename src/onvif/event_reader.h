/* Reads the events in a camera's Notify or PullMessagesResponse. A camera is held to no schema: all that is
 * needed of a NotificationMessage is a payload. Any thread. */
#pragma once

#include "core/message.h"
#include "frontend/prefixes.h"
#include "xml/tree.h"

/* Zero-initialise it. */
struct camera_events {
    struct message **messages; /* with a payload, and a topic if the camera gave one */
    size_t count;
    size_t capacity;
    size_t size;                 /* of the payloads together */
    struct namespaces *prefixes; /* that the topics were spelt with */
    size_t lost;
    struct error cause; /* of the last that was lost */
};

/* `known`, which may be NULL, has the prefixes that a topic may use without declaring them. */
void event_reader_read(struct camera_events *events, const struct xml_element *operation,
                       struct prefixes *known);

/* Counts one event, or a whole document of them, as lost. */
void camera_events_lose(struct camera_events *events, const struct error *cause);
void camera_events_fini(struct camera_events *events);
