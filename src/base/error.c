#include "base/error.h"

#include "base/charset.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void write_sentence(struct error *error, const char *head, const char *tail)
{
    char whole[2 * sizeof error->text + 8];

    (void)snprintf(whole, sizeof whole, "%s%s", head, tail);
    text_copy(error->text, sizeof error->text, whole);
    /* A quotation may have been cut inside a character, or never have been UTF-8. */
    size_t size = strlen(error->text);
    for (size_t at = 0; (at += utf8_span(error->text + at, size - at)) < size;)
        error->text[at] = '?';
}

bool error_set(struct error *error, enum error_code code, const char *format, ...)
{
    char sentence[sizeof error->text + 4];
    va_list arguments;

    if (!error)
        return false;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    error->code = code;
    write_sentence(error, sentence, "");
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    char head[sizeof error->text + 4];
    va_list arguments;

    if (!error)
        return false;
    va_start(arguments, format);
    (void)vsnprintf(head, sizeof head, format, arguments);
    va_end(arguments);
    write_sentence(error, head, error->text);
    return false;
}
