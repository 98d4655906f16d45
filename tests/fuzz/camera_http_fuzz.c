/* The input is a camera's reply, and also a request to a camera's port; whole, and byte by byte. */
#include "net/http/parser.h"

#include <assert.h>
#include <string.h>

#define PUSH_START "POST /n/"

enum {
    HEAD_LIMIT = 1024,
    BODY_LIMIT = 2048
};

/* Returns whether the message is complete. `start` is NULL for a strict reading. */
static bool read_message(llhttp_type_t type, const char *start, const char *data, size_t size, size_t step)
{
    struct http_parser parser = {0};
    enum http_parse event = HTTP_PARSE_MORE;

    http_parser_start(&parser, type, HEAD_LIMIT, BODY_LIMIT);
    http_parser_allow_sloppy(&parser, start);
    for (const char *end = data + size; data < end && event == HTTP_PARSE_MORE;) {
        size_t left = step;

        do
            event = http_parser_feed(&parser, &data, &left);
        while (event == HTTP_PARSE_HEAD);
        assert(event != HTTP_PARSE_MORE || !left);
    }
    assert(parser.body.size <= BODY_LIMIT && parser.sloppy_head.size <= HEAD_LIMIT);
    for (size_t i = 0; i < parser.header_count; i++)
        assert(!strpbrk(parser.headers[i].name, "\r\n :") && !strpbrk(parser.headers[i].value, "\r\n"));
    assert(!(type == HTTP_REQUEST && parser.sloppy_start && parser.keep_alive));
    http_parser_fini(&parser);
    return event == HTTP_PARSE_COMPLETE;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *data = (const char *)bytes;
    bool is_push = size >= strlen(PUSH_START) && memcmp(data, PUSH_START, strlen(PUSH_START)) == 0;
    bool is_taken = read_message(HTTP_REQUEST, PUSH_START, data, size, size);

    assert(is_push || is_taken == read_message(HTTP_REQUEST, NULL, data, size, size));
    read_message(HTTP_REQUEST, PUSH_START, data, size, 1);
    read_message(HTTP_RESPONSE, "", data, size, size);
    read_message(HTTP_RESPONSE, "", data, size, 1);
    return 0;
}
