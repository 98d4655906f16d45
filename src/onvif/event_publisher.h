/* Publishes a camera's events, and keeps the last state of each of its properties in the same commit.
 *
 * A replay must not overtake a change. So a node does one chore at a time, and each commit also rewrites the
 * camera's state record, on condition that no other node has; if one has, the chore is worked out again.
 *
 * A property is in doubt from the loss of the subscription until the camera mentions it again. One that is in
 * doubt is not replayed. */
#pragma once

#include "onvif/camera.h"
#include "soap/envelope.h"

struct event_publisher *event_publisher_new(const struct camera *camera);
void event_publisher_stop(
    struct event_publisher *ledger); /* on the camera's loop; chores fail from then on */
void event_publisher_free(struct event_publisher *ledger);

/* The chores. Any loop may ask, and `completion` may be NULL. They wait while the store is away. */

/* The NotificationMessages in a Notify or PullMessagesResponse, which is needed only during the call. One
 * that can never be published is left out and reported in the status, so that it holds up no others. */
void event_publisher_publish(struct event_publisher *ledger, const struct envelope *envelope,
                             struct completion *completion);

/* Sends every property, as Initialized, to one subscription. */
void event_publisher_replay(struct event_publisher *ledger, const char *subscription,
                            struct completion *completion);

void event_publisher_doubt(struct event_publisher *ledger);

/* Withdraws the properties that are still in doubt. */
void event_publisher_withdraw(struct event_publisher *ledger);

/* Whether any node has taken an event since the last event_publisher_doubt(). */
bool event_publisher_has_heard(const struct event_publisher *ledger);
