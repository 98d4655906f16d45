/* The HTTP/1.1 client. One serves the process; each loop has its own pool of connections in it, and an
 * exchange stays on the loop that started it. Redirects are never followed. */
#pragma once

#include "base/settings.h"
#include "net/egress.h"
#include "net/http/http.h"
#include "net/reactor.h"
#include "net/tls.h"
#include "net/url.h"

#include <sys/uio.h>

struct http_client;
struct http_exchange;

enum http_outcome {
    HTTP_ANSWERED,    /* with any status */
    HTTP_UNREACHABLE, /* nothing was sent: the name, connect, proxy or TLS handshake failed or timed out */
    HTTP_FAILED,      /* connected, then cut, timed out or not HTTP: the peer may have acted on the request */
    HTTP_DENIED,      /* the egress gate refused every address */
};

/* Valid only during the callback. */
struct http_response {
    enum http_outcome outcome;
    const char *problem; /* a sentence, unless answered; never holds the peer's bytes or our credentials */
    bool timed_out;
    bool broke_off; /* it failed in the middle of the body of a 2xx */
    int status;     /* 0 unless answered */
    const struct http_header *headers;
    size_t header_count;
    const char *body; /* with a NUL after it; never NULL */
    size_t body_size;
    bool truncated;      /* this is only the body's start: see `max_reply_size` and `one_way` */
    int64_t retry_after; /* the wait that Retry-After asks for, up to a day; 0 without one */
};

/* Zero-initialise it. Only the body's bytes and `tls` need outlive http_client_send(). */
struct http_call {
    const char *method; /* by default "POST" */
    const struct url *url;
    const char *content_type;
    const struct http_header *headers; /* control characters become spaces */
    size_t header_count;
    const struct iovec *body; /* the bytes are borrowed until `done` is called, or the exchange cancelled */
    size_t body_count;
    const char *user; /* for Basic; by default the URL's */
    const char *password;
    struct tls *tls; /* by default the client's */
    bool trusted;    /* the operator gave this address, so the egress gate does not apply */
    bool once;       /* never sent again: the peer would refuse its nonce the second time */
    bool one_way;    /* a 2xx status is the answer, even if the rest of the reply is broken or missing */
    bool sloppy;     /* the peer is a camera: its reply is read as sloppy.h describes */
    int64_t timeout; /* for the whole exchange; by default 30 s */
    size_t max_reply_size; /* by default `limits.max_body_size` */
    void (*done)(const struct http_response *response, void *context);
    void *context;
};

/* Borrows its arguments for its lifetime. With no `egress` every address passes. With no `tls`, https trusts
 * the system's authorities. Fails on a bad `egress.proxy`. */
struct http_client *http_client_new(struct reactor *reactor, const struct settings *settings,
                                    const struct egress *egress, struct tls *tls, struct error *error);

/* Reads a value of `egress.proxy`, as http_client_new() does. */
struct url *http_client_parse_proxy(const char *text, struct error *error);

/* What a call with no `tls` of its own uses. */
struct tls *http_client_tls(const struct http_client *client);

/* When the reactor has no threads. Cancels the exchanges that are left. */
void http_client_free(struct http_client *client);

/* On `loop`'s thread. `done` runs there exactly once, never inside this call, and ends the exchange's life.
 * A request that finds its pooled connection closed, with no byte of a reply, is sent once more on a new one.
 * A 2xx that comes before the whole request has been sent counts only once the rest has gone out too. */
struct http_exchange *http_client_send(struct http_client *client, struct loop *loop,
                                       const struct http_call *call);

/* Ends an exchange whose `done` has not been called, and now will not be. Accepts NULL. */
void http_exchange_cancel(struct http_exchange *exchange);

/* Whether it has a connection, and so waits for the peer rather than for the network. */
bool http_exchange_is_connected(const struct http_exchange *exchange);
