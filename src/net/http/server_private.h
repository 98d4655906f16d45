/* The inside of the HTTP server: what its listeners, connections and WebSockets share. */
#pragma once

#include "base/buffer.h"
#include "base/buffered.h"
#include "base/list.h"
#include "net/http/server.h"
#include "net/http/wire.h"
#include "net/listener.h"

/* The server's share of one loop. Only that loop's thread touches it. */
struct http_server_loop {
    struct loop *loop;
    const struct settings *settings;
    struct metrics *metrics;
    bool draining;
    struct list connections;
    struct list spare_requests;
    size_t spare_count;
    struct buffer scratch;
    int64_t date_second;
    char date[HTTP_DATE_SIZE];
};

enum http_stop {
    HTTP_STOP_GENTLY, /* finish what is in hand */
    HTTP_STOP_NOW,    /* close the socket */
    HTTP_STOP_FREE,   /* and wait for no handler */
};

/* A connection or a WebSocket: it counts against `limits.max_connections`, and is told of shutdown. */
struct http_inbound {
    struct list link;
    struct http_server_loop *per_loop;
    const struct http_listener *listener; /* NULL for a WebSocket */
    struct admission_ticket ticket;
    size_t charged; /* its part of `limits.max_buffered_bytes` */
    void (*stop)(struct http_inbound *inbound, enum http_stop how);
};

static inline void http_inbound_charge(struct http_inbound *inbound, size_t size)
{
    if (size != inbound->charged)
        metrics_add(inbound->per_loop->metrics, METRIC_HTTP_BUFFERED_BYTES,
                    (int64_t)size - (int64_t)inbound->charged);
    inbound->charged = size;
}

static inline bool http_server_loop_is_over_budget(const struct http_server_loop *per_loop)
{
    return buffered_is_full(per_loop->metrics, per_loop->settings);
}

static inline bool http_inbound_must_yield(const struct http_inbound *inbound)
{
    const struct http_server_loop *per_loop = inbound->per_loop;

    if (inbound->charged > BUFFERED_SMALL_SIZE)
        return buffered_is_tight(per_loop->metrics, per_loop->settings);
    return inbound->charged && http_server_loop_is_over_budget(per_loop);
}

static inline void http_inbound_leave(struct http_inbound *inbound)
{
    http_inbound_charge(inbound, 0);
    list_remove(&inbound->link);
    admission_leave(&inbound->ticket, inbound->per_loop->metrics);
}

/* NULL when none matches. */
const struct http_route *http_listener_find_route(const struct http_listener *listener, const char *path);

const char *http_listener_sloppy_start(const struct http_listener *listener); /* or NULL */

void http_connection_open(struct http_server_loop *per_loop, const struct http_listener *listener,
                          const struct listener_arrival *arrival);

/* Answers `request` with 101, and puts `successor` in its connection's place. Returns the stream, and in
 * `early` the bytes that followed the request. The request must not be abandoned. */
struct stream *http_connection_hand_over(struct http_request *request, struct http_inbound *successor,
                                         struct buffer *early);
