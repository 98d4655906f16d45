/* One batch, from its arrival until it is answered.
 *
 * It starts and ends on its transport's loop. In between it belongs to its session's loop, where
 * exchange_settle() is called once for each command that was not refused at reading. */
#pragma once

#include "auth/login.h"
#include "bayeux/batch.h"
#include "bayeux/bayeux_private.h"

struct exchange;

struct transport {
    /* The last call: `text` is a JSON array. */
    void (*answer)(struct exchange *exchange, const char *text, size_t size);

    /* Optional. Sends deliveries while their connect stays held, or returns false if the peer is behind. */
    bool (*stream)(struct exchange *exchange, const char *text, size_t size);
};

struct exchange {
    /* The transport's. */
    struct batch batch;
    const struct transport *transport;
    void *context;
    struct list link;
    size_t weight;
    struct login_request credentials; /* what the connection offers; needed only during exchange_start() */

    /* For the transport's answer. */
    bool wants_http_login; /* a handshake failed, which HTTP credentials could mend */

    /* The session's. */
    struct session *holder;   /* while it holds a connect of this exchange */
    struct buffer deliveries; /* JSON messages, each with a comma after it */
    bool may_stream;          /* the connect could go on waiting after these deliveries */
    uint64_t connect_number;  /* among the session's connects; 0 until it has been held */
    int64_t connect_deadline;

    /* Its own. */
    struct bayeux_loop *origin;
    struct bayeux_loop *home;
    size_t unsettled;
    atomic_bool abandoned;
    atomic_uint references;
    struct task task;
    struct task abandonment;
};

/* Fill its batch, and then start it or unref it. */
struct exchange *exchange_new(struct bayeux *bayeux, struct loop *loop, const struct transport *transport,
                              void *context);
void exchange_unref(struct exchange *exchange);

/* Takes the reference. The answer comes later, never inside this call. */
void exchange_start(struct exchange *exchange);

/* In place of that: answers each command with `error`. */
void exchange_refuse(struct exchange *exchange, const struct error *error);

/* For a transport whose peer has gone, before the answer: a held connect is answered at once, and empty. */
void exchange_abandon(struct exchange *exchange);

/* Ends a command: with `error`, or for NULL with the reply that it has, or else with plain success. */
void exchange_settle(struct command *command, const struct error *error);
