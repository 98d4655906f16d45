/* CDR, the encoding of CORBA's values. Pure functions; text is UTF-8 on this side of them.
 *
 * Readers and writers remember their first failure. After it, reads give zeros and empty strings, and what is
 * written is of no use. So read or write all of a structure, and look at `failure` once. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* How values are spelled. Wide characters are always UTF-16, and GIOP 1.0 has none. */
struct cdr_format {
    uint8_t minor; /* of GIOP 1.x */
    bool little_endian;
    bool utf8; /* the code set of strings; otherwise ISO 8859-1 */
};

/* A format that can hold every value. */
#define CDR_FULL_FORMAT ((struct cdr_format){.minor = 2, .little_endian = true, .utf8 = true})

bool cdr_format_equal(struct cdr_format left, struct cdr_format right);

enum cdr_failure {
    CDR_SOUND,
    CDR_MALFORMED,     /* or over a limit: MARSHAL */
    CDR_UNCONVERTIBLE, /* text that its code set, or the GIOP version, cannot hold: DATA_CONVERSION */
    CDR_OPAQUE,        /* a value that cannot be rewritten, in a place where it would have to be: IMP_LIMIT */
};

/* Borrowed bytes, with all that it takes to read them or to send them on. */
struct cdr_slice {
    const char *data;
    size_t size;
    struct cdr_format format;
    uint8_t phase; /* the first byte's offset in its message, modulo 8 */
};

/* The stored form of a slice: one byte for its format and phase, then its bytes. Unpacking borrows. */
void cdr_slice_pack(struct buffer *output, struct cdr_slice slice);
bool cdr_slice_unpack(struct cdr_slice *slice, const char *data, size_t size);

/* It owns nothing, so a copy of it can read the same values again. */
struct cdr_reader {
    struct cdr_slice source;
    size_t at;
    enum cdr_failure failure;
    const char *problem; /* a constant phrase, once it has failed */
    size_t steps;        /* the work that Anys may still cost; in proportion to the size */

    /* Where the later fragments of a GIOP 1.1 message begin, in order. Each is aligned on its own. */
    const size_t *fragments;
    size_t fragment_count;
};

struct cdr_reader cdr_reader_of(struct cdr_slice slice);
bool cdr_fail(struct cdr_reader *reader, enum cdr_failure failure, const char *problem); /* returns false */

static inline size_t cdr_remaining(const struct cdr_reader *reader)
{
    return reader->source.size - reader->at;
}

void cdr_read_padding(struct cdr_reader *reader, size_t alignment);
const char *cdr_read_bytes(struct cdr_reader *reader, size_t size); /* borrowed; NULL on failure */

/* An aligned number of 1, 2, 4 or 8 bytes. Cast for the signed types. An enum is a ulong. */
uint64_t cdr_read_number(struct cdr_reader *reader, size_t size);
bool cdr_read_boolean(struct cdr_reader *reader);
uint8_t cdr_read_octet(struct cdr_reader *reader);
uint16_t cdr_read_ushort(struct cdr_reader *reader);
uint32_t cdr_read_ulong(struct cdr_reader *reader);
uint64_t cdr_read_ulonglong(struct cdr_reader *reader);

/* The length of a sequence whose elements take at least `element_size` bytes: no more than can follow. */
uint32_t cdr_read_count(struct cdr_reader *reader, size_t element_size);

/* A sequence of octets, borrowed; never NULL. */
const char *cdr_read_octets(struct cdr_reader *reader, size_t *size);

/* A string as it was sent, borrowed and never NULL: for identifiers, which are ASCII in every code set. */
const char *cdr_read_identifier(struct cdr_reader *reader);

char *cdr_read_string(struct cdr_reader *reader) __attribute__((returns_nonnull)); /* for free() */

/* These append to `text`. */
void cdr_read_text(struct cdr_reader *reader, struct buffer *text);
void cdr_read_wide_text(struct cdr_reader *reader, struct buffer *text);

uint16_t cdr_read_wchar(struct cdr_reader *reader);

/* A reader of the encapsulation that comes next, or that `data` is. It fails apart from the outer one. */
struct cdr_reader cdr_read_encapsulation(struct cdr_reader *reader);
struct cdr_reader cdr_encapsulation_of(const char *data, size_t size);

/* What has been read since the position `start`; and all that is left, which is then read. Both fail as
 * CDR_OPAQUE across fragments of GIOP 1.1 whose alignment differs. */
struct cdr_slice cdr_slice_since(struct cdr_reader *reader, size_t start);
struct cdr_slice cdr_read_rest(struct cdr_reader *reader);

/* Set `format`, and zero the rest. Its first byte has phase 0. Free with buffer_fini(&writer.bytes). */
struct cdr_writer {
    struct cdr_format format;
    struct buffer bytes;
    enum cdr_failure failure;
    const char *problem;
};

struct cdr_slice cdr_written(const struct cdr_writer *writer);
bool cdr_writer_fail(struct cdr_writer *writer, enum cdr_failure failure, const char *problem);

void cdr_write_padding(struct cdr_writer *writer, size_t alignment);
void cdr_write_number(struct cdr_writer *writer, uint64_t value, size_t size);
void cdr_write_boolean(struct cdr_writer *writer, bool value);
void cdr_write_octet(struct cdr_writer *writer, uint8_t value);
void cdr_write_ushort(struct cdr_writer *writer, uint16_t value);
void cdr_write_ulong(struct cdr_writer *writer, uint32_t value);
void cdr_write_ulonglong(struct cdr_writer *writer, uint64_t value);
void cdr_write_double(struct cdr_writer *writer, double value);
void cdr_write_octets(struct cdr_writer *writer, const void *data, size_t size); /* as a sequence */
void cdr_write_identifier(struct cdr_writer *writer, const char *text);          /* not converted */
void cdr_write_string(struct cdr_writer *writer, const char *text);
void cdr_write_wide_text(struct cdr_writer *writer, const char *text, size_t size);
void cdr_write_wchar(struct cdr_writer *writer, uint16_t unit);

/* For a count that is known only later: writes a ulong and returns its place; then overwrites it. */
size_t cdr_reserve_ulong(struct cdr_writer *writer);
void cdr_patch_ulong(struct cdr_writer *writer, size_t place, uint32_t value);

/* Starts an encapsulation; and writes one as a sequence of octets, which frees it. */
struct cdr_writer cdr_encapsulation_new(void);
void cdr_write_encapsulation_take(struct cdr_writer *writer, struct cdr_writer *encapsulation);
