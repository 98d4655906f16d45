#include "net/http/client.h"

#include "base/descriptors.h"
#include "net/dial.h"
#include "net/http/parser.h"
#include "net/http/pool.h"
#include "net/http/wire.h"
#include "net/tls_private.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    DEFAULT_TIMEOUT = 30000,
    ONE_WAY_GRACE = 250, /* for the rest of a 2xx reply, so that its sender is not cut off while it writes */
    SMALL_BODY_SIZE = 2048 /* up to here, one copy costs less than the kernel's walk over the parts */
};

/* The client's share of one loop. Only that loop's thread touches it. */
struct client_loop {
    struct loop *loop;
    struct dialer dialer;
    struct http_pool pool;
    struct list exchanges;
    struct buffer scratch;
    struct http_parser *spare_parser;
};

struct http_client {
    const struct settings *settings;
    const struct egress *egress;
    struct tls *tls;
    struct tls *own_tls;
    struct url *proxy;
    size_t loop_count;
    struct client_loop *loops;
};

struct http_exchange {
    struct client_loop *per_loop;
    struct list link;
    struct http_pool_group *group;
    struct dial_target target;
    struct timer deadline;
    int64_t timeout;
    size_t max_reply_size;
    void (*done)(const struct http_response *response, void *context);
    void *context;
    struct dial *dial;
    struct stream *stream;
    struct http_parser *parser; /* from the reply's first byte */
    bool may_repeat;
    bool is_head;
    bool one_way;
    bool sloppy;
    bool sent_all;
    bool in_grace;
    bool answered_early; /* the reply is over, and waits for `sent_all` */
    bool truncated;
    size_t part_count;
    struct iovec parts[]; /* the head and the body; then come the head's bytes, and the host */
};

static void on_dialled(struct stream *stream, const struct error *error, void *context);

static void release_parser(struct client_loop *per_loop, struct http_parser *parser)
{
    if (parser && !per_loop->spare_parser) {
        http_parser_trim(parser);
        per_loop->spare_parser = parser;
    } else if (parser) {
        http_parser_fini(parser);
        free(parser);
    }
}

void http_exchange_cancel(struct http_exchange *exchange)
{
    if (!exchange)
        return;
    list_remove(&exchange->link);
    timer_stop(exchange->per_loop->loop, &exchange->deadline);
    dial_cancel(exchange->dial);
    stream_close(exchange->stream);
    release_parser(exchange->per_loop, exchange->parser);
    http_pool_group_unref(exchange->group);
    free(exchange);
}

bool http_exchange_is_connected(const struct http_exchange *exchange)
{
    return exchange->stream != NULL;
}

/* The exchange is gone before its callback runs, which may then start another on the same connection. */
static void conclude(struct http_exchange *exchange, const struct http_response *response)
{
    void (*done)(const struct http_response *, void *) = exchange->done;
    void *context = exchange->context;
    struct http_parser *parser = exchange->parser;
    struct client_loop *per_loop = exchange->per_loop;

    exchange->parser = NULL;
    http_exchange_cancel(exchange);
    done(response, context);
    release_parser(per_loop, parser);
}

static bool is_accepted(const struct http_exchange *exchange)
{
    return exchange->parser && exchange->parser->llhttp.status_code / 100 == 2;
}

static bool breaks_off(const struct http_exchange *exchange)
{
    return is_accepted(exchange) && exchange->parser->body.size > 0;
}

static void fail(struct http_exchange *exchange, const char *what, const char *problem)
{
    struct error error;

    error_set(&error, ERROR_UNAVAILABLE, "%s port %u %s: %s", exchange->target.host, exchange->target.port,
              what, problem);
    conclude(exchange, &(struct http_response){.outcome = HTTP_FAILED,
                                               .problem = error.text,
                                               .broke_off = breaks_off(exchange),
                                               .body = ""});
}

