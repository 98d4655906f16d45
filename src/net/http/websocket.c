#include "net/http/websocket.h"

#include "base/text.h"
#include "net/http/server_private.h"
#include "net/revocation.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <wslay/wslay.h>

#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    KEY_SIZE = 24,
    CODE_TRY_LATER = 1013,
    MOST_BACKLOG_OVER_BUDGET = 2 * BUFFERED_SMALL_SIZE,
    FRAME_OVERHEAD = 64, /* what wslay spends on keeping one */
    CLOSE_TIMEOUT = 1000 /* for the peer to answer our close */
};

/* wslay reads and writes frames, but never touches the socket: it is fed from `input`. */
struct websocket {
    struct http_inbound inbound;
    struct stream *stream;
    wslay_event_context_ptr frames;
    const struct websocket_handler *handler;
    void *context;
    struct timer timer;
    struct buffer early; /* what came with the handshake */
    const char *input;
    size_t input_size;
    uint64_t checked_revocations; /* their generation */
    size_t gathered;              /* memory that an unfinished message holds */
    size_t largest;               /* message since the backlog was last empty */
    bool heard;                   /* since the timer started */
    bool pinged;                  /* and not heard since */
    bool closing;                 /* our close is sent, or waits in the backlog */
    bool finished;                /* and our side is shut */
    bool dropped;                 /* the timer frees it */
};

static void destroy(struct websocket *socket)
{
    socket->dropped = true;
    socket->handler->closed(socket, socket->context);
    timer_stop(socket->inbound.per_loop->loop, &socket->timer);
    stream_close(socket->stream);
    http_inbound_leave(&socket->inbound);
    wslay_event_context_free(socket->frames);
    buffer_fini(&socket->early);
    free(socket);
}

static void drop(struct websocket *socket)
{
    socket->dropped = true;
    timer_start(socket->inbound.per_loop->loop, &socket->timer, 0);
}

/* Before each message, in either direction. Closes the socket if its certificate has been revoked. */
static bool check_peer(struct websocket *socket)
{
    uint64_t generation = revocations_generation();

    if (socket->checked_revocations != generation && !stream_check_peer(socket->stream, NULL)) {
        websocket_close(socket, WSLAY_CODE_POLICY_VIOLATION);
        return false;
    }
    socket->checked_revocations = generation;
    return true;
}

