#include "giop/message.h"

#include "giop/ior.h"

#include <stdlib.h>
#include <string.h>

enum {
    FLAG_LITTLE_ENDIAN = 1,
    FLAG_MORE_FRAGMENTS = 2,
    SIZE_PLACE = 8,
    MOST_UNFINISHED = 256,
    MOST_FRAGMENTS = 1 << 20,
    OVERSIZED_START = 256, /* enough for the request id */

    REPLY_WANTED = 1,
    RESULTS_WANTED = 3,
    BY_KEY = 0,
    BY_PROFILE = 1,
    BY_REFERENCE = 2
};

void giop_message_free(struct giop_message *message)
{
    if (!message)
        return;
    buffer_fini(&message->body);
    free(message->fragments);
    free(message);
}

struct cdr_reader giop_message_reader(const struct giop_message *message)
{
    struct cdr_reader reader = cdr_reader_of(
        (struct cdr_slice){message->body.data, message->body.size, message->format, GIOP_HEADER_SIZE % 8});

    reader.fragments = message->fragments;
    reader.fragment_count = message->fragment_count;
    return reader;
}

void giop_framer_init(struct giop_framer *framer, size_t limit)
{
    *framer = (struct giop_framer){.limit = limit};
    list_init(&framer->unfinished);
}

void giop_framer_fini(struct giop_framer *framer)
{
    LIST_EACH (link, &framer->unfinished)
        giop_message_free(CONTAINER_OF(link, struct giop_message, link));
    giop_message_free(framer->current);
    giop_framer_init(framer, framer->limit);
}

bool giop_framer_is_idle(const struct giop_framer *framer)
{
    return !framer->header_size && !framer->current && !framer->unfinished_count;
}

/* In GIOP 1.2 the request id comes first. In 1.1 fragments have none, so they follow their message directly.
 */
static struct giop_message *take_unfinished(struct giop_framer *framer, struct cdr_format format, uint32_t id)
{
    LIST_EACH (link, &framer->unfinished) {
        struct giop_message *message = CONTAINER_OF(link, struct giop_message, link);
        struct cdr_reader reader = giop_message_reader(message);

        if (message->format.minor == format.minor && (format.minor == 1 || cdr_read_ulong(&reader) == id)) {
            list_remove(link);
            framer->unfinished_count--;
            return message;
        }
    }
    return NULL;
}

static const char *continue_message(struct giop_framer *framer, struct cdr_reader *header)
{
    struct cdr_format format = header->source.format;

    if (format.minor == 2 && framer->missing < 4)
        return "a fragment has no request id";
    framer->missing -= cdr_remaining(header);

    struct giop_message *message = framer->current = take_unfinished(framer, format, cdr_read_ulong(header));
    if (!message || message->format.little_endian != format.little_endian)
        return "a fragment belongs to no message";
    if (format.minor == 1 && framer->missing) {
        if (message->fragment_count == MOST_FRAGMENTS)
            return "a message has too many fragments";
        message->fragments = memory_reserve(message->fragments, &message->fragment_capacity,
                                            message->fragment_count + 1, sizeof *message->fragments);
        message->fragments[message->fragment_count++] = message->body.size;
    }
    return NULL;
}

static const char *open_message(struct giop_framer *framer)
{
    const uint8_t *bytes = (const uint8_t *)framer->header;
    struct cdr_format format = {.minor = bytes[5], .little_endian = bytes[6] & FLAG_LITTLE_ENDIAN};
    struct cdr_reader header = cdr_reader_of(
        (struct cdr_slice){framer->header + SIZE_PLACE, framer->header_size - SIZE_PLACE, format, 0});

    framer->header_size = 0;
    if (bytes[4] != 1 || format.minor > 2)
        return "its version of GIOP is not 1.0, 1.1 or 1.2";
    if (bytes[7] > GIOP_FRAGMENT)
        return "a message is of no known type";
    framer->missing = cdr_read_ulong(&header);
    framer->continues = format.minor > 0 && bytes[6] & FLAG_MORE_FRAGMENTS;
    if (bytes[7] == GIOP_FRAGMENT) {
        const char *problem = continue_message(framer, &header);

        if (problem)
            return problem;
    } else {
        framer->current = memory_new(sizeof *framer->current);
        framer->current->type = bytes[7];
        framer->current->format = format;
    }
    if (framer->held + framer->missing > framer->limit) {
        framer->current->oversized = true;
        framer->continues = false;
        if (framer->missing > OVERSIZED_START)
            framer->missing = OVERSIZED_START;
    }
    return NULL;
}

static size_t wanted_header_size(const struct giop_framer *framer)
{
    bool has_id = framer->header_size >= GIOP_HEADER_SIZE && framer->header[5] == 2 &&
                  framer->header[7] == GIOP_FRAGMENT;

    return has_id ? GIOP_HEADER_SIZE + 4 : GIOP_HEADER_SIZE;
}

