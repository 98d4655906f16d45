/* The checksum that is stored beside each message, list of targets, record and note: zlib's CRC-32. It also
 * covers what the value is filed under, so a value that turns up in another's place fails too. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct stored_value {
    int64_t number;   /* a position, a record's version, or a note's expiry */
    const char *kind; /* NULL for a message and its targets; NULL counts as empty throughout */
    const char *key;
    const void *data;
    size_t size;
};

int64_t checksum_of(const struct stored_value *value);
