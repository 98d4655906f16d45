#include "xml/instructions.h"

#include "xml/markup.h"

#include <string.h>

#define EMPTY_COMMENT "<!---->"

/* Question marks are rare, so most text costs one memchr(). */
static const char *find_opening(const char *at, const char *end)
{
    for (const char *mark = at; mark < end && (mark = memchr(mark, '?', (size_t)(end - mark))); mark++)
        if (mark > at && mark[-1] == '<')
            return mark - 1;
    return NULL;
}

/* The first "<?" that is in no comment or CDATA section, or NULL. */
static const char *find_instruction(const char *at, const char *end)
{
    const char *opening = find_opening(at, end);

    while (opening && (at = memchr(at, '<', (size_t)(end - at))) != opening) {
        const char *past = markup_skip_section(at, end);

        at = past ? past : at + 1;
        if (at > opening)
            opening = find_opening(at, end);
    }
    return opening;
}

void xml_split_at_instructions(const char *data, size_t size,
                               void take(void *context, const char *piece, size_t size), void *context)
{
    const char *end = data + size;

    for (const char *found; (found = find_instruction(data, end)); data = markup_skip_section(found, end)) {
        if (found == data)
            continue;
        take(context, data, (size_t)(found - data));
        /* Text may not hold "]]>", and CR LF is one line break. */
        if (found[-1] == ']' || found[-1] == '\r')
            take(context, EMPTY_COMMENT, strlen(EMPTY_COMMENT));
    }
    take(context, data, (size_t)(end - data));
}

static void append(void *context, const char *piece, size_t size)
{
    buffer_append(context, piece, size);
}

bool xml_copy_without_instructions(struct buffer *output, const char *data, size_t size)
{
    if (!find_instruction(data, data + size))
        return false;
    xml_split_at_instructions(data, size, append, output);
    return true;
}

void xml_remove_instructions(struct buffer *text, size_t start)
{
    const char *at = buffer_text(text) + start;
    const char *end = text->data + text->size;

    if (markup_starts(at, end, "<?xml "))
        at = markup_skip_section(at, end);
    if (!(at = find_instruction(at, end)))
        return;

    /* From one byte before, which decides what takes the place of the first. */
    struct buffer rest = {0};
    at -= at > text->data + start;
    xml_split_at_instructions(at, (size_t)(end - at), append, &rest);
    buffer_truncate(text, (size_t)(at - text->data));
    buffer_append(text, buffer_text(&rest), rest.size);
    buffer_fini(&rest);
}
