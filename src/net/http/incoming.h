/* One request inside the server: how it is judged, and how its reply's head is written. Knows no sockets. */
#pragma once

#include "net/http/parser.h"
#include "net/http/server_private.h"

struct http_connection;

struct http_incoming {
    struct http_request request;
    struct list link; /* among the loop's spares */
    struct http_connection *connection;
    struct http_parser parser;
    const struct http_route *route;
    struct buffer reply_headers;
    size_t derived; /* what the handler has made from it: see http_request_charge() */
    bool owes_reply;
    bool compressed;
    bool expects_continue;
    void (*interrupt)(struct http_request *request, void *context);
    void *interrupt_context;
};

/* Both go through the loop's spares, so that a steady flow of requests allocates nothing. */
struct http_incoming *http_incoming_new(struct http_server_loop *per_loop,
                                        const struct http_listener *listener);
void http_incoming_free(struct http_server_loop *per_loop, struct http_incoming *incoming);
void http_incoming_free_spares(struct http_server_loop *per_loop);

/* Fills in the request's method, path, route and headers, as far as they have arrived. */
void http_incoming_describe(struct http_incoming *incoming);

/* Each returns 0 to go on, or the status with which to refuse. */
int http_incoming_check_head(struct http_incoming *incoming, const struct settings *settings,
                             struct error *error);
int http_incoming_finish_body(struct http_incoming *incoming, struct error *error);
int http_incoming_explain(const struct http_incoming *incoming, enum http_parse failure,
                          const struct settings *settings, struct error *error);

/* Its part of `limits.max_buffered_bytes`. An ordinary head is left out: `limits.max_connections` bounds
 * those. */
size_t http_incoming_size(const struct http_incoming *incoming);

/* Writes the reply's head in the loop's scratch buffer. Returns whether the body is to follow it. */
bool http_incoming_write_head(const struct http_incoming *incoming, struct http_server_loop *per_loop,
                              int status, const char *content_type, size_t size, bool closing);
