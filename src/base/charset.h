/* Bytes as text. Everything inside wsnd is UTF-8. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* How many bytes from the start are sound UTF-8. For single characters, use <unistr.h>. */
size_t utf8_span(const char *text, size_t size);

/* What is said of some bytes. Each may be NULL. */
struct charset_labels {
    const char *transport; /* the charset of their media type */
    const char *declared;  /* their own, as in an XML declaration */
    const char *legacy;    /* what this kind of input is, if it should be UTF-8 and is not */
};

/* What editors on Windows call "ANSI". */
#define CHARSET_OF_LEGACY_FILES "WINDOWS-1252"

/* The charset to convert from, or NULL for UTF-8. These are all the readings that the manual promises; add
 * none. The first of these decides: a byte order mark, or the zero bytes of a first ASCII character in UTF-16
 * or UTF-32; `transport`; `declared`; `legacy`. A label that cannot be true is passed over. */
const char *charset_choose(const char *data, size_t size, struct charset_labels labels);

/* Appends `data` as UTF-8. Fails as ERROR_UNSUPPORTED for an unknown name, and as ERROR_MALFORMED, with the
 * line, for bad bytes. */
bool charset_convert(struct buffer *output, const char *charset, const char *data, size_t size,
                     struct error *error);
