#include "net/dial.h"

#include "net/http/parser.h"
#include "net/http/wire.h"

#include <stdlib.h>
#include <string.h>

enum {
    BURST_MICROSECONDS = 100000 /* how much of the TLS rate may be spent at once */
};

enum step {
    STEP_PACING,
    STEP_CHECKING_NAME, /* looking up a name that the proxy will connect to */
    STEP_RESOLVING,
    STEP_CONNECTING,
    STEP_TUNNELLING,
    STEP_HANDSHAKING,
};

struct dial {
    struct dialer *dialer;
    struct dial_target target;
    dial_callback *done;
    void *context;
    enum step step;
    struct list link; /* among the paced */
    struct timer timer;
    struct resolver_query query;
    struct address *addresses;
    size_t address_count;
    size_t next_address;
    struct stream *stream;
    struct http_parser *proxy_reply;
    struct error error; /* of the best attempt so far */
};

static void connect_next(struct dial *dial);

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    list_remove(&dial->link);
    list_remove(&dial->query.link);
    timer_stop(dial->dialer->loop, &dial->timer);
    stream_close(dial->stream);
    if (dial->proxy_reply)
        http_parser_fini(dial->proxy_reply);
    free(dial->proxy_reply);
    free(dial->addresses);
    free(dial);
}

static void finish(struct dial *dial, bool succeeded)
{
    struct stream *stream = succeeded ? dial->stream : NULL;
    struct error error = dial->error;
    dial_callback *done = dial->done;
    void *context = dial->context;

    if (succeeded)
        dial->stream = NULL;
    dial_cancel(dial);
    done(stream, &error, context);
}

/* Records a failure of the first hop: the proxy if there is one. */
static void note_failure(struct dial *dial, const char *action, const char *problem)
{
    const struct dial_target *target = &dial->target;

    if (target->proxy && dial->step != STEP_HANDSHAKING)
        error_set(&dial->error, ERROR_UNAVAILABLE, "cannot %s the proxy %s: %s", action,
                  target->proxy->authority, problem);
    else
        error_set(&dial->error, ERROR_UNAVAILABLE, "cannot %s %s port %u: %s", action, target->host,
                  target->port, problem);
}

static void fail(struct dial *dial, const char *action, const char *problem)
{
    note_failure(dial, action, problem);
    finish(dial, false);
}

static void give_up_address(struct dial *dial, const char *problem)
{
    note_failure(dial, "connect to", problem);
    timer_stop(dial->dialer->loop, &dial->timer);
    stream_close(dial->stream);
    dial->stream = NULL;
    connect_next(dial);
}

static void start_tls(struct dial *dial)
{
    dial->step = STEP_HANDSHAKING;
    if (!stream_start_tls(dial->stream, dial->target.tls, dial->target.host))
        fail(dial, "connect to", "TLS cannot be set up for this name");
}

static void ask_for_tunnel(struct dial *dial)
{
    const struct dial_target *target = &dial->target;
    struct buffer authority = {0};
    struct buffer head = {0};

    if (strchr(target->host, ':'))
        buffer_printf(&authority, "[%s]:%u", target->host, target->port);
    else
        buffer_printf(&authority, "%s:%u", target->host, target->port);
    buffer_printf(&head, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority.data, authority.data);
    if (target->proxy->user)
        http_write_basic(&head, "Proxy-Authorization", target->proxy->user, target->proxy->password);
    buffer_append_text(&head, "\r\n");
    stream_write_bytes(dial->stream, head.data, head.size);
    buffer_fini(&authority);
    buffer_fini(&head);

    dial->step = STEP_TUNNELLING;
    dial->proxy_reply = memory_new(sizeof *dial->proxy_reply);
    http_parser_start(dial->proxy_reply, HTTP_RESPONSE,
                      (size_t)dial->dialer->settings->limits_max_header_size, 0);
}

static void on_opened(void *owner)
{
    struct dial *dial = owner;

    timer_stop(dial->dialer->loop, &dial->timer);
    if (dial->step == STEP_HANDSHAKING || !dial->target.tls)
        finish(dial, true);
    else if (dial->target.proxy)
        ask_for_tunnel(dial);
    else
        start_tls(dial);
}

/* Only a proxy's answer to CONNECT arrives here. */
static void on_received(void *owner, const char *data, size_t size)
{
    struct dial *dial = owner;
    enum http_parse event = http_parser_feed(dial->proxy_reply, &data, &size);
    int status = dial->proxy_reply->llhttp.status_code;

    if (event == HTTP_PARSE_MORE)
        return;
    if (event == HTTP_PARSE_HEAD && status / 100 != 2) {
        error_set(&dial->error, ERROR_UNAVAILABLE, "the proxy %s refused a tunnel to %s port %u: %d %s",
                  dial->target.proxy->authority, dial->target.host, dial->target.port, status,
                  http_reason(status));
        finish(dial, false);
    } else if (event != HTTP_PARSE_HEAD || size) {
        fail(dial, "use", "its reply is not valid HTTP");
    } else {
        start_tls(dial);
    }
}

static void on_ended(void *owner, const char *problem)
{
    struct dial *dial = owner;

    if (!problem)
        problem = "it closed the connection";
    if (dial->step == STEP_CONNECTING)
        give_up_address(dial, problem);
    else
        fail(dial, "connect to", problem);
}

