#include "giop/client.h"

#include "base/clock.h"
#include "base/text.h"
#include "giop/message.h"
#include "net/dial.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT = 30000,
    MOST_FORWARDS = 8,
    MOST_REPEATS = 2,
    MOST_IDLE = 256, /* connections on one loop */
    MOST_ID_LENGTH = 120
};

/* What belongs to one loop. */
struct client_loop {
    struct giop_client *client;
    struct dialer dialer;
    struct list exchanges;
    struct list idle; /* the longest unused first */
    size_t idle_count;
    int64_t polls_end; /* steady time */
};

struct giop_client {
    const struct settings *settings;
    const struct egress *egress;
    struct tls *tls;
    size_t loop_count;
    struct client_loop loops[];
};

/* All that a call and a kept connection must have in common. The code set is agreed on once for a connection.
 */
struct route {
    char host[ADDRESS_HOST_SIZE];
    uint16_t port;
    struct tls *tls;
    const struct egress *egress;
    struct cdr_format format;
};

struct connection {
    struct client_loop *home;
    struct route route;
    struct stream *stream;
    struct giop_framer framer;
    struct giop_exchange *exchange; /* NULL while it is idle */
    struct list link;
    struct timer expiry;
    uint32_t request_id; /* of the last request; 0 before the first */
    bool was_kept;
};

struct giop_exchange {
    struct client_loop *home;
    struct list link;
    struct giop_call call; /* it owns the target, the operation, the arguments and the paths */
    size_t endpoint;
    unsigned forwards;
    unsigned repeats;
    struct route route;
    struct dial *dial;
    struct connection *connection;
    struct timer deadline;
    struct timer verdict; /* tells `outcome` at once, but outside the call that found it */
    enum giop_outcome outcome;
    struct error problem;
};

static void attempt(struct giop_exchange *exchange);

static struct loop *loop_of(const struct client_loop *home)
{
    return home->dialer.loop;
}

static void leave_idle(struct connection *connection)
{
    connection->home->idle_count -= !list_empty(&connection->link);
    list_remove(&connection->link);
    timer_stop(loop_of(connection->home), &connection->expiry);
}

static void close_connection(struct connection *connection)
{
    leave_idle(connection);
    stream_close(connection->stream);
    giop_framer_fini(&connection->framer);
    free(connection);
}

static void drop_connection(struct giop_exchange *exchange)
{
    if (exchange->connection)
        close_connection(exchange->connection);
    exchange->connection = NULL;
}

static void on_expiry(struct timer *timer)
{
    close_connection(CONTAINER_OF(timer, struct connection, expiry));
}

static void keep_connection(struct giop_exchange *exchange)
{
    struct connection *connection = exchange->connection;
    struct client_loop *home = connection->home;

    exchange->connection = NULL;
    connection->exchange = NULL;
    connection->was_kept = true;
    if (home->idle_count == MOST_IDLE)
        close_connection(CONTAINER_OF(home->idle.next, struct connection, link));
    list_append(&home->idle, &connection->link);
    home->idle_count++;
    timer_start(loop_of(home), &connection->expiry, home->client->settings->egress_idle_timeout);
}

static struct connection *take_idle(struct client_loop *home, const struct route *route)
{
    for (struct list *link = home->idle.previous; link != &home->idle; link = link->previous) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        const struct route *other = &connection->route;

        if (other->port == route->port && other->tls == route->tls && other->egress == route->egress &&
            cdr_format_equal(other->format, route->format) && text_equal(other->host, route->host)) {
            leave_idle(connection);
            return connection;
        }
    }
    return NULL;
}

void giop_exchange_cancel(struct giop_exchange *exchange)
{
    if (!exchange)
        return;
    list_remove(&exchange->link);
    dial_cancel(exchange->dial);
    drop_connection(exchange);
    timer_stop(loop_of(exchange->home), &exchange->deadline);
    timer_stop(loop_of(exchange->home), &exchange->verdict);
    ior_free((struct ior *)exchange->call.target);
    free((char *)exchange->call.operation);
    free((char *)exchange->call.arguments.data);
    free((char *)exchange->call.paths);
    free(exchange);
}

static void finish(struct giop_exchange *exchange, struct giop_response *response)
{
    struct giop_call call = exchange->call;
    struct error problem = exchange->problem;

    response->problem = response->outcome == GIOP_RETURNED ? NULL : problem.text;
    giop_exchange_cancel(exchange);
    call.done(response, call.context);
}

