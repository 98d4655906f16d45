#include "xml/escape.h"

#include "xml/encoding.h"

#include <string.h>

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

static void write_escaped(struct buffer *output, const char *text, size_t size, const char *const *escapes)
{
    size_t written = 0;

    for (size_t at = 0, step; at < size; at += step) {
        unsigned char byte = (unsigned char)text[at];
        const char *instead = NULL;

        step = 1;
        if (byte < ESCAPED_BELOW) {
            instead = byte < ' ' && !xml_is_space(text[at]) ? REPLACEMENT : escapes[byte];
        } else if (byte >= 0x80) {
            uint32_t character = 0;
            size_t length = utf8_decode(text + at, size - at, &character);

            if (!length || character == 0xFFFE || character == 0xFFFF)
                instead = REPLACEMENT;
            step = length ? length : 1;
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

void xml_escape_text_sized(struct buffer *output, const char *text, size_t size)
{
    write_escaped(output, text, size, in_text);
}

void xml_escape_attribute(struct buffer *output, const char *text)
{
    write_escaped(output, text, strlen(text), in_attribute);
}

void xml_sanitize(struct buffer *output, const char *text, size_t size)
{
    write_escaped(output, text, size, in_markup);
}
