#include "giop/cdr.h"

#include <string.h>
#include <unistr.h>

struct cdr_slice cdr_written(const struct cdr_writer *writer)
{
    return (struct cdr_slice){buffer_text(&writer->bytes), writer->bytes.size, writer->format, 0};
}

bool cdr_writer_fail(struct cdr_writer *writer, enum cdr_failure failure, const char *problem)
{
    if (!writer->failure) {
        writer->failure = failure;
        writer->problem = problem;
    }
    return false;
}

void cdr_write_padding(struct cdr_writer *writer, size_t alignment)
{
    static const char zeros[8];

    buffer_append(&writer->bytes, zeros, -writer->bytes.size & (alignment - 1));
}

static void put_number(char *target, uint64_t value, size_t size, bool little_endian)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        target[little_endian ? i : size - 1 - i] = (char)value;
}

static void append_number(struct cdr_writer *writer, uint64_t value, size_t size, bool little_endian)
{
    put_number(buffer_reserve(&writer->bytes, size), value, size, little_endian);
    buffer_advance(&writer->bytes, size);
}

void cdr_write_number(struct cdr_writer *writer, uint64_t value, size_t size)
{
    if (writer->bytes.size & (size - 1))
        cdr_write_padding(writer, size);
    append_number(writer, value, size, writer->format.little_endian);
}

void cdr_write_boolean(struct cdr_writer *writer, bool value)
{
    cdr_write_number(writer, value, 1);
}

void cdr_write_octet(struct cdr_writer *writer, uint8_t value)
{
    cdr_write_number(writer, value, 1);
}

void cdr_write_ushort(struct cdr_writer *writer, uint16_t value)
{
    cdr_write_number(writer, value, 2);
}

void cdr_write_ulong(struct cdr_writer *writer, uint32_t value)
{
    cdr_write_number(writer, value, 4);
}

void cdr_write_ulonglong(struct cdr_writer *writer, uint64_t value)
{
    cdr_write_number(writer, value, 8);
}

void cdr_write_double(struct cdr_writer *writer, double value)
{
    uint64_t bits = 0;

    memcpy(&bits, &value, sizeof bits);
    cdr_write_number(writer, bits, 8);
}

size_t cdr_reserve_ulong(struct cdr_writer *writer)
{
    cdr_write_ulong(writer, 0);
    return writer->bytes.size - 4;
}

void cdr_patch_ulong(struct cdr_writer *writer, size_t place, uint32_t value)
{
    put_number(writer->bytes.data + place, value, 4, writer->format.little_endian);
}

void cdr_write_octets(struct cdr_writer *writer, const void *data, size_t size)
{
    cdr_write_ulong(writer, (uint32_t)size);
    buffer_append(&writer->bytes, data, size);
}

void cdr_write_identifier(struct cdr_writer *writer, const char *text)
{
    cdr_write_octets(writer, text, strlen(text) + 1);
}

void cdr_write_string(struct cdr_writer *writer, const char *text)
{
    if (writer->format.utf8) {
        cdr_write_identifier(writer, text);
        return;
    }

    size_t length = cdr_reserve_ulong(writer);
    for (size_t at = 0, size = strlen(text) + 1; at < size;) {
        ucs4_t character = 0;

        at += (size_t)u8_mbtouc(&character, (const uint8_t *)text + at, size - at);
        if (character > UINT8_MAX)
            cdr_writer_fail(writer, CDR_UNCONVERTIBLE,
                            "a string does not fit ISO 8859-1, and the peer has not agreed on UTF-8");
        buffer_append_byte(&writer->bytes, (char)character);
    }
    cdr_patch_ulong(writer, length, (uint32_t)(writer->bytes.size - length - 4));
}

/* Returns the byte order of wide characters, which in GIOP 1.2 does not follow the message's. */
static bool begin_wide(struct cdr_writer *writer)
{
    if (writer->format.minor == 0)
        cdr_writer_fail(writer, CDR_UNCONVERTIBLE, "GIOP 1.0 has no wide characters");
    return writer->format.minor == 1 && writer->format.little_endian;
}

void cdr_write_wide_text(struct cdr_writer *writer, const char *text, size_t size)
{
    bool little_endian = begin_wide(writer);
    size_t length = cdr_reserve_ulong(writer);

    for (size_t at = 0; at < size;) {
        ucs4_t character = 0;
        uint16_t units[2];
        bool first = at == 0;

        at += (size_t)u8_mbtouc(&character, (const uint8_t *)text + at, size - at);
        if (first && (character == 0xFEFF || character == 0xFFFE))
            append_number(writer, 0xFEFF, 2, little_endian); /* or it would be taken for the mark */
        for (int i = 0, count = u16_uctomb(units, character, 2); i < count; i++)
            append_number(writer, units[i], 2, little_endian);
    }
    if (writer->format.minor == 1)
        cdr_write_ushort(writer, 0);

    size_t written = writer->bytes.size - length - 4;
    cdr_patch_ulong(writer, length, (uint32_t)(writer->format.minor == 1 ? written / 2 : written));
}

void cdr_write_wchar(struct cdr_writer *writer, uint16_t unit)
{
    bool little_endian = begin_wide(writer);

    if (writer->format.minor == 1)
        cdr_write_padding(writer, 2);
    else
        cdr_write_octet(writer, 2);
    append_number(writer, unit, 2, little_endian);
}

struct cdr_writer cdr_encapsulation_new(void)
{
    struct cdr_writer writer = {.format.minor = 2};

    cdr_write_boolean(&writer, writer.format.little_endian);
    return writer;
}

void cdr_write_encapsulation_take(struct cdr_writer *writer, struct cdr_writer *encapsulation)
{
    if (encapsulation->failure)
        cdr_writer_fail(writer, encapsulation->failure, encapsulation->problem);
    cdr_write_octets(writer, encapsulation->bytes.data, encapsulation->bytes.size);
    buffer_fini(&encapsulation->bytes);
}
