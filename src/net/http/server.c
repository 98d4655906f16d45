#include "net/http/incoming.h"

#include "base/log.h"
#include "base/text.h"
#include "net/reactor_private.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

enum {
    ACCEPTS_PER_TURN = 64,
    MOST_SURPLUS = 16, /* connections over the limit that get a reply; the rest are just closed */
    ACCEPT_PAUSE = 100,
    DRAIN_STEP = 2,
    WARNING_INTERVAL = 10000
};

struct http_listener {
    /* Set before it starts. */
    struct http_server *server;
    struct list link;
    struct tls *tls;
    struct http_route *routes; /* prefixes are our copies, without a final "/" */
    size_t route_count;
    struct address address;
    uint16_t port;
    char *url;

    /* Loop 0, which accepts for all. */
    int descriptor; /* -1 once closed */
    uv_poll_t *poll;
    struct timer pause;
};

struct http_server {
    struct reactor *reactor;
    struct metrics *metrics;
    int64_t most_connections;
    struct list listeners;
    struct http_site *sites;
    enum http_stop stop; /* the stage of shutdown that the loops are being told */

    /* Loop 0. */
    size_t next_site;
    struct log_gate warnings;
};

/* Inbound connections leave a quarter of the descriptors to the store and to deliveries. */
static int64_t connection_limit(const struct settings *settings)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        limit.rlim_cur / 4 * 3 < (rlim_t)settings->limits_max_connections)
        return (int64_t)(limit.rlim_cur / 4 * 3);
    return settings->limits_max_connections;
}

struct http_server *http_server_new(struct reactor *reactor, const struct settings *settings,
                                    struct metrics *metrics)
{
    struct http_server *server = memory_new(sizeof *server);

    server->reactor = reactor;
    server->metrics = metrics;
    server->most_connections = connection_limit(settings);
    list_init(&server->listeners);
    server->sites = memory_array(reactor_loop_count(reactor), sizeof *server->sites);
    for (size_t i = 0; i < reactor_loop_count(reactor); i++) {
        struct http_site *site = &server->sites[i];

        *site =
            (struct http_site){.loop = reactor_loop(reactor, i), .settings = settings, .metrics = metrics};
        list_init(&site->tenants);
        list_init(&site->spare_requests);
    }
    return server;
}

static void on_arrival(struct task *task)
{
    struct http_arrival *arrival = CONTAINER_OF(task, struct http_arrival, task);

    http_connection_open(arrival);
    free(arrival);
}

static void deal(struct http_listener *listener, int descriptor, const struct sockaddr *peer)
{
    struct http_server *server = listener->server;
    int64_t excess = metrics_get(server->metrics, METRIC_HTTP_CONNECTIONS) - server->most_connections;

    if (excess >= 0 && log_gate_pass(&server->warnings, WARNING_INTERVAL))
        log_warning("refusing connections: %lld are open; raise limits.max_connections, or the limit on open "
                    "files",
                    (long long)server->most_connections);
    if (excess >= MOST_SURPLUS) {
        metrics_add(server->metrics, METRIC_HTTP_REFUSED, 1);
        close(descriptor);
        return;
    }

    size_t index = server->next_site++ % reactor_loop_count(server->reactor);
    struct http_arrival arrival = {.task.run = on_arrival,
                                   .site = &server->sites[index],
                                   .listener = listener,
                                   .tls = listener->tls,
                                   .peer = address_from_socket(peer),
                                   .descriptor = descriptor,
                                   .surplus = excess >= 0};
    metrics_add(server->metrics, METRIC_HTTP_CONNECTIONS, 1);
    if (index == 0) {
        http_connection_open(&arrival);
    } else {
        struct http_arrival *copy = memory_copy(&arrival, sizeof arrival);

        loop_post(arrival.site->loop, &copy->task);
    }
}

/* Out of descriptors or memory, the socket stays readable: without a pause the loop would spin. */
static void pause_accepting(struct http_listener *listener, int code)
{
    if (log_gate_pass(&listener->server->warnings, WARNING_INTERVAL))
        log_warning("connections to %s must wait: %s", listener->url, strerror(code));
    uv_poll_stop(listener->poll);
    timer_start(listener->server->sites[0].loop, &listener->pause, ACCEPT_PAUSE);
}

static void on_acceptable(uv_poll_t *poll, int status, int events)
{
    struct http_listener *listener = poll->data;

    (void)events;
    if (status < 0) {
        pause_accepting(listener, -status);
        return;
    }
    for (int left = ACCEPTS_PER_TURN; left; left--) {
        struct sockaddr_storage peer = {0};
        socklen_t size = sizeof peer;
        int descriptor =
            accept4(listener->descriptor, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (descriptor < 0) {
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
                pause_accepting(listener, errno);
            return;
        }
        deal(listener, descriptor, (struct sockaddr *)&peer);
    }
}

static void resume_accepting(struct timer *timer)
{
    uv_poll_start(CONTAINER_OF(timer, struct http_listener, pause)->poll, UV_READABLE, on_acceptable);
}

static int bind_to(const struct address *address, uint16_t port)
{
    struct sockaddr_storage local;
    socklen_t size = address_to_socket(address, port, &local);
    int descriptor = socket(local.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int yes = 1;
    int no = 0;

    if (descriptor < 0)
        return -1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (local.ss_family == AF_INET6)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
    if (bind(descriptor, (struct sockaddr *)&local, size) == 0 && listen(descriptor, SOMAXCONN) == 0)
        return descriptor;

    int code = errno;
    close(descriptor);
    errno = code;
    return -1;
}

/* Of a name's addresses IPv4 is preferred, since every client tries it. */
static bool resolve(const char *host, struct address *address, struct error *error)
{
    struct addrinfo *found = NULL;

    if (address_parse(address, *host && !text_equal(host, "*") ? host : "0.0.0.0"))
        return true;
    int status = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0)
        return error_set(error, ERROR_INVALID, "cannot listen on %s: %s", host, gai_strerror(status));
    *address = address_from_socket(found->ai_addr);
    for (const struct addrinfo *other = found; other && !address_is_ipv4(address); other = other->ai_next)
        if (other->ai_family == AF_INET)
            *address = address_from_socket(other->ai_addr);
    freeaddrinfo(found);
    return true;
}

static uint16_t bound_port(int descriptor)
{
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    } local = {0};
    socklen_t size = sizeof local;

    getsockname(descriptor, &local.any, &size);
    return ntohs(local.any.sa_family == AF_INET ? local.ipv4.sin_port : local.ipv6.sin6_port);
}