static void on_verdict(struct timer *timer)
{
    struct giop_exchange *exchange = CONTAINER_OF(timer, struct giop_exchange, verdict);

    finish(exchange, &(struct giop_response){.outcome = exchange->outcome,
                                             .exception_id = "",
                                             .results = cdr_reader_of((struct cdr_slice){0})});
}

static void conclude(struct giop_exchange *exchange, enum giop_outcome outcome)
{
    exchange->outcome = outcome;
    timer_stop(loop_of(exchange->home), &exchange->deadline);
    timer_start(loop_of(exchange->home), &exchange->verdict, 0);
}

static void fail(struct giop_exchange *exchange, const char *problem)
{
    error_set(&exchange->problem, ERROR_UNAVAILABLE, "the call to %s port %u failed: %s",
              exchange->route.host, exchange->route.port, problem);
    drop_connection(exchange);
    conclude(exchange, GIOP_FAILED);
}

static void on_deadline(struct timer *timer)
{
    struct giop_exchange *exchange = CONTAINER_OF(timer, struct giop_exchange, deadline);

    if (!exchange->dial) {
        fail(exchange, "no reply came in time");
        return;
    }
    error_set(&exchange->problem, ERROR_UNAVAILABLE, "cannot reach %s port %u: time ran out while %s",
              exchange->route.host, exchange->route.port, dial_activity(exchange->dial));
    dial_cancel(exchange->dial);
    exchange->dial = NULL;
    conclude(exchange, GIOP_UNREACHABLE);
}

static void repeat_or_fail(struct giop_exchange *exchange, bool may_repeat, const char *problem)
{
    if (!may_repeat || exchange->repeats++ == MOST_REPEATS) {
        fail(exchange, problem);
        return;
    }
    drop_connection(exchange);
    attempt(exchange);
}

static void follow_forward(struct giop_exchange *exchange, struct cdr_reader *body)
{
    struct ior *target = ior_read(body);

    if (!ior_check(target, NULL) || ++exchange->forwards > MOST_FORWARDS) {
        ior_free(target);
        fail(exchange, exchange->forwards > MOST_FORWARDS ? "it was forwarded too often"
                                                          : "it was forwarded to no IIOP address");
        return;
    }
    ior_free((struct ior *)exchange->call.target);
    exchange->call.target = target;
    exchange->call.trusted = false;
    exchange->endpoint = 0;
    attempt(exchange);
}

/* The id if it is short and plain, since it will be shown. */
static const char *shown_id(const char *id)
{
    for (size_t i = 0; id[i]; i++)
        if (i == MOST_ID_LENGTH || !isgraph((unsigned char)id[i]))
            return "an exception";
    return id;
}

static void take_reply(struct giop_exchange *exchange, const struct giop_message *message, bool is_last)
{
    struct giop_response response = {.exception_id = "", .results = giop_message_reader(message)};
    struct connection *connection = exchange->connection;
    enum giop_status status = GIOP_STATUS_RETURNED;
    uint32_t id = 0;

    response.results.source.format.utf8 = exchange->route.format.utf8;
    if (!giop_read_reply(&response.results, &id, &status) || id != connection->request_id ||
        status > GIOP_STATUS_FORWARD_FOR_GOOD) {
        fail(exchange, "the reply is malformed");
        return;
    }
    (is_last ? keep_connection : drop_connection)(exchange);
    if (status >= GIOP_STATUS_FORWARD) {
        follow_forward(exchange, &response.results);
        return;
    }
    if (status != GIOP_STATUS_RETURNED) {
        response.outcome = status == GIOP_STATUS_USER_EXCEPTION ? GIOP_USER_EXCEPTION : GIOP_SYSTEM_EXCEPTION;
        response.exception_id = cdr_read_identifier(&response.results);
        response.exception = giop_exception_of_id(response.exception_id);
        error_set(&exchange->problem, ERROR_UNAVAILABLE, "%s raised %s", shown_id(exchange->call.operation),
                  shown_id(response.exception_id));
    }
    finish(exchange, &response);
}

