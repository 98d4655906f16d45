/* Loopback sockets on one epoll, and just enough HTTP/1.1 framing for peers that behave.
 * Any failure of the system ends the process: a run that limps on would give a wrong figure. */
#pragma once

#include "base/buffer.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define MICROSECONDS 1000000

struct wire {
    int poller;
    int socket;
    void (*readable)(struct wire *wire); /* may free its own wire, and no other */
    struct buffer input;
    struct buffer output;
    size_t sent;
    bool blocked;
};

/* A whole request or response at the start of a wire's input. */
struct http_message {
    const char *head;
    const char *body;
    size_t body_size;
    size_t size;
};

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
int64_t now_microseconds(void);

/* Runs the callbacks of whatever becomes ready within `timeout` microseconds. */
void poller_run(int poller, int64_t timeout);

void wire_open(struct wire *wire, int poller, int socket, void (*readable)(struct wire *));
void wire_close(struct wire *wire);
void wire_flush(struct wire *wire);   /* sends `output`, now or when there is room */
bool wire_receive(struct wire *wire); /* appends to `input`; false once the peer has gone */

/* After a true result, call wire_consume() before calling this again. */
bool wire_message(struct wire *wire, struct http_message *message);
void wire_consume(struct wire *wire, size_t size);

int socket_connect(uint16_t port);              /* to 127.0.0.1 */
int socket_listen(struct sockaddr_in *address); /* fills in the port */
