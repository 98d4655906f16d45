#include "wire.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum {
    EVENTS_AT_ONCE = 256,
    SMALLEST_READ = 4096
};

void fail(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s\n", buffer_text(&text));
    _exit(1);
}

static int checked(int result, const char *call)
{
    if (result < 0)
        fail("%s: %s", call, strerror(errno));
    return result;
}

int64_t now_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * MICROSECONDS + now.tv_nsec / 1000;
}

void poller_run(int poller, int64_t timeout)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    struct timespec wait = {timeout / MICROSECONDS, timeout % MICROSECONDS * 1000};
    int count = epoll_pwait2(poller, events, EVENTS_AT_ONCE, &wait, NULL);
    if (count < 0 && errno != EINTR)
        fail("epoll_pwait2: %s", strerror(errno));
    for (int index = 0; index < count; index++) {
        struct wire *wire = events[index].data.ptr;
        if (events[index].events & EPOLLOUT)
            wire_flush(wire);
        if (events[index].events & ~(uint32_t)EPOLLOUT)
            wire->readable(wire);
    }
}

static void watch(struct wire *wire, int operation)
{
    struct epoll_event event = {EPOLLIN | (wire->blocked ? EPOLLOUT : 0), {.ptr = wire}};
    checked(epoll_ctl(wire->poller, operation, wire->socket, &event), "epoll_ctl");
}

void wire_open(struct wire *wire, int poller, int socket, void (*readable)(struct wire *))
{
    *wire = (struct wire){.poller = poller, .socket = socket, .readable = readable};
    checked(fcntl(socket, F_SETFL, O_NONBLOCK), "fcntl");
    watch(wire, EPOLL_CTL_ADD);
}

void wire_close(struct wire *wire)
{
    close(wire->socket);
    buffer_fini(&wire->input);
    buffer_fini(&wire->output);
}

void wire_flush(struct wire *wire)
{
    ssize_t size =
        send(wire->socket, wire->output.data + wire->sent, wire->output.size - wire->sent, MSG_NOSIGNAL);
    if (size > 0)
        wire->sent += (size_t)size;
    /* A broken connection drops its output here, and is noticed when it is read. */
    bool blocked = size < 0 ? errno == EAGAIN : wire->sent < wire->output.size;
    if (!blocked) {
        wire->sent = 0;
        buffer_truncate(&wire->output, 0);
    }
    if (blocked != wire->blocked) {
        wire->blocked = blocked;
        watch(wire, EPOLL_CTL_MOD);
    }
}

bool wire_receive(struct wire *wire)
{
    for (;;) {
        char *space = buffer_reserve(&wire->input, SMALLEST_READ);
        size_t room = wire->input.capacity - wire->input.size - 1;
        ssize_t size = read(wire->socket, space, room);
        buffer_advance(&wire->input, size > 0 ? (size_t)size : 0);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        if ((size_t)size < room)
            return true;
    }
}

/* Returns the size of the chunks on the wire, or 0 if some have yet to come. With `joined`, also moves their
 * contents together. */
static size_t walk_chunks(char *start, const char *end, size_t *joined)
{
    char *chunk = start;
    for (;;) {
        char *line_end = memchr(chunk, '\n', (size_t)(end - chunk));
        if (!line_end)
            return 0;
        size_t size = strtoul(chunk, NULL, 16);
        char *content = line_end + 1;
        if (end - content < 2 || (size_t)(end - content) - 2 < size)
            return 0;
        if (joined) {
            memmove(start + *joined, content, size);
            *joined += size;
        }
        chunk = content + size + 2;
        if (size == 0)
            return (size_t)(chunk - start);
    }
}

static const char *header_value(const char *head, const char *end, const char *name)
{
    size_t length = strlen(name);
    for (const char *line = head; (line = memchr(line, '\n', (size_t)(end - line)));)
        if (strncasecmp(++line, name, length) == 0)
            return line + length;
    return NULL;
}

bool wire_message(struct wire *wire, struct http_message *message)
{
    char *head = wire->input.data;
    char *head_end = wire->input.size ? strstr(head, "\r\n\r\n") : NULL;
    if (!head_end)
        return false;
    char *body = head_end + 4;
    const char *end = head + wire->input.size;
    *message = (struct http_message){.head = head, .body = body, .size = (size_t)(body - head)};

    const char *length = header_value(head, head_end, "content-length:");
    if (length) {
        message->body_size = strtoul(length, NULL, 10);
        message->size += message->body_size;
        return message->body_size <= (size_t)(end - body);
    }
    if (!header_value(head, head_end, "transfer-encoding:"))
        return true;
    if (!walk_chunks(body, end, NULL))
        return false;
    message->size += walk_chunks(body, end, &message->body_size);
    return true;
}

void wire_consume(struct wire *wire, size_t size)
{
    memmove(wire->input.data, wire->input.data + size, wire->input.size - size);
    buffer_truncate(&wire->input, wire->input.size - size);
}

static int socket_new(void)
{
    int descriptor = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "setsockopt");
    return descriptor;
}

int socket_connect(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int descriptor = socket_new();
    checked(connect(descriptor, (struct sockaddr *)&address, sizeof address), "connect");
    return descriptor;
}

int socket_listen(struct sockaddr_in *address)
{
    int descriptor = socket_new();
    socklen_t size = sizeof *address;
    checked(bind(descriptor, (struct sockaddr *)address, size), "bind");
    checked(listen(descriptor, SOMAXCONN), "listen");
    checked(getsockname(descriptor, (struct sockaddr *)address, &size), "getsockname");
    return descriptor;
}
