#include "frontend/api.h"

#include "base/memory.h"
#include "base/text.h"
#include "frontend/api_arguments.h"
#include "frontend/http_login.h"
#include "net/url.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define JSON_TYPE "application/json"
#define ID_SEGMENT "{id}"

static const struct refusal {
    int status;
    const char *code;
} refusals[] = {
    [ERROR_INVALID] = {400, "invalid"},
    [ERROR_MALFORMED] = {400, "malformed"},
    [ERROR_TOO_LARGE] = {413, "too_large"},
    [ERROR_UNSUPPORTED] = {400, "unsupported"},
    [ERROR_NOT_FOUND] = {404, "not_found"},
    [ERROR_CONFLICT] = {409, "conflict"},
    [ERROR_UNAUTHENTICATED] = {401, "unauthenticated"},
    [ERROR_FORBIDDEN] = {403, "forbidden"},
    [ERROR_QUOTA] = {429, "quota"},
    [ERROR_UNAVAILABLE] = {503, "unavailable"},
    [ERROR_SYSTEM] = {500, "internal"},
    [ERROR_TOPIC_DIALECT] = {400, "topic"},
    [ERROR_TOPIC_EXPRESSION] = {400, "topic"},
    [ERROR_TOPIC_NOT_SUPPORTED] = {400, "topic"},
    [ERROR_TOPIC_MULTIPLE] = {400, "topic"},
    [ERROR_PAYLOAD] = {400, "payload"},
    [ERROR_FILTER] = {400, "filter"},
    [ERROR_SELECTOR] = {400, "filter"},
    [ERROR_PRECONDITION] = {400, "filter"},
    [ERROR_TERMINATION_TIME] = {400, "invalid"},
    [ERROR_POLICY_UNKNOWN] = {400, "policy"},
    [ERROR_POLICY_UNSUPPORTED] = {400, "policy"},
    [ERROR_QUEUE_FULL] = {503, "queue_full"},
};

static const struct refusal *refusal_of(const struct error *error)
{
    bool listed = (size_t)error->code < COUNT_OF(refusals) && refusals[error->code].code;

    return &refusals[listed ? error->code : ERROR_SYSTEM];
}

static void send_reply(struct http_request *request, int status, const char *content_type, const void *data,
                       size_t size)
{
    http_reply_header(request, "Cache-Control", "no-store");
    http_reply_header(request, "X-Content-Type-Options", "nosniff");
    http_reply(request, status, content_type, data, size);
}

static int append_json(const char *data, size_t size, void *buffer)
{
    buffer_append(buffer, data, size);
    return 0;
}

static void send_json_take(struct http_request *request, int status, json_t *body)
{
    struct buffer text = {0};

    json_dump_callback(body, append_json, &text, JSON_COMPACT);
    buffer_append_byte(&text, '\n');
    send_reply(request, status, JSON_TYPE, text.data, text.size);
    buffer_fini(&text);
    json_decref(body);
}

static void send_refusal(const struct module_wiring *wiring, struct http_request *request, int status,
                         const struct login_outcome *outcome)
{
    const struct error *error = &outcome->error;

    /* A page with a login form of its own says so, since a challenge would bring up the browser's. */
    if (status == 401 && !http_request_header(request, "X-Requested-With"))
        http_login_invite(wiring->auth, request, outcome);
    send_json_take(request, status,
                   json_pack("{s{ss ss}}", "error", "code", refusal_of(error)->code, "message", error->text));
}

void api_refuse_request(struct http_request *request, int status, const struct error *error, void *context)
{
    send_refusal(context, request, status, &(struct login_outcome){.error = *error});
}

static void end_call(struct api_call *call)
{
    if (call->cleanup)
        call->cleanup(call);
    free(call->state);
    message_unref(call->message);
    resource_unref(call->resource);
    free(call->object);
    json_decref(call->arguments);
    free(call->id);
    identity_unref(call->caller);
    free(call);
}

/* A refusal for lack of rights is in the audit log already. */
static void audit(const struct api_call *call, const struct error *failure)
{
    bool logged = failure && (failure->code == ERROR_FORBIDDEN || failure->code == ERROR_UNAUTHENTICATED);

    if (call->caller && call->route->audit && !logged)
        identity_audit(call->caller, call->route->audit, call->object ? call->object : call->id, failure);
}

bool api_reply_take(struct api_call *call, int status, json_t *body)
{
    audit(call, NULL);
    send_json_take(call->request, status, body);
    end_call(call);
    return true;
}

bool api_reply_bytes(struct api_call *call, const char *content_type, const void *data, size_t size)
{
    audit(call, NULL);
    send_reply(call->request, content_type ? 200 : 204, content_type, data, size);
    end_call(call);
    return true;
}

bool api_reply_nothing(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_bytes(call, NULL, "", 0);
}

void api_refuse(struct api_call *call, const struct error *error)
{
    audit(call, error);
    struct login_outcome outcome = {.error = *error};
    if (refusal_of(error)->status == 400 && http_login_is_probe(call->wiring->auth, call->request))
        outcome.error.code = ERROR_UNAUTHENTICATED;
    send_refusal(call->wiring, call->request, refusal_of(&outcome.error)->status, &outcome);
    end_call(call);
}

static void take_step(struct api_call *call, api_step *step)
{
    struct error error;

    if (!step(call, &error))
        api_refuse(call, &error);
}

static void waited(struct completion *completion)
{
    struct api_call *call = CONTAINER_OF(completion, struct api_call, wait.completion);

    if (completion_failed(completion))
        api_refuse(call, &completion->error);
    else
        take_step(call, call->next);
}

void api_await(struct api_call *call, api_step *next)
{
    memset(&call->wait, 0, sizeof call->wait);
    call->wait.completion.loop = call->request->loop;
    call->wait.completion.done = waited;
    call->next = next;
}

