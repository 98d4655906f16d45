#include "xml/escape.h"

#include "xml/encoding.h"

#include <string.h>
#include <unistr.h>

#define REPLACEMENT "\xEF\xBF\xBD"

enum {
    ESCAPED_BELOW = '>' + 1
};

/* A parser turns a literal CR into LF, and in an attribute all three kinds of white space into a blank. */
static const char *const in_markup[ESCAPED_BELOW] = {0};
static const char *const in_text[ESCAPED_BELOW] = {
    ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['\r'] = "&#13;"};
static const char *const in_attribute[ESCAPED_BELOW] = {
    ['&'] = "&amp;",  ['<'] = "&lt;",  ['>'] = "&gt;",   ['"'] = "&quot;",
    ['\''] = "&#39;", ['\t'] = "&#9;", ['\n'] = "&#10;", ['\r'] = "&#13;"};

/* How many bytes at the start need no thought, wherever they go. That is all of most names and addresses. */
static size_t plain_span(const char *text, size_t size)
{
    const uint64_t ones = 0x0101010101010101U;
    size_t at = 0;

    for (uint64_t word = 0; size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        uint64_t brackets = (word | 2 * ones) ^ ('>' * ones); /* a zero byte for "<" and ">" */

        /* A top bit comes out for a byte above ASCII, for one up to the apostrophe, and for a bracket. */
        if ((word | (word - ('\'' + 1) * ones) | ((brackets - ones) & ~brackets)) & (0x80 * ones))
            break;
    }
    return at;
}

static void write_escaped(struct buffer *output, const char *text, size_t size, const char *const *escapes)
{
    size_t written = 0;

    for (size_t at = plain_span(text, size), step; at < size; at += step) {
        unsigned char byte = (unsigned char)text[at];
        const char *instead = NULL;

        step = 1;
        if (byte < ESCAPED_BELOW) {
            instead = byte < ' ' && !xml_is_space(text[at]) ? REPLACEMENT : escapes[byte];
        } else if (byte >= 0x80) {
            uint32_t character = 0;
            int length = u8_mbtoucr(&character, (const uint8_t *)text + at, size - at);

            if (length < 0 || character == 0xFFFE || character == 0xFFFF)
                instead = REPLACEMENT;
            step = length < 0 ? 1 : (size_t)length;
        }
        if (instead) {
            buffer_append(output, text + written, at - written);
            buffer_append_text(output, instead);
            written = at + step;
        }
    }
    buffer_append(output, size ? text + written : "", size - written);
}

void xml_escape_text(struct buffer *output, const char *text)
{
    write_escaped(output, text, strlen(text), in_text);
}

void xml_escape_attribute(struct buffer *output, const char *text)
{
    write_escaped(output, text, strlen(text), in_attribute);
}

void xml_sanitize(struct buffer *output, const char *text, size_t size)
{
    write_escaped(output, text, size, in_markup);
}
