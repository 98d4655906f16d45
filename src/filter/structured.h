/* Structured events: the OMG Notification Service's shape of event, as wsdl/event.xsd describes it. */
#pragma once

#include "filter/event.h"

#define STRUCTURED_EVENT_NAMESPACE "urn:wsnd:event:1"

bool structured_event_is_quality(const char *name);

/* Takes one quality of service; the value is trimmed. Returning false, with `error` set, ends the reading. */
typedef bool quality_visit(const char *name, const char *value, void *context, struct error *error);

/* Visits those of Priority, StartTime, StopTime, Timeout and EventReliability that the variable header has.
 * It builds no document for a payload of another kind, or without that header. Fails if `visit` does. */
bool structured_event_qualities(struct event *event, quality_visit *visit, void *context,
                                struct error *error);

struct structured_field {
    const char *name;
    const char *value;
};

/* Zero-initialise it; every part is optional. */
struct structured_event {
    const char *domain_name;
    const char *type_name;
    const char *event_name;
    const struct structured_field *variable_header;
    size_t variable_header_count;
    const struct structured_field *filterable_data;
    size_t filterable_data_count;
    const char *body; /* XML content, written as it is */
};

/* Appends a self-contained payload. */
void structured_event_write(const struct structured_event *event, struct buffer *output);