static void run_work(struct job *job)
{
    struct api_call *call = CONTAINER_OF(job, struct api_call, job);

    call->work(call);
}

static void worked(struct job *job)
{
    struct api_call *call = CONTAINER_OF(job, struct api_call, job);

    take_step(call, call->next);
}

void api_offload(struct api_call *call, void (*work)(struct api_call *call), api_step *next)
{
    call->job = (struct job){.work = run_work, .done = worked};
    call->work = work;
    call->next = next;
    pool_submit(call->wiring->pool, call->request->loop, &call->job);
}

static bool begin(struct api_call *call, struct error *error)
{
    const struct api_route *route = call->route;

    if (!(route->flags & API_ANY_USER) &&
        !identity_require_admin(call->caller, route->audit ? route->audit : "the management API", error))
        return false;
    call->arguments = api_arguments_read(call->request, route->arguments, error);
    if (!call->arguments)
        return false;
    if ((route->flags & API_NO_SYNC) || !broker_is_shared(call->broker))
        return route->handle(call, error);
    api_await(call, route->handle);
    broker_sync(call->broker, &call->wait.completion);
    return true;
}

static void logged_in(const struct login_outcome *outcome, void *context)
{
    struct api_call *call = context;

    if (!outcome->identity) {
        send_refusal(call->wiring, call->request, refusal_of(&outcome->error)->status, outcome);
        end_call(call);
        return;
    }
    call->caller = identity_ref(outcome->identity);
    take_step(call, begin);
}

/* A final slash is ignored. With an "{id}" in the pattern, `id` (may be NULL) gets that segment. */
static bool path_matches(const char *pattern, const char *path, char **id)
{
    const char *wildcard = strstr(pattern, ID_SEGMENT);
    size_t fixed = wildcard ? (size_t)(wildcard - pattern) : strlen(pattern);

    if (strncmp(pattern, path, fixed) != 0)
        return false;
    const char *segment = path + fixed;
    size_t size = wildcard ? strcspn(segment, "/") : 0;
    const char *ending = wildcard ? wildcard + strlen(ID_SEGMENT) : "";
    if ((wildcard && !size) || !text_starts(segment + size, ending))
        return false;
    const char *rest = segment + size + strlen(ending);
    if (*rest && !text_equal(rest, "/"))
        return false;
    char *decoded = wildcard ? url_decode(segment, size) : NULL;
    bool matches = !wildcard || decoded;
    if (id)
        *id = decoded;
    else
        free(decoded);
    return matches;
}

bool api_next_route(struct api_cursor *cursor)
{
    if (cursor->route && (++cursor->route)->method)
        return true;
    if (cursor->route)
        cursor->module++;
    for (; cursor->module < cursor->wiring->module_count; cursor->module++) {
        cursor->route = cursor->wiring->modules[cursor->module].module->routes;
        if (cursor->route && cursor->route->method)
            return true;
    }
    cursor->route = NULL;
    return false;
}

/* The status of a request that no route takes. */
static int describe_no_route(const struct module_wiring *wiring, struct http_request *request,
                             struct error *error)
{
    struct buffer allowed = {0};

    for (struct api_cursor at = {.wiring = wiring}; api_next_route(&at);)
        if (!text_equal(at.route->method, request->method) &&
            path_matches(at.route->path, request->path, NULL))
            buffer_printf(&allowed, "%s%s", allowed.size ? ", " : "", at.route->method);
    if (!allowed.size) {
        error_set(error, ERROR_NOT_FOUND, "nothing is at %.200s; GET " API_PATH "/ lists the routes",
                  request->path);
        return 404;
    }
    http_reply_header(request, "Allow", allowed.data);
    error_set(error, ERROR_INVALID, "%.200s takes %s, not %s", request->path, allowed.data, request->method);
    buffer_fini(&allowed);
    return 405;
}

/* No HTML form can send this type, and a script of another site only after a preflight, which fails. */
static bool check_content_type(const struct http_request *request, struct error *error)
{
    const char *type = http_request_header(request, "Content-Type");
    size_t size = strlen(JSON_TYPE);

    if (!text_equal(request->method, "POST") || (!type && !request->body_size) ||
        (type && strncasecmp(type, JSON_TYPE, size) == 0 && strchr("; ", type[size])))
        return true;
    return error_set(error, ERROR_UNSUPPORTED, "send the body as JSON, with \"Content-Type: " JSON_TYPE "\"");
}

/* The status of a refusal that needs no login, or 0. */
static int check_request(const struct module_wiring *wiring, struct http_request *request,
                         const struct api_route *route, struct error *error)
{
    if (!http_login_check_origin(wiring->auth, wiring->settings, request, error))
        return 403;
    if (!route)
        return describe_no_route(wiring, request, error);
    return check_content_type(request, error) ? 0 : 415;
}

void api_handle(struct http_request *request, void *context)
{
    const struct module_wiring *wiring = context;
    struct api_cursor at = {.wiring = wiring};
    struct error error;
    char *id = NULL;

    while (api_next_route(&at))
        if (text_equal(at.route->method, request->method) && path_matches(at.route->path, request->path, &id))
            break;
    int status = check_request(wiring, request, at.route, &error);
    if (status) {
        api_refuse_request(request, status, &error, context);
        free(id);
        return;
    }
    struct api_call *call = memory_new(sizeof *call);
    call->wiring = wiring;
    call->module = wiring->modules[at.module].state;
    call->broker = wiring->broker;
    call->request = request;
    call->route = at.route;
    call->id = id;
    const struct login_request credentials = http_login_credentials(request);
    auth_login(wiring->auth, request->loop, &credentials, logged_in, call);
}
