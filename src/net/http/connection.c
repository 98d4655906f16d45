/* One inbound connection. It serves one request at a time; bytes that come early wait in `input`.
 *
 * Every event ends in settle(), which alone decides what the connection waits for next, or frees it. */
#include "net/http/incoming.h"

#include "base/log.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MOST_EARLY_BYTES = 16 * 1024
};

/* What the connection waits for, and so what its timer means. */
enum phase {
    PHASE_UNSETTLED, /* only inside an event */
    PHASE_HANDSHAKE,
    PHASE_IDLE,
    PHASE_HEAD,
    PHASE_BODY,
    PHASE_HANDLER,
    PHASE_WRITING,
    PHASE_RESUMING,  /* its turn to parse `input` */
    PHASE_LINGERING, /* the peer's close: closing first would reset the connection, and lose our reply */
};

struct http_connection {
    struct http_inbound inbound;
    struct stream *stream;          /* NULL once closed, while a handler still has the request */
    struct http_incoming *incoming; /* NULL between requests */
    struct timer timer;
    size_t mark; /* the size of the body, or of the undelivered reply, when the timer started */
    struct buffer input;
    size_t input_used;
    const char *unparsed; /* while parsing: what follows the current request */
    size_t unparsed_size;
    enum phase phase;
    bool in_event; /* freeing must wait for the event's end */
    bool closing;  /* no further request is read */
    bool refused;
    bool peer_closed;
    bool secure;
    char *certificate_name;
    char *certificate_subject;
    char peer[ADDRESS_TEXT_SIZE];
};

static struct http_connection *connection_of(const struct http_request *request)
{
    return CONTAINER_OF(request, struct http_incoming, request)->connection;
}

static void close_stream(struct http_connection *connection)
{
    stream_close(connection->stream);
    connection->stream = NULL;
}

static void destroy(struct http_connection *connection)
{
    struct http_server_loop *per_loop = connection->inbound.per_loop;

    timer_stop(per_loop->loop, &connection->timer);
    http_incoming_free(per_loop, connection->incoming);
    http_inbound_leave(&connection->inbound);
    close_stream(connection);
    buffer_fini(&connection->input);
    free(connection->certificate_name);
    free(connection->certificate_subject);
    free(connection);
}

static void wait_for(struct http_connection *connection, enum phase phase, int64_t timeout, size_t mark)
{
    if (connection->phase == phase)
        return;
    connection->phase = phase;
    connection->mark = mark;
    timer_start(connection->inbound.per_loop->loop, &connection->timer, timeout);
}

static void charge(struct http_connection *connection)
{
    http_inbound_charge(&connection->inbound,
                        connection->input.size +
                            (connection->stream ? stream_backlog(connection->stream) : 0) +
                            (connection->incoming ? http_incoming_size(connection->incoming) : 0));
}

static void settle_writing(struct http_connection *connection)
{
    if (connection->phase != PHASE_WRITING)
        wait_for(connection, PHASE_WRITING, connection->inbound.per_loop->settings->limits_transfer_timeout,
                 stream_undelivered(connection->stream));
}

static void settle_closing(struct http_connection *connection)
{
    const struct http_server_loop *per_loop = connection->inbound.per_loop;

    if (connection->peer_closed || !(connection->refused || connection->input.size)) {
        destroy(connection);
    } else if (connection->phase != PHASE_LINGERING) {
        stream_finish(connection->stream);
        wait_for(connection, PHASE_LINGERING, per_loop->settings->limits_transfer_timeout, 0);
    }
}

static void settle(struct http_connection *connection)
{
    const struct http_server_loop *per_loop = connection->inbound.per_loop;
    const struct settings *settings = per_loop->settings;
    const struct http_incoming *incoming = connection->incoming;

    if (connection->in_event)
        return;
    charge(connection);
    if (connection->phase == PHASE_HANDLER)
        return;
    if (!connection->stream) {
        destroy(connection);
        return;
    }

    if (stream_backlog(connection->stream))
        settle_writing(connection);
    else if (connection->closing)
        settle_closing(connection);
    else if (connection->input.size)
        wait_for(connection, PHASE_RESUMING, 0, 0);
    else if (connection->peer_closed || (per_loop->draining && !incoming))
        destroy(connection);
    else if (!incoming)
        wait_for(connection, PHASE_IDLE, settings->limits_idle_timeout, 0);
    else if (!incoming->parser.has_head)
        wait_for(connection, PHASE_HEAD, settings->limits_header_timeout, 0);
    else
        wait_for(connection, PHASE_BODY, settings->limits_transfer_timeout, incoming->parser.body.size);
}

