/* An AMQP value is a constructor and then data. The constructor is a format code, after any number of
 * descriptors. The code's upper four bits give the layout, whatever the type: a fixed width, a size and so
 * many bytes, or a size, a count and so many values. An array's values share one constructor.
 *
 * Proton passes over a compound value by its size in some places and by its count in others. The two must
 * therefore agree exactly, or Proton would read as a value what was checked as the inside of another. */
#include "amqp/guard.h"

#include "base/memory.h"

#include <string.h>

enum {
    FRAME_HEADER_SIZE = 8, /* and that of a protocol header */
    MOST_PROTOCOL_HEADERS = 2,
    FRAME_TYPE_SASL = 1,

    /* Performatives, and the places of a transfer's fields. */
    SASL_MECHANISMS = 0x40,
    SASL_OUTCOME = 0x44,
    TRANSFER = 0x14,
    TRANSFER_HANDLE = 0,
    TRANSFER_ID = 1,
    TRANSFER_MORE = 5,
    TRANSFER_ABORTED = 9,

    CODE_DESCRIPTOR = 0x00,
    CODE_NULL = 0x40,
    CODE_TRUE = 0x41,
    CODE_UINT_0 = 0x43,
    CODE_SMALL_UINT = 0x52,
    CODE_SMALL_ULONG = 0x53,
    CODE_BOOLEAN = 0x56,
    CODE_UINT = 0x70,
    CODE_ULONG = 0x80,
    CODE_LIST8 = 0xc0,
    CODE_MAP8 = 0xc1,
    CODE_LIST32 = 0xd0,
    CODE_MAP32 = 0xd1,
};

struct walk {
    const uint8_t *at;
    const uint8_t *end; /* of the innermost compound value */
    size_t values;
    struct error *error;
};

static bool malformed(struct walk *walk, const char *problem)
{
    return error_set(walk->error, ERROR_MALFORMED, "it is not valid AMQP: %s", problem);
}

static uint32_t big_endian(const uint8_t *bytes, size_t width)
{
    uint32_t number = 0;

    for (size_t i = 0; i < width; i++)
        number = number << 8 | bytes[i];
    return number;
}

static bool has_room(struct walk *walk, size_t size)
{
    return size <= (size_t)(walk->end - walk->at) || malformed(walk, "a value is cut short");
}

static bool skip(struct walk *walk, size_t size)
{
    if (!has_room(walk, size))
        return false;
    walk->at += size;
    return true;
}

static bool read_number(struct walk *walk, size_t width, uint32_t *number)
{
    if (!has_room(walk, width))
        return false;
    *number = big_endian(walk->at, width);
    walk->at += width;
    return true;
}

static bool is_described(const struct walk *walk)
{
    return walk->at < walk->end && *walk->at == CODE_DESCRIPTOR;
}

static bool check_data(struct walk *walk, uint32_t code, unsigned depth);

/* The standard reserves every type of descriptor but a symbol and an unsigned long. */
static bool check_descriptor(struct walk *walk, unsigned depth)
{
    static const uint8_t codes[] = {0x44, CODE_SMALL_ULONG, CODE_ULONG, 0xa3, 0xb3};
    uint32_t code;

    if (!skip(walk, 1) || !read_number(walk, 1, &code))
        return false;
    if (!memchr(codes, (int)code, sizeof codes))
        return malformed(walk, "a descriptor is neither a symbol nor a number");
    return check_data(walk, code, depth);
}

static bool check_value(struct walk *walk, unsigned depth)
{
    uint32_t code;

    while (is_described(walk))
        if (!check_descriptor(walk, ++depth))
            return false;
    return read_number(walk, 1, &code) && check_data(walk, code, depth);
}

static bool check_members(struct walk *walk, bool is_array, uint32_t count, unsigned depth)
{
    uint32_t code = 0;

    if (is_array && ((is_described(walk) && !check_descriptor(walk, depth)) || !read_number(walk, 1, &code)))
        return false;
    if (is_array && code == CODE_DESCRIPTOR)
        return malformed(walk, "an array has two descriptors");
    for (uint32_t i = 0; i < count; i++)
        if (!(is_array ? check_data(walk, code, depth) : check_value(walk, depth)))
            return false;
    return walk->at == walk->end ||
           malformed(walk, "the size of a list, map or array is not that of its values");
}

