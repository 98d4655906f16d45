/* A connection lives until its stream is closed and its last request is answered. Answers may come inside the
 * handler, or from anywhere on the loop; what follows from one (reading on, closing, freeing) is left to a
 * timer, so that no caller finds its connection gone. */
#include "giop/server_private.h"

#include "base/buffered.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_IN_HAND = 256,           /* on one connection */
    MOST_BYTES = 4 * 1024 * 1024, /* of requests in hand, and of replies that wait */
    LINGER = 1000,                /* for the peer to read our last words */
    STOP_STEP = 5,
    WARNING_INTERVAL = 10000,
    OBJECT_HERE = 1
};

static int64_t now(const struct connection *connection)
{
    return clock_steady(loop_clock(connection->arrival.loop));
}

static void send_empty(struct connection *connection, enum giop_type type)
{
    struct cdr_writer head = {.format = connection->format};

    giop_begin(&head, type);
    giop_send_message(connection, &head, (struct cdr_slice){0});
}

static void enter(struct connection *connection, enum state state)
{
    if (state <= connection->state)
        return;
    connection->state = state;
    if (state == CLOSED) {
        stream_close(connection->arrival.stream);
        admission_leave(&connection->arrival.ticket, &connection->server->admitted);
    }
    timer_start(connection->arrival.loop, &connection->review, 0);
}

static void give_up(struct connection *connection, const char *problem)
{
    char peer[ADDRESS_TEXT_SIZE];

    address_format(&connection->arrival.peer, peer);
    if (log_gate_pass(&connection->server->warnings, WARNING_INTERVAL))
        log_warning("closing an IIOP connection from %s: %s", peer, problem);
    connection->says_goodbye = false;
    enter(connection, DRAINING);
}

static void reject_message(struct connection *connection, const char *problem)
{
    send_empty(connection, GIOP_MESSAGE_ERROR);
    give_up(connection, problem);
}

static void answer_locate(struct connection *connection, uint32_t id)
{
    struct cdr_writer head = {.format = connection->format};

    giop_begin(&head, GIOP_LOCATE_REPLY);
    cdr_write_ulong(&head, id);
    cdr_write_ulong(&head, OBJECT_HERE);
    giop_send_message(connection, &head, (struct cdr_slice){0});
}

static void take_message(struct connection *connection, struct giop_message *message)
{
    struct cdr_reader reader = giop_message_reader(message);
    struct giop_request_header header;

    connection->format.minor = message->format.minor;
    connection->format.little_endian = message->format.little_endian;
    connection->spoke = true;
    switch (message->type) {
    case GIOP_REQUEST:
        if (giop_read_request(&reader, message->type, &header) || message->oversized) {
            giop_take_request(connection, message, &reader, &header);
            return;
        }
        reject_message(connection, reader.problem);
        break;
    case GIOP_LOCATE_REQUEST:
        if (giop_read_request(&reader, message->type, &header))
            answer_locate(connection, header.id);
        else
            reject_message(connection, reader.problem);
        break;
    case GIOP_CANCEL_REQUEST:
        giop_take_cancel(connection, &reader);
        break;
    case GIOP_CLOSE_CONNECTION:
    case GIOP_MESSAGE_ERROR:
        enter(connection, CLOSED);
        break;
    default:
        reject_message(connection, "it sent a reply to no request");
    }
    giop_message_free(message);
}

static void count_buffered(struct connection *connection, size_t size)
{
    metrics_add(connection->server->metrics, METRIC_HTTP_BUFFERED_BYTES,
                (int64_t)size - connection->buffered);
    connection->buffered = (int64_t)size;
}

static size_t backlog_of(const struct connection *connection)
{
    return connection->state == CLOSED ? 0 : stream_backlog(connection->arrival.stream);
}

static void free_connection(struct connection *connection)
{
    enter(connection, CLOSED);
    giop_free_requests(connection);
    count_buffered(connection, 0);
    timer_stop(connection->arrival.loop, &connection->review);
    timer_stop(connection->arrival.loop, &connection->patience);
    list_remove(&connection->link);
    giop_framer_fini(&connection->framer);
    buffer_fini(&connection->unread);
    free(connection->peer_name);
    free(connection->peer_subject);
    free(connection);
}

