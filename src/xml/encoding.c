#include "xml/encoding.h"

#include "base/header_parameters.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/markup.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* iconv's Shift_JIS turns "\" into a yen sign and "~" into an overline, which no sender means. */
static const char *iconv_name(const char *encoding)
{
    static const char *const shift_jis[] = {"Shift_JIS", "Shift-JIS", "SJIS", "MS_Kanji", "csShiftJIS"};

    for (size_t i = 0; i < COUNT_OF(shift_jis); i++)
        if (strcasecmp(encoding, shift_jis[i]) == 0)
            return "Windows-31J";
    return encoding;
}

bool encoding_convert(struct buffer *output, const char *encoding, const char *data, size_t size,
                      struct error *error)
{
    /* To iconv an empty name is the locale's encoding, and "//IGNORE" an order to drop bytes. */
    bool plain = encoding[0] && !strchr(encoding, '/');
    iconv_t converter = plain ? iconv_open("UTF-8", iconv_name(encoding)) : NULL;

    if (!plain || (intptr_t)converter == -1)
        return error_set(error, ERROR_UNSUPPORTED, "the encoding \"%.40s\" is unknown; use UTF-8", encoding);

    char *input = (char *)data;
    size_t start = output->size;
    bool sound = true;

    /* The last call, with no input, flushes a character that a converter holds back. */
    for (bool flushed = false; sound && !flushed;) {
        size_t room = size + 64;
        char *first = buffer_reserve(output, room);
        char *target = first;

        flushed = size == 0;
        sound =
            iconv(converter, flushed ? NULL : &input, &size, &target, &room) != (size_t)-1 || errno == E2BIG;
        buffer_advance(output, (size_t)(target - first));
    }
    iconv_close(converter);
    if (sound)
        return true;

    unsigned line = 1 + markup_count_lines(output->data + start, output->data + output->size);

    buffer_truncate(output, start);
    return error_set(error, ERROR_MALFORMED, "line %u: the bytes are not valid %.40s", line, encoding);
}

/* The encoding that the first bytes prove, or NULL. A document starts with an ASCII character. */
static const char *sniff(const char *data, size_t size)
{
    if (size < 4)
        return NULL;
    if (memcmp(data, "\xEF\xBB\xBF", 3) == 0)
        return "UTF-8";
    if (memcmp(data, "\xFF\xFE", 2) == 0 || (data[0] && !data[1]))
        return data[2] || data[3] ? "UTF-16LE" : "UTF-32LE";
    if (memcmp(data, "\xFE\xFF", 2) == 0 || (!data[0] && data[1]))
        return "UTF-16BE";
    return data[0] || data[1] ? NULL : "UTF-32BE";
}

static bool names_utf8(const char *label)
{
    return strcasecmp(label, "UTF-8") == 0 || strcasecmp(label, "UTF8") == 0;
}

/* Takes a label of single bytes. Returns it, or NULL if it says nothing that could be true of them.
 * UTF-8 is often labelled as its subset ASCII. */
static char *credible_take(char *label)
{
    static const char *const idle[] = {"UTF-16", "UTF16",   "UTF-32",   "UTF32",
                                       "UCS-",   "UNICODE", "US-ASCII", "ASCII"};
    bool credible = label && label[0];

    for (size_t i = 0; credible && i < COUNT_OF(idle); i++)
        credible = strncasecmp(label, idle[i], strlen(idle[i])) != 0;
    if (credible)
        return label;
    free(label);
    return NULL;
}

/* Past byte order marks, white space and the declaration, whose `encoding` is noted. */
static const char *skip_declaration(const char *at, const char *end, struct xml_range *encoding)
{
    struct xml_range name;
    struct xml_range value;

    while (markup_starts(at, end, "\xEF\xBB\xBF"))
        at += 3;
    at = markup_skip_space(at, end);
    if (end - at < 6 || memcmp(at, "<?xml", 5) != 0 || !xml_is_space(at[5]))
        return at;

    const char *cursor = at + 5;

    while (markup_next_attribute(&cursor, end, &name, &value)) {
        if (markup_name_is(name, "", "encoding"))
            *encoding = value;
        else if (!markup_name_is(name, "", "version") && !markup_name_is(name, "", "standalone"))
            return at;
    }
    cursor = markup_skip_space(cursor, end);
    return markup_starts(cursor, end, "?>") ? markup_skip_space(cursor + 2, end) : at;
}

/* NULL for UTF-8. */
static char *choose_encoding(const char *data, size_t size, const char *content_type)
{
    const char *proven = sniff(data, size);

    if (proven)
        return names_utf8(proven) ? NULL : text_duplicate(proven);

    char *label = credible_take(media_type_parameter(content_type, "charset"));
    struct xml_range declared = {"", 0};

    if (label && !names_utf8(label))
        return label;
    skip_declaration(data, data + size, &declared);

    char *own = credible_take(declared.size ? memory_copy(declared.data, declared.size) : NULL);

    if (own && (names_utf8(own) || (label && utf8_span(data, size) == size))) {
        free(own);
        own = NULL;
    }
    free(label);
    return own;
}

bool xml_source_decode(struct xml_source *source, const char *data, size_t size, const char *content_type,
                       struct error *error)
{
    *source = (struct xml_source){.data = ""};
    if (!size)
        return true;

    char *encoding = choose_encoding(data, size, content_type);
    struct xml_range declared;

    if (encoding) {
        bool converted = encoding_convert(&source->storage, encoding, data, size, error);

        free(encoding);
        if (!converted)
            return false;
        data = buffer_text(&source->storage);
        size = source->storage.size;
    }
    source->data = skip_declaration(data, data + size, &declared);
    source->size = size - (size_t)(source->data - data);
    source->skipped_lines = markup_count_lines(data, source->data);
    return true;
}
