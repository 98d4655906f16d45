#include "giop/cdr.h"

#include "base/charset.h"

#include <string.h>
#include <unistr.h>

enum {
    FRAGMENT_PHASE = 4, /* of the data in a GIOP 1.1 fragment, which follows a header of 12 bytes */
    FREE_STEPS = 4096,
    STEPS_PER_BYTE = 8,

    PACKED_MINOR = 0x03,
    PACKED_LITTLE_ENDIAN = 0x04,
    PACKED_UTF8 = 0x08,
    PACKED_PHASE_SHIFT = 4
};

bool cdr_format_equal(struct cdr_format left, struct cdr_format right)
{
    return left.minor == right.minor && left.little_endian == right.little_endian && left.utf8 == right.utf8;
}

void cdr_slice_pack(struct buffer *output, struct cdr_slice slice)
{
    buffer_append_byte(output,
                       (char)(slice.format.minor | (slice.format.little_endian ? PACKED_LITTLE_ENDIAN : 0) |
                              (slice.format.utf8 ? PACKED_UTF8 : 0) | slice.phase << PACKED_PHASE_SHIFT));
    buffer_append(output, slice.data, slice.size);
}

bool cdr_slice_unpack(struct cdr_slice *slice, const char *data, size_t size)
{
    if (!size)
        return false;

    uint8_t first = (uint8_t)data[0];
    *slice = (struct cdr_slice){
        .data = data + 1,
        .size = size - 1,
        .format = {first & PACKED_MINOR, first & PACKED_LITTLE_ENDIAN, first & PACKED_UTF8},
        .phase = first >> PACKED_PHASE_SHIFT};
    return slice->format.minor <= 2 && slice->phase < 8;
}

struct cdr_reader cdr_reader_of(struct cdr_slice slice)
{
    if (!slice.data)
        slice.data = "";
    return (struct cdr_reader){.source = slice, .steps = FREE_STEPS + STEPS_PER_BYTE * slice.size};
}

bool cdr_fail(struct cdr_reader *reader, enum cdr_failure failure, const char *problem)
{
    if (!reader->failure) {
        reader->failure = failure;
        reader->problem = problem;
    }
    return false;
}

const char *cdr_read_bytes(struct cdr_reader *reader, size_t size)
{
    if (size > cdr_remaining(reader))
        cdr_fail(reader, CDR_MALFORMED, "the data ends too early");
    if (reader->failure)
        return NULL;
    reader->at += size;
    return reader->source.data + reader->at - size;
}