static void succeed(struct http_exchange *exchange, bool reusable)
{
    /* Some servers accept first and read afterwards. Closing now would take the rest of the body from them.
     */
    exchange->answered_early = !exchange->sent_all && is_accepted(exchange);
    if (exchange->answered_early)
        return;

    const struct http_parser *parser = exchange->parser;
    const char *retry_after = http_parser_header(parser, "Retry-After");
    struct http_response response = {
        .outcome = HTTP_ANSWERED,
        .status = parser->llhttp.status_code,
        .headers = parser->headers,
        .header_count = parser->header_count,
        .body = buffer_text(&parser->body),
        .body_size = parser->body.size,
        .truncated = exchange->truncated,
        .retry_after =
            retry_after ? http_retry_after(retry_after, clock_wall(loop_clock(exchange->per_loop->loop))) : 0,
    };

    if (reusable && parser->keep_alive && exchange->sent_all && !stream_is_broken(exchange->stream)) {
        http_pool_group_put_take(exchange->group, exchange->stream);
        exchange->stream = NULL;
    }
    conclude(exchange, &response);
}

static void succeed_in_part(struct http_exchange *exchange)
{
    exchange->truncated = true;
    succeed(exchange, false);
}

static void end_broken_reply(struct http_exchange *exchange, const char *what, const char *problem)
{
    if (exchange->one_way && is_accepted(exchange))
        succeed_in_part(exchange);
    else
        fail(exchange, what, problem);
}

/* A server that gives no length and keeps the connection would otherwise hold each delivery to its deadline.
 */
static void await_rest(struct http_exchange *exchange)
{
    if (!exchange->one_way || exchange->in_grace || !exchange->sent_all || !is_accepted(exchange))
        return;
    exchange->in_grace = true;
    timer_start(exchange->per_loop->loop, &exchange->deadline, ONE_WAY_GRACE);
}

static void note_progress(struct http_exchange *exchange)
{
    if (!stream_backlog(exchange->stream) && !stream_is_broken(exchange->stream))
        exchange->sent_all = true;
}

static void start_parser(struct http_exchange *exchange)
{
    struct client_loop *per_loop = exchange->per_loop;

    if (!exchange->parser) {
        exchange->parser =
            per_loop->spare_parser ? per_loop->spare_parser : memory_new(sizeof *exchange->parser);
        per_loop->spare_parser = NULL;
    }
    http_parser_start(exchange->parser, HTTP_RESPONSE,
                      (size_t)per_loop->dialer.settings->limits_max_header_size, exchange->max_reply_size);
    if (exchange->sloppy)
        http_parser_allow_sloppy(exchange->parser, "");
}

/* Returns whether the reply goes on after its head. */
static bool accept_head(struct http_exchange *exchange, bool bytes_follow)
{
    const llhttp_t *reply = &exchange->parser->llhttp;

    if (reply->status_code < 100 || reply->status_code == 101) {
        fail(exchange, "sent a reply that cannot be used", "unexpected status");
        return false;
    }
    if (reply->status_code < 200) {
        start_parser(exchange);
    } else if (exchange->is_head || reply->status_code == 204 || reply->status_code == 304) {
        bool body_is_announced = reply->content_length || reply->flags & F_CHUNKED;

        succeed(exchange, !bytes_follow && (exchange->is_head || !body_is_announced));
        return false;
    }
    return true;
}

static void on_received(void *owner, const char *data, size_t size)
{
    struct http_exchange *exchange = owner;
    enum http_parse event = HTTP_PARSE_HEAD;

    if (exchange->answered_early)
        return;
    note_progress(exchange);
    if (!exchange->parser)
        start_parser(exchange);
    while ((event = http_parser_feed(exchange->parser, &data, &size)) == HTTP_PARSE_HEAD)
        if (!accept_head(exchange, size > 0))
            return;
    if (event == HTTP_PARSE_MORE)
        stream_acknowledge(exchange->stream);
    if (event == HTTP_PARSE_COMPLETE)
        succeed(exchange, size == 0);
    else if (event == HTTP_PARSE_BODY_TOO_LARGE)
        succeed_in_part(exchange);
    else if (event == HTTP_PARSE_HEAD_TOO_LARGE)
        end_broken_reply(exchange, "sent a reply that cannot be used", "its headers are too large");
    else if (event == HTTP_PARSE_MALFORMED)
        end_broken_reply(exchange, "sent a reply that is not valid HTTP",
                         http_parser_problem(exchange->parser));
    else
        await_rest(exchange);
}

