/* The server's side of a WebSocket. It belongs to the loop of the request that it came from.
 *
 * Pings are answered, and a silent peer is pinged and then dropped. `limits.max_websocket_message` bounds
 * what comes in, and `limits.max_websocket_backlog` what waits to go out. */
#pragma once

#include "net/http/server.h"

struct websocket;

/* Neither runs inside a websocket_...() call. */
struct websocket_handler {
    /* A whole message, borrowed, with no NUL after it. A text message is valid UTF-8. */
    void (*message)(struct websocket *socket, const char *data, size_t size, void *context);

    /* Exactly once, whoever closed it. The socket is freed when this returns. */
    void (*closed)(struct websocket *socket, void *context);
};

/* Whether the request asks for an upgrade to WebSocket. */
bool websocket_is_requested(const struct http_request *request);

/* Answers the request: with 101, or, returning NULL, with the reason why not. The caller checks Origin first.
 * `handler` is borrowed. */
struct websocket *websocket_accept(struct http_request *request, const struct websocket_handler *handler,
                                   void *context);

/* Sends a copy of `text` as one message. False when the socket is closing, or the peer has fallen too far
 * behind, which closes it. */
bool websocket_send(struct websocket *socket, const char *text, size_t size);

/* Bytes sent that the peer has yet to take. */
size_t websocket_backlog(const struct websocket *socket);

/* Closes with a status such as 1000, after what was sent. No more messages arrive; `closed` follows. */
void websocket_close(struct websocket *socket, uint16_t status);
