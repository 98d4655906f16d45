#include "base/textfile.h"

#include "base/buffer.h"
#include "base/charset.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_FILE = 64 << 20,
    READ_SIZE = 16 << 10
};

/* Drops byte order marks and rewrites line ends, in place. */
static void normalise(char *text)
{
    const char *source = text;

    while (text_starts(source, "\xEF\xBB\xBF"))
        source += 3;
    for (; *source; source++)
        if (*source != '\r')
            *text++ = *source;
        else if (source[1] != '\n')
            *text++ = '\n';
    *text = '\0';
}

char *textfile_decode(const void *data, size_t size, struct error *error)
{
    const char *charset =
        charset_choose(data, size, (struct charset_labels){.legacy = CHARSET_OF_LEGACY_FILES});
    struct buffer text = {0};
    bool decoded = charset_convert(&text, charset ? charset : "UTF-8", data, size, error);

    if (decoded && strlen(buffer_text(&text)) != text.size)
        decoded = error_set(error, ERROR_MALFORMED, "it holds a NUL byte");
    if (!decoded) {
        buffer_fini(&text);
        error_prefix(error, "not a text file; save it as UTF-8: ");
        return NULL;
    }
    char *result = buffer_take(&text);
    normalise(result);
    return result;
}

static bool read_bytes(const char *path, struct buffer *bytes, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    size_t size = READ_SIZE;

    if (!file)
        return error_set(error, ERROR_SYSTEM, "cannot open it: %s", strerror(errno));
    while (size == READ_SIZE && bytes->size <= LARGEST_FILE) {
        size = fread(buffer_reserve(bytes, READ_SIZE), 1, READ_SIZE, file);
        buffer_advance(bytes, size);
    }
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (failure)
        return error_set(error, ERROR_SYSTEM, "cannot read it: %s", strerror(failure));
    if (bytes->size > LARGEST_FILE)
        return error_set(error, ERROR_TOO_LARGE, "larger than %d MiB", LARGEST_FILE >> 20);
    return true;
}

bool textfile_read_bytes(const char *path, struct buffer *bytes, struct error *error)
{
    return read_bytes(path, bytes, error) || error_prefix(error, "%s: ", path);
}

char *textfile_read(const char *path, struct error *error)
{
    struct buffer bytes = {0};
    char *text = read_bytes(path, &bytes, error) ? textfile_decode(bytes.data, bytes.size, error) : NULL;

    if (!text)
        error_prefix(error, "%s: ", path);
    buffer_fini(&bytes);
    return text;
}

static char *read_variable(const char *name, struct error *error)
{
    const char *value = getenv(name);

    if (value && utf8_span(value, strlen(value)) == strlen(value))
        return text_duplicate(value);
    error_set(error, ERROR_INVALID, "the environment variable %s is not %s", name, value ? "UTF-8" : "set");
    return NULL;
}

char *textfile_read_secret(const char *path, struct error *error)
{
    char *secret = text_starts(path, TEXTFILE_VARIABLE)
                       ? read_variable(path + strlen(TEXTFILE_VARIABLE), error)
                       : textfile_read(path, error);

    if (secret)
        secret[strcspn(secret, "\r\n")] = '\0';
    return secret;
}
