#include "net_rig.h"

#include "base/memory.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void echo(struct http_request *request, void *context)
{
    struct rig *rig = context;
    const char *note = http_request_header(request, "x-note");
    struct buffer text = {0};

    rig->handled++;
    buffer_printf(&text, "%s rest=%s query=%s note=%s name=%s peer=%s [", request->method, request->rest,
                  request->query ? request->query : "-", note ? note : "-",
                  request->certificate_name ? request->certificate_name : "-", request->peer);
    buffer_append(&text, request->body, request->body_size);
    buffer_append_text(&text, "]");
    http_reply(request, 200, "text/plain", text.data, text.size);
    buffer_fini(&text);
}

static void refuse_as_fault(struct http_request *request, int status, const struct error *error,
                            void *context)
{
    (void)context;
    http_reply_text(request, status, "<fault>%s</fault>", error->text);
}

static void on_interrupt(struct http_request *request, void *context)
{
    struct rig *rig = context;

    rig->interrupted = true;
    rig->held = NULL;
    http_reply_text(request, 200, "interrupted");
}

static void hold(struct http_request *request, void *context)
{
    struct rig *rig = context;

    rig->held = request;
    if (request->query)
        http_request_on_interrupt(request, on_interrupt, rig);
}

static void reply_with_size(struct http_request *request, void *context)
{
    char *bytes = url_query_value(request->query, "bytes");
    size_t size = strtoul(bytes, NULL, 10);
    char *body = memset(memory_new(size + 1), 'x', size);

    ((struct rig *)context)->handled++;
    http_reply(request, 200, NULL, body, size);
    free(body);
    free(bytes);
}

static void on_message(struct websocket *socket, const char *data, size_t size, void *context)
{
    (void)context;
    websocket_send(socket, data, size);
}

static void on_closed(struct websocket *socket, void *context)
{
    (void)socket;
    ((struct rig *)context)->socket = NULL;
}

static void upgrade(struct http_request *request, void *context)
{
    static const struct websocket_handler handler = {on_message, on_closed};

    ((struct rig *)context)->socket = websocket_accept(request, &handler, context);
}

void rig_init(struct rig *rig)
{
    *rig = (struct rig){.settings = settings_new(), .reactor = reactor_new(1, NULL)};
    REQUIRE(rig->reactor);
    rig->loop = reactor_loop(rig->reactor, 0);
}

void rig_start(struct rig *rig, struct tls *server_tls, const struct egress *egress)
{
    const struct http_route routes[] = {
        {"/echo", echo, NULL, rig},      {"/soap/", echo, refuse_as_fault, rig},
        {"/hold", hold, NULL, rig},      {"/size", reply_with_size, NULL, rig},
        {"/echo/hold", hold, NULL, rig}, {"/socket", upgrade, NULL, rig},
    };

    rig->server = http_server_new(rig->reactor, rig->settings, &rig->metrics);
    rig->listener = http_server_listen(rig->server, "127.0.0.1:0", server_tls, NULL);
    rig->client = http_client_new(rig->reactor, rig->settings, egress, NULL, NULL);
    REQUIRE(rig->listener && rig->client);
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        http_listener_route(rig->listener, &routes[i]);
    http_listener_start(rig->listener);
}

void rig_fini(struct rig *rig)
{
    http_client_free(rig->client);
    http_server_free(rig->server);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HTTP_CONNECTIONS), 0);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HTTP_BUFFERED_BYTES), 0);
    reactor_free(rig->reactor);
    settings_free(rig->settings);
}

