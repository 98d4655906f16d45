#include "net/http/incoming.h"

#include "base/text.h"
#include "net/reactor_private.h"

#include <stdlib.h>
#include <string.h>

enum {
    DRAIN_STEP = 2,
    CLOSING_STEP = 10
};

/* Set before it starts. */
struct http_listener {
    struct http_server *server;
    struct list link;
    struct listener *socket;
    struct http_route *routes; /* prefixes are our copies, without a final "/" */
    size_t route_count;
    const char *sloppy_start;

    /* While it closes, `round` goes from loop to loop, until one whole round meets no connection of it. */
    struct task *closed;
    struct task round;
    size_t round_loop;
    bool met_connection;
    struct timer next_round;
};

struct http_server {
    struct reactor *reactor;
    struct metrics *metrics;
    struct listener_group *sockets;
    struct list listeners;
    struct http_server_loop *loops;
    enum http_stop stop; /* the stage of shutdown that the loops are being told */
};

struct http_server *http_server_new(struct reactor *reactor, const struct settings *settings,
                                    struct metrics *metrics)
{
    struct http_server *server = memory_new(sizeof *server);

    server->reactor = reactor;
    server->metrics = metrics;
    server->sockets = listener_group_new(reactor, settings, metrics);
    list_init(&server->listeners);
    server->loops = memory_array(reactor_loop_count(reactor), sizeof *server->loops);
    for (size_t i = 0; i < reactor_loop_count(reactor); i++) {
        struct http_server_loop *per_loop = &server->loops[i];

        *per_loop = (struct http_server_loop){
            .loop = reactor_loop(reactor, i), .settings = settings, .metrics = metrics};
        list_init(&per_loop->connections);
        list_init(&per_loop->spare_requests);
    }
    return server;
}

static void on_arrival(const struct listener_arrival *arrival, void *context)
{
    const struct http_listener *listener = context;

    http_connection_open(&listener->server->loops[loop_index(arrival->loop)], listener, arrival);
}

struct http_listener *http_server_listen(struct http_server *server, const char *address, struct tls *tls,
                                         struct error *error)
{
    struct http_listener *listener = memory_new(sizeof *listener);
    const struct listener_options options = {.address = address,
                                             .scheme = tls ? "https" : "http",
                                             .tls = tls,
                                             .handle = on_arrival,
                                             .context = listener};

    listener->socket = listener_bind(server->sockets, &options, error);
    if (!listener->socket) {
        free(listener);
        return NULL;
    }
    listener->server = server;
    list_append(&server->listeners, &listener->link);
    return listener;
}

void http_listener_route(struct http_listener *listener, const struct http_route *route)
{
    listener->routes = memory_resize(listener->routes, listener->route_count + 1, sizeof *route);

    struct http_route *copy = &listener->routes[listener->route_count++];
    *copy = *route;
    copy->prefix = memory_copy(route->prefix, strlen(route->prefix) - text_ends(route->prefix, "/"));
}

void http_listener_allow_sloppy(struct http_listener *listener, const char *start)
{
    listener->sloppy_start = start;
}

const char *http_listener_sloppy_start(const struct http_listener *listener)
{
    return listener->sloppy_start;
}

const struct http_route *http_listener_find_route(const struct http_listener *listener, const char *path)
{
    const struct http_route *best = NULL;
    size_t best_size = 0;

    for (size_t i = 0; i < listener->route_count; i++) {
        const struct http_route *route = &listener->routes[i];
        size_t size = strlen(route->prefix);

        if (size >= best_size && strncmp(path, route->prefix, size) == 0 &&
            (!path[size] || path[size] == '/')) {
            best = route;
            best_size = size;
        }
    }
    return best;
}

void http_listener_start(struct http_listener *listener)
{
    listener_start(listener->socket);
}

void http_listener_open(struct http_listener *listener)
{
    listener_open(listener->socket);
}

uint16_t http_listener_port(const struct http_listener *listener)
{
    return listener_port(listener->socket);
}

bool http_listener_is_loopback(const struct http_listener *listener)
{
    return listener_is_loopback(listener->socket);
}