static void read_header(struct giop_framer *framer, const char **data, size_t *size)
{
    for (; *size && framer->header_size < wanted_header_size(framer); --*size)
        framer->header[framer->header_size++] = *(*data)++;
    if (memcmp(framer->header, "GIOP", framer->header_size < 4 ? framer->header_size : 4) != 0)
        framer->problem = "it does not speak GIOP";
    else if (framer->header_size == wanted_header_size(framer))
        framer->problem = open_message(framer);
}

static void drop_cancelled(struct giop_framer *framer, const struct giop_message *cancel)
{
    struct cdr_reader reader = giop_message_reader(cancel);
    struct giop_message *message = take_unfinished(framer, cancel->format, cdr_read_ulong(&reader));

    if (message)
        framer->held -= message->body.size;
    giop_message_free(message);
}

/* Returns the current message, unless a fragment is to follow. */
static struct giop_message *close_message(struct giop_framer *framer)
{
    struct giop_message *message = framer->current;

    framer->current = NULL;
    if (framer->continues) {
        list_append(&framer->unfinished, &message->link);
        if (++framer->unfinished_count > MOST_UNFINISHED)
            framer->problem = "too many messages are in fragments at once";
        return NULL;
    }
    framer->held -= message->body.size;
    if (message->oversized)
        framer->problem = "a message is larger than limits.max_body_size";
    else if (message->type == GIOP_CANCEL_REQUEST)
        drop_cancelled(framer, message);
    return message;
}

struct giop_message *giop_framer_read(struct giop_framer *framer, const char **data, size_t *size)
{
    struct giop_message *message = NULL;

    while (*size && !framer->problem && !message) {
        if (!framer->current)
            read_header(framer, data, size);
        if (!framer->current || framer->problem)
            break;

        size_t taken = *size < framer->missing ? *size : framer->missing;
        buffer_append(&framer->current->body, *data, taken);
        *data += taken;
        *size -= taken;
        framer->held += taken;
        framer->missing -= taken;
        if (!framer->missing)
            message = close_message(framer);
    }
    return message;
}

static void read_contexts(struct cdr_reader *reader, struct giop_request_header *header)
{
    for (uint32_t left = cdr_read_count(reader, 8); left && !reader->failure; left--) {
        uint32_t id = cdr_read_ulong(reader);
        struct cdr_reader context = cdr_read_encapsulation(reader);

        if (id == GIOP_CONTEXT_CODE_SETS) {
            header->char_set = cdr_read_ulong(&context);
            header->wchar_set = cdr_read_ulong(&context);
            header->has_code_sets = !context.failure;
        } else if (id == GIOP_CONTEXT_PATHS) {
            header->paths = cdr_read_identifier(&context);
        }
    }
}

static void read_profile_key(struct cdr_reader *reader, struct giop_request_header *header)
{
    uint32_t tag = cdr_read_ulong(reader);
    struct cdr_reader profile = cdr_read_encapsulation(reader);

    cdr_read_bytes(&profile, 2);
    cdr_read_identifier(&profile);
    cdr_read_ushort(&profile);
    header->key = cdr_read_octets(&profile, &header->key_size);
    if (tag != IOR_PROFILE_IIOP || profile.failure)
        cdr_fail(reader, CDR_MALFORMED, "the request's target is not an IIOP profile");
}

static void read_reference_key(struct cdr_reader *reader, struct giop_request_header *header)
{
    uint32_t chosen = cdr_read_ulong(reader);

    cdr_read_identifier(reader);

    uint32_t count = cdr_read_count(reader, 8);
    if (chosen >= count)
        cdr_fail(reader, CDR_MALFORMED, "the request's target is not an IIOP profile");
    for (uint32_t i = 0; i < count && !reader->failure; i++) {
        if (i == chosen) {
            read_profile_key(reader, header);
        } else {
            cdr_read_ulong(reader);
            cdr_read_encapsulation(reader);
        }
    }
}

static void read_target(struct cdr_reader *reader, struct giop_request_header *header)
{
    uint16_t form = reader->source.format.minor == 2 ? cdr_read_ushort(reader) : BY_KEY;

    if (form == BY_KEY)
        header->key = cdr_read_octets(reader, &header->key_size);
    else if (form == BY_PROFILE)
        read_profile_key(reader, header);
    else if (form == BY_REFERENCE)
        read_reference_key(reader, header);
    else
        cdr_fail(reader, CDR_MALFORMED, "the request's target is of no known form");
}

/* GIOP 1.2 aligns a body to 8. One that is empty may lack the padding. */
static void read_body_padding(struct cdr_reader *reader)
{
    size_t padding = -(reader->at + reader->source.phase) % 8;

    if (reader->source.format.minor == 2)
        cdr_read_bytes(reader, padding < cdr_remaining(reader) ? padding : cdr_remaining(reader));
}

