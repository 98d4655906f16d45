/* The INI syntax: a line is a [heading], a "key = value" or "key: value", or blank, and may end in a comment.
 */
#include "base/config/config_private.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_LINE = 64 << 10
};

struct reader {
    struct config *config;
    struct place place;
    char *kind; /* of the current heading */
    char *name;
    struct error *error;
};

/* A comment starts at a ";" or "#" after white space, outside quotes. An apostrophe in a word opens none. */
static size_t size_before_comment(const char *text)
{
    const char *cursor = text;

    for (; *cursor; cursor++) {
        unsigned char before = cursor == text ? ' ' : (unsigned char)cursor[-1];
        const char *closing = strchr("\"'", *cursor) && !isalnum(before) ? strchr(cursor + 1, *cursor) : NULL;

        if (closing)
            cursor = closing;
        else if (strchr(";#", *cursor) && isspace(before))
            break;
    }
    return (size_t)(cursor - text);
}

/* A trimmed copy, without the quotes if one pair encloses all of it. */
static char *unquoted(const char *text, size_t size)
{
    char *value = text_trimmed(text, size);

    size = strlen(value);
    if (size >= 2 && strchr("\"'", *value) && strchr(value + 1, *value) == value + size - 1) {
        value[size - 1] = '\0';
        memmove(value, value + 1, size - 1);
    }
    return value;
}

static bool read_heading(struct reader *reader, const char *line)
{
    size_t size = size_before_comment(line);
    const char *end = memrchr(line, ']', size);
    const char *after = end ? end + 1 + strspn(end + 1, " \t") : NULL;

    if (!end || (*after && !strchr(";#", *after)))
        return error_set(reader->error, ERROR_INVALID, "a heading stands alone on its line, as in [server]");

    const char *kind = line + 1 + strspn(line + 1, " \t");
    const char *name = kind + strcspn(kind, " \t]");
    name += strspn(name, " \t");
    free(reader->kind);
    free(reader->name);
    reader->kind = text_trimmed(kind, (size_t)(name - kind));
    reader->name = name < end ? unquoted(name, (size_t)(end - name)) : NULL;
    return config_open(reader->config, reader->kind, reader->name, reader->place, reader->error);
}

/* Text that was copied from a web page has no-break spaces. From the first quote on they are meant. */
static void plain_spaces(char *line)
{
    const char *end = line + strcspn(line, "\"'");

    for (char *found = line; (found = memmem(found, (size_t)(end - found), "\xC2\xA0", 2));)
        found[0] = found[1] = ' ';
}

static bool read_pair(struct reader *reader, const char *line)
{
    size_t size = size_before_comment(line);
    size_t key_size = strcspn(line, "=:");

    if (key_size >= size)
        return error_set(reader->error, ERROR_INVALID,
                         "expected \"key = value\", a [heading] or a ; comment");

    char *key = text_trimmed(line, key_size);
    char *value = unquoted(line + key_size + 1, size - key_size - 1);
    bool taken = reader->kind ? config_assign(reader->config, reader->kind, reader->name, key, value,
                                              reader->place, reader->error)
                              : error_set(reader->error, ERROR_INVALID,
                                          "\"%.60s\" needs a heading above it, such as [server]", key);
    free(key);
    free(value);
    return taken;
}

static bool read_line(struct reader *reader, const char *text, size_t size)
{
    if (size > LONGEST_LINE)
        return error_set(reader->error, ERROR_TOO_LARGE, "the line is longer than %d bytes", LONGEST_LINE);

    char *line = memory_copy(text, size);
    plain_spaces(line);
    const char *start = line + strspn(line, " \t\v\f\r");
    bool sound = size_before_comment(start) == 0 || (*start == '[' ? read_heading : read_pair)(reader, start);
    free(line);
    return sound;
}

bool config_parse(struct config *config, const char *path, const char *text, struct error *error)
{
    struct reader reader = {.config = config, .place = {path, 0}, .error = error};
    bool sound = true;

    while (sound && *text) {
        size_t size = strcspn(text, "\n");
        reader.place.line++;
        sound = read_line(&reader, text, size);
        text += size + (text[size] != '\0');
    }
    free(reader.kind);
    free(reader.name);
    return sound || error_prefix(error, "%s:%d: ", path, reader.place.line);
}

bool config_load(struct config *config, const char *path, struct error *error)
{
    char *text = textfile_read(path, error);
    bool loaded = text && config_parse(config, path, text, error);

    free(text);
    return loaded;
}
