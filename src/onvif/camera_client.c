#include "onvif/camera_client.h"

#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_login.h"
#include "onvif/names.h"
#include "onvif/uri.h"

#include <stdlib.h>
#include <string.h>

enum {
    CALL_TIMEOUT = 10 * 1000,
    TURN_POLL = 20,
    MAX_REPLY_SIZE = 4 * 1024 * 1024 /* its events are copied on a loop */
};

static void attempt(struct camera_call *call);

struct client_call *camera_client_begin(const struct client_request *request, const char *uri,
                                        const char *name, const char *response)
{
    struct namespace_binding prefixes[ONVIF_PREFIX_COUNT];
    char action[WSN_ACTION_SIZE];
    onvif_prefixes(prefixes);
    onvif_action(action, onvif_operation_named(uri, name), false);
    struct client_call *call = client_begin(request, action, prefixes, ONVIF_PREFIX_COUNT);
    client_expect(call, response);
    return call;
}

static bool fault_mentions(const struct client_reply *reply, const char *const *words)
{
    for (; reply->outcome == CLIENT_FAULT && *words; words++)
        if (strcasestr(reply->fault.code, *words) || strcasestr(reply->fault.reason, *words))
            return true;
    return false;
}

static bool is_refused_login(const struct client_reply *reply)
{
    static const char *const words[] = {"NotAuthorized", "not authorized", "FailedAuthentication",
                                        "InvalidSecurity", NULL};
    return reply->http->status == 401 || fault_mentions(reply, words);
}

bool camera_client_unsupported(const struct client_reply *reply)
{
    static const char *const words[] = {"NotSupported", "not supported", "NotImplemented", "not implemented",
                                        NULL};
    return reply->http->status == 501 || fault_mentions(reply, words);
}

bool camera_client_refused(const struct client_reply *reply)
{
    return (reply->outcome == CLIENT_FAULT || reply->outcome == CLIENT_BAD_REPLY) &&
           reply->error.code != ERROR_UNAUTHENTICATED;
}

/* A pin would be worth little if the camera's own word could lead to plain HTTP. */
static char *address_of(const struct camera_call *call)
{
    const struct camera *camera = call->camera;
    bool leaves_pin = *camera->pin && !text_starts(call->to->address, "https:");
    return uri_repair(call->to->address, camera->url, camera->rewrite_addresses || leaves_pin);
}

static void explain_unreachable(const struct camera_call *call, struct error *error)
{
    char *address = address_of(call);
    struct url *url = url_parse(address, NULL);
    const struct error cause = *error;
    char met[TLS_FINGERPRINT_SIZE];
    tls_peer_fingerprint(call->camera->trust, met);
    if (*met && strstr(cause.text, TLS_NOT_ACCEPTED))
        error_set(error, cause.code, "%s; if it is the camera's, set pin = %s", cause.text, met);
    else if (url && text_equal(url->origin, call->camera->url->origin))
        error_set(error, cause.code, "the camera cannot be reached: %s", cause.text);
    else
        error_set(error, cause.code,
                  "the camera handed out the address %.120s, which cannot be reached (%.200s); behind port "
                  "forwarding, set rewrite_addresses",
                  address, cause.text);
    url_free(url);
    free(address);
}

static void explain_refused_login(const struct camera *camera, struct client_reply *reply, bool can_answer)
{
    struct error *error = &reply->error;
    if (!camera->user)
        error_set(error, ERROR_UNAUTHENTICATED, "the camera wants a login; give user and password_file");
    else if (!can_answer && camera_login_is_offered(reply->http, "Digest"))
        error_set(error, ERROR_UNAUTHENTICATED,
                  "the camera offers a kind of HTTP Digest that wsnd lacks; set it to MD5 or SHA-256");
    else if (!can_answer && camera_login_is_offered(reply->http, "Basic"))
        error_set(error, ERROR_UNAUTHENTICATED,
                  "the camera offers only HTTP Basic, which wsnd does not send; switch on Digest or "
                  "WS-UsernameToken in the camera");
    else
        error_set(error, ERROR_UNAUTHENTICATED,
                  "the camera refused the login of \"%s\": wrong password, or a user without ONVIF rights",
                  camera->user);
}

static bool is_held(const struct camera_call *call)
{
    return !call->subscribed && camera_login_pause(call->camera->signer, NULL) > 0;
}

static int64_t timeout_of(const struct camera_call *call)
{
    return call->timeout ? call->timeout : CALL_TIMEOUT;
}

/* Returns whether the call may go to the camera now. */
static bool take_turn(struct camera_call *call)
{
    if (call->subscribed || call->anonymous || !call->camera->user)
        return !is_held(call);
    return call->has_turn = camera_login_take_turn(call->camera->signer);
}

