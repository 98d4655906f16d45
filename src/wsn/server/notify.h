/* Notify: from a call's envelope to the store, and the 202 that follows the commit. */
#pragma once

#include "core/publish.h"
#include "wsn/message_reader.h"
#include "wsn/server/request.h"

struct notify {
    struct notifications notifications;
    struct publication publication; /* the optional members are the caller's to set */

    /* Optional: told how it went, before the call is answered. `error` is NULL after a success. */
    void (*report)(struct notify *notify, const struct error *error);
    void *context;

    /* Its own. */
    struct call *call;
    char *idempotency_key;
};

/* Reads the messages of a Notify call. On failure it refuses the call and returns NULL. `camera` may be NULL.
 * Check the right to publish them, and then call one of the next two, which answer the call and free it. */
struct notify *notify_read(struct call *call, bool believe_stamps, const char *camera);
void notify_publish(struct notify *notify);
void notify_refuse(struct notify *notify, const struct error *error);

/* All of those steps, with the checks of the address that the call was sent to. With `bare`, the call is no
 * Notify: its element is the payload, and `bare` has the rest of the message. */
void notify_take(struct call *call, const struct message_parts *bare);
