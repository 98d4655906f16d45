/* Characters and their encodings. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/utf8.h"

#include <stdint.h>

static inline bool xml_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

/* Appends `data` as UTF-8. Fails as ERROR_UNSUPPORTED for an unknown name, ERROR_MALFORMED for bad bytes. */
bool encoding_convert(struct buffer *output, const char *encoding, const char *data, size_t size,
                      struct error *error);

/* An XML document as UTF-8, from after its byte order mark and declaration. */
struct xml_source {
    const char *data;
    size_t size;
    unsigned skipped_lines;
    struct buffer
        storage; /* holds the data if it was converted; otherwise empty, and the input is borrowed */
};

/* The encoding is that of the first bytes (a byte order mark, or UTF-16 or UTF-32 without one), else the
 * charset in `content_type`, else the declaration's, else UTF-8. Labels that cannot be true are passed over:
 * UTF-16 on single bytes, and a charset of UTF-8 on bytes that are not, if the declaration names another.
 * UTF-8 itself is left for the parser to check. Finish `storage` afterwards, even after a failure. */
bool xml_source_decode(struct xml_source *source, const char *data, size_t size, const char *content_type,
                       struct error *error);