void rig_turn(struct rig *rig, int64_t started)
{
    if (clock_steady(&system_clock) - started > RIG_PATIENCE)
        unit_fail("the awaited condition came about", __FILE__, __LINE__);
    reactor_run(rig->reactor, NULL, 1);
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

struct peer peer_connect(struct rig *rig)
{
    struct peer peer = {.rig = rig, .descriptor = socket(AF_INET, SOCK_STREAM, 0)};
    struct sockaddr_in address = loopback(http_listener_port(rig->listener));

    REQUIRE(connect(peer.descriptor, (struct sockaddr *)&address, sizeof address) == 0);
    setsockopt(peer.descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return peer;
}

struct peer peer_listen(struct rig *rig, uint16_t *port)
{
    struct peer peer = {.rig = rig, .descriptor = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;

    REQUIRE(bind(peer.descriptor, (struct sockaddr *)&address, size) == 0 &&
            listen(peer.descriptor, 64) == 0);
    REQUIRE(getsockname(peer.descriptor, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return peer;
}

struct peer peer_accept(struct peer *listener)
{
    struct peer peer = {.rig = listener->rig};

    RIG_AWAIT(peer.rig, (peer.descriptor = accept(listener->descriptor, NULL, NULL)) >= 0);
    return peer;
}

void peer_close(struct peer *peer)
{
    close(peer->descriptor);
    buffer_fini(&peer->input);
}

static bool send_some(struct peer *peer, const char **data, size_t *size)
{
    ssize_t sent = send(peer->descriptor, *data, *size, MSG_DONTWAIT | MSG_NOSIGNAL);

    REQUIRE(sent >= 0 || errno == EAGAIN);
    if (sent > 0) {
        *data += sent;
        *size -= (size_t)sent;
    }
    return *size == 0;
}

void peer_send(struct peer *peer, const void *data, size_t size)
{
    const char *rest = data;

    RIG_AWAIT(peer->rig, send_some(peer, &rest, &size));
}

void peer_say(struct peer *peer, const char *text)
{
    peer_send(peer, text, strlen(text));
}

bool peer_say_and_is_acknowledged(struct peer *peer, const char *text)
{
    int outstanding = 0;

    peer_say(peer, text);
    reactor_run(peer->rig->reactor, NULL, 0);
    return ioctl(peer->descriptor, SIOCOUTQ, &outstanding) == 0 && !outstanding;
}

bool peer_read(struct peer *peer)
{
    const size_t step = 1 << 20;
    ssize_t size = recv(peer->descriptor, buffer_reserve(&peer->input, step), step, MSG_DONTWAIT);

    buffer_advance(&peer->input, size > 0 ? (size_t)size : 0);
    peer->closed |= size == 0 || (size < 0 && errno != EAGAIN);
    return size > 0;
}

static const char *find(struct peer *peer, const void *data, size_t size)
{
    peer_read(peer);
    const char *found = memmem(peer->input.data, peer->input.size, data, size);

    if (!found && peer->closed) {
        CHECK_TEXT(peer->input.data, data);
        unit_fail("the bytes arrived before the end", __FILE__, __LINE__);
    }
    return found;
}

void peer_expect_bytes(struct peer *peer, const void *data, size_t size)
{
    const char *found = NULL;

    RIG_AWAIT(peer->rig, found = find(peer, data, size));
    size_t left = peer->input.size - (size_t)(found + size - peer->input.data);
    memmove(peer->input.data, found + size, left);
    buffer_truncate(&peer->input, left);
}

void peer_expect(struct peer *peer, const char *text)
{
    peer_expect_bytes(peer, text, strlen(text));
}

void peer_expect_end(struct peer *peer)
{
    RIG_AWAIT(peer->rig, !peer_read(peer) && peer->closed);
}

static void on_done(const struct http_response *response, void *context)
{
    struct answer *answer = context;

    CU_ASSERT_FALSE(answer->done);
    answer->done = true;
    answer->response = *response;
    error_set(&answer->problem, ERROR_NONE, "%s", response->problem ? response->problem : "");
    buffer_append(&answer->body, response->body, response->body_size);
}

struct http_exchange *rig_send(struct rig *rig, struct answer *answer, const struct http_call *call,
                               const char *url_format, ...)
{
    struct http_call whole = call ? *call : (struct http_call){0};
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, url_format);
    buffer_vprintf(&text, url_format, arguments);
    va_end(arguments);
    struct url *url = url_parse(text.data, NULL);
    REQUIRE(url);
    answer_fini(answer);
    whole.url = url;
    whole.done = on_done;
    whole.context = answer;

    struct http_exchange *exchange = http_client_send(rig->client, rig->loop, &whole);
    CU_ASSERT_FALSE(answer->done);
    url_free(url);
    buffer_fini(&text);
    return exchange;
}

enum http_outcome rig_outcome(struct rig *rig, struct answer *answer)
{
    REQUIRE(reactor_run(rig->reactor, &answer->done, RIG_PATIENCE));
    return answer->response.outcome;
}

void answer_fini(struct answer *answer)
{
    buffer_fini(&answer->body);
    *answer = (struct answer){0};
}