static void refuse(struct http_connection *connection, int status, const struct error *error)
{
    struct http_incoming *incoming = connection->incoming;
    struct http_request *request = &incoming->request;

    metrics_add(connection->inbound.per_loop->metrics, METRIC_HTTP_REFUSED, 1);
    log_debug("refused a request from %s with %d: %s", connection->peer, status, error->text);
    connection->closing = connection->refused = true;
    connection->phase = PHASE_HANDLER;
    http_incoming_describe(incoming);
    request->body = "";
    request->body_size = 0;
    if (status == 503)
        http_reply_header(request, "Retry-After", "1");
    if (incoming->route && incoming->route->refuse)
        incoming->route->refuse(request, status, error, incoming->route->context);
    else
        http_reply_text(request, status, "%s", error->text);
    assert(!connection->incoming);
}

static int check_budget(struct http_connection *connection, struct error *error)
{
    charge(connection);
    if (!http_inbound_must_yield(&connection->inbound))
        return 0;
    error_set(error, ERROR_UNAVAILABLE, BUFFERED_REFUSAL);
    return 503;
}

static int accept_head(struct http_connection *connection, struct error *error)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    struct http_incoming *incoming = connection->incoming;

    metrics_add(connection->inbound.per_loop->metrics, METRIC_HTTP_REQUESTS, 1);
    http_incoming_describe(incoming);
    if (connection->inbound.ticket.refusal) {
        error_set(error, ERROR_UNAVAILABLE, "%s", connection->inbound.ticket.refusal);
        return 503;
    }
    if (connection->certificate_subject && !stream_check_peer(connection->stream, error))
        return 403;

    int status = http_incoming_check_head(incoming, connection->inbound.per_loop->settings, error);
    if (!status && incoming->expects_continue)
        stream_write_bytes(connection->stream, go_on, sizeof go_on - 1);
    return status;
}

static int dispatch(struct http_connection *connection, struct error *error)
{
    struct http_incoming *incoming = connection->incoming;
    int status = http_incoming_finish_body(incoming, error);

    if (!status)
        status = check_budget(connection, error);
    if (status)
        return status;
    connection->phase = PHASE_HANDLER;
    if (incoming->route)
        incoming->route->handle(&incoming->request, incoming->route->context);
    else
        http_reply_text(&incoming->request, 404, "nothing is served at this path");
    return 0;
}

static void begin_request(struct http_connection *connection)
{
    struct http_incoming *incoming =
        http_incoming_new(connection->inbound.per_loop, connection->inbound.listener);

    incoming->connection = connection;
    incoming->request.secure = connection->secure;
    incoming->request.peer = connection->peer;
    incoming->request.certificate_name = connection->certificate_name;
    incoming->request.certificate_subject = connection->certificate_subject;
    connection->incoming = incoming;
}

static void parse_request(struct http_connection *connection)
{
    struct http_parser *parser = &connection->incoming->parser;
    enum http_parse event = HTTP_PARSE_HEAD;
    struct error error;
    int status = 0;

    while (!status && event == HTTP_PARSE_HEAD) {
        event = http_parser_feed(parser, &connection->unparsed, &connection->unparsed_size);
        if (event == HTTP_PARSE_HEAD)
            status = accept_head(connection, &error);
        else if (event == HTTP_PARSE_COMPLETE)
            status = dispatch(connection, &error);
        else if (event == HTTP_PARSE_MORE)
            status = check_budget(connection, &error);
        else
            status = http_incoming_explain(connection->incoming, event,
                                           connection->inbound.per_loop->settings, &error);
    }
    if (status)
        refuse(connection, status, &error);
    else if (event == HTTP_PARSE_MORE && connection->stream)
        stream_acknowledge(connection->stream);
}

/* Nothing is parsed while a reply waits, so a peer that does not read cannot make replies pile up. */
static bool can_parse(const struct http_connection *connection)
{
    return connection->stream && !connection->closing && connection->phase != PHASE_HANDLER &&
           !stream_backlog(connection->stream);
}

/* Returns how many bytes it took. */
static size_t parse(struct http_connection *connection, const char *data, size_t size)
{
    connection->unparsed = data;
    connection->unparsed_size = size;
    while (connection->unparsed_size && can_parse(connection)) {
        /* Some clients send a line break after a body: it starts no request. */
        if (!connection->incoming && (*connection->unparsed == '\r' || *connection->unparsed == '\n')) {
            connection->unparsed++;
            connection->unparsed_size--;
            continue;
        }
        if (!connection->incoming)
            begin_request(connection);
        parse_request(connection);
    }
    size -= connection->unparsed_size;
    connection->unparsed = NULL;
    return size;
}

