#include "wsn/server/json_events.h"

#include "base/memory.h"
#include "base/text.h"
#include "core/publish.h"
#include "frontend/cloudevent.h"
#include "frontend/http_login.h"
#include "frontend/publish_access.h"
#include "soap/fault.h"
#include "wsn/message_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_GROWTH = 4 /* of a batch's messages, with their XML views, to the largest body */
};

struct posted {
    struct job job; /* reads the body: on the pool, if it is large */
    struct publication publication;
    const struct module_wiring *wiring;
    struct http_request *request;
    struct identity *caller;
    char *topic;
    struct notifications read;
    size_t capacity;
    size_t size; /* of those messages */
    struct error error;
};

static bool has_type(const struct http_request *request, const char *start)
{
    const char *type = http_request_header(request, "Content-Type");

    return type && strncasecmp(type, start, strlen(start)) == 0;
}

/* As XML is taken under any label, so is an object or an array under the one that curl gives by itself. */
bool json_events_claims(const struct http_request *request)
{
    const char *start = request->body + (text_starts(request->body, "\xEF\xBB\xBF") ? 3 : 0);
    char first = start[strspn(start, " \t\r\n")];
    const char *type = http_request_header(request, "Content-Type");

    if (!text_equal(request->method, "POST"))
        return false;
    if (http_request_header(request, "ce-specversion"))
        return true;
    if (body_kind_of(type) == BODY_JSON)
        return first != '<';
    return (first == '{' || first == '[') &&
           (!type || has_type(request, "application/x-www-form-urlencoded") ||
            has_type(request, BODY_TYPE_TEXT));
}

static void finish(struct posted *posted, const struct error *error)
{
    if (error) {
        const struct fault fault = fault_of_error(error);
        int status = fault_status(&fault, ENVELOPE_1_2);

        if (status == 429 || status == 503)
            http_reply_header(posted->request, "Retry-After", "1");
        http_reply_header(posted->request, "X-Content-Type-Options", "nosniff");
        http_reply_text(posted->request, status, "%s", error->text);
    } else {
        http_reply(posted->request, 202, NULL, "", 0);
    }
    notifications_fini(&posted->read);
    identity_unref(posted->caller);
    free(posted->topic);
    free(posted);
}

static void refuse(struct posted *posted)
{
    metrics_add(posted->wiring->metrics, METRIC_MESSAGES_REFUSED,
                posted->read.count ? (int64_t)posted->read.count : 1);
    if (posted->error.code == ERROR_UNAUTHENTICATED)
        http_login_invite(posted->wiring->auth, posted->request,
                          &(struct login_outcome){.error = posted->error});
    finish(posted, &posted->error);
}

/* Takes `message`, which is NULL after a failure. */
static bool add_take(struct posted *posted, struct message *message)
{
    struct notifications *read = &posted->read;

    if (!message)
        return false;
    read->messages =
        memory_reserve(read->messages, &posted->capacity, read->count + 1, sizeof(struct message *));
    read->messages[read->count++] = message;
    posted->size += message_size(message);
    return posted->size <= MAX_GROWTH * (size_t)posted->wiring->settings->limits_max_body_size ||
           error_set(&posted->error, ERROR_TOO_LARGE,
                     "with their XML views the events are over %d times limits.max_body_size; send fewer at "
                     "once",
                     MAX_GROWTH);
}

static bool read_batch(struct posted *posted, struct span batch, const struct composition *composition)
{
    int64_t most = composition->settings->limits_max_messages_per_notify;
    struct error *error = &posted->error;

    if (span_kind(batch) != SPAN_ARRAY)
        return error_set(error, ERROR_INVALID, "a batch of CloudEvents is a JSON array");
    for (struct span event = {0}; span_next(batch, NULL, &event);) {
        size_t number = posted->read.count + 1;

        if ((int64_t)number > most)
            return error_set(error, ERROR_TOO_LARGE,
                             "the batch has more events than limits.max_messages_per_notify (%" PRId64 ")",
                             most);
        if (!add_take(posted, cloudevent_read(event, composition, error)))
            return error_prefix(error, "event %zu: ", number);
    }
    return true;
}

