/* A named value that travels beside a message's payload. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* These numbers are stored. Every value but HEADER_BYTES is UTF-8, as XML Schema spells its type. */
enum header_type {
    HEADER_TEXT,
    HEADER_BYTES,
    HEADER_BOOLEAN,
    HEADER_INTEGER,
    HEADER_DOUBLE,
    HEADER_TYPE_COUNT
};

struct message_header {
    const char *name;
    const char *value; /* NULL leaves the header out. In a message, a NUL follows it */
    size_t size;
    enum header_type type;
    bool own; /* set by wsnd, so that no name of a publisher's can pass for it */
};
