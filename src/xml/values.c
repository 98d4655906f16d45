#include "xml/values.h"

#include "base/text.h"
#include "xml/encoding.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

bool xsd_parse_boolean(const char *text, bool *value, struct error *error)
{
    char *word = text_trimmed(text, strlen(text));
    bool yes = text_equal(word, "true") || text_equal(word, "1");
    bool no = text_equal(word, "false") || text_equal(word, "0");

    free(word);
    if (!yes && !no)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is neither true nor false", text);
    *value = yes;
    return true;
}

bool xsd_parse_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value, struct error *error)
{
    char *end;

    errno = 0;

    long long number = strtoll(text, &end, 10);

    if (end == text || errno || end[strspn(end, " \t\r\n")] || number < lowest || number > highest)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is not a whole number from %" PRId64 " to %" PRId64,
                         text, lowest, highest);
    *value = number;
    return true;
}

void base64_encode(struct buffer *output, const void *data, size_t size)
{
    const size_t longest_step = (size_t)3 << 20; /* OpenSSL counts in int */
    size_t done = 0;

    do {
        size_t step = size - done < longest_step ? size - done : longest_step;
        unsigned char *target = (unsigned char *)buffer_reserve(output, (step + 2) / 3 * 4 + 1);
        const unsigned char *source = step ? (const unsigned char *)data + done : NULL;

        buffer_advance(output, (size_t)EVP_EncodeBlock(target, source, (int)step));
        done += step;
    } while (done < size);
}

/* OpenSSL takes "=" anywhere for zero bits and counts padding as data, so the shape is checked here. */
bool base64_decode(struct buffer *output, const char *text, size_t size)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    struct buffer packed = {0};

    for (size_t i = 0; i < size; i++)
        if (!xml_is_space(text[i]))
            buffer_append_byte(&packed, text[i]);

    const char *digits = buffer_text(&packed);
    size_t digit_count = strspn(digits, alphabet);
    size_t padding = strspn(digits + digit_count, "=");
    bool sound = digit_count + padding == packed.size && padding <= 2 && packed.size % 4 == 0 &&
                 packed.size <= INT_MAX;

    if (sound) {
        unsigned char *target = (unsigned char *)buffer_reserve(output, packed.size / 4 * 3 + 1);

        EVP_DecodeBlock(target, (const unsigned char *)digits, (int)packed.size);
        buffer_advance(output, packed.size / 4 * 3 - padding);
    }
    if (packed.data)
        OPENSSL_cleanse(packed.data, packed.size); /* it may be a password */
    buffer_fini(&packed);
    return sound;
}
