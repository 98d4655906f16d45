#include "base/textfile.h"

#include "base/buffer.h"
#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    LARGEST_FILE = 64 << 20,
    READ_SIZE = 16 << 10
};

/* Without a byte order mark, the zero byte of a first ASCII character gives UTF-16 away. */
static const char *wide_encoding(const unsigned char *bytes, size_t size)
{
    if (size >= 2 && ((bytes[0] == 0xFF && bytes[1] == 0xFE) || (bytes[0] && !bytes[1])))
        return "UTF-16LE";
    if (size >= 2 && ((bytes[0] == 0xFE && bytes[1] == 0xFF) || (!bytes[0] && bytes[1])))
        return "UTF-16BE";
    return NULL;
}

static bool convert(const char *encoding, const void *data, size_t size, struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    char *input = (char *)data;
    size_t room = 3 * size;

    if ((intptr_t)converter == -1)
        return false;
    char *start = buffer_reserve(text, room);
    char *output = start;
    bool converted = iconv(converter, &input, &size, &output, &room) != (size_t)-1;
    buffer_advance(text, converted ? (size_t)(output - start) : 0);
    iconv_close(converter);
    return converted;
}

/* Drops the byte order mark and rewrites line ends, in place. */
static void normalise(char *text)
{
    const char *source = text_starts(text, "\xEF\xBB\xBF") ? text + 3 : text;

    for (; *source; source++)
        if (*source != '\r')
            *text++ = *source;
        else if (source[1] != '\n')
            *text++ = '\n';
    *text = '\0';
}

char *textfile_decode(const void *data, size_t size, struct error *error)
{
    const char *wide = wide_encoding(data, size);
    struct buffer text = {0};
    bool decoded = !size || convert(wide ? wide : "UTF-8", data, size, &text) ||
                   (!wide && convert("WINDOWS-1252", data, size, &text));

    if (!decoded || strlen(buffer_text(&text)) != text.size) {
        buffer_fini(&text);
        error_set(error, ERROR_MALFORMED, "not a text file; save it as UTF-8");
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
