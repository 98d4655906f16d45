#include "store/checksum.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

static uLong add_text(uLong sum, const char *text)
{
    return crc32_z(sum, (const Bytef *)(text ? text : ""), (text ? strlen(text) : 0) + 1);
}

int64_t checksum_of(const struct stored_value *value)
{
    uint64_t number = htole64((uint64_t)value->number);
    uLong sum =
        add_text(add_text(crc32_z(0, (const Bytef *)&number, sizeof number), value->kind), value->key);

    /* Signed, SQLite keeps it in four bytes. */
    return (int32_t)(value->size ? crc32_z(sum, value->data, value->size) : sum);
}
