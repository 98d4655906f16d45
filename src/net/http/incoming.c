#include "net/http/incoming.h"

#include "base/authority.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MOST_SPARES = 128,
    ORDINARY_HEAD_SIZE = 4096
};

struct http_incoming *http_incoming_new(struct http_server_loop *per_loop,
                                        const struct http_listener *listener)
{
    struct http_incoming *incoming = NULL;

    if (per_loop->spare_count) {
        incoming = CONTAINER_OF(per_loop->spare_requests.previous, struct http_incoming, link);
        list_remove(&incoming->link);
        per_loop->spare_count--;
    } else {
        incoming = memory_new(sizeof *incoming);
    }
    incoming->request = (struct http_request){.loop = per_loop->loop, .listener = listener, .body = ""};
    incoming->route = NULL;
    incoming->derived = 0;
    incoming->interrupt = NULL;
    incoming->owes_reply = incoming->compressed = incoming->expects_continue = false;
    buffer_truncate(&incoming->reply_headers, 0);
    http_parser_start(&incoming->parser, HTTP_REQUEST, (size_t)per_loop->settings->limits_max_header_size,
                      (size_t)per_loop->settings->limits_max_body_size);
    http_parser_allow_sloppy(&incoming->parser, http_listener_sloppy_start(listener));
    return incoming;
}

static void destroy(struct http_incoming *incoming)
{
    http_parser_fini(&incoming->parser);
    buffer_fini(&incoming->reply_headers);
    free(incoming);
}

void http_incoming_free(struct http_server_loop *per_loop, struct http_incoming *incoming)
{
    if (!incoming)
        return;
    if (per_loop->spare_count == MOST_SPARES) {
        destroy(incoming);
        return;
    }
    http_parser_trim(&incoming->parser);
    list_append(&per_loop->spare_requests, &incoming->link);
    per_loop->spare_count++;
}

void http_incoming_free_spares(struct http_server_loop *per_loop)
{
    LIST_EACH (link, &per_loop->spare_requests)
        destroy(CONTAINER_OF(link, struct http_incoming, link));
    list_init(&per_loop->spare_requests);
    per_loop->spare_count = 0;
}

static void split_target(struct http_request *request, char *target)
{
    struct authority authority;

    /* A client that takes us for a proxy sends the whole URL. */
    if (authority_find(&authority, target))
        target += authority.end - target;
    target[strcspn(target, "#")] = '\0';

    char *mark = strchr(target, '?');
    if (mark) {
        *mark = '\0';
        request->query = mark + 1;
    }
    request->path = *target ? target : "/";
}

void http_incoming_describe(struct http_incoming *incoming)
{
    struct http_request *request = &incoming->request;
    const struct http_parser *parser = &incoming->parser;

    if (request->path)
        return;
    request->method = "GET";
    request->is_head = false;
    request->path = request->rest = "";
    request->headers = parser->headers;
    request->header_count = parser->header_count;
    if (!parser->has_target)
        return;
    request->is_head = parser->llhttp.method == HTTP_HEAD;
    if (!request->is_head)
        request->method = llhttp_method_name(parser->llhttp.method);
    split_target(request, parser->head.data);
    incoming->route = http_listener_find_route(request->listener, request->path);
    if (incoming->route)
        request->rest = request->path + strlen(incoming->route->prefix);
}

static int refusal(struct error *error, int status, const char *sentence)
{
    error_set(error, status == 400 ? ERROR_MALFORMED : ERROR_UNSUPPORTED, "%s", sentence);
    return status;
}

static int check_content_encoding(struct http_incoming *incoming, const char *value, struct error *error)
{
    if (!*value || strcasecmp(value, "identity") == 0)
        return 0;
    if (incoming->compressed || (strcasecmp(value, "gzip") != 0 && strcasecmp(value, "x-gzip") != 0 &&
                                 strcasecmp(value, "deflate") != 0))
        return refusal(error, 415, "this Content-Encoding is not supported; use gzip, deflate or none");
    incoming->compressed = true;
    return 0;
}

static bool is_named(const struct http_header *header, const char *lower_case_name)
{
    return (header->name[0] | 0x20) == lower_case_name[0] && strcasecmp(header->name, lower_case_name) == 0;
}

static int check_header(struct http_incoming *incoming, const struct http_header *header, struct error *error)
{
    bool is_old = incoming->parser.llhttp.http_minor == 0;

    if (is_named(header, "content-encoding"))
        return check_content_encoding(incoming, header->value, error);
    if (is_named(header, "transfer-encoding") && (is_old || strcasecmp(header->value, "chunked") != 0))
        return refusal(error, 400, "Transfer-Encoding must be \"chunked\" alone, and needs HTTP/1.1");
    if (is_named(header, "expect")) {
        if (strcasecmp(header->value, "100-continue") != 0)
            return refusal(error, 417, "the only Expect that is supported is 100-continue");
        incoming->expects_continue = !is_old;
    }
    return 0;
}

