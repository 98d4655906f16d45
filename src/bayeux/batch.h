/* The messages of one request or WebSocket frame, read and checked as far as that needs no session.
 * Pure functions. */
#pragma once

#include "base/list.h"
#include "base/settings.h"
#include "json/span.h"

enum command_kind {
    COMMAND_HANDSHAKE,
    COMMAND_CONNECT,
    COMMAND_SUBSCRIBE,
    COMMAND_UNSUBSCRIBE,
    COMMAND_DISCONNECT,
    COMMAND_PUBLISH
};

/* One message from a client. The spans point into the batch's text. */
struct command {
    enum command_kind kind;
    struct span channel;
    struct span id;
    struct span client;
    struct span subscription;
    struct span data;
    struct span advice;
    struct span ext;
    struct span connection_types;
    struct span minimum_version;
    struct buffer payload; /* of a publish: `data` as XML */

    struct buffer reply; /* empty until it is answered: see reply.h */
    bool refused;

    /* For whoever carries it out. */
    struct exchange *exchange;
    struct list link;
};

struct batch {
    struct buffer text;
    struct command *commands;
    size_t count;
    struct span client; /* of the commands that are not yet refused; absent for a handshake */
};

/* Takes one message or an array of them, in UTF-8. A message that is wrong gets its refusal, and the others
 * stand. Fails if the whole is no JSON or over a limit. Call batch_fini() either way. */
bool batch_read(struct batch *batch, const char *data, size_t size, const struct settings *settings,
                struct error *error);
void batch_fini(struct batch *batch);

/* About the memory that it holds. */
size_t batch_weight(const struct batch *batch);
