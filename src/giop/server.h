/* The server's side of IIOP: GIOP 1.0 to 1.2 on one port. It knows no objects: every request, `_is_a` and
 * `_non_existent` too, goes to one handler, in the order of its connection.
 *
 * A message may have `limits.max_body_size` bytes. A connection is not read while it has many unanswered
 * requests, or many bytes in those or in replies that its peer has not taken; nor until a oneway has been
 * answered. */
#pragma once

#include "giop/exception.h"
#include "net/listener.h"

struct giop_server;

/* It belongs to `loop`, and is valid with all that it points to until it is answered. Answer each exactly
 * once, on that loop, inside the handler or later: also a oneway, and one whose caller has gone. */
struct giop_request {
    struct loop *loop;
    struct address peer;
    const char *peer_name;    /* in the caller's verified certificate; NULL without one */
    const char *peer_subject; /* likewise */
    const char *key;          /* of the object; a NUL follows it */
    size_t key_size;
    const char *operation;
    const char *paths; /* from GIOP_CONTEXT_PATHS, or NULL */
    bool oneway;
    struct cdr_reader arguments;
    struct cdr_writer results; /* in the caller's format */
};

struct giop_server_options {
    const char *address; /* "HOST:PORT" */
    struct tls *tls;     /* borrowed; NULL for none */
    void (*handle)(struct giop_request *request, void *context);
    void *context;

    /* Those with which it shares the limits on connections: http_server_listeners(). NULL for limits of its
     * own. */
    struct listener_group *listeners;
};

/* A LocateRequest is always answered with OBJECT_HERE, which tells nothing of the keys that exist: the
 * request that follows gets OBJECT_NOT_EXIST from the handler. Borrows its first three arguments for its
 * lifetime. */
struct giop_server *giop_server_new(struct reactor *reactor, const struct settings *settings,
                                    struct metrics *metrics, const struct giop_server_options *options,
                                    struct error *error);
const struct listener *giop_server_listener(const struct giop_server *server);
int64_t giop_server_connections(const struct giop_server *server); /* how many are open; any thread */

/* These three are not for a loop's thread. */
void giop_server_start(struct giop_server *server);

/* Closes the port, takes no more requests, cancels those that are parked, and waits up to `timeout` for the
 * others. Each connection ends with CloseConnection once its requests are answered. */
void giop_server_stop(struct giop_server *server, int64_t timeout);

/* When the reactor has no threads. Frees the requests that were never answered. */
void giop_server_free(struct giop_server *server);

/* Answers with `results`; or, if writing those has failed, with the system exception for that. */
void giop_reply(struct giop_request *request);

/* A user exception: begin, write its members to `results`, and answer with giop_reply(). */
void giop_begin_exception(struct giop_request *request, const char *id);

/* `reason`, which may be NULL, goes along as an ExceptionDetailMessage, which Java's ORBs show. */
void giop_reply_exception(struct giop_request *request, enum giop_exception exception,
                          enum giop_completion completion, const char *reason);

/* If reading the arguments has failed, answers with the exception for that and returns true. */
bool giop_reject_arguments(struct giop_request *request);

/* For a request that may wait without end, such as a pull: it no longer holds up its connection. `cancelled`
 * runs at most once, never inside a giop_reply...() call, when the caller cancels or goes or the server
 * stops; the request must still be answered. False if that has happened already, or if too many are parked.
 */
bool giop_park(struct giop_request *request, void (*cancelled)(void *context), void *context);