static void on_sent(void *owner)
{
    struct http_exchange *exchange = owner;

    note_progress(exchange);
    if (exchange->answered_early)
        succeed(exchange, false);
    else
        await_rest(exchange);
}

static void dial(struct http_exchange *exchange)
{
    stream_close(exchange->stream);
    exchange->stream = NULL;
    exchange->may_repeat = false;
    exchange->dial = dial_start(&exchange->per_loop->dialer, &exchange->target, on_dialled, exchange);
}

static void on_ended(void *owner, const char *problem)
{
    struct http_exchange *exchange = owner;
    const char *cause = problem ? problem : "it closed the connection";

    if (!exchange->parser && exchange->may_repeat)
        dial(exchange);
    else if (!exchange->parser)
        fail(exchange, "did not reply", cause);
    else if (problem && !exchange->sent_all && is_accepted(exchange))
        fail(exchange, "accepted the request, and hung up before it had all of it", cause);
    else if (exchange->answered_early || (!problem && http_parser_finish(exchange->parser)))
        succeed(exchange, false);
    else
        end_broken_reply(exchange, "cut its reply short", cause);
}

static void transmit(struct http_exchange *exchange, struct stream *stream)
{
    static const struct stream_handler handler = {NULL, on_received, on_sent, on_ended};

    exchange->stream = stream;
    stream_set_handler(stream, &handler, exchange);
    stream_write(stream, exchange->parts, exchange->part_count, STREAM_BORROW);
    exchange->sent_all = false;
    note_progress(exchange);
}

static void on_dialled(struct stream *stream, const struct error *error, void *context)
{
    struct http_exchange *exchange = context;

    exchange->dial = NULL;
    if (stream) {
        transmit(exchange, stream);
        return;
    }

    enum http_outcome outcome = error->code == ERROR_FORBIDDEN ? HTTP_DENIED : HTTP_UNREACHABLE;
    conclude(exchange, &(struct http_response){.outcome = outcome, .problem = error->text, .body = ""});
}

static void on_deadline(struct timer *timer)
{
    struct http_exchange *exchange = CONTAINER_OF(timer, struct http_exchange, deadline);
    struct error error;

    if (exchange->in_grace) {
        succeed_in_part(exchange);
        return;
    }
    error_set(&error, ERROR_UNAVAILABLE, "%s port %u timed out after %g s, while %s", exchange->target.host,
              exchange->target.port, (double)exchange->timeout / 1000,
              exchange->dial       ? dial_activity(exchange->dial)
              : exchange->sent_all ? "waiting for its reply"
                                   : "sending the request");
    conclude(exchange, &(struct http_response){.outcome = exchange->dial ? HTTP_UNREACHABLE : HTTP_FAILED,
                                               .problem = error.text,
                                               .timed_out = true,
                                               .broke_off = breaks_off(exchange),
                                               .body = ""});
}

/* Whether `list` has the host, or a domain that it is in. */
static bool is_listed(const char *list, const char *host)
{
    static const char separators[] = ", \t";
    size_t host_size = strlen(host);

    for (size_t size = 0; list && *(list += strspn(list, separators)); list += size) {
        list += strspn(list, "*.");
        size = strcspn(list, separators);
        if (size && size <= host_size && strncasecmp(host + host_size - size, list, size) == 0 &&
            (size == host_size || host[host_size - size - 1] == '.'))
            return true;
    }
    return false;
}

