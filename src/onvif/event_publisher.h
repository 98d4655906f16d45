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

struct ledger *ledger_new(const struct camera *camera);
void ledger_stop(struct ledger *ledger); /* on the camera's loop; chores fail from then on */
void ledger_free(struct ledger *ledger);

/* The chores. Any loop may ask, and `completion` may be NULL. They wait while the store is away. */

/* The NotificationMessages in a Notify or PullMessagesResponse, which is needed only during the call. One
 * that can never be published is left out and reported in the status, so that it holds up no others. */
void ledger_publish(struct ledger *ledger, const struct envelope *envelope, struct completion *completion);

/* Sends every property, as Initialized, to one subscription. */
void ledger_replay(struct ledger *ledger, const char *subscription, struct completion *completion);

void ledger_doubt(struct ledger *ledger);

/* Withdraws the properties that are still in doubt. */
void ledger_withdraw(struct ledger *ledger);

/* Whether any node has taken an event since the last ledger_doubt(). */
bool ledger_has_heard(const struct ledger *ledger);
