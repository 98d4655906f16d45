/* Publishes a camera's events, and keeps the last state of each of its properties in the same commit.
 *
 * A replay must not overtake a change. So a node does one chore at a time, and each commit also rewrites the
 * camera's state record, on condition that no other node has; if one has, the chore is worked out again. */
#pragma once

#include "onvif/camera.h"
#include "onvif/event_reader.h"

struct event_publisher *event_publisher_new(const struct camera *camera);
void event_publisher_free(struct event_publisher *ledger);

/* On the camera's loop. Between the two it applies `auto_off`; after them chores fail. */
void event_publisher_start(struct event_publisher *ledger);
void event_publisher_stop(struct event_publisher *ledger);
bool event_publisher_is_idle(const struct event_publisher *ledger);

/* The chores. Any loop may ask, and `completion` may be NULL. They wait while the store is away. */

/* Publishes any number of events, in parts, and leaves `events` zeroed. One that can never be published is
 * left out, so that it holds up no others; the status tells of it, and of those that are lost already. */
void event_publisher_publish_take(struct event_publisher *ledger, struct camera_events *events,
                                  struct completion *completion);

/* Sends every property, as Initialized, to one subscription. */
void event_publisher_replay(struct event_publisher *ledger, const char *subscription,
                            struct completion *completion);

void event_publisher_doubt(struct event_publisher *ledger);

/* Forgets the properties that are still in doubt, and ends the detections among them that were on. */
void event_publisher_withdraw(struct event_publisher *ledger);
