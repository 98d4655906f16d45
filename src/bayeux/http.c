#include "bayeux/http.h"

#include "auth/origin.h"
#include "base/buffered.h"
#include "base/charset.h"
#include "base/header_parameters.h"
#include "base/text.h"
#include "bayeux/exchange.h"
#include "bayeux/reply.h"
#include "bayeux/socket.h"
#include "frontend/http_login.h"
#include "net/http/websocket.h"
#include "net/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$."

enum {
    LARGE_BODY = 128 * 1024, /* read on the pool */
    LONGEST_CALLBACK = 128,
    USUAL_REPLY_SIZE = 256
};

struct poll {
    struct job job;
    struct bayeux *bayeux;
    struct http_request *request;
    struct exchange *exchange;
    char *callback;        /* for callback-polling */
    struct error *problem; /* with the messages as a whole */
};

static void send_json(struct http_request *request, int status, const char *callback, const char *text,
                      size_t size)
{
    struct buffer script = {0};

    http_reply_header(request, "Cache-Control", "no-store");
    http_reply_header(request, "X-Content-Type-Options", "nosniff");
    if (!callback) {
        http_reply(request, status, "application/json; charset=utf-8", text, size);
        return;
    }
    /* A script that comes with an error status does not run. The comment keeps the first bytes ours. */
    buffer_printf(&script, "/**/%s(", callback);
    buffer_append(&script, text, size);
    buffer_append_text(&script, ");");
    http_reply(request, 200, "text/javascript; charset=utf-8", script.data, script.size);
    buffer_fini(&script);
}

static void send_refusal(const struct bayeux *bayeux, struct http_request *request, int status,
                         const char *callback, const struct error *error)
{
    struct buffer text = {0};

    metrics_add(bayeux->wiring->metrics, METRIC_BAYEUX_ERRORS, 1);
    reply_write_refusal(&text, error);
    send_json(request, status, callback, text.data, text.size);
    buffer_fini(&text);
}

static void poll_free(struct poll *poll)
{
    free(poll->problem);
    free(poll->callback);
    free(poll);
}

static void answer(struct exchange *exchange, const char *text, size_t size)
{
    struct poll *poll = exchange->context;
    bool challenges = exchange->wants_http_login && !poll->callback;

    if (challenges)
        http_login_challenge(poll->bayeux->wiring->auth, poll->request, CHALLENGE_BASIC, false);
    send_json(poll->request, challenges ? 401 : 200, poll->callback, text, size);
    poll_free(poll);
}

/* In UTF-8, unless the client names another charset or sends UTF-16. Bad bytes are never read another way. */
static bool read_body(struct batch *batch, const struct http_request *request, const char *type,
                      const struct settings *settings, struct error *error)
{
    char *label = media_type_parameter(type, "charset");
    const char *charset =
        charset_choose(request->body, request->body_size, (struct charset_labels){.transport = label});
    struct buffer text = {0};
    bool good = charset ? charset_convert(&text, charset, request->body, request->body_size, error) &&
                              batch_read(batch, buffer_text(&text), text.size, settings, error)
                        : batch_read(batch, request->body, request->body_size, settings, error);

    buffer_fini(&text);
    free(label);
    return good;
}

/* The JSON is the body, or else the parameter "message" of a form or of the query. */
static void read_messages(struct job *job)
{
    struct poll *poll = CONTAINER_OF(job, struct poll, job);
    const struct http_request *request = poll->request;
    const char *type = http_request_header(request, "Content-Type");
    bool is_form =
        type && strcasestr(type, "x-www-form-urlencoded") && isalpha((unsigned char)*request->body);
    char *parameter = url_query_value(poll->callback ? request->query
                                      : is_form      ? request->body
                                                     : NULL,
                                      "message");
    struct batch *batch = &poll->exchange->batch;
    const struct settings *settings = poll->bayeux->settings;
    struct error error;
    bool good;

    if (parameter)
        good = batch_read(batch, parameter, strlen(parameter), settings, &error);
    else
        good = read_body(batch, request, type, settings, &error);
    if (!good)
        poll->problem = memory_copy(&error, sizeof error);
    free(parameter);
}

static void on_interrupt(struct http_request *request, void *exchange)
{
    (void)request;
    exchange_abandon(exchange);
}

/* The answer tells what became of each message, so a batch with no room for it is refused beforehand. */
static void claim_room(struct poll *poll)
{
    const struct batch *batch = &poll->exchange->batch;
    size_t weight = batch_weight(batch) + batch->count * USUAL_REPLY_SIZE;
    struct error error;

    if (weight <= BUFFERED_SMALL_SIZE || http_request_charge(poll->request, weight, &error))
        http_request_owe_reply(poll->request);
    else
        poll->problem = memory_copy(&error, sizeof error);
}