static void linger(struct connection *connection)
{
    if (connection->says_goodbye && connection->spoke)
        send_empty(connection, GIOP_CLOSE_CONNECTION);
    if (!backlog_of(connection))
        stream_finish(connection->arrival.stream);
    connection->state = LINGERING;
    timer_start(connection->arrival.loop, &connection->patience, LINGER);
}

/* What follows a oneway waits for it: its caller cannot, and has no other way to keep its calls in order. */
static bool must_wait(const struct connection *connection)
{
    return connection->has_oneway || connection->in_hand_count >= MOST_IN_HAND ||
           connection->request_bytes + backlog_of(connection) >= MOST_BYTES;
}

/* Returns how many it took. */
static size_t take_bytes(struct connection *connection, const char *data, size_t size)
{
    const struct giop_server *server = connection->server;
    struct giop_framer *framer = &connection->framer;
    size_t left = size;

    while (left && connection->state == SERVING && !must_wait(connection)) {
        struct giop_message *message = giop_framer_read(framer, &data, &left);
        bool is_answered = message && message->type == GIOP_REQUEST;

        if (message) {
            connection->transferred +=
                backlog_of(connection) ? 0 : (size_t)server->settings->limits_min_transfer_size;
            take_message(connection, message);
        }
        if (framer->problem && connection->state == SERVING)
            (is_answered ? give_up : reject_message)(connection, framer->problem);
    }
    if (connection->state == SERVING && framer->held > BUFFERED_SMALL_SIZE &&
        buffered_is_tight(server->metrics, server->settings))
        give_up(connection, BUFFERED_REFUSAL);
    return connection->state == SERVING ? size - left : size;
}

static void review(struct connection *connection)
{
    struct buffer *unread = &connection->unread;

    if (unread->size) {
        size_t taken = take_bytes(connection, unread->data, unread->size);

        memmove(unread->data, unread->data + taken, unread->size - taken);
        buffer_truncate(unread, unread->size - taken);
        if (!unread->size)
            buffer_fini(unread);
    }
    if (connection->state != SERVING) {
        giop_framer_fini(&connection->framer);
        giop_cancel_parked(connection);
    }
    if (connection->state == CLOSED && !connection->in_hand_count) {
        free_connection(connection);
        return;
    }

    size_t waiting = connection->request_bytes + backlog_of(connection);
    count_buffered(connection, connection->framer.held + waiting);
    connection->last_active = now(connection);
    if (connection->state == DRAINING && !connection->in_hand_count && !backlog_of(connection))
        linger(connection);
    connection->paused = connection->state == SERVING && must_wait(connection);
    if (connection->state != CLOSED)
        stream_pause_reading(connection->arrival.stream, connection->paused);
}

static void on_review(struct timer *timer)
{
    review(CONTAINER_OF(timer, struct connection, review));
}

static bool is_transferring(const struct connection *connection)
{
    return backlog_of(connection) || (!connection->paused && !giop_framer_is_idle(&connection->framer));
}

/* A connection is looked at once in each transfer_timeout. It has stalled if it was in the middle of a
 * message at the last look too, and has moved too little since. */
static void on_patience(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, patience);
    const struct settings *settings = connection->server->settings;
    bool is_idle = !connection->in_hand_count && !connection->parked_count && !is_transferring(connection);
    int64_t idle_left = connection->last_active + settings->limits_idle_timeout - now(connection);

    if (connection->state >= LINGERING || !connection->is_open ||
        (is_transferring(connection) &&
         connection->transferred < (size_t)settings->limits_min_transfer_size)) {
        enter(connection, CLOSED);
        return;
    }
    if (is_idle && idle_left <= 0)
        enter(connection, DRAINING);
    connection->transferred = is_transferring(connection) ? 0 : SIZE_MAX / 2;
    timer_start(connection->arrival.loop, timer,
                is_idle && idle_left > 0 && idle_left < settings->limits_transfer_timeout
                    ? idle_left
                    : settings->limits_transfer_timeout);
}

static void on_opened(void *owner)
{
    struct connection *connection = owner;

    connection->peer_name = stream_peer_name(connection->arrival.stream);
    connection->peer_subject = stream_peer_subject(connection->arrival.stream);
    connection->is_open = true;
}

static void on_received(void *owner, const char *data, size_t size)
{
    struct connection *connection = owner;
    size_t taken = connection->unread.size ? 0 : take_bytes(connection, data, size);

    connection->transferred += size;
    if (taken < size)
        buffer_append(&connection->unread, data + taken, size - taken);
    review(connection);
}