static void resume(struct http_connection *connection)
{
    struct buffer *input = &connection->input;

    connection->phase = PHASE_UNSETTLED;
    connection->input_used +=
        parse(connection, input->data + connection->input_used, input->size - connection->input_used);
    if (connection->input_used < input->size)
        return;
    buffer_fini(input);
    connection->input_used = 0;
    if (connection->stream)
        stream_pause_reading(connection->stream, false);
}

static void run_interrupt(struct http_connection *connection)
{
    struct http_incoming *incoming = connection->incoming;

    if (connection->phase != PHASE_HANDLER || !incoming->interrupt)
        return;
    void (*function)(struct http_request *, void *) = incoming->interrupt;
    incoming->interrupt = NULL;
    function(&incoming->request, incoming->interrupt_context);
}

static bool is_interrupted(const struct http_connection *connection)
{
    return !connection->stream || connection->peer_closed || connection->inbound.per_loop->draining;
}

static void end_event(struct http_connection *connection)
{
    if (is_interrupted(connection))
        run_interrupt(connection);
    connection->in_event = false;
    settle(connection);
}

static void on_opened(void *owner)
{
    struct http_connection *connection = owner;

    connection->certificate_name = stream_peer_name(connection->stream);
    connection->certificate_subject = stream_peer_subject(connection->stream);
    settle(connection);
}

static void on_received(void *owner, const char *data, size_t size)
{
    struct http_connection *connection = owner;

    if (connection->phase == PHASE_LINGERING)
        return;
    connection->in_event = true;
    size_t taken = connection->input.size ? 0 : parse(connection, data, size);
    if (taken < size && connection->stream && !connection->refused) {
        buffer_append(&connection->input, data + taken, size - taken);
        stream_pause_reading(connection->stream, connection->input.size > MOST_EARLY_BYTES);
    }
    end_event(connection);
}

static void on_sent(void *owner)
{
    settle(owner);
}

static void end_handshake(struct http_connection *connection, const char *problem)
{
    struct error error;

    metrics_add(connection->inbound.per_loop->metrics, METRIC_TLS_HANDSHAKE_FAILURES, 1);
    log_debug("no TLS connection with %s: %s", connection->peer, problem);
    if (!stream_fall_back(connection->stream)) {
        close_stream(connection);
        return;
    }
    error_set(&error, ERROR_MALFORMED, "this port speaks HTTPS only; use https:// for http://");
    begin_request(connection);
    refuse(connection, 400, &error);
}

static void on_ended(void *owner, const char *problem)
{
    struct http_connection *connection = owner;

    connection->in_event = true;
    if (connection->phase == PHASE_HANDSHAKE)
        end_handshake(connection, problem);
    else if (problem)
        close_stream(connection);
    else
        connection->peer_closed = true;
    end_event(connection);
}

/* Gives a transfer another period if it has moved enough in the last. */
static bool extend(struct http_connection *connection, size_t position)
{
    const struct http_server_loop *per_loop = connection->inbound.per_loop;
    size_t moved = position > connection->mark ? position - connection->mark : connection->mark - position;

    if (moved < (size_t)per_loop->settings->limits_min_transfer_size)
        return false;
    connection->mark = position;
    timer_start(per_loop->loop, &connection->timer, per_loop->settings->limits_transfer_timeout);
    return true;
}

static void refuse_as_slow(struct http_connection *connection, const char *sentence)
{
    struct error error;

    error_set(&error, ERROR_INVALID, "%s", sentence);
    refuse(connection, 408, &error);
}

static void on_timer(struct timer *timer)
{
    struct http_connection *connection = CONTAINER_OF(timer, struct http_connection, timer);

    connection->in_event = true;
    switch (connection->phase) {
    case PHASE_HANDLER: /* left over from an earlier phase: stopping it for each request would cost more */
        break;
    case PHASE_RESUMING:
        resume(connection);
        break;
    case PHASE_HEAD:
        refuse_as_slow(connection, "the headers did not arrive in time (limits.header_timeout)");
        break;
    case PHASE_BODY:
        if (!extend(connection, connection->incoming->parser.body.size))
            refuse_as_slow(connection, "the body arrives too slowly, or is shorter than its Content-Length "
                                       "(limits.transfer_timeout)");
        break;
    case PHASE_WRITING:
        if (!extend(connection, stream_undelivered(connection->stream)))
            close_stream(connection);
        break;
    default:
        close_stream(connection);
    }
    end_event(connection);
}

static void stop(struct http_inbound *inbound, enum http_stop how)
{
    struct http_connection *connection = CONTAINER_OF(inbound, struct http_connection, inbound);

    if (how == HTTP_STOP_FREE) {
        destroy(connection);
        return;
    }
    connection->in_event = true;
    if (how == HTTP_STOP_NOW || connection->phase == PHASE_LINGERING)
        close_stream(connection);
    end_event(connection);
}