static void connect_next(struct dial *dial)
{
    static const struct stream_handler handler = {on_opened, on_received, NULL, on_ended};
    const struct dial_target *target = &dial->target;
    struct dialer *dialer = dial->dialer;

    dial->step = STEP_CONNECTING;
    while (!dial->stream && dial->next_address < dial->address_count) {
        struct error error;

        dial->stream = stream_connect(dialer->loop, &dial->addresses[dial->next_address++],
                                      target->proxy ? target->proxy->port : target->port, &error);
        if (!dial->stream)
            note_failure(dial, "connect to", error.text);
    }
    if (!dial->stream) {
        finish(dial, false);
        return;
    }
    stream_set_handler(dial->stream, &handler, dial);
    if (dial->next_address < dial->address_count)
        timer_start(dialer->loop, &dial->timer, dialer->settings->egress_connect_timeout);
}

static void look_up(struct dial *dial, enum step step, const char *host)
{
    struct address address;

    dial->step = step;
    if (address_parse(&address, host))
        dial->query.answer(&dial->query, &address, 1, NULL);
    else if (!resolver_ask(&dial->dialer->resolver, host, &dial->query))
        dial->query.answer(&dial->query, NULL, 0, "the name cannot be looked up");
}

/* The proxy may choose any of the name's addresses, so all must pass. A name that only the proxy can look up
 * is left to its rules, unless the operator has listed the networks that are allowed. */
static bool may_use_proxy(struct dial *dial, const struct address *addresses, size_t count)
{
    const struct egress *egress = dial->target.egress;

    if (!count && egress_is_narrowed(egress))
        return error_set(&dial->error, ERROR_UNAVAILABLE,
                         "cannot look up %s, in order to check it against egress.allow", dial->target.host);
    for (size_t i = 0; i < count; i++)
        if (!egress_check(egress, &addresses[i], &dial->error))
            return false;
    return true;
}

static void on_answer(struct resolver_query *query, const struct address *addresses, size_t count,
                      const char *problem)
{
    struct dial *dial = CONTAINER_OF(query, struct dial, query);
    const struct url *proxy = dial->target.proxy;
    const struct egress *egress = proxy ? NULL : dial->target.egress;

    if (proxy && dial->step == STEP_CHECKING_NAME) {
        if (may_use_proxy(dial, addresses, count))
            look_up(dial, STEP_RESOLVING, proxy->host);
        else
            finish(dial, false);
    } else if (!count) {
        fail(dial, "find", problem);
    } else {
        dial->addresses = memory_array(count, sizeof *addresses);
        for (size_t i = 0; i < count; i++)
            if (!egress || egress_check(egress, &addresses[i], &dial->error))
                dial->addresses[dial->address_count++] = addresses[i];
        connect_next(dial);
    }
}

static void begin(struct dial *dial)
{
    const struct dial_target *target = &dial->target;

    if (target->proxy && target->egress)
        look_up(dial, STEP_CHECKING_NAME, target->host);
    else
        look_up(dial, STEP_RESOLVING, target->proxy ? target->proxy->host : target->host);
}

static void on_timer(struct timer *timer)
{
    struct dial *dial = CONTAINER_OF(timer, struct dial, timer);

    if (dial->step == STEP_CONNECTING)
        give_up_address(dial, "no answer");
    else
        begin(dial);
}

static void on_pace(struct timer *timer)
{
    struct dialer *dialer = CONTAINER_OF(timer, struct dialer, pace);
    int64_t now = clock_steady(loop_clock(dialer->loop)) * 1000;

    if (dialer->next_turn < now - BURST_MICROSECONDS)
        dialer->next_turn = now - BURST_MICROSECONDS;
    while (!list_empty(&dialer->paced) && dialer->next_turn <= now) {
        struct dial *dial = CONTAINER_OF(dialer->paced.next, struct dial, link);

        list_remove(&dial->link);
        dialer->next_turn += 1000000 / dialer->settings->egress_tls_connect_rate;
        timer_start(dialer->loop, &dial->timer, 0);
    }
    if (!list_empty(&dialer->paced))
        timer_start(dialer->loop, timer, (dialer->next_turn - now) / 1000 + 1);
}

void dialer_init(struct dialer *dialer, struct loop *loop, const struct settings *settings)
{
    *dialer =
        (struct dialer){.loop = loop, .settings = settings, .resolver.loop = loop, .pace.fire = on_pace};
    list_init(&dialer->paced);
}

void dialer_fini(struct dialer *dialer)
{
    timer_stop(dialer->loop, &dialer->pace);
    resolver_fini(&dialer->resolver);
}

struct dial *dial_start(struct dialer *dialer, const struct dial_target *target, dial_callback *done,
                        void *context)
{
    struct dial *dial = memory_new(sizeof *dial);

    dial->dialer = dialer;
    dial->target = *target;
    dial->done = done;
    dial->context = context;
    dial->timer.fire = on_timer;
    dial->query.answer = on_answer;
    list_init(&dial->query.link);
    list_init(&dial->link);
    if (target->tls) {
        list_append(&dialer->paced, &dial->link);
        if (!timer_running(&dialer->pace))
            timer_start(dialer->loop, &dialer->pace, 0);
    } else {
        dial->step = STEP_RESOLVING;
        timer_start(dialer->loop, &dial->timer, 0);
    }
    return dial;
}

const char *dial_activity(const struct dial *dial)
{
    static const char *const activities[] = {
        [STEP_PACING] = "waiting for a turn to connect (egress.tls_connect_rate)",
        [STEP_CHECKING_NAME] = "looking up the name",
        [STEP_RESOLVING] = "looking up the name",
        [STEP_CONNECTING] = "connecting",
        [STEP_TUNNELLING] = "waiting for the proxy",
        [STEP_HANDSHAKING] = "in the TLS handshake",
    };

    return activities[dial->step];
}