static void start_exchange(struct job *job)
{
    struct poll *poll = CONTAINER_OF(job, struct poll, job);
    struct http_request *request = poll->request;
    struct exchange *exchange = poll->exchange;

    if (!poll->problem)
        claim_room(poll);
    if (poll->problem) {
        send_refusal(poll->bayeux, request, reply_status(poll->problem), poll->callback, poll->problem);
        exchange_unref(exchange);
        poll_free(poll);
        return;
    }
    /* A page that hides where it is may not borrow the password or certificate that the browser remembers. */
    if (poll->callback && !http_request_header(request, "Referer"))
        exchange->credentials.peer = request->peer;
    else
        exchange->credentials = http_login_credentials(request);
    http_request_on_interrupt(request, on_interrupt, exchange);
    exchange_start(exchange);
}

static void start_poll_take(struct bayeux *bayeux, struct http_request *request, char *callback)
{
    static const struct transport transport = {.answer = answer};
    struct poll *poll = memory_new(sizeof *poll);

    poll->job = (struct job){.work = read_messages, .done = start_exchange};
    poll->bayeux = bayeux;
    poll->request = request;
    poll->callback = callback;
    poll->exchange = exchange_new(bayeux, request->loop, &transport, poll);
    if (request->body_size >= LARGE_BODY) {
        pool_submit(bayeux->wiring->pool, request->loop, &poll->job);
        return;
    }
    read_messages(&poll->job);
    start_exchange(&poll->job);
}

/* A script element sends no Origin, so the page is known only by its Referer. */
static bool check_referrer(const struct settings *settings, const struct http_request *request,
                           struct error *error)
{
    const char *per_loop = http_request_header(request, "Sec-Fetch-Site");
    const struct origin_request facts = {
        .host = http_request_header(request, "Host"),
        .origin = http_request_header(request, "Referer"),
        .public_url = settings->server_public_url,
        .allowed = settings->auth_origins,
    };

    if (!facts.origin && per_loop && !text_equal(per_loop, "same-origin") && !text_equal(per_loop, "none"))
        return error_set(error, ERROR_FORBIDDEN, "callback-polling from another site needs a Referer");
    return origin_check(&facts, error);
}

static bool check_callback_poll(const struct settings *settings, const struct http_request *request,
                                const char *callback, struct error *error)
{
    size_t size = strspn(callback, NAME_CHARACTERS);

    if (!settings->bayeux_callback_polling)
        return error_set(
            error, ERROR_UNSUPPORTED,
            "POST Bayeux messages here or open a WebSocket; for GET set bayeux.callback_polling");
    if (!size || size > LONGEST_CALLBACK || callback[size] || isdigit((unsigned char)*callback))
        return error_set(error, ERROR_INVALID, "the parameter jsonp must be the name of a function");
    return check_referrer(settings, request, error);
}

static void start_callback_poll(struct bayeux *bayeux, struct http_request *request)
{
    char *given = url_query_value(request->query, "jsonp");
    char *callback = given ? given : text_duplicate("jsonpcallback");
    struct error error;

    if (check_callback_poll(bayeux->settings, request, callback, &error)) {
        start_poll_take(bayeux, request, callback);
        return;
    }
    free(callback);
    send_refusal(bayeux, request, reply_status(&error), NULL, &error);
}

static void allow_origin(const struct settings *settings, struct http_request *request)
{
    const char *origin = http_request_header(request, "Origin");

    http_reply_header(request, "Vary", "Origin");
    if (!origin_is_listed(origin, settings->auth_origins))
        return;
    http_reply_header(request, "Access-Control-Allow-Origin", origin);
    http_reply_header(request, "Access-Control-Allow-Credentials", "true");
}

static void answer_preflight(struct http_request *request)
{
    const char *headers = http_request_header(request, "Access-Control-Request-Headers");

    if (headers)
        http_reply_header(request, "Access-Control-Allow-Headers", headers);
    http_reply_header(request, "Access-Control-Allow-Methods", "GET, POST");
    http_reply_header(request, "Access-Control-Max-Age", "600");
    http_reply(request, 204, NULL, "", 0);
}

/* cometd adds the kind of message to the path, so all that is below it is the same endpoint. */
static void handle(struct http_request *request, void *context)
{
    struct bayeux *bayeux = context;
    struct error error;

    allow_origin(bayeux->settings, request);
    if (!http_login_check_origin(bayeux->wiring->auth, bayeux->settings, request, &error)) {
        send_refusal(bayeux, request, reply_status(&error), NULL, &error);
    } else if (websocket_is_requested(request)) {
        socket_accept(bayeux, request);
    } else if (text_equal(request->method, "POST")) {
        start_poll_take(bayeux, request, NULL);
    } else if (text_equal(request->method, "GET")) {
        start_callback_poll(bayeux, request);
    } else if (text_equal(request->method, "OPTIONS")) {
        answer_preflight(request);
    } else {
        error_set(&error, ERROR_UNSUPPORTED, "POST Bayeux messages here or open a WebSocket");
        http_reply_header(request, "Allow", "GET, POST, OPTIONS");
        send_refusal(bayeux, request, 405, NULL, &error);
    }
}

static void refuse(struct http_request *request, int status, const struct error *error, void *context)
{
    const struct bayeux *bayeux = context;

    allow_origin(bayeux->settings, request);
    send_refusal(bayeux, request, status, NULL, error);
}

struct http_route bayeux_route(struct bayeux *bayeux)
{
    return (struct http_route){BAYEUX_PATH, handle, refuse, bayeux};
}
