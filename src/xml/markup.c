#include "xml/markup.h"

#include "base/memory.h"
#include "xml/encoding.h"

#include <string.h>

bool markup_starts(const char *at, const char *end, const char *text)
{
    size_t size = strlen(text);

    return (size_t)(end - at) >= size && memcmp(at, text, size) == 0;
}

const char *markup_skip_space(const char *at, const char *end)
{
    while (at < end && xml_is_space(*at))
        at++;
    return at;
}

unsigned markup_count_lines(const char *at, const char *end)
{
    unsigned count = 0;

    for (; at < end && (at = memchr(at, '\n', (size_t)(end - at))); at++)
        count++;
    return count;
}

const char *markup_skip_section(const char *at, const char *end)
{
    static const char *const marks[][2] = {{"<!--", "-->"}, {"<?", "?>"}, {"<![CDATA[", "]]>"}};

    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (!markup_starts(at, end, marks[i][0]))
            continue;
        for (at += strlen(marks[i][0]); (at = memchr(at, marks[i][1][0], (size_t)(end - at))); at++)
            if (markup_starts(at, end, marks[i][1]))
                return at + strlen(marks[i][1]);
        return end;
    }
    return NULL;
}

static const char *skip_name(const char *at, const char *end)
{
    while (at < end && !xml_is_space(*at) && *at != '/' && *at != '>' && *at != '=')
        at++;
    return at;
}

const char *markup_skip_tag_name(const char *at, const char *end)
{
    return skip_name(at + 1, end);
}

bool markup_next_attribute(const char **at, const char *end, struct xml_range *name, struct xml_range *value)
{
    const char *start = markup_skip_space(*at, end);
    const char *name_end = skip_name(start, end);
    const char *equals = markup_skip_space(name_end, end);

    if (name_end == start || equals == end || *equals != '=')
        return false;

    const char *quote = markup_skip_space(equals + 1, end);

    if (quote == end || (*quote != '"' && *quote != '\''))
        return false;

    const char *close = memchr(quote + 1, *quote, (size_t)(end - quote - 1));

    if (!close)
        return false;
    *name = (struct xml_range){start, (size_t)(name_end - start)};
    *value = (struct xml_range){quote + 1, (size_t)(close - quote - 1)};
    *at = close + 1;
    return true;
}

bool markup_name_is(struct xml_range name, const char *prefix, const char *local)
{
    const char *end = name.data + name.size;
    size_t skip = prefix[0] ? strlen(prefix) + 1 : 0;

    return name.size == skip + strlen(local) && markup_starts(name.data, end, prefix) &&
           (!skip || name.data[skip - 1] == ':') && markup_starts(name.data + skip, end, local);
}
