#include "net/http/sloppy.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    EDGE_SIZE = 256, /* how far from each end of a body its root's tags are looked for */
    MOST_LENGTH_DIGITS = 18
};

struct span {
    const char *start;
    const char *end;
};

static size_t size_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool is_blank(char byte)
{
    return (unsigned char)byte <= ' ' || byte == 0x7F;
}

static struct span trim(const char *start, const char *end)
{
    while (start < end && is_blank(*start))
        start++;
    while (end > start && is_blank(end[-1]))
        end--;
    return (struct span){start, end};
}

static struct span next_line(const char **at, const char *end)
{
    const char *start = *at;
    const char *feed = memchr(start, '\n', (size_t)(end - start));

    *at = feed ? feed + 1 : end;
    return (struct span){start, *at};
}

static bool is_named(struct span name, const char *wanted)
{
    return size_of(name) == strlen(wanted) && strncasecmp(name.start, wanted, size_of(name)) == 0;
}

static bool is_token(struct span name)
{
    for (const char *at = name.start; at < name.end; at++)
        if (!isalnum((unsigned char)*at) && *at != '-' && *at != '_')
            return false;
    return size_of(name) > 0;
}

static bool is_length(struct span value)
{
    return size_of(value) > 0 && size_of(value) <= MOST_LENGTH_DIGITS &&
           strspn(value.start, "0123456789") == size_of(value);
}

static bool split_header(struct span line, struct span *name, struct span *value)
{
    const char *colon = memchr(line.start, ':', size_of(line));

    if (!colon)
        return false;
    *name = trim(line.start, colon);
    *value = trim(colon + 1, line.end);
    return is_token(*name);
}

static bool has_chunks(const char *at, const char *end)
{
    struct span name;
    struct span value;

    while (at < end)
        if (split_header(next_line(&at, end), &name, &value) && is_named(name, "Transfer-Encoding") &&
            is_named(value, "chunked"))
            return true;
    return false;
}

/* `text` is trimmed. With `squeeze`, a run of blanks becomes one space. */
static void append_spaced(struct buffer *output, struct span text, bool squeeze)
{
    for (const char *at = text.start; at < text.end; at++) {
        if (!is_blank(*at))
            buffer_append_byte(output, *at);
        else if (!squeeze || !is_blank(at[-1]))
            buffer_append_byte(output, ' ');
    }
}

bool sloppy_head_is_whole(const struct buffer *head)
{
    const char *start = buffer_text(head);
    const char *end = start + head->size;

    if (head->size < 2 || end[-1] != '\n')
        return false;
    end -= end[-2] == '\r' ? 2 : 1;
    return end > start && end[-1] == '\n';
}

void sloppy_mend_head(struct buffer *output, const struct buffer *head)
{
    const char *at = buffer_text(head);
    const char *end = at + head->size;
    struct span line = next_line(&at, end);
    bool chunked = has_chunks(at, end);
    bool has_length = chunked;
    bool may_continue = false;

    append_spaced(output, trim(line.start, line.end), true);
    while (at < end) {
        struct span name;
        struct span value;

        line = next_line(&at, end);
        if (may_continue && (*line.start == ' ' || *line.start == '\t')) {
            buffer_append_byte(output, ' ');
            append_spaced(output, trim(line.start, line.end), false);
            continue;
        }
        may_continue = false;
        if (!split_header(line, &name, &value) || is_named(name, "Transfer-Encoding"))
            continue;
        may_continue = !is_named(name, "Content-Length");
        if (!may_continue && (has_length || !is_length(value)))
            continue;
        has_length = has_length || !may_continue;
        buffer_printf(output, "\r\n%.*s: ", (int)size_of(name), name.start);
        append_spaced(output, value, false);
    }
    buffer_append_text(output, chunked ? "\r\nTransfer-Encoding: chunked\r\n\r\n" : "\r\n\r\n");
}

bool sloppy_body_is_whole(const struct buffer *body)
{
    const char *start = buffer_text(body);
    const char *end = start + body->size;
    size_t edge = body->size < EDGE_SIZE ? body->size : EDGE_SIZE;
    const char *root = start;

    while ((root = memchr(root, '<', (size_t)(start + edge - root))) && (root[1] == '?' || root[1] == '!'))
        root++;
    if (!root)
        return false;

    struct span name = {root + 1, root + 1};
    struct span tail = trim(end - edge, end);

    while (name.end < start + edge && !is_blank(*name.end) && *name.end != '>')
        name.end++;
    if (size_of(tail) < size_of(name) + sizeof "</>" - 1 || tail.end[-1] != '>')
        return false;

    const char *closing = tail.end - 1 - size_of(name);

    return closing[-2] == '<' && closing[-1] == '/' && memcmp(closing, name.start, size_of(name)) == 0;
}