static void on_sent(void *owner)
{
    struct connection *connection = owner;

    connection->transferred += (size_t)connection->server->settings->limits_min_transfer_size;
    review(connection);
}

/* ORBs never close one side only, so nobody is left to answer. */
static void on_ended(void *owner, const char *problem)
{
    struct connection *connection = owner;

    if (problem && !connection->is_open)
        give_up(connection, problem);
    enter(connection, CLOSED);
}

static void on_arrival(const struct listener_arrival *arrival, void *context)
{
    static const struct stream_handler handler = {on_opened, on_received, on_sent, on_ended};
    struct giop_server *server = context;
    const struct settings *settings = server->settings;
    struct connection *connection = memory_new(sizeof *connection);

    connection->server = server;
    connection->arrival = *arrival;
    connection->says_goodbye = true;
    connection->is_open = !arrival->secure;
    connection->transferred = SIZE_MAX / 2;
    connection->last_active = now(connection);
    connection->review.fire = on_review;
    connection->patience.fire = on_patience;
    list_init(&connection->in_hand);
    list_init(&connection->parked);
    giop_framer_init(&connection->framer, (size_t)settings->limits_max_body_size);
    list_append(&server->connections[loop_index(arrival->loop)], &connection->link);
    stream_set_handler(arrival->stream, &handler, connection);
    timer_start(arrival->loop, &connection->patience,
                settings->limits_header_timeout < settings->limits_idle_timeout
                    ? settings->limits_header_timeout
                    : settings->limits_idle_timeout);
    if (arrival->ticket.refusal || server->stopping)
        enter(connection, CLOSED);
}

struct giop_server *giop_server_new(struct reactor *reactor, const struct settings *settings,
                                    struct metrics *metrics, const struct giop_server_options *options,
                                    struct error *error)
{
    struct giop_server *server = memory_new(sizeof *server);

    server->reactor = reactor;
    server->settings = settings;
    server->metrics = metrics;
    server->options = *options;
    server->connections = memory_array(reactor_loop_count(reactor), sizeof *server->connections);
    for (size_t i = 0; i < reactor_loop_count(reactor); i++)
        list_init(&server->connections[i]);
    if (!options->listeners)
        server->own_listeners = listener_group_new(reactor, settings, metrics);
    server->listener = listener_bind(options->listeners ? options->listeners : server->own_listeners,
                                     &(struct listener_options){.address = options->address,
                                                                .scheme = options->tls ? "ssliop" : "iiop",
                                                                .tls = options->tls,
                                                                .metrics = &server->admitted,
                                                                .handle = on_arrival,
                                                                .context = server},
                                     error);
    if (server->listener)
        return server;
    giop_server_free(server);
    return NULL;
}

const struct listener *giop_server_listener(const struct giop_server *server)
{
    return server->listener;
}

int64_t giop_server_connections(const struct giop_server *server)
{
    return metrics_get(&server->admitted, METRIC_HTTP_CONNECTIONS);
}

void giop_server_start(struct giop_server *server)
{
    listener_start(server->listener);
}

static void drain_loop(struct loop *loop, void *context)
{
    struct giop_server *server = context;

    if (loop_index(loop) == 0)
        listener_close(server->listener);
    LIST_EACH (link, &server->connections[loop_index(loop)]) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);

        enter(connection, connection->spoke ? DRAINING : CLOSED);
        review(connection);
    }
}

void giop_server_stop(struct giop_server *server, int64_t timeout)
{
    int64_t start = clock_steady(&system_clock);

    server->stopping = true;
    reactor_call_each(server->reactor, drain_loop, server);
    while (server->unanswered && clock_steady(&system_clock) - start < timeout)
        reactor_wait(server->reactor, STOP_STEP);
    reactor_call_each(server->reactor, drain_loop, server);
}

void giop_server_free(struct giop_server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < reactor_loop_count(server->reactor); i++)
        LIST_EACH (link, &server->connections[i])
            free_connection(CONTAINER_OF(link, struct connection, link));
    if (server->listener) {
        listener_close(server->listener);
        listener_free(server->listener);
    }
    listener_group_free(server->own_listeners);
    free(server->connections);
    free(server);
}