int http_incoming_check_head(struct http_incoming *incoming, const struct settings *settings,
                             struct error *error)
{
    const struct http_parser *parser = &incoming->parser;
    size_t hosts = 0;

    if (parser->llhttp.http_major != 1)
        return refusal(error, 400, "only HTTP/1.0 and HTTP/1.1 are supported");
    if (parser->llhttp.method == HTTP_CONNECT)
        return refusal(error, 400, "this server is not a proxy");
    for (size_t i = 0; i < parser->header_count; i++) {
        int status = check_header(incoming, &parser->headers[i], error);

        if (status)
            return status;
        hosts += is_named(&parser->headers[i], "host");
    }
    if (hosts > 1 || (!hosts && parser->llhttp.http_minor > 0 && settings->server_strict))
        return refusal(error, 400, "the request needs exactly one Host header");
    if (parser->llhttp.content_length > parser->body_limit)
        return http_incoming_explain(incoming, HTTP_PARSE_BODY_TOO_LARGE, settings, error);
    return 0;
}

int http_incoming_finish_body(struct http_incoming *incoming, struct error *error)
{
    struct buffer *body = &incoming->parser.body;

    if (incoming->compressed && body->size && !http_inflate(body, incoming->parser.body_limit, error))
        return error->code == ERROR_TOO_LARGE ? 413 : 400;
    incoming->request.body = buffer_text(body);
    incoming->request.body_size = body->size;
    return 0;
}

int http_incoming_explain(const struct http_incoming *incoming, enum http_parse failure,
                          const struct settings *settings, struct error *error)
{
    if (failure == HTTP_PARSE_BODY_TOO_LARGE) {
        error_set(error, ERROR_TOO_LARGE, "the body is larger than %" PRId64 " bytes (limits.max_body_size)",
                  settings->limits_max_body_size);
        return 413;
    }
    if (failure == HTTP_PARSE_HEAD_TOO_LARGE) {
        error_set(error, ERROR_TOO_LARGE,
                  "the headers are too many, or larger than %" PRId64 " bytes (limits.max_header_size)",
                  settings->limits_max_header_size);
        return 431;
    }
    error_set(error, ERROR_MALFORMED, "the request is not valid HTTP: %s",
              http_parser_problem(&incoming->parser));
    return 400;
}

size_t http_incoming_size(const struct http_incoming *incoming)
{
    size_t head = incoming->parser.head.size + incoming->parser.sloppy_head.size;

    return (head > ORDINARY_HEAD_SIZE ? head : 0) + incoming->parser.body.size + incoming->derived;
}

static const char *current_date(struct http_server_loop *per_loop)
{
    int64_t now = clock_wall(loop_clock(per_loop->loop));

    if (now / 1000 != per_loop->date_second) {
        per_loop->date_second = now / 1000;
        http_format_date(per_loop->date, now);
    }
    return per_loop->date;
}

bool http_incoming_write_head(const struct http_incoming *incoming, struct http_server_loop *per_loop,
                              int status, const char *content_type, size_t size, bool closing)
{
    const struct http_parser *parser = &incoming->parser;
    struct buffer *head = &per_loop->scratch;
    bool has_body = status >= 200 && status != 204 && status != 304;

    buffer_truncate(head, 0);
    buffer_append_text(head, "HTTP/1.1 ");
    http_write_number(head, (size_t)status);
    buffer_append_byte(head, ' ');
    buffer_append_text(head, http_reason(status));
    buffer_append_text(head, "\r\nDate: ");
    buffer_append_text(head, current_date(per_loop));
    buffer_append_text(head, "\r\n");
    if (content_type)
        http_write_header(head, "Content-Type", content_type);
    if (has_body)
        http_write_content_length(head, size);
    if (closing)
        buffer_append_text(head, "Connection: close\r\n");
    else if (parser->llhttp.http_minor == 0)
        buffer_append_text(head, "Connection: keep-alive\r\n");
    buffer_append(head, buffer_text(&incoming->reply_headers), incoming->reply_headers.size);
    buffer_append_text(head, "\r\n");
    return has_body && !(parser->has_target && parser->llhttp.method == HTTP_HEAD);
}

const char *http_request_header(const struct http_request *request, const char *name)
{
    return http_header_find(request->headers, request->header_count, name);
}

void http_request_owe_reply(struct http_request *request)
{
    CONTAINER_OF(request, struct http_incoming, request)->owes_reply = true;
}

void http_reply_header(struct http_request *request, const char *name, const char *value)
{
    http_write_header(&CONTAINER_OF(request, struct http_incoming, request)->reply_headers, name, value);
}

void http_reply_text(struct http_request *request, int status, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    buffer_append_byte(&text, '\n');
    http_reply_header(request, "X-Content-Type-Options", "nosniff");
    http_reply(request, status, "text/plain; charset=utf-8", text.data, text.size);
    buffer_fini(&text);
}
