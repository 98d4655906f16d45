#include "onvif/camera_client.h"

#include "base/text.h"
#include "onvif/camera_login.h"
#include "onvif/names.h"
#include "onvif/uri.h"

#include <stdlib.h>
#include <string.h>

enum {
    CALL_TIMEOUT = 10 * 1000,
    MAX_REPLY_SIZE = 4 * 1024 * 1024 /* it is scanned on a loop */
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

static bool is_refused_login(const struct client_reply *reply)
{
    static const char *const words[] = {"NotAuthorized", "not authorized", "FailedAuthentication",
                                        "InvalidSecurity"};
    bool found = reply->http->status == 401;
    for (size_t i = 0; reply->outcome == CLIENT_FAULT && i < sizeof words / sizeof words[0]; i++)
        found = found || strcasestr(reply->fault.code, words[i]) || strcasestr(reply->fault.reason, words[i]);
    return found;
}

bool camera_client_refused(const struct client_reply *reply)
{
    return (reply->outcome == CLIENT_FAULT || reply->outcome == CLIENT_BAD_REPLY) &&
           reply->error.code != ERROR_UNAUTHENTICATED;
}

static char *address_of(const struct camera_call *call)
{
    return uri_repair(call->to->address, call->camera->url, call->camera->rewrite_addresses);
}

static void explain_unreachable(const struct camera_call *call, struct error *error)
{
    char *address = address_of(call);
    struct url *url = url_parse(address, NULL);
    const struct error cause = *error;
    if (url && text_equal(url->origin, call->camera->url->origin))
        error_set(error, cause.code, "the camera cannot be reached: %s", cause.text);
    else
        error_set(error, cause.code,
                  "the camera handed out the address %.120s, which cannot be reached (%.200s); behind port "
                  "forwarding, set rewrite_addresses",
                  address, cause.text);
    url_free(url);
    free(address);
}

static void finish(struct client_reply *reply, void *context)
{
    struct camera_call *call = context;
    const struct camera *camera = call->camera;
    call->pending = NULL;
    if (reply->http->status == 401 && !call->challenged &&
        camera_login_challenge(camera->signer, reply->http)) {
        call->challenged = true;
        attempt(call);
        return;
    }
    if (is_refused_login(reply) && camera->user)
        error_set(&reply->error, ERROR_UNAUTHENTICATED,
                  "the camera refused the login of \"%s\": wrong password, or a user without ONVIF rights",
                  camera->user);
    else if (is_refused_login(reply))
        error_set(&reply->error, ERROR_UNAUTHENTICATED,
                  "the camera wants a login; give user and password_file");
    else if (reply->outcome == CLIENT_UNREACHABLE)
        explain_unreachable(call, &reply->error);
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
    char *authorization = url ? camera_login_authorization(camera->signer, url->target) : NULL;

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
        .trusted = url && text_equal(url->host, camera->url->host), /* another host is on the camera's word */
        .once = call->wait > 0, /* a camera that cuts a long poll has used up its nonce */
        .timeout = call->wait + CALL_TIMEOUT,
        .max_reply_size = MAX_REPLY_SIZE,
        .scan = camera_scan_options(camera),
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
    attempt(call);
}

void camera_call_cancel(struct camera_call *call)
{
    client_cancel(call->pending);
    call->pending = NULL;
}
