/* Accepts TCP connections for any protocol: binds, applies net/admission.h, deals the sockets to the
 * reactor's loops in turn, and hands each over as a stream. Loop 0 accepts for all.
 *
 * Unless it says otherwise, a call is for one thread at a time, and not a loop's. */
#pragma once

#include "base/metrics.h"
#include "base/settings.h"
#include "net/admission.h"
#include "net/reactor.h"
#include "net/stream.h"

/* The listeners of one server. The limits on connections are over all of them. */
struct listener_group;
struct listener;

struct listener_arrival {
    struct loop *loop;
    struct stream *stream;
    struct address peer;
    bool secure; /* a TLS handshake has begun, and the stream's `opened` follows it */
    struct admission_ticket ticket;
};

/* Runs on the arrival's loop, and takes the stream: it sets a handler, or closes it. Either way it calls
 * admission_leave() once the connection is over. */
typedef void listener_handler(const struct listener_arrival *arrival, void *context);

/* Borrows its arguments for its lifetime. */
struct listener_group *listener_group_new(struct reactor *reactor, const struct settings *settings,
                                          struct metrics *metrics);

/* On loop 0: closes the ports. Connections that are on their way to another loop still arrive. */
void listener_group_close(struct listener_group *group);

/* After that, when the reactor has no threads. Frees its listeners. */
void listener_group_free(struct listener_group *group);

struct listener_options {
    const char *address;     /* "HOST:PORT"; with port 0 the system picks */
    const char *scheme;      /* for its URL */
    struct tls *tls;         /* borrowed; NULL for none */
    struct metrics *metrics; /* where its connections are counted; by default the group's */
    listener_handler *handle;
    void *context;
};

/* Connections wait until it is started. */
struct listener *listener_bind(struct listener_group *group, const struct listener_options *options,
                               struct error *error);
void listener_start(struct listener *listener);

/* For a port that comes and goes while the loops turn. On loop 0, where it may also be bound. After closing,
 * connections that are on their way to another loop still arrive; free it once they have. */
void listener_open(struct listener *listener);
void listener_close(struct listener *listener);
void listener_free(struct listener *listener);

/* The rest is for any thread. */

/* Whether `address` could be bound at this moment. May block. */
bool listener_probe(const char *address, struct error *error);

uint16_t listener_port(const struct listener *listener);
bool listener_is_loopback(const struct listener *listener);
const char *listener_url(const struct listener *listener); /* "http://127.0.0.1:8420", as bound */