const char *http_listener_url(const struct http_listener *listener)
{
    return listener_url(listener->socket);
}

/* Those of `only`, or all for NULL. Returns whether there were any. */
static bool stop_connections(struct http_server_loop *per_loop, const struct http_listener *only,
                             enum http_stop how)
{
    struct list untold;
    bool any = false;

    /* One callback may end any connection, so each is taken afresh from a list of those not yet told. */
    list_append(&per_loop->connections, &untold);
    list_remove(&per_loop->connections);
    while (!list_empty(&untold)) {
        struct http_inbound *inbound = CONTAINER_OF(untold.next, struct http_inbound, link);

        list_remove(&inbound->link);
        list_append(&per_loop->connections, &inbound->link);
        if (!only || inbound->listener == only) {
            any = true;
            inbound->stop(inbound, how);
        }
    }
    return any;
}

/* On loop 0. */
static void free_listener(struct http_listener *listener)
{
    timer_stop(listener->server->loops[0].loop, &listener->next_round);
    list_remove(&listener->link);
    for (size_t i = 0; i < listener->route_count; i++)
        free((char *)listener->routes[i].prefix);
    free(listener->routes);
    listener_free(listener->socket);
    free(listener);
}

static void continue_round(struct task *task)
{
    struct http_listener *listener = CONTAINER_OF(task, struct http_listener, round);
    struct http_server *server = listener->server;
    size_t count = reactor_loop_count(server->reactor);

    if (listener->round_loop < count) {
        if (stop_connections(&server->loops[listener->round_loop++], listener, HTTP_STOP_NOW))
            listener->met_connection = true;
        loop_post(server->loops[listener->round_loop % count].loop, task);
    } else if (listener->met_connection) {
        timer_start(server->loops[0].loop, &listener->next_round, CLOSING_STEP);
    } else {
        loop_post(server->loops[0].loop, listener->closed);
        free_listener(listener);
    }
}

static void begin_round(struct timer *timer)
{
    struct http_listener *listener = CONTAINER_OF(timer, struct http_listener, next_round);

    listener->round_loop = 0;
    listener->met_connection = false;
    loop_post(listener->server->loops[0].loop, &listener->round);
}

void http_listener_close(struct http_listener *listener, struct task *closed)
{
    listener_close(listener->socket);
    listener->closed = closed;
    listener->round.run = continue_round;
    listener->next_round.fire = begin_round;
    begin_round(&listener->next_round);
}

static void stop_loop(struct loop *loop, void *context)
{
    struct http_server *server = context;
    struct http_server_loop *per_loop = &server->loops[loop_index(loop)];

    if (loop_index(loop) == 0)
        listener_group_close(server->sockets);
    per_loop->draining = true;
    stop_connections(per_loop, NULL, server->stop);
}

static void stop_loops(struct http_server *server, enum http_stop how)
{
    server->stop = how;
    reactor_call_each(server->reactor, stop_loop, server);
}

struct listener_group *http_server_listeners(const struct http_server *server)
{
    return server->sockets;
}

bool http_server_drain(struct http_server *server, int64_t timeout)
{
    int64_t start = clock_steady(&system_clock);

    stop_loops(server, HTTP_STOP_GENTLY);
    while (metrics_get(server->metrics, METRIC_HTTP_CONNECTIONS) > 0) {
        if (clock_steady(&system_clock) - start >= timeout) {
            stop_loops(server, HTTP_STOP_NOW);
            return false;
        }
        reactor_wait(server->reactor, DRAIN_STEP);
    }
    return true;
}

void http_server_free(struct http_server *server)
{
    if (!server)
        return;
    stop_loops(server, HTTP_STOP_FREE);
    for (size_t i = 0; i < reactor_loop_count(server->reactor); i++) {
        http_incoming_free_spares(&server->loops[i]);
        buffer_fini(&server->loops[i].scratch);
    }
    LIST_EACH (link, &server->listeners)
        free_listener(CONTAINER_OF(link, struct http_listener, link));
    listener_group_free(server->sockets);
    free(server->loops);
    free(server);
}
