/* Characters and their encodings. */
#pragma once

#include "base/buffer.h"
#include "base/charset.h"
#include "base/error.h"

#include <stdint.h>

static inline bool xml_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

/* An XML document as UTF-8, from after its byte order mark and declaration. */
struct xml_source {
    const char *data;
    size_t size;
    unsigned skipped_lines;
    struct buffer
        storage; /* holds the data if it was converted; otherwise empty, and the input is borrowed */
};

/* The encoding is what charset_choose() makes of the charset in `content_type` and the declaration. UTF-8
 * itself is left for the parser to check. Finish `storage` afterwards, even after a failure. */
bool xml_source_decode(struct xml_source *source, const char *data, size_t size, const char *content_type,
                       struct error *error);

/* The same for a file, which is Windows-1252 if it should be UTF-8 and is not. */
bool xml_source_decode_file(struct xml_source *source, const char *data, size_t size, struct error *error);
