/* Notify: from a call's envelope to the store, and the 202 that follows the commit. */
#pragma once

#include "wsn/message_reader.h"
#include "wsn/server/request.h"

/* Reads the messages, makes the checks of the address that the call was sent to, publishes and answers. With
 * `bare`, the call is no Notify: its element is the payload, and `bare` has the rest of the message. */
void notify_take(struct call *call, const struct message_parts *bare);