static ssize_t give_input(wslay_event_context_ptr frames, uint8_t *target, size_t size, int flags,
                          void *context)
{
    struct websocket *socket = context;

    (void)flags;
    if (!socket->input_size) {
        wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    if (size > socket->input_size)
        size = socket->input_size;
    memcpy(target, socket->input, size);
    socket->input += size;
    socket->input_size -= size;
    return (ssize_t)size;
}

static ssize_t take_output(wslay_event_context_ptr frames, const uint8_t *data, size_t size, int flags,
                           void *context)
{
    struct websocket *socket = context;
    struct buffer *header = &socket->inbound.per_loop->scratch;

    (void)frames;
    if (flags & WSLAY_MSG_MORE) {
        buffer_append(header, data, size);
    } else {
        struct iovec parts[] = {{header->data, header->size}, {(void *)data, size}};

        stream_write(socket->stream, parts, COUNT_OF(parts), STREAM_COPY);
        buffer_truncate(header, 0);
    }
    return (ssize_t)size;
}

static void on_frame(wslay_event_context_ptr frames, const struct wslay_event_on_frame_recv_start_arg *frame,
                     void *context)
{
    struct websocket *socket = context;

    (void)frames;
    if (!wslay_is_ctrl_frame(frame->opcode))
        socket->gathered += (size_t)frame->payload_length + FRAME_OVERHEAD;
}

static void on_message(wslay_event_context_ptr frames, const struct wslay_event_on_msg_recv_arg *message,
                       void *context)
{
    struct websocket *socket = context;

    (void)frames;
    if (wslay_is_ctrl_frame(message->opcode))
        return;
    socket->gathered = 0;
    if (!socket->closing && !socket->dropped && check_peer(socket))
        socket->handler->message(socket, message->msg ? (const char *)message->msg : "", message->msg_length,
                                 socket->context);
}

/* One message may be of any size: what is limited is the rest of the backlog. */
static bool is_too_far_behind(const struct websocket *socket, size_t backlog)
{
    const struct http_server_loop *per_loop = socket->inbound.per_loop;
    size_t rest = backlog > socket->largest ? backlog - socket->largest : 0;

    return rest > (size_t)per_loop->settings->limits_max_websocket_backlog ||
           (rest > MOST_BACKLOG_OVER_BUDGET && http_server_loop_is_over_budget(per_loop));
}

/* After any change: sends what wslay has queued, applies the limits, and moves the closing handshake on. */
static void settle(struct websocket *socket)
{
    struct http_server_loop *per_loop = socket->inbound.per_loop;
    size_t before = stream_backlog(socket->stream);

    buffer_truncate(&per_loop->scratch, 0);
    if (socket->dropped || wslay_event_send(socket->frames) != 0) {
        drop(socket);
        return;
    }

    size_t backlog = stream_backlog(socket->stream);
    http_inbound_charge(&socket->inbound, backlog + socket->gathered);
    if (!before || backlog > before + socket->largest)
        socket->largest = backlog - before;
    if (backlog > before && is_too_far_behind(socket, backlog)) {
        drop(socket);
        return;
    }
    if (!socket->closing && wslay_event_get_close_sent(socket->frames)) {
        socket->closing = true;
        timer_start(per_loop->loop, &socket->timer,
                    backlog ? per_loop->settings->limits_transfer_timeout : CLOSE_TIMEOUT);
    }
    if (socket->closing && !backlog && !socket->finished) {
        socket->finished = true;
        stream_finish(socket->stream);
    }
}

static void feed(struct websocket *socket, const char *data, size_t size)
{
    socket->heard = true;
    if (socket->closing || socket->dropped)
        return;
    socket->input = data;
    socket->input_size = size;
    if (wslay_event_recv(socket->frames) != 0)
        socket->dropped = true;
    socket->input_size = 0;
    settle(socket);
    if (socket->gathered && http_server_loop_is_over_budget(socket->inbound.per_loop))
        websocket_close(socket, CODE_TRY_LATER);
}

static void feed_early(struct websocket *socket)
{
    struct http_server_loop *per_loop = socket->inbound.per_loop;

    if (!socket->closing && !socket->dropped)
        timer_start(per_loop->loop, &socket->timer, per_loop->settings->limits_idle_timeout / 2);
    feed(socket, socket->early.data, socket->early.size);
    buffer_fini(&socket->early);
}

static void on_received(void *owner, const char *data, size_t size)
{
    struct websocket *socket = owner;

    if (socket->early.size)
        feed_early(socket);
    feed(socket, data, size);
}

static void on_sent(void *owner)
{
    settle(owner);
}

static void on_ended(void *owner, const char *problem)
{
    (void)problem;
    destroy(owner);
}

static void on_timer(struct timer *timer)
{
    struct websocket *socket = CONTAINER_OF(timer, struct websocket, timer);
    struct http_server_loop *per_loop = socket->inbound.per_loop;

    if (socket->dropped || socket->closing || (socket->pinged && !socket->heard)) {
        destroy(socket);
    } else if (socket->early.size) {
        feed_early(socket);
    } else {
        timer_start(per_loop->loop, timer, per_loop->settings->limits_idle_timeout / 2);
        socket->pinged = !socket->heard;
        socket->heard = false;
        if (socket->pinged)
            wslay_event_queue_msg(socket->frames, &(struct wslay_event_msg){.opcode = WSLAY_PING});
        settle(socket);
    }
}

static void stop(struct http_inbound *inbound, enum http_stop how)
{
    struct websocket *socket = CONTAINER_OF(inbound, struct websocket, inbound);

    if (how == HTTP_STOP_GENTLY)
        websocket_close(socket, WSLAY_CODE_GOING_AWAY);
    else
        destroy(socket);
}

bool websocket_is_requested(const struct http_request *request)
{
    return http_has_token(http_request_header(request, "Upgrade"), "websocket");
}

/* Answers the request itself when it returns false. */
static bool prepare_handshake(struct http_request *request)
{
    const char *key = http_request_header(request, "Sec-WebSocket-Key");
    unsigned char digest[SHA_DIGEST_LENGTH];
    unsigned char proof[2 * SHA_DIGEST_LENGTH];

    if (!text_equal(request->method, "GET") || !websocket_is_requested(request) ||
        !http_has_token(http_request_header(request, "Connection"), "upgrade") || !key ||
        strlen(key) != KEY_SIZE || http_request_is_abandoned(request)) {
        http_reply_text(request, 400,
                        "a WebSocket handshake is a GET with Upgrade: websocket, "
                        "Connection: Upgrade and a Sec-WebSocket-Key of 16 bytes in base64");
        return false;
    }
    if (!text_equal(http_request_header(request, "Sec-WebSocket-Version"), "13")) {
        http_reply_header(request, "Sec-WebSocket-Version", "13");
        http_reply_text(request, 426, "only version 13 of WebSocket is supported");
        return false;
    }

    char *challenge = text_format("%s" KEY_SUFFIX, key);
    SHA1((const unsigned char *)challenge, strlen(challenge), digest);
    free(challenge);
    EVP_EncodeBlock(proof, digest, sizeof digest);
    http_reply_header(request, "Upgrade", "websocket");
    http_reply_header(request, "Connection", "Upgrade");
    http_reply_header(request, "Sec-WebSocket-Accept", (const char *)proof);
    return true;
}

struct websocket *websocket_accept(struct http_request *request, const struct websocket_handler *handler,
                                   void *context)
{
    static const struct stream_handler stream_handler = {NULL, on_received, on_sent, on_ended};
    static const struct wslay_event_callbacks callbacks = {.recv_callback = give_input,
                                                           .send_callback = take_output,
                                                           .on_frame_recv_start_callback = on_frame,
                                                           .on_msg_recv_callback = on_message};

    if (!prepare_handshake(request))
        return NULL;

    struct websocket *socket = memory_new(sizeof *socket);
    if (wslay_event_context_server_init(&socket->frames, &callbacks, socket) != 0)
        abort(); /* out of memory */
    socket->handler = handler;
    socket->context = context;
    socket->timer.fire = on_timer;
    socket->inbound.stop = stop;
    socket->stream = http_connection_hand_over(request, &socket->inbound, &socket->early);
    stream_set_handler(socket->stream, &stream_handler, socket);
    stream_pause_reading(socket->stream, false);

    const struct http_server_loop *per_loop = socket->inbound.per_loop;
    wslay_event_config_set_max_recv_msg_length(socket->frames,
                                               (uint64_t)per_loop->settings->limits_max_websocket_message);
    timer_start(per_loop->loop, &socket->timer,
                socket->early.size ? 0 : per_loop->settings->limits_idle_timeout / 2);
    if (per_loop->draining)
        websocket_close(socket, WSLAY_CODE_GOING_AWAY);
    return socket;
}

bool websocket_send(struct websocket *socket, const char *text, size_t size)
{
    struct wslay_event_msg message = {WSLAY_TEXT_FRAME, (const uint8_t *)text, size};
    int status = socket->dropped || !check_peer(socket) ? WSLAY_ERR_NO_MORE_MSG
                                                        : wslay_event_queue_msg(socket->frames, &message);

    if (status == WSLAY_ERR_NOMEM)
        abort();
    if (status != 0)
        return false;
    settle(socket);
    return !socket->dropped;
}

size_t websocket_backlog(const struct websocket *socket)
{
    return stream_backlog(socket->stream);
}

void websocket_close(struct websocket *socket, uint16_t status)
{
    if (!socket->dropped && wslay_event_queue_close(socket->frames, status, NULL, 0) == 0)
        settle(socket);
}
