/* The HTTP/1.1 server. A handler gets a whole request on the loop that owns its connection, and answers it
 * exactly once, then or later, on that loop. Connections are dealt to the reactor's loops in turn. */
#pragma once

#include "base/metrics.h"
#include "base/settings.h"
#include "net/address.h"
#include "net/http/http.h"
#include "net/reactor.h"
#include "net/tls.h"

struct http_server;
struct http_listener;

/* It and all that it points to stay valid, for any thread to read, until it is answered. */
struct http_request {
    struct loop *loop;
    const struct http_listener *listener;
    const char *method; /* "GET"; a HEAD request also says "GET", and its reply's body is left out */
    bool is_head;
    const char *path;                  /* still percent-encoded */
    const char *rest;                  /* the end of `path`, after the route's prefix */
    const char *query;                 /* after the "?", still encoded; NULL without one */
    const struct http_header *headers; /* values are trimmed */
    size_t header_count;
    const char *body; /* joined and inflated, with a NUL after it; never NULL */
    size_t body_size;
    bool secure;
    const char *peer;                /* the client's IP address */
    const char *certificate_name;    /* the common name of its verified certificate, or NULL */
    const char *certificate_subject; /* likewise the whole subject: see net/subject.h */
};

struct http_route {
    /* The longest match wins. "/wsn" matches "/wsn" and "/wsn/...", not "/wsnx"; "/" matches all. */
    const char *prefix;
    void (*handle)(struct http_request *request, void *context);

    /* Optional: words the server's own refusal (400, 403, 408, 413, 415, 417, 431, 503), which is otherwise
     * plain text. It must answer before it returns. The request has no body, and perhaps not all its headers.
     */
    void (*refuse)(struct http_request *request, int status, const struct error *error, void *context);
    void *context;
};

/* Borrows its arguments for its lifetime. */
struct http_server *http_server_new(struct reactor *reactor, const struct settings *settings,
                                    struct metrics *metrics);

/* Stops accepting, interrupts long polls, closes WebSockets and idle connections, and waits up to `timeout`
 * for the other requests to be answered; then closes the rest. Returns whether none was cut short.
 * Blocks; not from a loop. */
bool http_server_drain(struct http_server *server, int64_t timeout);

/* When the reactor has no threads. Frees the listeners, and any request still unanswered. */
void http_server_free(struct http_server *server);

/* Binds "HOST:PORT"; with port 0 the system picks. `tls` is borrowed, and NULL for plain HTTP. Add routes,
 * then start it. These three calls, and the two above, are for one thread at a time, not a loop's. */
struct http_listener *http_server_listen(struct http_server *server, const char *address, struct tls *tls,
                                         struct error *error);
void http_listener_route(struct http_listener *listener, const struct http_route *route); /* copied */
void http_listener_start(struct http_listener *listener);

/* For a port that comes and goes while the loops turn: on loop 0, where it may also be bound and given its
 * routes. Closing frees the address at once, and cuts the port's connections; it must have no WebSockets.
 * Once no handler has a request of it any more, it is freed and `closed` is posted to loop 0. */
void http_listener_open(struct http_listener *listener);
void http_listener_close(struct http_listener *listener, struct task *closed);

/* Before it starts: requests that begin with the constant `start`, such as "POST /n/", are a camera's, and
 * are read as sloppy.h describes. */
void http_listener_allow_sloppy(struct http_listener *listener, const char *start);

uint16_t http_listener_port(const struct http_listener *listener);
bool http_listener_is_loopback(const struct http_listener *listener);
const char *http_listener_url(const struct http_listener *listener); /* "http://127.0.0.1:8420", as bound */

const char *http_request_header(const struct http_request *request, const char *name);

/* For a long poll: `interrupt` runs at most once, never inside this call, when the peer goes away or the
 * server drains. The request must still be answered, there or later. */
void http_request_on_interrupt(struct http_request *request,
                               void (*interrupt)(struct http_request *request, void *context), void *context);

/* Counts `size` bytes that were made from the request, such as its parsed form, in
 * `limits.max_buffered_bytes` until it is answered. Fails with ERROR_UNAVAILABLE when there is no room: then
 * refuse the request. */
bool http_request_charge(struct http_request *request, size_t size, struct error *error);

/* For a reply that cannot be asked for again, such as the messages of a pull: it is sent even while
 * `limits.max_buffered_bytes` is used up. The caller has seen to its room, as broker_pull() does. */
void http_request_owe_reply(struct http_request *request);

/* Whether the peer has closed its side, so that a reply will probably not be read. */
bool http_request_is_abandoned(const struct http_request *request);

/* Adds a header to the coming reply. Control characters become spaces, so no value can add a line.
 * Content-Length, Connection and Date are the server's. */
void http_reply_header(struct http_request *request, const char *name, const char *value);

/* Answers, and ends the request's life. Copies what it cannot send at once, and runs no callback.
 * `content_type` may be NULL. While `limits.max_buffered_bytes` is used up, a large reply that is not owed
 * becomes a 503. */
void http_reply(struct http_request *request, int status, const char *content_type, const void *body,
                size_t size);

/* Answers with one line of plain text. */
void http_reply_text(struct http_request *request, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For a port of another protocol that shares the limits on connections. Draining closes it too. */
struct listener_group *http_server_listeners(const struct http_server *server);
