#include "base/charset.h"

#include "base/memory.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>
#include <unistr.h>

size_t utf8_span(const char *text, size_t size)
{
    size_t ascii = 0;

    /* Every request passes here, most are all ASCII, and the library takes them a byte at a time. */
    for (uint64_t word; size - ascii >= sizeof word; ascii += sizeof word) {
        memcpy(&word, text + ascii, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
    }

    const uint8_t *broken = size ? u8_check((const uint8_t *)text + ascii, size - ascii) : NULL;

    return broken ? (size_t)((const char *)broken - text) : size;
}

static const char *wide_charset(const char *data, size_t size)
{
    if (size < 2)
        return NULL;
    if (memcmp(data, "\xFF\xFE", 2) == 0 || (data[0] && !data[1]))
        return size < 4 || data[2] || data[3] ? "UTF-16LE" : "UTF-32LE";
    if (memcmp(data, "\xFE\xFF", 2) == 0 || (!data[0] && data[1]))
        return "UTF-16BE";
    return data[0] || data[1] ? NULL : "UTF-32BE";
}

static bool names_utf8(const char *label)
{
    return label && (strcasecmp(label, "UTF-8") == 0 || strcasecmp(label, "UTF8") == 0);
}

/* Whether it names another charset of single bytes than UTF-8, which is often labelled as its subset ASCII.
 */
static bool names_other_bytes(const char *label)
{
    static const char *const passed_over[] = {"UTF-16", "UTF16",   "UTF-32",   "UTF32",
                                              "UCS-",   "UNICODE", "US-ASCII", "ASCII"};

    for (size_t i = 0; label && i < COUNT_OF(passed_over); i++)
        if (strncasecmp(label, passed_over[i], strlen(passed_over[i])) == 0)
            return false;
    return label && *label && !names_utf8(label);
}

const char *charset_choose(const char *data, size_t size, struct charset_labels labels)
{
    const char *wide = wide_charset(data, size);

    if (wide || (size >= 3 && memcmp(data, "\xEF\xBB\xBF", 3) == 0))
        return wide;
    if (names_other_bytes(labels.transport))
        return labels.transport;
    if (names_other_bytes(labels.declared))
        return names_utf8(labels.transport) && utf8_span(data, size) == size ? NULL : labels.declared;
    return labels.legacy && utf8_span(data, size) != size ? labels.legacy : NULL;
}

/* iconv's Shift_JIS turns "\" into a yen sign and "~" into an overline, which no sender means. */
static const char *iconv_name(const char *charset)
{
    static const char *const shift_jis[] = {"Shift_JIS", "Shift-JIS", "SJIS", "MS_Kanji", "csShiftJIS"};

    for (size_t i = 0; i < COUNT_OF(shift_jis); i++)
        if (strcasecmp(charset, shift_jis[i]) == 0)
            return "CP932";
    return charset;
}

bool charset_convert(struct buffer *output, const char *charset, const char *data, size_t size,
                     struct error *error)
{
    /* To iconv an empty name is the locale's encoding, and "//IGNORE" an order to drop bytes. */
    bool plain = charset[0] && !strchr(charset, '/');
    iconv_t converter = plain ? iconv_open("UTF-8", iconv_name(charset)) : NULL;

    if (!plain || (intptr_t)converter == -1)
        return error_set(error, ERROR_UNSUPPORTED, "the encoding \"%.40s\" is unknown; use UTF-8", charset);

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

    unsigned line = 1;

    for (size_t i = start; i < output->size; i++)
        line += output->data[i] == '\n';
    buffer_truncate(output, start);
    return error_set(error, ERROR_MALFORMED, "line %u: the bytes are not valid %.40s", line, charset);
}
