/* What the rest of net/ needs from the reactor. */
#pragma once

#include "net/reactor.h"

enum {
    REACTOR_READ_SIZE = 64 * 1024
};

/* The one buffer that all of a loop's sockets read into. */
char *reactor_read_buffer(const struct loop *loop);
