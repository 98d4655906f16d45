#include "net/http/parser.h"

#include "base/memory.h"
#include "net/http/sloppy.h"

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
    /* No request follows a sloppy one: a proxy in front may not agree on where that ends. */
    parser->keep_alive =
        llhttp_should_keep_alive(llhttp) && !(parser->sloppy_start && llhttp->type == HTTP_REQUEST);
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
    parser->sloppy_start = NULL;
}

void http_parser_allow_sloppy(struct http_parser *parser, const char *start)
{
    parser->sloppy_start = start;
    buffer_truncate(&parser->sloppy_head, 0);
}

void http_parser_trim(struct http_parser *parser)
{
    if (parser->head.capacity > KEPT_BUFFER_SIZE)
        buffer_fini(&parser->head);
    if (parser->body.capacity > KEPT_BUFFER_SIZE)
        buffer_fini(&parser->body);
    buffer_fini(&parser->sloppy_head);
}

void http_parser_fini(struct http_parser *parser)
{
    buffer_fini(&parser->head);
    buffer_fini(&parser->body);
    buffer_fini(&parser->sloppy_head);
    free(parser->headers);
}

static enum http_parse feed(struct http_parser *parser, const char **data, size_t *size)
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

/* The start goes to llhttp as it comes, so a message that begins otherwise is judged like any other. */
static enum http_parse match_sloppy_start(struct http_parser *parser, const char **data, size_t *size)
{
    enum http_parse event = HTTP_PARSE_MORE;

    for (size_t one = 1; event == HTTP_PARSE_MORE && *size && *parser->sloppy_start; one = 1) {
        if (**data != *parser->sloppy_start++) {
            parser->sloppy_start = NULL;
            break;
        }
        --*size;
        event = feed(parser, data, &one);
    }
    return event;
}

static enum http_parse feed_sloppy_head(struct http_parser *parser, const char **data, size_t *size)
{
    struct buffer *head = &parser->sloppy_head;

    for (; *size && !sloppy_head_is_whole(head); ++*data, --*size) {
        if (!parser->head_room)
            return HTTP_PARSE_HEAD_TOO_LARGE;
        parser->head_room--;
        if (head->size || (**data != '\r' && **data != '\n'))
            buffer_append_byte(head, **data);
    }
    if (!sloppy_head_is_whole(head))
        return HTTP_PARSE_MORE;

    struct buffer mended = {0};
    sloppy_mend_head(&mended, head);
    const char *text = mended.data;
    size_t left = parser->head_room = mended.size;
    enum http_parse event = feed(parser, &text, &left);
    buffer_fini(&mended);
    return event == HTTP_PARSE_MORE ? HTTP_PARSE_MALFORMED : event;
}

/* The end of the document counts for more than the announced length. */
static enum http_parse feed_sloppy_body(struct http_parser *parser, const char **data, size_t *size)
{
    enum http_parse event = feed(parser, data, size);

    if (parser->llhttp.flags & F_CHUNKED)
        return event;
    if (event == HTTP_PARSE_COMPLETE && *size) {
        parser->keep_alive = false;
        if (!sloppy_body_is_whole(&parser->body) && on_body(&parser->llhttp, *data, *size))
            return HTTP_PARSE_BODY_TOO_LARGE;
        *data += *size;
        *size = 0;
    } else if (event == HTTP_PARSE_MORE && sloppy_body_is_whole(&parser->body)) {
        parser->keep_alive = false;
        event = HTTP_PARSE_COMPLETE;
    }
    return event;
}

enum http_parse http_parser_feed(struct http_parser *parser, const char **data, size_t *size)
{
    enum http_parse event = parser->sloppy_start ? match_sloppy_start(parser, data, size) : HTTP_PARSE_MORE;

    if (event != HTTP_PARSE_MORE || (parser->sloppy_start && *parser->sloppy_start))
        return event;
    if (!parser->sloppy_start)
        return feed(parser, data, size);
    return parser->has_head ? feed_sloppy_body(parser, data, size) : feed_sloppy_head(parser, data, size);
}

bool http_parser_finish(struct http_parser *parser)
{
    /* A refusal is in the head, however little of its page has come. */
    if (parser->sloppy_start && parser->has_head && parser->llhttp.status_code >= 400)
        return true;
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
