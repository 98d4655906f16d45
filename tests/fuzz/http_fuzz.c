/* The input is all that a client sends on one connection to the real server, over a socket pair: requests,
 * pipelines, compressed bodies and WebSocket frames. It is also read as a reply, whole and byte by byte. */
#include "net/http/parser.h"
#include "net/http/server_private.h"
#include "net/http/websocket.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

enum {
    HEAD_LIMIT = 1024,
    BODY_LIMIT = 2048,
    LONGEST_INPUT = 32768
};

static void on_message(struct websocket *socket, const char *data, size_t size, void *context)
{
    (void)context;
    websocket_send(socket, data, size);
}

static void on_closed(struct websocket *socket, void *context)
{
    (void)socket;
    (void)context;
}

static void handle(struct http_request *request, void *context)
{
    static const struct websocket_handler handler = {on_message, on_closed};

    assert(request->body_size <= BODY_LIMIT && !request->body[request->body_size]);
    for (size_t i = 0; i < request->header_count; i++)
        assert(!strpbrk(request->headers[i].name, "\r\n :") && !strpbrk(request->headers[i].value, "\r\n"));
    if (websocket_is_requested(request))
        websocket_accept(request, &handler, context);
    else
        http_reply_text(request, 200, "%s %s", request->method, request->rest);
}

static struct fixture {
    struct metrics metrics;
    struct reactor *reactor;
    struct http_server *server;
    struct http_listener *listener; /* for its routes; it is never started */
    struct http_server_loop per_loop;
} fixture;

static void set_up(void)
{
    struct settings *settings = settings_new();

    settings->limits_max_header_size = HEAD_LIMIT;
    settings->limits_max_body_size = settings->limits_max_websocket_message = BODY_LIMIT;
    fixture.reactor = reactor_new(1, NULL);
    fixture.server = http_server_new(fixture.reactor, settings, &fixture.metrics);
    fixture.listener = http_server_listen(fixture.server, "127.0.0.1:0", NULL, NULL);
    http_listener_route(fixture.listener, &(struct http_route){.prefix = "/a", .handle = handle});
    fixture.per_loop = (struct http_server_loop){
        .loop = reactor_loop(fixture.reactor, 0), .settings = settings, .metrics = &fixture.metrics};
    list_init(&fixture.per_loop.connections);
    list_init(&fixture.per_loop.spare_requests);
}

static void serve(const char *data, size_t size)
{
    char reply[4096];
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) != 0)
        return;
    metrics_add(&fixture.metrics, METRIC_HTTP_CONNECTIONS, 1);
    http_connection_open(&fixture.per_loop, fixture.listener,
                         &(struct listener_arrival){.stream = stream_adopt(fixture.per_loop.loop, pair[0])});
    send(pair[1], data, size / 2, MSG_NOSIGNAL);
    reactor_run(fixture.reactor, NULL, 0);
    send(pair[1], data + size / 2, size - size / 2, MSG_NOSIGNAL);
    shutdown(pair[1], SHUT_WR);
    while (!list_empty(&fixture.per_loop.connections)) {
        while (read(pair[1], reply, sizeof reply) > 0)
            continue;
        reactor_run(fixture.reactor, NULL, 0);
    }
    close(pair[1]);
    assert(metrics_get(&fixture.metrics, METRIC_HTTP_BUFFERED_BYTES) == 0);
}

static bool read_reply(struct http_parser *parser, const char *data, size_t size, size_t step)
{
    enum http_parse event = HTTP_PARSE_MORE;

    http_parser_start(parser, HTTP_RESPONSE, HEAD_LIMIT, BODY_LIMIT);
    for (const char *end = data + size; data < end && event == HTTP_PARSE_MORE;) {
        size_t left = step;

        do
            event = http_parser_feed(parser, &data, &left);
        while (event == HTTP_PARSE_HEAD);
    }
    return event == HTTP_PARSE_COMPLETE || (event == HTTP_PARSE_MORE && http_parser_finish(parser));
}

static void compare_replies(const char *data, size_t size)
{
    struct http_parser whole = {0};
    struct http_parser pieces = {0};
    bool complete = read_reply(&whole, data, size, size);
    bool also_complete = read_reply(&pieces, data, size, 1);

    assert(complete == also_complete);
    assert(!complete || (whole.header_count == pieces.header_count && whole.body.size == pieces.body.size));
    http_parser_fini(&whole);
    http_parser_fini(&pieces);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!fixture.reactor)
        set_up();
    if (size <= LONGEST_INPUT) {
        serve((const char *)data, size);
        compare_replies((const char *)data, size);
    }
    return 0;
}