struct http_listener *http_server_listen(struct http_server *server, const char *address, struct tls *tls,
                                         struct error *error)
{
    char host[ADDRESS_HOST_SIZE];
    struct address local;
    uint16_t port = 0;

    if (!address_split(address, host, &port, error) || !resolve(host, &local, error))
        return NULL;
    int descriptor = bind_to(&local, port);
    if (descriptor < 0) {
        error_set(error, errno == EADDRINUSE ? ERROR_CONFLICT : ERROR_SYSTEM, "cannot listen on %s: %s%s",
                  address, strerror(errno),
                  errno == EADDRINUSE ? "; stop the program that has it, or choose another port" : "");
        return NULL;
    }

    struct http_listener *listener = memory_new(sizeof *listener);
    bool bracketed = !address_is_ipv4(&local);
    listener->server = server;
    listener->tls = tls;
    listener->address = local;
    listener->port = bound_port(descriptor);
    listener->descriptor = descriptor;
    listener->pause.fire = resume_accepting;
    address_format(&local, host);
    listener->url = text_format("http%s://%s%s%s:%u", tls ? "s" : "", bracketed ? "[" : "", host,
                                bracketed ? "]" : "", listener->port);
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

static void start_accepting(struct loop *loop, void *context)
{
    struct http_listener *listener = context;

    if (loop_index(loop) != 0)
        return;
    listener->poll = memory_new(sizeof *listener->poll);
    if (uv_poll_init_socket(reactor_uv_loop(loop), listener->poll, listener->descriptor) != 0)
        abort(); /* the kernel is out of memory */
    listener->poll->data = listener;
    resume_accepting(&listener->pause);
}

void http_listener_start(struct http_listener *listener)
{
    reactor_call_each(listener->server->reactor, start_accepting, listener);
}

uint16_t http_listener_port(const struct http_listener *listener)
{
    return listener->port;
}

bool http_listener_is_loopback(const struct http_listener *listener)
{
    return address_is_loopback(&listener->address);
}

const char *http_listener_url(const struct http_listener *listener)
{
    return listener->url;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void close_listener(struct http_listener *listener)
{
    if (listener->descriptor < 0)
        return;
    timer_stop(listener->server->sites[0].loop, &listener->pause);
    if (listener->poll)
        uv_close((uv_handle_t *)listener->poll, free_handle);
    close(listener->descriptor);
    listener->descriptor = -1;
}

static void stop_site(struct loop *loop, void *context)
{
    struct http_server *server = context;
    struct http_site *site = &server->sites[loop_index(loop)];
    struct list untold;

    if (loop_index(loop) == 0) {
        LIST_EACH (link, &server->listeners)
            close_listener(CONTAINER_OF(link, struct http_listener, link));
    }
    site->draining = true;

    /* One tenant's callback may end any other, so each is taken afresh from a list of those not yet told. */
    list_append(&site->tenants, &untold);
    list_remove(&site->tenants);
    while (!list_empty(&untold)) {
        struct http_tenant *tenant = CONTAINER_OF(untold.next, struct http_tenant, link);

        list_remove(&tenant->link);
        list_append(&site->tenants, &tenant->link);
        tenant->stop(tenant, server->stop);
    }
}

static void stop_sites(struct http_server *server, enum http_stop how)
{
    server->stop = how;
    reactor_call_each(server->reactor, stop_site, server);
}

bool http_server_drain(struct http_server *server, int64_t timeout)
{
    int64_t start = clock_steady(&system_clock);

    stop_sites(server, HTTP_STOP_GENTLY);
    while (metrics_get(server->metrics, METRIC_HTTP_CONNECTIONS) > 0) {
        if (clock_steady(&system_clock) - start >= timeout) {
            stop_sites(server, HTTP_STOP_NOW);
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
    stop_sites(server, HTTP_STOP_FREE);
    for (size_t i = 0; i < reactor_loop_count(server->reactor); i++) {
        http_incoming_free_spares(&server->sites[i]);
        buffer_fini(&server->sites[i].scratch);
    }
    LIST_EACH (link, &server->listeners) {
        struct http_listener *listener = CONTAINER_OF(link, struct http_listener, link);

        for (size_t i = 0; i < listener->route_count; i++)
            free((char *)listener->routes[i].prefix);
        free(listener->routes);
        free(listener->url);
        free(listener);
    }
    free(server->sites);
    free(server);
}