static bool check_compound(struct walk *walk, uint32_t code, size_t width, unsigned depth)
{
    const uint8_t *outer_end = walk->end;
    uint32_t size, count;

    if (!read_number(walk, width, &size) || !has_room(walk, size))
        return false;
    walk->end = walk->at + size;
    if (!read_number(walk, width, &count))
        return false;
    if ((code == CODE_MAP8 || code == CODE_MAP32) && count % 2)
        return malformed(walk, "a map has a key without a value");
    if (!check_members(walk, code >= 0xe0, count, depth + 1))
        return false;
    walk->end = outer_end;
    return true;
}

static bool check_data(struct walk *walk, uint32_t code, unsigned depth)
{
    /* By the code's upper four bits: the highest lower four bits that name a type, and the width of the data
     * or of its size. */
    static const struct {
        uint8_t last, width;
    } layouts[16] = {
        [0x4] = {5, 0}, [0x5] = {6, 1}, [0x6] = {1, 2}, [0x7] = {4, 4}, [0x8] = {4, 8}, [0x9] = {8, 16},
        [0xa] = {3, 1}, [0xb] = {3, 4}, [0xc] = {1, 1}, [0xd] = {1, 4}, [0xe] = {0, 1}, [0xf] = {0, 4}};
    size_t width = layouts[code >> 4].width;
    uint32_t size;

    if (depth > AMQP_MAX_DEPTH)
        return error_set(walk->error, ERROR_TOO_LARGE, "its AMQP values are nested more than %d deep",
                         AMQP_MAX_DEPTH);
    if (++walk->values > AMQP_MAX_VALUES)
        return error_set(walk->error, ERROR_TOO_LARGE, "it has more than %d AMQP values", AMQP_MAX_VALUES);
    if (code < 0x40 || (code & 0xf) > layouts[code >> 4].last)
        return malformed(walk, "a value is of an unknown type");
    if (code < 0xa0)
        return skip(walk, width);
    if (code < 0xc0)
        return read_number(walk, width, &size) && skip(walk, size);
    return check_compound(walk, code, width, depth);
}

bool amqp_guard_check_message(const char *data, size_t size, struct error *error)
{
    struct walk walk = {(const uint8_t *)data, (const uint8_t *)data + size, 0, error};

    while (walk.at < walk.end)
        if (!check_value(&walk, 0))
            return false;
    return true;
}

static bool is_protocol_header(const char *header)
{
    return memcmp(header, "AMQP", 4) == 0;
}

/* From the first FRAME_HEADER_SIZE bytes. */
static bool measure_frame(const struct amqp_guard *guard, const char *header, size_t *size,
                          struct error *error)
{
    if (is_protocol_header(header) && guard->protocol_headers < MOST_PROTOCOL_HEADERS) {
        *size = FRAME_HEADER_SIZE;
        return (header[5] == 1 && header[6] == 0) ||
               error_set(error, ERROR_MALFORMED, "it speaks another version of AMQP than 1.0");
    }
    if (!guard->protocol_headers)
        return error_set(error, ERROR_MALFORMED, "it does not speak AMQP 1.0 on this port");

    size_t body = (size_t)(uint8_t)header[4] * 4;
    *size = big_endian((const uint8_t *)header, 4);
    if (*size > AMQP_MAX_FRAME_SIZE)
        return error_set(error, ERROR_TOO_LARGE, "it sent a frame of %zu bytes, and the agreed limit is %d",
                         *size, AMQP_MAX_FRAME_SIZE);
    if (body < FRAME_HEADER_SIZE || body > *size)
        return error_set(error, ERROR_MALFORMED, "it sent a frame with an invalid header");
    return true;
}

/* The functions from here on read a performative that has been checked. */

/* The number in its descriptor, or 0. */
static uint32_t read_performative(struct walk *walk)
{
    const uint8_t *value = walk->at;

    if (!is_described(walk) || !check_descriptor(walk, 0))
        return 0;
    if (value[1] == CODE_SMALL_ULONG)
        return value[2];
    return value[1] == CODE_ULONG && !big_endian(value + 2, 4) ? big_endian(value + 6, 4) : 0;
}