static void on_received(void *owner, const char *data, size_t size)
{
    struct connection *connection = owner;
    struct giop_exchange *exchange = connection->exchange;

    if (!exchange) {
        close_connection(connection); /* it can only be CloseConnection */
        return;
    }

    struct giop_message *message = giop_framer_read(&connection->framer, &data, &size);
    if (connection->framer.problem)
        fail(exchange, connection->framer.problem);
    else if (message && message->type == GIOP_REPLY)
        take_reply(exchange, message, size == 0);
    else if (message && message->type == GIOP_CLOSE_CONNECTION)
        repeat_or_fail(exchange, true, "the peer keeps closing the connection");
    else if (message)
        fail(exchange, message->type == GIOP_MESSAGE_ERROR ? "the peer cannot read it, or its version of GIOP"
                                                           : "the answer is no reply");
    giop_message_free(message);
}

static void on_sent(void *owner)
{
    struct connection *connection = owner;
    struct giop_exchange *exchange = connection->exchange;

    if (exchange && exchange->call.oneway && !stream_backlog(connection->stream) &&
        !stream_is_broken(connection->stream)) {
        keep_connection(exchange);
        conclude(exchange, GIOP_RETURNED);
    }
}

static void on_ended(void *owner, const char *problem)
{
    struct connection *connection = owner;

    if (connection->exchange)
        repeat_or_fail(connection->exchange, connection->was_kept && giop_framer_is_idle(&connection->framer),
                       problem ? problem : "the peer closed the connection");
    else
        close_connection(connection);
}

static void send_request(struct giop_exchange *exchange, struct connection *connection)
{
    const struct ior_endpoint *endpoint = &exchange->call.target->endpoints[exchange->endpoint];
    struct cdr_slice arguments = exchange->call.arguments;
    struct cdr_writer head = {.format = exchange->route.format};

    exchange->connection = connection;
    connection->exchange = exchange;
    giop_begin_request(&head,
                       &(struct giop_request_header){.id = ++connection->request_id,
                                                     .oneway = exchange->call.oneway,
                                                     .key = endpoint->key,
                                                     .key_size = endpoint->key_size,
                                                     .operation = exchange->call.operation,
                                                     .paths = exchange->call.paths,
                                                     .has_code_sets = head.format.minor > 0,
                                                     .char_set = head.format.utf8 ? GIOP_CODE_SET_UTF8
                                                                                  : GIOP_CODE_SET_LATIN1,
                                                     .wchar_set = GIOP_CODE_SET_UTF16},
                       arguments.phase);
    if (arguments.size && head.format.minor == 2)
        cdr_write_padding(&head, 8);
    giop_finish(&head, arguments.size);
    stream_write(
        connection->stream,
        (struct iovec[]){{head.bytes.data, head.bytes.size}, {(void *)arguments.data, arguments.size}}, 2,
        STREAM_COPY);
    buffer_fini(&head.bytes);
    on_sent(connection);
}

static void try_next_endpoint(struct giop_exchange *exchange, const struct error *error)
{
    bool denied = error->code == ERROR_FORBIDDEN;

    if (exchange->endpoint == 0 || (exchange->outcome == GIOP_DENIED && !denied)) {
        exchange->problem = *error;
        exchange->outcome = denied ? GIOP_DENIED : GIOP_UNREACHABLE;
    }
    if (++exchange->endpoint < exchange->call.target->endpoint_count)
        attempt(exchange);
    else
        conclude(exchange, exchange->outcome);
}

static void on_dialled(struct stream *stream, const struct error *error, void *context)
{
    static const struct stream_handler handler = {NULL, on_received, on_sent, on_ended};
    struct giop_exchange *exchange = context;

    exchange->dial = NULL;
    if (!stream) {
        try_next_endpoint(exchange, error);
        return;
    }

    struct connection *connection = memory_new(sizeof *connection);
    connection->home = exchange->home;
    connection->route = exchange->route;
    connection->stream = stream;
    connection->expiry.fire = on_expiry;
    list_init(&connection->link);
    giop_framer_init(&connection->framer, (size_t)exchange->home->client->settings->limits_max_body_size);
    stream_set_handler(stream, &handler, connection);
    send_request(exchange, connection);
}

static void attempt(struct giop_exchange *exchange)
{
    const struct giop_client *client = exchange->home->client;
    const struct giop_call *call = &exchange->call;
    const struct ior_endpoint *endpoint = &call->target->endpoints[exchange->endpoint];
    struct route *route = &exchange->route;
    struct error error;

    text_copy(route->host, sizeof route->host, endpoint->host);
    route->port = endpoint->port;
    route->tls = endpoint->secure ? call->tls : NULL;
    route->egress = call->trusted ? NULL : client->egress;
    route->format = call->arguments.size ? call->arguments.format : endpoint->format;
    if (endpoint->secure && !route->tls) {
        error_set(&error, ERROR_UNAVAILABLE, "%s port %u needs TLS, which is not set up", route->host,
                  route->port);
        try_next_endpoint(exchange, &error);
        return;
    }

    struct connection *kept = exchange->repeats ? NULL : take_idle(exchange->home, route);
    if (kept)
        send_request(exchange, kept);
    else
        exchange->dial = dial_start(
            &exchange->home->dialer,
            &(struct dial_target){
                .host = route->host, .port = route->port, .tls = route->tls, .egress = route->egress},
            on_dialled, exchange);
}

