#include "net/http/parser.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_HEADERS = 256,
    KEPT_BUFFER_SIZE = 16 * 1024
};

static struct http_parser *parser_of(llhttp_t *llhttp)
{
    return CONTAINER_OF(llhttp, struct http_parser, llhttp);
}

static int stop(struct http_parser *parser, enum http_parse reason)
{
    parser->stop = reason;
    return reason == HTTP_PARSE_HEAD || reason == HTTP_PARSE_COMPLETE ? HPE_PAUSED : HPE_USER;
}

/* Trailers are dropped: they must not pass for headers that were already judged. */
static int on_head_text(llhttp_t *llhttp, const char *data, size_t size)
{
    struct http_parser *parser = parser_of(llhttp);

    if (!parser->has_head)
        buffer_append(&parser->head, data, size);
    return 0;
}

static int on_name_complete(llhttp_t *llhttp)
{
    return on_head_text(llhttp, "", 1);
}

static int on_target_complete(llhttp_t *llhttp)
{
    parser_of(llhttp)->has_target = true;
    return on_head_text(llhttp, "", 1);
}

static int on_value_complete(llhttp_t *llhttp)
{
    struct http_parser *parser = parser_of(llhttp);
    struct buffer *head = &parser->head;

    if (parser->has_head)
        return 0;
    while (head->size && (head->data[head->size - 1] == ' ' || head->data[head->size - 1] == '\t'))
        head->size--;
    buffer_append_byte(head, '\0');
    return ++parser->fields_seen > MOST_HEADERS ? stop(parser, HTTP_PARSE_HEAD_TOO_LARGE) : 0;
}

static int on_head_complete(llhttp_t *llhttp)
{
    struct http_parser *parser = parser_of(llhttp);
    const char *at = buffer_text(&parser->head);

    if (parser->has_target)
        at += strlen(at) + 1;
    parser->headers = memory_reserve(parser->headers, &parser->header_capacity, parser->fields_seen + 1,
                                     sizeof *parser->headers);
    for (; parser->header_count < parser->fields_seen; parser->header_count++) {
        const char *value = at + strlen(at) + 1;

        parser->headers[parser->header_count] = (struct http_header){at, value};
        at = value + strlen(value) + 1;
    }
    parser->has_head = true;
    parser->keep_alive = llhttp_should_keep_alive(llhttp);
    return stop(parser, HTTP_PARSE_HEAD);
}

static int on_body(llhttp_t *llhttp, const char *data, size_t size)
{
    struct http_parser *parser = parser_of(llhttp);
    size_t room = parser->body_limit - parser->body.size;

    buffer_append(&parser->body, data, size < room ? size : room);
    return size > room ? stop(parser, HTTP_PARSE_BODY_TOO_LARGE) : 0;
}

static int on_complete(llhttp_t *llhttp)
{
    return stop(parser_of(llhttp), HTTP_PARSE_COMPLETE);
}

static const llhttp_settings_t callbacks = {
    .on_url = on_head_text,
    .on_url_complete = on_target_complete,
    .on_header_field = on_head_text,
    .on_header_field_complete = on_name_complete,
    .on_header_value = on_head_text,
    .on_header_value_complete = on_value_complete,
    .on_headers_complete = on_head_complete,
    .on_body = on_body,
    .on_message_complete = on_complete,
};

void http_parser_start(struct http_parser *parser, llhttp_type_t type, size_t head_limit, size_t body_limit)
{
    llhttp_init(&parser->llhttp, type, &callbacks);
    buffer_truncate(&parser->head, 0);
    buffer_truncate(&parser->body, 0);
    parser->head_room = head_limit;
    parser->body_limit = body_limit;
    parser->has_target = parser->has_head = parser->keep_alive = false;
    parser->header_count = parser->fields_seen = 0;
}

void http_parser_trim(struct http_parser *parser)
{
    if (parser->head.capacity > KEPT_BUFFER_SIZE)
        buffer_fini(&parser->head);
    if (parser->body.capacity > KEPT_BUFFER_SIZE)
        buffer_fini(&parser->body);
}

void http_parser_fini(struct http_parser *parser)
{
    buffer_fini(&parser->head);
    buffer_fini(&parser->body);
    free(parser->headers);
}

enum http_parse http_parser_feed(struct http_parser *parser, const char **data, size_t *size)
{
    bool in_head = !parser->has_head;
    size_t offered = in_head && *size > parser->head_room ? parser->head_room : *size;

    parser->stop = HTTP_PARSE_MALFORMED;
    llhttp_errno_t status = llhttp_execute(&parser->llhttp, *data, offered);
    if (status != HPE_OK && status != HPE_PAUSED)
        return parser->stop;

    size_t taken = status == HPE_PAUSED ? (size_t)(llhttp_get_error_pos(&parser->llhttp) - *data) : offered;
    *data += taken;
    *size -= taken;
    if (in_head)
        parser->head_room -= taken;
    if (status == HPE_OK)
        return *size ? HTTP_PARSE_HEAD_TOO_LARGE : HTTP_PARSE_MORE;
    llhttp_resume(&parser->llhttp);
    return parser->stop;
}

bool http_parser_finish(struct http_parser *parser)
{
    parser->stop = HTTP_PARSE_MALFORMED;
    llhttp_finish(&parser->llhttp);
    return parser->has_head && parser->stop == HTTP_PARSE_COMPLETE;
}

const char *http_parser_header(const struct http_parser *parser, const char *name)
{
    return http_header_find(parser->headers, parser->header_count, name);
}

const char *http_parser_problem(const struct http_parser *parser)
{
    const char *reason = llhttp_get_error_reason(&parser->llhttp);

    return reason ? reason : "unreadable";
}
