/* The checksum that is stored beside each message, list of targets, record and note: gzip's CRC-32. It also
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

enum {
    STORED_NAME_SIZE = 128
};

/* What to call it in the log, in ASCII, and with only the start of a key, which may be a secret. */
const char *stored_value_name(char name[STORED_NAME_SIZE], const struct stored_value *value);