static void hurry_poll(struct giop_exchange *exchange)
{
    const struct client_loop *home = exchange->home;

    if (!exchange->call.is_poll || home->polls_end == TIME_NEVER || !timer_running(&exchange->deadline))
        return;
    int64_t left = home->polls_end - clock_steady(loop_clock(loop_of(home)));
    timer_start(loop_of(home), &exchange->deadline, left > 0 ? left : 0);
}

void giop_client_end_polls(struct giop_client *client, struct loop *loop, int64_t wait)
{
    struct client_loop *home = &client->loops[loop_index(loop)];

    home->polls_end = clock_steady(loop_clock(loop)) + wait;
    LIST_EACH (link, &home->exchanges)
        hurry_poll(CONTAINER_OF(link, struct giop_exchange, link));
}

struct giop_exchange *giop_client_call(struct giop_client *client, struct loop *loop,
                                       const struct giop_call *call)
{
    struct giop_exchange *exchange = memory_new(sizeof *exchange);
    struct cdr_slice arguments = call->arguments;

    exchange->home = &client->loops[loop_index(loop)];
    exchange->call = *call;
    exchange->call.target = ior_copy(call->target);
    exchange->call.operation = text_duplicate(call->operation);
    exchange->call.arguments.data = memory_copy(arguments.size ? arguments.data : "", arguments.size);
    exchange->call.paths = text_duplicate(call->paths);
    exchange->call.tls = call->tls ? call->tls : client->tls;
    exchange->deadline.fire = on_deadline;
    exchange->verdict.fire = on_verdict;
    list_append(&exchange->home->exchanges, &exchange->link);
    timer_start(loop, &exchange->deadline, call->timeout ? call->timeout : DEFAULT_TIMEOUT);
    hurry_poll(exchange);
    if (!ior_check(call->target, &exchange->problem)) {
        conclude(exchange, GIOP_UNREACHABLE);
    } else if (arguments.size && arguments.format.minor == 2 && arguments.phase) {
        error_set(&exchange->problem, ERROR_INVALID, "the arguments are not aligned as GIOP 1.2 demands");
        conclude(exchange, GIOP_FAILED);
    } else {
        attempt(exchange);
    }
    return exchange;
}

bool giop_exchange_is_connected(const struct giop_exchange *exchange)
{
    return exchange->connection != NULL;
}

bool giop_client_check(const struct giop_client *client, const struct ior *target, struct error *error)
{
    if (!ior_check(target, error))
        return false;
    for (size_t i = 0; i < target->endpoint_count; i++) {
        struct address address;

        if (!client->egress || !address_parse(&address, target->endpoints[i].host) ||
            egress_check(client->egress, &address, error))
            return true;
    }
    return false;
}

struct giop_client *giop_client_new(struct reactor *reactor, const struct settings *settings,
                                    const struct egress *egress, struct tls *tls)
{
    size_t count = reactor_loop_count(reactor);
    struct giop_client *client = memory_new(sizeof *client + count * sizeof client->loops[0]);

    client->settings = settings;
    client->egress = egress;
    client->tls = tls;
    client->loop_count = count;
    for (size_t i = 0; i < count; i++) {
        struct client_loop *home = &client->loops[i];

        home->client = client;
        home->polls_end = TIME_NEVER;
        dialer_init(&home->dialer, reactor_loop(reactor, i), settings);
        list_init(&home->exchanges);
        list_init(&home->idle);
    }
    return client;
}

void giop_client_free(struct giop_client *client)
{
    for (size_t i = 0; client && i < client->loop_count; i++) {
        struct client_loop *home = &client->loops[i];

        LIST_EACH (link, &home->exchanges)
            giop_exchange_cancel(CONTAINER_OF(link, struct giop_exchange, link));
        LIST_EACH (link, &home->idle)
            close_connection(CONTAINER_OF(link, struct connection, link));
        dialer_fini(&home->dialer);
    }
    free(client);
}
