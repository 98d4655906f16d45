/* The client's side of IIOP. One serves the process; each loop keeps its own connections in it, each of which
 * carries one call at a time. It tries a reference's addresses in turn, follows LOCATION_FORWARD, and asks
 * the egress gate before every connect. */
#pragma once

#include "base/settings.h"
#include "giop/exception.h"
#include "giop/ior.h"
#include "net/egress.h"
#include "net/reactor.h"
#include "net/tls.h"

struct giop_client;
struct giop_exchange;

enum giop_outcome {
    GIOP_RETURNED, /* for a oneway: it has been written */
    GIOP_USER_EXCEPTION,
    GIOP_SYSTEM_EXCEPTION,
    GIOP_UNREACHABLE, /* nothing was sent: the name, the connect or the TLS handshake failed or timed out */
    GIOP_FAILED,      /* connected, then cut, timed out or not GIOP: the peer may have acted on the call */
    GIOP_DENIED,      /* the egress gate refused the address */
};

/* Valid only during the callback. */
struct giop_response {
    enum giop_outcome outcome;
    const char *problem;      /* a sentence, unless it returned. Of the peer's text, only an exception's id */
    const char *exception_id; /* of either kind of exception; otherwise "" */
    enum giop_exception exception; /* of a system exception */
    struct cdr_reader results;     /* or the members of a user exception */
};

/* Zero-initialise it. Nothing but `tls` need outlive giop_client_call(). */
struct giop_call {
    const struct ior *target;
    const char *operation;

    /* They are sent unread, so the call has their GIOP version, byte order, code set and alignment. Write new
     * ones in ior_format(target). With no bytes, their format does not count. */
    struct cdr_slice arguments;
    const char *paths; /* for GIOP_CONTEXT_PATHS; may be NULL */
    bool oneway;
    bool is_poll;    /* see giop_client_end_polls() */
    bool trusted;    /* the operator gave this reference, so the gate applies only to where it forwards */
    struct tls *tls; /* by default the client's */
    int64_t timeout; /* for the whole exchange; by default 30 s */
    void (*done)(struct giop_response *response, void *context);
    void *context;
};

/* Borrows its arguments for its lifetime. With no `egress` every address passes; with no `tls`, none that
 * needs TLS can be called. */
struct giop_client *giop_client_new(struct reactor *reactor, const struct settings *settings,
                                    const struct egress *egress, struct tls *tls);

/* When the reactor has no threads. Cancels the exchanges that are left. */
void giop_client_free(struct giop_client *client);

/* On `loop`'s thread. `done` runs there exactly once, never inside this call, and ends the exchange's life.
 * A call that finds its kept connection closed, or gets CloseConnection, is sent again on a new one. */
struct giop_exchange *giop_client_call(struct giop_client *client, struct loop *loop,
                                       const struct giop_call *call);

/* Ends an exchange whose `done` has not been called, and now will not be. Accepts NULL. */
void giop_exchange_cancel(struct giop_exchange *exchange);

/* On `loop`'s thread. Its polls, later ones too, time out `wait` from now. */
void giop_client_end_polls(struct giop_client *client, struct loop *loop, int64_t wait);

/* Whether it has a connection, and so waits for the peer rather than for the network. */
bool giop_exchange_is_connected(const struct giop_exchange *exchange);

/* An early answer from the gate: judges literal addresses, and passes names. Fails with ERROR_FORBIDDEN if no
 * address passes, and with ERROR_INVALID for nil or a reference without an IIOP address. */
bool giop_client_check(const struct giop_client *client, const struct ior *target, struct error *error);
