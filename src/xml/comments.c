#include "xml/comments.h"

#include "xml/markup.h"

#include <string.h>

/* The text that follows must not make "]]>", which XML forbids, or CR LF, which is one line break. */
static void append_before_gap(struct buffer *output, const char *start, const char *end)
{
    const char *last = end == start ? NULL : end[-1] == ']' ? "&#93;" : end[-1] == '\r' ? "\n" : NULL;

    buffer_append(output, start, (size_t)(end - start) - (last != NULL));
    buffer_append_text(output, last ? last : "");
}

bool xml_copy_without_comments(struct buffer *output, struct xml_range text)
{
    const char *end = text.data + text.size;
    const char *copied = text.data;

    for (const char *at = text.data; (at = memchr(at, '<', (size_t)(end - at)));) {
        const char *past = markup_skip_section(at, end);

        if (past && markup_starts(at, end, "<!--")) {
            append_before_gap(output, copied, at);
            copied = past;
        }
        at = past ? past : at + 1;
    }
    if (copied != text.data)
        buffer_append(output, copied, (size_t)(end - copied));
    return copied != text.data;
}
