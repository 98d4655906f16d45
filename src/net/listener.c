#include "net/listener.h"

#include "base/list.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "net/reactor_private.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

enum {
    ACCEPTS_PER_TURN = 64,
    ACCEPT_PAUSE = 100,
    WARNING_INTERVAL = 10000
};

struct listener_group {
    struct reactor *reactor;
    struct metrics *metrics;
    struct admission *admission;
    struct list listeners;

    /* Loop 0. */
    size_t next_loop;
    struct log_gate warnings;
};

struct listener {
    /* Set before it starts. */
    struct listener_group *group;
    struct list link;
    struct tls *tls;
    struct metrics *metrics;
    listener_handler *handle;
    void *context;
    struct address address;
    uint16_t port;
    char *url;

    /* Loop 0. */
    int descriptor; /* -1 once closed */
    uv_poll_t *poll;
    struct timer pause;
};

/* A socket on its way to its loop. It is already counted as a connection. */
struct accepted {
    struct task task;
    const struct listener *listener;
    struct loop *loop;
    struct address peer;
    int descriptor;
    struct admission_ticket ticket;
};

struct listener_group *listener_group_new(struct reactor *reactor, const struct settings *settings,
                                          struct metrics *metrics)
{
    struct listener_group *group = memory_new(sizeof *group);

    group->reactor = reactor;
    group->metrics = metrics;
    group->admission = admission_new(settings);
    list_init(&group->listeners);
    return group;
}

static void hand_over(const struct accepted *accepted)
{
    const struct listener *listener = accepted->listener;
    const struct listener_arrival arrival = {.loop = accepted->loop,
                                             .stream = stream_adopt(accepted->loop, accepted->descriptor),
                                             .peer = accepted->peer,
                                             .secure = listener->tls != NULL,
                                             .ticket = accepted->ticket};

    if (arrival.stream && (!listener->tls || stream_start_tls(arrival.stream, listener->tls, NULL))) {
        listener->handle(&arrival, listener->context);
        return;
    }
    stream_close(arrival.stream);
    admission_leave(&accepted->ticket, listener->metrics);
}

static void on_dealt(struct task *task)
{
    struct accepted *accepted = CONTAINER_OF(task, struct accepted, task);

    hand_over(accepted);
    free(accepted);
}

static void deal(struct listener *listener, int descriptor, const struct sockaddr *peer)
{
    struct listener_group *group = listener->group;
    struct address from = address_from_socket(peer);
    struct admission_ticket ticket;

    if (!admission_enter(group->admission, &from, listener->metrics, &ticket)) {
        close(descriptor);
        return;
    }

    size_t index = group->next_loop++ % reactor_loop_count(group->reactor);
    struct accepted accepted = {.task.run = on_dealt,
                                .listener = listener,
                                .loop = reactor_loop(group->reactor, index),
                                .peer = from,
                                .descriptor = descriptor,
                                .ticket = ticket};
    if (index == 0) {
        hand_over(&accepted);
    } else {
        struct accepted *copy = memory_copy(&accepted, sizeof accepted);

        loop_post(accepted.loop, &copy->task);
    }
}

/* Out of descriptors or memory, the socket stays readable: without a pause the loop would spin. */
static void pause_accepting(struct listener *listener, int code)
{
    if (log_gate_pass(&listener->group->warnings, WARNING_INTERVAL))
        log_warning("connections to %s must wait: %s", listener->url, strerror(code));
    uv_poll_stop(listener->poll);
    timer_start(reactor_loop(listener->group->reactor, 0), &listener->pause, ACCEPT_PAUSE);
}

static void on_acceptable(uv_poll_t *poll, int status, int events)
{
    struct listener *listener = poll->data;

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
    uv_poll_start(CONTAINER_OF(timer, struct listener, pause)->poll, UV_READABLE, on_acceptable);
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

/* Returns the descriptor, or -1. */
static int bind_address(const char *address, struct address *local, struct error *error)
{
    char host[ADDRESS_HOST_SIZE];
    uint16_t port = 0;

    if (!address_split(address, host, &port, error) || !resolve(host, local, error))
        return -1;
    int descriptor = bind_to(local, port);
    if (descriptor < 0)
        error_set(error, errno == EADDRINUSE ? ERROR_CONFLICT : ERROR_SYSTEM, "cannot listen on %s: %s%s",
                  address, strerror(errno),
                  errno == EADDRINUSE ? "; stop the program that has it, or choose another port" : "");
    return descriptor;
}

bool listener_probe(const char *address, struct error *error)
{
    int descriptor = bind_address(address, &(struct address){0}, error);

    if (descriptor >= 0)
        close(descriptor);
    return descriptor >= 0;
}

struct listener *listener_bind(struct listener_group *group, const struct listener_options *options,
                               struct error *error)
{
    char host[ADDRESS_HOST_SIZE];
    struct address local;
    int descriptor = bind_address(options->address, &local, error);

    if (descriptor < 0)
        return NULL;

    struct listener *listener = memory_new(sizeof *listener);
    bool bracketed = !address_is_ipv4(&local);
    listener->group = group;
    listener->tls = options->tls;
    listener->metrics = options->metrics ? options->metrics : group->metrics;
    listener->handle = options->handle;
    listener->context = options->context;
    listener->address = local;
    listener->port = bound_port(descriptor);
    listener->descriptor = descriptor;
    listener->pause.fire = resume_accepting;
    address_format(&local, host);
    listener->url = text_format("%s://%s%s%s:%u", options->scheme, bracketed ? "[" : "", host,
                                bracketed ? "]" : "", listener->port);
    list_append(&group->listeners, &listener->link);
    return listener;
}

void listener_open(struct listener *listener)
{
    struct loop *loop = reactor_loop(listener->group->reactor, 0);

    if (listener->descriptor < 0)
        return;
    listener->poll = memory_new(sizeof *listener->poll);
    if (uv_poll_init_socket(reactor_uv_loop(loop), listener->poll, listener->descriptor) != 0)
        abort(); /* the kernel is out of memory */
    listener->poll->data = listener;
    resume_accepting(&listener->pause);
}

static void start_accepting(struct loop *loop, void *listener)
{
    if (loop_index(loop) == 0)
        listener_open(listener);
}

void listener_start(struct listener *listener)
{
    reactor_call_each(listener->group->reactor, start_accepting, listener);
}

uint16_t listener_port(const struct listener *listener)
{
    return listener->port;
}

bool listener_is_loopback(const struct listener *listener)
{
    return address_is_loopback(&listener->address);
}

const char *listener_url(const struct listener *listener)
{
    return listener->url;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void listener_close(struct listener *listener)
{
    if (listener->descriptor < 0)
        return;
    timer_stop(reactor_loop(listener->group->reactor, 0), &listener->pause);
    if (listener->poll)
        uv_close((uv_handle_t *)listener->poll, free_handle);
    close(listener->descriptor);
    listener->descriptor = -1;
}

void listener_free(struct listener *listener)
{
    list_remove(&listener->link);
    free(listener->url);
    free(listener);
}

void listener_group_close(struct listener_group *group)
{
    LIST_EACH (link, &group->listeners)
        listener_close(CONTAINER_OF(link, struct listener, link));
}

void listener_group_free(struct listener_group *group)
{
    if (!group)
        return;
    LIST_EACH (link, &group->listeners)
        listener_free(CONTAINER_OF(link, struct listener, link));
    admission_free(group->admission);
    free(group);
}
