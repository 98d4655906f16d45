#include "store/checksum.h"

#include <endian.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>

static uint32_t add_text(uint32_t sum, const char *text)
{
    return libdeflate_crc32(sum, text ? text : "", (text ? strlen(text) : 0) + 1);
}

int64_t checksum_of(const struct stored_value *value)
{
    uint64_t number = htole64((uint64_t)value->number);
    uint32_t sum = add_text(add_text(libdeflate_crc32(0, &number, sizeof number), value->kind), value->key);

    /* Signed, SQLite keeps it in four bytes. */
    return (int32_t)(value->size ? libdeflate_crc32(sum, value->data, value->size) : sum);
}

const char *stored_value_name(char name[STORED_NAME_SIZE], const struct stored_value *value)
{
    if (value->kind)
        (void)snprintf(name, STORED_NAME_SIZE, "the %.40s \"%.8s\" (%" PRId64 ")", value->kind,
                       value->key ? value->key : "", value->number);
    else
        (void)snprintf(name, STORED_NAME_SIZE, "the message at position %" PRId64, value->number);
    for (char *at = name; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return name;
}
