/* /meta/subscribe and /meta/unsubscribe: each channel of a session is one subscription. */
#pragma once

#include "bayeux/session.h"

/* All the channels of the command, or none. One that the session has keeps its messages, and takes the new
 * filter. */
void subscribe_start(struct session *session, struct command *command);
void subscribe_cancel(struct session *session, struct command *command);

/* The core has ended a subscription of a session in memory. */
void subscribe_ended(struct session *session, const struct resource *subscription, enum end_reason reason);

void subscribe_fini(struct session *session);