static struct dial_target choose_target(const struct http_client *client, const struct http_call *call)
{
    const struct url *url = call->url;
    struct dial_target target = {.host = url->host, .port = url->port};

    if (url->secure)
        target.tls = call->tls ? call->tls : client->tls;
    if (!call->trusted)
        target.egress = client->egress;
    if (client->proxy && !is_listed(client->settings->egress_no_proxy, url->host))
        target.proxy = client->proxy;
    return target;
}

/* A connection made past the gate, or with one certificate, must not serve a call that may not have it. */
static struct http_pool_group *find_group(struct client_loop *per_loop, const struct url *url,
                                          const struct dial_target *target)
{
    struct buffer *key = &per_loop->scratch;

    buffer_truncate(key, 0);
    buffer_append_byte(key, target->egress ? 'g' : 't');
    if (target->tls) {
        uint64_t identity = tls_identity(target->tls);

        buffer_append(key, &identity, sizeof identity);
    }
    buffer_append_text(key, url->origin);
    return http_pool_group_ref(&per_loop->pool, key->data, key->size);
}

static void write_head(struct buffer *head, const struct http_call *call, const struct dial_target *target,
                       size_t body_size)
{
    const struct url *url = call->url;
    const struct url *proxy = target->tls ? NULL : target->proxy;
    const char *method = call->method ? call->method : "POST";

    buffer_truncate(head, 0);
    buffer_append_text(head, method);
    buffer_append_byte(head, ' ');
    if (proxy)
        buffer_printf(head, "http://%s", url->authority);
    buffer_append_text(head, url->target);
    buffer_append_text(head, " HTTP/1.1\r\nHost: ");
    buffer_append_text(head, url->authority);
    buffer_append_text(head, "\r\nUser-Agent: wsnd\r\n");
    if (proxy && proxy->user)
        http_write_basic(head, "Proxy-Authorization", proxy->user, proxy->password);
    if (call->user)
        http_write_basic(head, "Authorization", call->user, call->password);
    else if (url->user && !http_header_find(call->headers, call->header_count, "Authorization"))
        http_write_basic(head, "Authorization", url->user, url->password);
    if (call->content_type)
        http_write_header(head, "Content-Type", call->content_type);
    for (size_t i = 0; i < call->header_count; i++)
        http_write_header(head, call->headers[i].name, call->headers[i].value);
    if (body_size || method[0] == 'P') /* POST, PUT and PATCH say so even of an empty body */
        http_write_content_length(head, body_size);
    buffer_append_text(head, "\r\n");
}

/* One allocation holds all that the call does not lend. */
static struct http_exchange *exchange_new(struct client_loop *per_loop, const struct http_call *call,
                                          const struct dial_target *target)
{
    struct buffer *head = &per_loop->scratch;
    size_t borrowed = call->body_count;
    size_t body_size = 0;

    for (size_t i = 0; i < call->body_count; i++)
        body_size += call->body[i].iov_len;
    write_head(head, call, target, body_size);
    if (body_size <= SMALL_BODY_SIZE) {
        for (size_t i = 0; i < call->body_count; i++)
            buffer_append(head, call->body[i].iov_base, call->body[i].iov_len);
        borrowed = 0;
    }

    size_t host_size = strlen(target->host) + 1;
    struct http_exchange *exchange = memory_resize(
        NULL, 1, sizeof *exchange + (1 + borrowed) * sizeof(struct iovec) + head->size + host_size);
    char *bytes = (char *)&exchange->parts[1 + borrowed];
    *exchange = (struct http_exchange){.per_loop = per_loop, .target = *target, .part_count = 1 + borrowed};
    exchange->parts[0] = (struct iovec){memcpy(bytes, head->data, head->size), head->size};
    for (size_t i = 0; i < borrowed; i++)
        exchange->parts[1 + i] = call->body[i];
    exchange->target.host = memcpy(bytes + head->size, target->host, host_size);
    return exchange;
}

