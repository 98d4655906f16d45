/* What a handler returns for one message, and the result that the core is given for it. Any thread. */
#pragma once

#include "core/handler.h"
#include "frontend/body.h"
#include "frontend/module.h"

struct handler_definition;

/* It borrows its strings. Zeroed, it drops the message. */
struct handler_reply {
    struct body body;    /* with a NUL after it */
    bool is_unchanged;   /* in place of a body */
    const char *channel; /* of the topic that it reroutes to; or NULL */
    const char *failure; /* in place of all those */
};

/* The work is linear in the size of the body. */
struct handler_result handler_reply_read(const struct handler_reply *reply,
                                         const struct handler_definition *definition,
                                         struct message *original, const struct settings *settings,
                                         const struct namespaces *prefixes);
