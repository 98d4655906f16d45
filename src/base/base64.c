#include "base/base64.h"

#include <limits.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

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
        if (!text[i] || !strchr(" \t\r\n", text[i]))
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