/* The mechanisms that wsnd uses have no challenges. Proton loses memory for each repeated offer. */
static bool check_login_order(struct amqp_guard *guard, uint32_t performative, struct error *error)
{
    static const uint32_t order[] = {SASL_MECHANISMS, SASL_OUTCOME};

    if (guard->login_frames >= COUNT_OF(order) || performative != order[guard->login_frames++])
        return error_set(error, ERROR_MALFORMED, "it sent a frame of the login out of turn");
    return true;
}

/* Where each of the first `wanted` fields starts. One that is left out is a null. */
static void find_fields(struct walk *walk, const uint8_t **fields, size_t wanted)
{
    static const uint8_t null = CODE_NULL;
    uint8_t code = *walk->at++;
    size_t width = code == CODE_LIST8 ? 1 : code == CODE_LIST32 ? 4 : 0;
    uint32_t count = big_endian(walk->at + width, width);

    walk->at += 2 * width;
    for (size_t i = 0; i < wanted; i++) {
        const uint8_t *field = walk->at;

        fields[i] = i < count && check_value(walk, 0) ? field : &null;
    }
}

static bool read_unsigned(const uint8_t *field, uint32_t *number)
{
    *number = big_endian(field + 1, *field == CODE_UINT ? 4 : *field == CODE_SMALL_UINT);
    return *field == CODE_UINT || *field == CODE_SMALL_UINT || *field == CODE_UINT_0;
}

static bool is_true(const uint8_t *field)
{
    return *field == CODE_TRUE || (*field == CODE_BOOLEAN && field[1]);
}

/* Proton ends the process, by an assertion, if the first frame of a message has no delivery id. */
static bool check_transfer(struct amqp_guard *guard, uint32_t channel, struct walk *walk)
{
    const uint8_t *fields[TRANSFER_ABORTED + 1];
    uint32_t handle, id;

    find_fields(walk, fields, COUNT_OF(fields));
    bool has_handle = read_unsigned(fields[TRANSFER_HANDLE], &handle);
    uint64_t link = (uint64_t)channel << 32 | handle;

    if (!has_handle ||
        !(read_unsigned(fields[TRANSFER_ID], &id) || (guard->continues && guard->link == link)))
        return error_set(walk->error, ERROR_MALFORMED, "it sent a message without a handle or a delivery id");
    guard->link = link;
    guard->continues = is_true(fields[TRANSFER_MORE]) && !is_true(fields[TRANSFER_ABORTED]);
    return true;
}

static bool check_frame(struct amqp_guard *guard, const char *frame, size_t size, struct error *error)
{
    if (is_protocol_header(frame)) {
        guard->protocol_headers++;
        return true;
    }
    const uint8_t *bytes = (const uint8_t *)frame;
    struct walk walk = {bytes + (size_t)bytes[4] * 4, bytes + size, 0, error};
    const uint8_t *body = walk.at;

    if (body == walk.end)
        return true;
    if (!check_value(&walk, 0))
        return error_prefix(error, "a frame was refused: ");

    walk = (struct walk){body, walk.at, 0, error};
    uint32_t performative = read_performative(&walk);
    if (bytes[5] == FRAME_TYPE_SASL)
        return check_login_order(guard, performative, error);
    return performative != TRANSFER || check_transfer(guard, big_endian(bytes + 6, 2), &walk);
}

/* Returns whether `partial` has `wanted` bytes now. */
static bool gather(struct buffer *partial, size_t wanted, const char **data, size_t *size)
{
    size_t missing = wanted > partial->size ? wanted - partial->size : 0;
    size_t taken = missing < *size ? missing : *size;

    buffer_append(partial, *data, taken);
    *data += taken;
    *size -= taken;
    return taken == missing;
}

bool amqp_guard_next_frame(struct amqp_guard *guard, const char **data, size_t *size, const char **frame,
                           size_t *frame_size, struct error *error)
{
    size_t whole = 0;

    *frame_size = 0;
    if (guard->is_whole)
        buffer_truncate(&guard->frame, 0);
    guard->is_whole = false;
    if (!gather(&guard->frame, FRAME_HEADER_SIZE, data, size))
        return true;
    if (!measure_frame(guard, guard->frame.data, &whole, error))
        return false;
    if (!gather(&guard->frame, whole, data, size))
        return true;
    guard->is_whole = true;
    *frame = guard->frame.data;
    *frame_size = whole;
    return check_frame(guard, *frame, whole, error);
}

void amqp_guard_fini(struct amqp_guard *guard)
{
    buffer_fini(&guard->frame);
}
