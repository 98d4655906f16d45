#include "net/http/wire.h"

#include "base/memory.h"
#include "base/text.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

#define DATE_FORMAT "%a, %d %b %Y %H:%M:%S GMT"

enum {
    INFLATE_STEP = 64 * 1024,
    LONGEST_RETRY_SECONDS = 24 * 3600
};

void http_write_header(struct buffer *head, const char *name, const char *value)
{
    size_t size = strlen(name) + strlen(value) + strlen(": \r\n");
    char *at = buffer_reserve(head, size);

    for (; *name; name++)
        *at++ = (char)(*name <= ' ' || *name >= 0x7f || *name == ':' ? '-' : *name);
    *at++ = ':';
    *at++ = ' ';
    for (; *value; value++)
        *at++ = (char)((unsigned char)*value < ' ' || *value == 0x7f ? ' ' : *value);
    *at++ = '\r';
    *at = '\n';
    buffer_advance(head, size);
}

void http_write_number(struct buffer *head, size_t number)
{
    char room[TEXT_NUMBER_SIZE];

    buffer_append_text(head, text_number(room, number));
}

void http_write_content_length(struct buffer *head, size_t size)
{
    buffer_append_text(head, "Content-Length: ");
    http_write_number(head, size);
    buffer_append_text(head, "\r\n");
}

void http_write_basic(struct buffer *head, const char *name, const char *user, const char *password)
{
    char *pair = text_format("%s:%s", user, password ? password : "");
    size_t size = strlen(pair);

    buffer_printf(head, "%s: Basic ", name);
    unsigned char *target = (unsigned char *)buffer_reserve(head, 4 * (size / 3 + 1) + 1);
    buffer_advance(head, (size_t)EVP_EncodeBlock(target, (const unsigned char *)pair, (int)size));
    buffer_append_text(head, "\r\n");
    free(pair);
}

void http_format_date(char text[HTTP_DATE_SIZE], int64_t time)
{
    time_t seconds = (time_t)(time / 1000);
    struct tm fields;

    if (!gmtime_r(&seconds, &fields) || !strftime(text, HTTP_DATE_SIZE, DATE_FORMAT, &fields))
        text[0] = '\0';
}

int64_t http_retry_after(const char *value, int64_t now)
{
    static const char *const formats[] = {DATE_FORMAT, "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"};
    int64_t seconds = 0;

    if (!value)
        return 0;
    if (!value[strspn(value, "0123456789")])
        seconds = strtoll(value, NULL, 10);
    for (size_t i = 0; !seconds && i < COUNT_OF(formats); i++) {
        struct tm fields = {0};

        if (strptime(value, formats[i], &fields))
            seconds = timegm(&fields) - now / 1000;
    }
    if (seconds > LONGEST_RETRY_SECONDS)
        seconds = LONGEST_RETRY_SECONDS;
    return seconds > 0 ? seconds * 1000 : 0;
}

/* Senders disagree on whether "deflate" has the zlib wrapper, so the bytes decide. */
static int window_bits(const struct buffer *body)
{
    const unsigned char *bytes = (const unsigned char *)body->data;
    unsigned magic = body->size >= 2 ? bytes[0] * 256U + bytes[1] : 0;

    if (magic == 0x1f8b)
        return MAX_WBITS + 16;
    return (magic & 0x0f00) == 0x0800 && magic % 31 == 0 ? MAX_WBITS : -MAX_WBITS;
}

bool http_inflate(struct buffer *body, size_t limit, struct error *error)
{
    z_stream inflater = {.next_in = (Bytef *)body->data, .avail_in = (uInt)body->size};
    struct buffer plain = {0};
    int status = inflateInit2(&inflater, window_bits(body));

    while (status == Z_OK && plain.size <= limit) {
        uInt step = limit - plain.size < INFLATE_STEP ? (uInt)(limit - plain.size) + 1 : INFLATE_STEP;

        inflater.next_out = (Bytef *)buffer_reserve(&plain, step);
        inflater.avail_out = step;
        status = inflate(&inflater, Z_NO_FLUSH);
        buffer_advance(&plain, step - inflater.avail_out);
        if (status == Z_STREAM_END && inflater.avail_in)
            status = inflateReset(&inflater); /* gzip may have several members */
    }
    inflateEnd(&inflater);

    if (status == Z_STREAM_END && plain.size <= limit) {
        buffer_fini(body);
        *body = plain;
        return true;
    }
    bool too_large = plain.size > limit;
    buffer_fini(&plain);
    if (too_large)
        return error_set(error, ERROR_TOO_LARGE,
                         "the body inflates to more than %zu bytes (limits.max_body_size)", limit);
    return error_set(error, ERROR_MALFORMED,
                     "the body is not the compressed data that Content-Encoding declares");
}
