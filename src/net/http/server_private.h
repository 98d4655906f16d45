/* The inside of the HTTP server: what its listeners, connections and WebSockets share. */
#pragma once

#include "base/buffer.h"
#include "base/buffered.h"
#include "base/list.h"
#include "net/http/server.h"
#include "net/http/wire.h"
#include "net/listener.h"

/* The server's share of one loop. Only that loop's thread touches it. */
struct http_site {
    struct loop *loop;
    const struct settings *settings;
    struct metrics *metrics;
    bool draining;
    struct list tenants;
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
struct http_tenant {
    struct list link;
    struct http_site *site;
    size_t charged; /* its part of `limits.max_buffered_bytes` */
    void (*stop)(struct http_tenant *tenant, enum http_stop how);
};

static inline void http_tenant_charge(struct http_tenant *tenant, size_t size)
{
    if (size != tenant->charged)
        metrics_add(tenant->site->metrics, METRIC_HTTP_BUFFERED_BYTES,
                    (int64_t)size - (int64_t)tenant->charged);
    tenant->charged = size;
}

static inline bool http_site_is_over_budget(const struct http_site *site)
{
    return buffered_is_full(site->metrics, site->settings);
}

static inline bool http_tenant_must_yield(const struct http_tenant *tenant)
{
    const struct http_site *site = tenant->site;

    if (tenant->charged > BUFFERED_SMALL_SIZE)
        return buffered_is_tight(site->metrics, site->settings);
    return tenant->charged && http_site_is_over_budget(site);
}

static inline void http_tenant_leave(struct http_tenant *tenant)
{
    http_tenant_charge(tenant, 0);
    list_remove(&tenant->link);
    listener_count_closed(tenant->site->metrics);
}

/* NULL when none matches. */
const struct http_route *http_listener_find_route(const struct http_listener *listener, const char *path);

const char *http_listener_sloppy_start(const struct http_listener *listener); /* or NULL */

void http_connection_open(struct http_site *site, const struct http_listener *listener,
                          const struct listener_arrival *arrival);

/* Answers `request` with 101, and makes `heir` a tenant in its connection's place. Returns the stream, and in
 * `early` the bytes that followed the request. The request must not be abandoned. */
struct stream *http_connection_hand_over(struct http_request *request, struct http_tenant *heir,
                                         struct buffer *early);