bool giop_read_request(struct cdr_reader *reader, enum giop_type type, struct giop_request_header *header)
{
    uint8_t minor = reader->source.format.minor;

    *header = (struct giop_request_header){.key = "", .operation = ""};
    if (type == GIOP_REQUEST && minor < 2)
        read_contexts(reader, header);
    header->id = cdr_read_ulong(reader);
    if (type == GIOP_LOCATE_REQUEST) {
        read_target(reader, header);
        return !reader->failure;
    }

    uint8_t flags = cdr_read_octet(reader);
    header->oneway = !(flags & REPLY_WANTED);
    cdr_read_padding(reader, 4);
    read_target(reader, header);
    header->operation = cdr_read_identifier(reader);
    if (minor < 2)
        cdr_read_encapsulation(reader); /* the principal, which proves nothing */
    else
        read_contexts(reader, header);
    read_body_padding(reader);
    return !reader->failure;
}

bool giop_read_reply(struct cdr_reader *reader, uint32_t *id, enum giop_status *status)
{
    struct giop_request_header unused;

    if (reader->source.format.minor < 2)
        read_contexts(reader, &unused);
    *id = cdr_read_ulong(reader);
    *status = cdr_read_ulong(reader);
    if (reader->source.format.minor == 2)
        read_contexts(reader, &unused);
    read_body_padding(reader);
    return !reader->failure;
}

void giop_begin(struct cdr_writer *writer, enum giop_type type)
{
    buffer_append_text(&writer->bytes, "GIOP\1");
    cdr_write_octet(writer, writer->format.minor);
    cdr_write_boolean(writer, writer->format.little_endian);
    cdr_write_octet(writer, type);
    cdr_reserve_ulong(writer);
}

static void write_contexts(struct cdr_writer *writer, const struct giop_request_header *header)
{
    cdr_write_ulong(writer, (uint32_t)(header->has_code_sets + (header->paths != NULL)));
    if (header->has_code_sets) {
        struct cdr_writer context = cdr_encapsulation_new();

        cdr_write_ulong(&context, header->char_set);
        cdr_write_ulong(&context, header->wchar_set);
        cdr_write_ulong(writer, GIOP_CONTEXT_CODE_SETS);
        cdr_write_encapsulation_take(writer, &context);
    }
    if (header->paths) {
        struct cdr_writer context = cdr_encapsulation_new();

        cdr_write_identifier(&context, header->paths);
        cdr_write_ulong(writer, GIOP_CONTEXT_PATHS);
        cdr_write_encapsulation_take(writer, &context);
    }
}

void giop_begin_request(struct cdr_writer *writer, const struct giop_request_header *header, uint8_t phase)
{
    static const char zeros[8];
    uint8_t minor = writer->format.minor;

    giop_begin(writer, GIOP_REQUEST);
    if (minor < 2)
        write_contexts(writer, header);
    cdr_write_ulong(writer, header->id);
    cdr_write_octet(writer, header->oneway ? 0 : minor < 2 ? REPLY_WANTED : RESULTS_WANTED);
    cdr_write_padding(writer, 4);
    if (minor == 2)
        cdr_write_ushort(writer, BY_KEY);
    cdr_write_octets(writer, header->key, header->key_size);
    cdr_write_identifier(writer, header->operation);
    if (minor == 2) {
        write_contexts(writer, header);
        return;
    }
    cdr_write_padding(writer, 4);
    cdr_write_octets(writer, zeros,
                     (phase - writer->bytes.size - 4) % 8); /* the principal serves as padding */
}

static void write_detail(struct cdr_writer *writer, const char *detail)
{
    cdr_write_ulong(writer, detail != NULL);
    if (!detail)
        return;

    struct cdr_writer context = cdr_encapsulation_new();
    cdr_write_wide_text(&context, detail, strlen(detail));
    cdr_write_ulong(writer, GIOP_CONTEXT_EXCEPTION_DETAIL);
    cdr_write_encapsulation_take(writer, &context);
}

void giop_begin_reply(struct cdr_writer *writer, uint32_t id, enum giop_status status, const char *detail)
{
    giop_begin(writer, GIOP_REPLY);
    if (writer->format.minor < 2)
        write_detail(writer, NULL);
    cdr_write_ulong(writer, id);
    cdr_write_ulong(writer, status);
    if (writer->format.minor == 2)
        write_detail(writer, detail);
    cdr_write_padding(writer, 8);
}

void giop_finish(struct cdr_writer *writer, size_t more)
{
    cdr_patch_ulong(writer, SIZE_PLACE, (uint32_t)(writer->bytes.size - GIOP_HEADER_SIZE + more));
}
