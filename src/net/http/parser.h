/* Collects one HTTP request or response from pieces of any size, within limits. Knows no sockets.
 *
 * Zero-initialise it, and start it for each message: it keeps small buffers from one to the next. */
#pragma once

#include "base/buffer.h"
#include "net/http/http.h"

#include <llhttp.h>

enum http_parse {
    HTTP_PARSE_MORE, /* everything was taken */
    HTTP_PARSE_HEAD, /* the headers are ready; feed it again, even with nothing */
    HTTP_PARSE_COMPLETE,
    HTTP_PARSE_MALFORMED,
    HTTP_PARSE_HEAD_TOO_LARGE,
    HTTP_PARSE_BODY_TOO_LARGE, /* `body` holds as much as the limit allows */
};

struct http_parser {
    llhttp_t llhttp;
    size_t head_room; /* bytes that the head may still take */
    size_t body_limit;
    enum http_parse stop; /* why a callback paused llhttp */
    bool has_target;
    bool has_head;
    bool keep_alive;
    struct buffer head; /* a request's target, then names and values, each with its NUL */
    struct buffer body;
    struct http_header *headers;
    size_t header_count; /* 0 until the head is whole */
    size_t header_capacity;
    size_t fields_seen;
    const char *sloppy_start; /* what has yet to come for the message to be sloppy; NULL if it is not */
    struct buffer sloppy_head;
};

void http_parser_start(struct http_parser *parser, llhttp_type_t type, size_t head_limit, size_t body_limit);

/* After the start: if the message begins with `start`, which is borrowed and may be "", it is read as
 * sloppy.h describes. Where its body and its Content-Length disagree, it is the connection's last. */
void http_parser_allow_sloppy(struct http_parser *parser, const char *start);

/* Lets go of buffers that one large message has made too big to keep. */
void http_parser_trim(struct http_parser *parser);
void http_parser_fini(struct http_parser *parser);

/* Takes bytes from the front of `*data`, up to the next event. Only MORE and HEAD allow another call. */
enum http_parse http_parser_feed(struct http_parser *parser, const char **data, size_t *size);

/* Tells it that the peer has closed. Returns whether that completes a response. */
bool http_parser_finish(struct http_parser *parser);

const char *http_parser_header(const struct http_parser *parser, const char *name);

/* After MALFORMED: a few fixed words on what was wrong. */
const char *http_parser_problem(const struct http_parser *parser);