static bool read_body(struct posted *posted, struct composition *composition)
{
    const struct http_request *request = posted->request;
    struct error *error = &posted->error;
    struct span value;

    if (has_type(request, "application/cloudevents")) {
        if (!span_parse(&value, request->body, request->body_size,
                        (size_t)composition->settings->limits_max_depth, error))
            return false;
        return has_type(request, CLOUDEVENT_BATCH_TYPE)
                   ? read_batch(posted, value, composition)
                   : add_take(posted, cloudevent_read(value, composition, error));
    }
    if (http_request_header(request, "ce-specversion"))
        return add_take(posted,
                        cloudevent_read_binary(request->headers, request->header_count, composition, error));
    if (body_kind_of(composition->body.type) != BODY_JSON)
        composition->body.type = BODY_TYPE_JSON;
    return add_take(posted, message_from_body(composition, error));
}

static void read_request(struct job *job)
{
    struct posted *posted = CONTAINER_OF(job, struct posted, job);
    const struct http_request *request = posted->request;
    struct namespaces *prefixes = prefixes_get(posted->wiring->prefixes);
    struct composition composition = {
        .settings = posted->wiring->settings,
        .body = {request->body, request->body_size, http_request_header(request, "Content-Type")},
        .parts.topic = posted->topic,
        .prefixes = prefixes,
    };

    if (read_body(posted, &composition))
        posted->error.code = ERROR_NONE;
    namespaces_unref(prefixes);
}

static void on_published(struct completion *completion)
{
    finish(CONTAINER_OF(completion, struct posted, publication.completion),
           completion_failed(completion) ? &completion->error : NULL);
}

static void publish(struct job *job)
{
    struct posted *posted = CONTAINER_OF(job, struct posted, job);
    struct notifications *read = &posted->read;

    if (posted->error.code == ERROR_NONE && !read->count) { /* a batch may be empty */
        finish(posted, NULL);
        return;
    }
    if (posted->error.code != ERROR_NONE ||
        (posted->size > BODY_LARGE && !http_request_charge(posted->request, posted->size, &posted->error)) ||
        !publish_access_check(posted->wiring, posted->caller, read->messages, read->count, &posted->error)) {
        refuse(posted);
        return;
    }
    posted->publication =
        (struct publication){.completion = {.loop = posted->request->loop, .done = on_published},
                             .messages = read->messages,
                             .count = read->count,
                             .publisher = identity_account(posted->caller)};
    broker_publish(posted->wiring->broker, &posted->publication);
}

static void on_login(const struct login_outcome *outcome, void *context)
{
    struct posted *posted = context;

    if (!outcome->identity) {
        if (outcome->error.code == ERROR_UNAUTHENTICATED)
            http_login_invite(posted->wiring->auth, posted->request, outcome);
        finish(posted, &outcome->error);
        return;
    }
    posted->caller = identity_ref(outcome->identity);
    if (!posted->topic) {
        refuse(posted);
    } else if (posted->request->body_size > BODY_LARGE) {
        pool_submit(posted->wiring->pool, posted->request->loop, &posted->job);
    } else {
        read_request(&posted->job);
        publish(&posted->job);
    }
}

void json_events_take(const struct module_wiring *wiring, struct http_request *request, char *topic,
                      const struct error *error)
{
    struct posted *posted = memory_new(sizeof *posted);
    const struct login_request credentials = http_login_credentials(request);

    *posted =
        (struct posted){.job = {.work = read_request, .done = publish}, .wiring = wiring, .request = request};
    posted->topic = topic;
    if (!http_login_check_origin(wiring->auth, wiring->settings, request, &posted->error)) {
        finish(posted, &posted->error);
    } else if (http_login_is_probe(wiring->auth, request)) {
        error_set(&posted->error, ERROR_UNAUTHENTICATED, "the request has no login, and its body is empty");
        http_login_invite(wiring->auth, request, &(struct login_outcome){.error = posted->error});
        finish(posted, &posted->error);
    } else {
        if (!topic)
            posted->error = *error;
        auth_login(wiring->auth, request->loop, &credentials, on_login, posted);
    }
}