static void end_turn(struct camera_call *call)
{
    if (call->has_turn)
        camera_login_end_turn(call->camera->signer);
    call->has_turn = false;
}

static void on_held(struct timer *timer)
{
    struct camera_call *call = CONTAINER_OF(timer, struct camera_call, held);
    struct http_response response = {.outcome = HTTP_ANSWERED, .status = 401, .body = ""};
    struct client_reply reply = {.outcome = CLIENT_BAD_REPLY, .http = &response, .fault_name = ""};
    if (camera_login_pause(call->camera->signer, &reply.error)) {
        call->done(call, &reply);
    } else if (take_turn(call)) {
        attempt(call);
    } else if (clock_steady(call->camera->wiring->clock) - call->started < timeout_of(call)) {
        timer_start(call->loop, timer, TURN_POLL);
    } else {
        error_set(&reply.error, ERROR_UNAVAILABLE, "the camera has not answered an earlier call");
        response = (struct http_response){HTTP_UNREACHABLE, reply.error.text, .body = ""};
        reply.outcome = CLIENT_UNREACHABLE;
        call->done(call, &reply);
    }
}

/* Returns whether to answer a challenge. One counts as a refused login until its answer is taken, since the
 * camera may count it so. But a login that has been working has probably met a stale nonce, as many calls may
 * at once; that counts only if the answer is refused too. */
static bool note_refusal(struct camera_call *call, struct client_reply *reply)
{
    const struct camera *camera = call->camera;
    bool can_answer = reply->http->status == 401 && camera_login_challenge(camera->signer, reply->http);
    explain_refused_login(camera, reply, can_answer);
    if (!camera->user || call->anonymous)
        return false;
    bool answers = can_answer && !call->challenged;
    call->uncounted++;
    if (answers && camera_login_is_proven(camera->signer))
        return true;
    for (; call->uncounted; call->uncounted--)
        camera_login_refused(camera->signer, &reply->error);
    return answers && !is_held(call);
}

static void finish(struct client_reply *reply, void *context)
{
    struct camera_call *call = context;
    call->pending = NULL;
    if (is_refused_login(reply)) {
        if (note_refusal(call, reply)) {
            call->challenged = true;
            attempt(call);
            return;
        }
    } else if (call->subscribed && reply->outcome == CLIENT_SUCCESS) {
        camera_login_accepted(call->camera->signer);
    } else if (call->challenged && !call->uncounted) {
        camera_login_excuse(call->camera->signer);
    }
    if (reply->outcome == CLIENT_UNREACHABLE)
        explain_unreachable(call, &reply->error);
    end_turn(call);
    call->done(call, reply);
}

static void attempt(struct camera_call *call)
{
    const struct camera *camera = call->camera;
    struct reference to = *call->to;
    to.address = address_of(call);
    struct url *url = url_parse(to.address, NULL);
    int64_t now = clock_wall(camera->wiring->clock) + call->offset;
    char *token = call->anonymous ? NULL : camera_login_token(camera->signer, now);
    char *authorization =
        url && !call->anonymous ? camera_login_authorization(camera->signer, url->target) : NULL;

    const struct client_request request = {
        .http = camera->wiring->client,
        .loop = call->loop,
        .to = &to,
        .to_header = call->to->address,
        .done = finish,
        .context = call,
        .envelope = ENVELOPE_1_2,
        .headers = token,
        .http_headers = &(struct http_header){"Authorization", authorization},
        .http_header_count = authorization != NULL,
        /* Another host is on the camera's word. */
        .trusted = camera->configured && url && text_equal(url->host, camera->url->host),
        .once = call->once || call->wait > 0, /* a camera that cuts a long poll has used up its nonce */
        .sloppy = true,
        .tls = camera->trust,
        .timeout = call->wait + timeout_of(call),
        .max_reply_size = MAX_REPLY_SIZE,
        .scan = camera_scan_options(camera),
        .pool = camera->wiring->pool,
    };
    call->pending = call->send(call, &request);
    free(authorization);
    free(token);
    url_free(url);
    free(to.address);
}

void camera_call_start(struct camera_call *call)
{
    call->challenged = false;
    call->uncounted = 0;
    call->held.fire = on_held;
    call->started = clock_steady(call->camera->wiring->clock);
    if (take_turn(call))
        attempt(call);
    else
        timer_start(call->loop, &call->held, 0);
}

void camera_call_cancel(struct camera_call *call)
{
    if (timer_running(&call->held))
        timer_stop(call->loop, &call->held);
    client_cancel(call->pending);
    call->pending = NULL;
    end_turn(call);
}