void http_connection_open(struct http_server_loop *per_loop, const struct http_listener *listener,
                          const struct listener_arrival *arrival)
{
    static const struct stream_handler handler = {on_opened, on_received, on_sent, on_ended};
    struct http_connection *connection = memory_new(sizeof *connection);

    connection->inbound =
        (struct http_inbound){.per_loop = per_loop, .ticket = arrival->ticket, .stop = stop};
    list_append(&per_loop->connections, &connection->inbound.link);
    connection->inbound.listener = listener;
    connection->secure = arrival->secure;
    connection->timer.fire = on_timer;
    address_format(&arrival->peer, connection->peer);
    connection->stream = arrival->stream;
    if (per_loop->draining) {
        destroy(connection);
        return;
    }
    stream_set_handler(connection->stream, &handler, connection);
    connection->phase = arrival->secure ? PHASE_HANDSHAKE : PHASE_IDLE;
    timer_start(per_loop->loop, &connection->timer,
                arrival->secure ? per_loop->settings->limits_header_timeout
                                : per_loop->settings->limits_idle_timeout);
}

static void end_request(struct http_connection *connection)
{
    http_incoming_free(connection->inbound.per_loop, connection->incoming);
    connection->incoming = NULL;
    connection->phase = PHASE_UNSETTLED;
    settle(connection);
}

void http_reply(struct http_request *request, int status, const char *content_type, const void *body,
                size_t size)
{
    struct http_connection *connection = connection_of(request);
    struct http_server_loop *per_loop = connection->inbound.per_loop;

    assert(connection->phase == PHASE_HANDLER && &connection->incoming->request == request);
    /* Many small requests may have been let in before the first of their large replies was ready. */
    if (size > BUFFERED_SMALL_SIZE && !connection->incoming->owes_reply &&
        http_server_loop_is_over_budget(per_loop)) {
        metrics_add(per_loop->metrics, METRIC_HTTP_REFUSED, 1);
        http_reply_header(request, "Retry-After", "1");
        status = 503;
        content_type = "text/plain; charset=utf-8";
        body = BUFFERED_REFUSAL;
        size = sizeof BUFFERED_REFUSAL - 1;
    }
    if (!connection->incoming->parser.keep_alive || per_loop->draining)
        connection->closing = true;
    if (connection->stream) {
        bool has_body = http_incoming_write_head(connection->incoming, per_loop, status, content_type, size,
                                                 connection->closing);
        struct iovec parts[] = {{per_loop->scratch.data, per_loop->scratch.size}, {(void *)body, size}};

        stream_write(connection->stream, parts, has_body && size ? 2 : 1, STREAM_COPY);
    }
    end_request(connection);
}

struct stream *http_connection_hand_over(struct http_request *request, struct http_inbound *successor,
                                         struct buffer *early)
{
    struct http_connection *connection = connection_of(request);
    struct http_server_loop *per_loop = connection->inbound.per_loop;
    struct stream *stream = connection->stream;

    http_incoming_write_head(connection->incoming, per_loop, 101, NULL, 0, false);
    stream_write_bytes(stream, per_loop->scratch.data, per_loop->scratch.size);
    if (connection->unparsed)
        buffer_append(early, connection->unparsed, connection->unparsed_size);
    else if (connection->input.size)
        buffer_append(early, connection->input.data + connection->input_used,
                      connection->input.size - connection->input_used);
    successor->per_loop = per_loop;
    list_append(&per_loop->connections, &successor->link);
    successor->ticket = connection->inbound.ticket;
    connection->inbound.ticket = (struct admission_ticket){0};
    metrics_add(per_loop->metrics, METRIC_HTTP_CONNECTIONS, 1);
    connection->stream = NULL;
    end_request(connection);
    return stream;
}

void http_request_on_interrupt(struct http_request *request,
                               void (*interrupt)(struct http_request *request, void *context), void *context)
{
    struct http_connection *connection = connection_of(request);

    connection->incoming->interrupt = interrupt;
    connection->incoming->interrupt_context = context;
    if (is_interrupted(connection))
        timer_start(request->loop, &connection->timer, 0);
}

bool http_request_charge(struct http_request *request, size_t size, struct error *error)
{
    struct http_connection *connection = connection_of(request);

    connection->incoming->derived += size;
    return !check_budget(connection, error);
}

bool http_request_is_abandoned(const struct http_request *request)
{
    const struct http_connection *connection = connection_of(request);

    return !connection->stream || connection->peer_closed;
}
