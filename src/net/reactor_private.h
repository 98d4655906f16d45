/* What the rest of net/ needs from the reactor. */
#pragma once

#include "net/reactor.h"

enum {
    REACTOR_READ_SIZE = 64 * 1024
};

/* The one buffer that all of a loop's sockets read into. */
char *reactor_read_buffer(const struct loop *loop);

/* Lets the loops work for `duration`: sleeps while they have threads, and otherwise turns loop 0. */
void reactor_wait(struct reactor *reactor, int64_t duration);