struct http_exchange *http_client_send(struct http_client *client, struct loop *loop,
                                       const struct http_call *call)
{
    struct client_loop *per_loop = &client->loops[loop_index(loop)];
    struct dial_target target = choose_target(client, call);
    struct http_exchange *exchange = exchange_new(per_loop, call, &target);

    exchange->group = find_group(per_loop, call->url, &target);
    exchange->done = call->done;
    exchange->context = call->context;
    exchange->one_way = call->one_way;
    exchange->sloppy = call->sloppy;
    exchange->is_head = call->method && strcmp(call->method, "HEAD") == 0;
    exchange->max_reply_size =
        call->max_reply_size ? call->max_reply_size : (size_t)client->settings->limits_max_body_size;
    exchange->timeout = call->timeout > 0 ? call->timeout : DEFAULT_TIMEOUT;
    exchange->deadline.fire = on_deadline;
    timer_start(loop, &exchange->deadline, exchange->timeout);
    list_append(&per_loop->exchanges, &exchange->link);

    struct stream *stream = http_pool_group_get(exchange->group);
    exchange->may_repeat = stream && !call->once;
    if (stream)
        transmit(exchange, stream);
    else
        dial(exchange);
    return exchange;
}

struct url *http_client_parse_proxy(const char *text, struct error *error)
{
    struct url *proxy = url_parse(text, error);

    if (!proxy || !proxy->secure)
        return proxy;
    url_free(proxy);
    error_set(error, ERROR_UNSUPPORTED,
              "it must start with http://; https requests are tunnelled through it");
    return NULL;
}

static bool read_proxy(struct http_client *client, struct error *error)
{
    if (!client->settings->egress_proxy)
        return true;
    client->proxy = http_client_parse_proxy(client->settings->egress_proxy, error);
    return client->proxy || error_prefix(error, "egress.proxy: ");
}

struct http_client *http_client_new(struct reactor *reactor, const struct settings *settings,
                                    const struct egress *egress, struct tls *tls, struct error *error)
{
    struct http_client *client = memory_new(sizeof *client);

    client->settings = settings;
    client->egress = egress;
    client->own_tls = tls ? NULL : tls_client_new(&(struct tls_files){0}, error);
    client->tls = tls ? tls : client->own_tls;
    if (!client->tls || !read_proxy(client, error)) {
        http_client_free(client);
        return NULL;
    }

    client->loop_count = reactor_loop_count(reactor);
    client->loops = memory_array(client->loop_count, sizeof *client->loops);
    struct http_pool_limits limits = {.shares = descriptor_shares(settings),
                                      .pool_count = (int64_t)client->loop_count,
                                      .lifetime = settings->egress_idle_timeout};
    for (size_t i = 0; i < client->loop_count; i++) {
        struct client_loop *per_loop = &client->loops[i];

        per_loop->loop = reactor_loop(reactor, i);
        dialer_init(&per_loop->dialer, per_loop->loop, settings);
        http_pool_init(&per_loop->pool, per_loop->loop, &limits);
        list_init(&per_loop->exchanges);
    }
    return client;
}

struct tls *http_client_tls(const struct http_client *client)
{
    return client->tls;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    for (size_t i = 0; i < client->loop_count; i++) {
        struct client_loop *per_loop = &client->loops[i];

        LIST_EACH (link, &per_loop->exchanges)
            http_exchange_cancel(CONTAINER_OF(link, struct http_exchange, link));
        http_pool_fini(&per_loop->pool);
        dialer_fini(&per_loop->dialer);
        buffer_fini(&per_loop->scratch);
        if (per_loop->spare_parser)
            http_parser_fini(per_loop->spare_parser);
        free(per_loop->spare_parser);
    }
    free(client->loops);
    url_free(client->proxy);
    tls_free(client->own_tls);
    free(client);
}