/* How many fragments begin at or before `place`. */
static size_t fragments_up_to(const struct cdr_reader *reader, size_t place)
{
    size_t low = 0;

    for (size_t high = reader->fragment_count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (reader->fragments[middle] <= place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint8_t phase_at(const struct cdr_reader *reader, size_t place)
{
    size_t before = reader->fragments ? fragments_up_to(reader, place) : 0;

    return (before ? place - reader->fragments[before - 1] + FRAGMENT_PHASE : place + reader->source.phase) %
           8;
}

void cdr_read_padding(struct cdr_reader *reader, size_t alignment)
{
    while (!reader->failure) {
        size_t next = fragments_up_to(reader, reader->at);
        size_t padding = (8 - phase_at(reader, reader->at)) & (alignment - 1);

        if (!reader->fragments || next == reader->fragment_count ||
            reader->at + padding < reader->fragments[next]) {
            cdr_read_bytes(reader, padding);
            return;
        }
        reader->at = reader->fragments[next];
    }
}

static uint64_t number_at(const char *data, size_t size, bool little_endian)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)data[little_endian ? size - 1 - i : i];
    return value;
}

uint64_t cdr_read_number(struct cdr_reader *reader, size_t size)
{
    cdr_read_padding(reader, size);

    const char *data = cdr_read_bytes(reader, size);
    return data ? number_at(data, size, reader->source.format.little_endian) : 0;
}

bool cdr_read_boolean(struct cdr_reader *reader)
{
    return cdr_read_number(reader, 1) != 0;
}

uint8_t cdr_read_octet(struct cdr_reader *reader)
{
    return (uint8_t)cdr_read_number(reader, 1);
}

uint16_t cdr_read_ushort(struct cdr_reader *reader)
{
    return (uint16_t)cdr_read_number(reader, 2);
}

uint32_t cdr_read_ulong(struct cdr_reader *reader)
{
    return (uint32_t)cdr_read_number(reader, 4);
}

uint64_t cdr_read_ulonglong(struct cdr_reader *reader)
{
    return cdr_read_number(reader, 8);
}

uint32_t cdr_read_count(struct cdr_reader *reader, size_t element_size)
{
    uint32_t count = cdr_read_ulong(reader);

    if ((uint64_t)count * element_size > cdr_remaining(reader))
        cdr_fail(reader, CDR_MALFORMED, "a sequence or string is longer than the data");
    return reader->failure ? 0 : count;
}

const char *cdr_read_octets(struct cdr_reader *reader, size_t *size)
{
    *size = cdr_read_count(reader, 1);

    const char *data = cdr_read_bytes(reader, *size);
    return data ? data : "";
}

/* Some ORBs send the empty string with a length of 0. */
const char *cdr_read_identifier(struct cdr_reader *reader)
{
    size_t size = 0;
    const char *text = cdr_read_octets(reader, &size);

    if (size && memchr(text, 0, size) != text + size - 1)
        cdr_fail(reader, CDR_MALFORMED, "a string does not end with its only zero byte");
    return size && !reader->failure ? text : "";
}

static void append_character(struct buffer *text, ucs4_t character)
{
    buffer_advance(text, (size_t)u8_uctomb((uint8_t *)buffer_reserve(text, 4), character, 4));
}

void cdr_read_text(struct cdr_reader *reader, struct buffer *text)
{
    const char *sent = cdr_read_identifier(reader);
    size_t size = strlen(sent);

    if (!reader->source.format.utf8)
        for (size_t i = 0; i < size; i++)
            append_character(text, (uint8_t)sent[i]);
    else if (utf8_span(sent, size) == size)
        buffer_append(text, sent, size);
    else
        cdr_fail(reader, CDR_UNCONVERTIBLE, "a string is not the UTF-8 that was agreed on");
}

char *cdr_read_string(struct cdr_reader *reader)
{
    struct buffer text = {0};

    cdr_read_text(reader, &text);
    return buffer_take(&text);
}

struct units {
    const char *data;
    size_t count;
    bool little_endian;
};

static uint16_t unit_at(struct units units, size_t index)
{
    return index < units.count ? (uint16_t)number_at(units.data + 2 * index, 2, units.little_endian) : 0;
}

/* GIOP 1.2 counts bytes, which are big-endian unless they begin with a byte order mark. */
static struct units read_marked_units(struct cdr_reader *reader, size_t size, size_t fewest)
{
    struct units units = {cdr_read_bytes(reader, size), size / 2, false};

    if (size % 2)
        cdr_fail(reader, CDR_MALFORMED, "wide text has an odd number of bytes");
    if (reader->failure)
        return (struct units){0};

    uint16_t first = unit_at(units, 0);
    if (units.count > fewest && (first == 0xFEFF || first == 0xFFFE))
        return (struct units){units.data + 2, units.count - 1, first == 0xFFFE};
    return units;
}

/* GIOP 1.1 counts units, with a zero at the end, in the message's byte order. */
static struct units read_terminated_units(struct cdr_reader *reader)
{
    size_t count = cdr_read_count(reader, 2);
    struct units units = {cdr_read_bytes(reader, 2 * count), count ? count - 1 : 0,
                          reader->source.format.little_endian};

    if (unit_at(units, 0) == 0xFEFF)
        return (struct units){units.data + 2, units.count - 1, units.little_endian};
    return units;
}

static bool has_wide_text(struct cdr_reader *reader)
{
    return reader->source.format.minor || cdr_fail(reader, CDR_MALFORMED, "GIOP 1.0 has no wide characters");
}

void cdr_read_wide_text(struct cdr_reader *reader, struct buffer *text)
{
    if (!has_wide_text(reader))
        return;

    struct units units = reader->source.format.minor == 1
                             ? read_terminated_units(reader)
                             : read_marked_units(reader, cdr_read_count(reader, 1), 0);
    for (size_t i = 0; i < units.count;) {
        const uint16_t pair[] = {unit_at(units, i), unit_at(units, i + 1)};
        ucs4_t character = 0;
        int used = u16_mbtoucr(&character, pair, 2);

        if (used < 0) {
            cdr_fail(reader, CDR_UNCONVERTIBLE, "a wide string is not UTF-16");
            return;
        }
        append_character(text, character);
        i += (size_t)used;
    }
}

uint16_t cdr_read_wchar(struct cdr_reader *reader)
{
    if (!has_wide_text(reader) || reader->source.format.minor == 1)
        return cdr_read_ushort(reader);

    struct units units = read_marked_units(reader, cdr_read_octet(reader), 1);
    if (units.count != 1)
        cdr_fail(reader, CDR_MALFORMED, "a wide character is not one unit of UTF-16");
    return unit_at(units, 0);
}

struct cdr_reader cdr_encapsulation_of(const char *data, size_t size)
{
    struct cdr_reader reader =
        cdr_reader_of((struct cdr_slice){.data = data, .size = size, .format.minor = 2});

    reader.source.format.little_endian = cdr_read_boolean(&reader);
    return reader;
}

struct cdr_reader cdr_read_encapsulation(struct cdr_reader *reader)
{
    size_t size = 0;
    const char *data = cdr_read_octets(reader, &size);

    return cdr_encapsulation_of(data, size);
}

struct cdr_slice cdr_slice_since(struct cdr_reader *reader, size_t start)
{
    uint8_t phase = phase_at(reader, start);

    for (size_t i = fragments_up_to(reader, start);
         i < reader->fragment_count && reader->fragments[i] < reader->at; i++)
        if ((phase + reader->fragments[i] - start) % 8 != FRAGMENT_PHASE)
            cdr_fail(reader, CDR_OPAQUE,
                     "values in fragments of GIOP 1.1 cannot be passed on unread; use GIOP 1.2");
    return (struct cdr_slice){reader->source.data + start, reader->failure ? 0 : reader->at - start,
                              reader->source.format, phase};
}

struct cdr_slice cdr_read_rest(struct cdr_reader *reader)
{
    size_t start = reader->at;

    cdr_read_bytes(reader, cdr_remaining(reader));
    return cdr_slice_since(reader, start);
}
