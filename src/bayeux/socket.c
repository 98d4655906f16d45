#include "bayeux/socket.h"

#include "base/text.h"
#include "bayeux/exchange.h"
#include "bayeux/reply.h"
#include "net/http/websocket.h"

#include <stdlib.h>

struct bayeux_socket {
    struct bayeux *bayeux;
    struct loop *loop;
    struct websocket *websocket;
    struct list exchanges; /* not yet answered */
    size_t weight;         /* of those */

    /* From the upgrade, for the handshakes to come. */
    char *authorization;
    char *certificate_name;
    char *certificate_subject;
    char *peer;
};

/* An exchange's context is its socket, or NULL once that has closed. */
static void answer(struct exchange *exchange, const char *text, size_t size)
{
    struct bayeux_socket *socket = exchange->context;

    if (!socket)
        return;
    list_remove(&exchange->link);
    socket->weight -= exchange->weight;
    websocket_send(socket->websocket, text, size);
}

static bool stream(struct exchange *exchange, const char *text, size_t size)
{
    struct bayeux_socket *socket = exchange->context;

    return socket && !websocket_backlog(socket->websocket) && websocket_send(socket->websocket, text, size);
}

static void refuse_frame(struct bayeux_socket *socket, const struct error *error)
{
    struct buffer text = {0};

    reply_write_refusal(&text, error);
    metrics_add(socket->bayeux->wiring->metrics, METRIC_BAYEUX_ERRORS, 1);
    websocket_send(socket->websocket, text.data, text.size);
    buffer_fini(&text);
}

static void on_message(struct websocket *websocket, const char *data, size_t size, void *context)
{
    static const struct transport transport = {answer, stream};
    struct bayeux_socket *socket = context;
    const struct settings *settings = socket->bayeux->settings;
    struct exchange *exchange = exchange_new(socket->bayeux, socket->loop, &transport, socket);
    bool is_swamped = socket->weight > (size_t)settings->limits_max_body_size;
    struct error error;

    (void)websocket;
    if (!batch_read(&exchange->batch, data, size, settings, &error)) {
        refuse_frame(socket, &error);
        exchange_unref(exchange);
        return;
    }
    exchange->weight = sizeof *exchange + batch_weight(&exchange->batch);
    socket->weight += exchange->weight;
    list_append(&socket->exchanges, &exchange->link);
    if (is_swamped) {
        error_set(&error, ERROR_QUOTA,
                  "more than limits.max_body_size of messages on this socket await their replies; slow down");
        exchange_refuse(exchange, &error);
        return;
    }
    exchange->credentials = (struct login_request){
        .authorization = socket->authorization,
        .method = "GET",
        .path = BAYEUX_PATH,
        .certificate_name = socket->certificate_name,
        .certificate_subject = socket->certificate_subject,
        .peer = socket->peer,
    };
    exchange_start(exchange);
}

static void on_closed(struct websocket *websocket, void *context)
{
    struct bayeux_socket *socket = context;

    (void)websocket;
    LIST_EACH (link, &socket->exchanges) {
        struct exchange *exchange = CONTAINER_OF(link, struct exchange, link);

        exchange->context = NULL;
        exchange_abandon(exchange);
    }
    free(socket->authorization);
    free(socket->certificate_name);
    free(socket->certificate_subject);
    free(socket->peer);
    free(socket);
}

void socket_accept(struct bayeux *bayeux, struct http_request *request)
{
    static const struct websocket_handler handler = {on_message, on_closed};
    struct bayeux_socket *socket = memory_new(sizeof *socket);

    socket->bayeux = bayeux;
    socket->loop = request->loop;
    list_init(&socket->exchanges);
    socket->authorization = text_duplicate(http_request_header(request, "Authorization"));
    socket->certificate_name = text_duplicate(request->certificate_name);
    socket->certificate_subject = text_duplicate(request->certificate_subject);
    socket->peer = text_duplicate(request->peer);
    socket->websocket = websocket_accept(request, &handler, socket);
    if (!socket->websocket)
        on_closed(NULL, socket);
}
