/* The INI syntax. inih splits keys from values. Headings and trailing comments are read here, because inih
 * cuts a long heading short, never reports an empty section, and sees a comment inside quotes. */
#include "base/config_private.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"

#include <ctype.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_LINE = 64 << 10
};

struct reader {
    struct config *config;
    const char *rest;
    struct place place;
    char *kind; /* of the current heading */
    char *name;
    bool failed;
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

/* Hands inih the next line, or an empty one in place of a heading. */
static char *next_line(char *line, int capacity, void *stream)
{
    struct reader *reader = stream;

    if (reader->failed || !*reader->rest)
        return NULL;
    reader->place.line++;
    const char *start = reader->rest;
    size_t size = strcspn(start, "\n");
    reader->rest = start + size + (start[size] != '\0');
    if (size >= (size_t)capacity) {
        error_set(reader->error, ERROR_TOO_LARGE, "the line is longer than %d bytes", capacity - 1);
        reader->failed = true;
        return NULL;
    }
    memcpy(line, start, size);
    line[size] = '\0';
    plain_spaces(line);
    start = line + strspn(line, " \t\v\f");
    if (*start == '[') {
        reader->failed = !read_heading(reader, start);
        *line = '\0';
    }
    line[size_before_comment(line)] = '\0';
    return line;
}

static int take_pair(void *user, const char *section, const char *key, const char *text)
{
    struct reader *reader = user;
    char *value = unquoted(text, strlen(text));

    (void)section;
    if (reader->kind)
        reader->failed = !config_assign(reader->config, reader->kind, reader->name, key, value, reader->place,
                                        reader->error);
    else
        reader->failed = !error_set(reader->error, ERROR_INVALID,
                                    "\"%.60s\" needs a heading above it, such as [server]", key);
    free(value);
    return !reader->failed;
}

bool config_parse(struct config *config, const char *path, const char *text, struct error *error)
{
    struct reader reader = {.config = config, .rest = text, .place = {path, 0}, .error = error};

    ini_max_line = LONGEST_LINE;
    ini_allow_multiline = false;
    ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    if (ini_parse_stream(next_line, &reader, take_pair, &reader) != 0 && !reader.failed)
        reader.failed =
            !error_set(error, ERROR_INVALID, "expected \"key = value\", a [heading] or a ; comment");
    free(reader.kind);
    free(reader.name);
    return !reader.failed || error_prefix(error, "%s:%d: ", path, reader.place.line);
}

bool config_load(struct config *config, const char *path, struct error *error)
{
    char *text = textfile_read(path, error);
    bool loaded = text && config_parse(config, path, text, error);

    free(text);
    return loaded;
}
