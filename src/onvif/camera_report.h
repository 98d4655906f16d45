/* What an operator is shown of one camera. It is all read from records, so any node can tell. Any thread. */
#pragma once

#include "core/message.h"
#include "onvif/camera.h"

/* The camera's RECORD_CAMERA_EVENTS as it is after these: a summary of each of its last events, the oldest
 * first. NULL if there are no new ones. The caller releases it. */
json_t *camera_report_note_events(const struct camera *camera, struct message *const *events, size_t count);

/* {"device", "topics", "properties", "last_events"}, as docs/api.md describes them. It may take a while. */
json_t *camera_report(struct broker *broker, const char *name);
