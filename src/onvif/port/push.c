/* The camera's own Notify. The secret in the address is its credential. It does not go through the endpoint,
 * which would refuse the XML that some cameras write. */
#include "base/memory.h"
#include "base/pool.h"
#include "base/text.h"
#include "onvif/event_publisher.h"
#include "onvif/port/port.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

enum {
    INLINE_SCAN_SIZE = 64 * 1024 /* under a millisecond of scanning */
};

struct push {
    struct completion completion;
    struct job job;
    struct envelope envelope;
    struct security_check security;
    struct camera_events events;
    struct error unreadable;
    struct port *port;
    struct http_request *request;
};

static bool has_key(const struct camera *camera, const struct http_request *request)
{
    json_t *record = camera_record(camera, RECORD_CAMERA_SUBSCRIPTION, NULL);
    const char *key = json_string_value(json_object_get(record, "key"));
    const char *rest = request->rest;
    bool matches = key && strlen(rest) == strlen(key) + 1 && CRYPTO_memcmp(rest + 1, key, strlen(key)) == 0;
    json_decref(record);
    return matches;
}

/* A camera sends nothing twice, so what is refused is lost. */
static void count_loss(const struct camera *camera, const struct http_request *request,
                       const struct error *error)
{
    struct camera_events events = {0};
    if (has_key(camera, request)) {
        camera_events_lose(&events, error);
        event_publisher_publish_take(camera->ledger, &events, NULL);
    }
}

void port_refuse_push(struct http_request *request, int status, const struct error *error, void *port)
{
    count_loss(((const struct port *)port)->camera, request, error);
    http_reply_text(request, status, "%s", error->text);
}

static void push_free(struct push *push)
{
    camera_events_fini(&push->events);
    security_check_fini(&push->security);
    envelope_fini(&push->envelope);
    free(push);
}

static void refuse(struct push *push, int status, const struct error *error)
{
    port_refuse_push(push->request, status, error, push->port);
    push_free(push);
}

static void answer(struct completion *completion)
{
    struct push *push = CONTAINER_OF(completion, struct push, completion);
    if (completion_failed(completion))
        http_reply_text(push->request, 503, "%s", completion->error.text);
    else
        http_reply(push->request, 202, NULL, "", 0);
    free(push);
}

static void scan(struct job *job)
{
    struct push *push = CONTAINER_OF(job, struct push, job);
    const struct http_request *request = push->request;
    const struct camera *camera = push->port->camera;
    struct xml_scan_options options = camera_scan_options(camera);
    struct envelope *envelope = &push->envelope;
    struct error error;
    options.content_type = http_request_header(request, "Content-Type");
    if (security_read_envelope(push->port->endpoint.wiring.security, envelope, request->body,
                               request->body_size, &options,
                               (size_t)camera->wiring->settings->limits_max_body_size, &error) &&
        (xml_is(envelope->operation, NULL, "Notify") ||
         error_set(&error, ERROR_INVALID, "this address takes Notify only")))
        event_reader_read(&push->events, envelope->operation, camera->wiring->prefixes);
    else
        push->unreadable = error;
}

static void publish(struct push *push)
{
    security_check_fini(&push->security);
    envelope_fini(&push->envelope);
    push->completion.done = answer;
    event_publisher_publish_take(push->port->camera->ledger, &push->events, &push->completion);
}

static void on_security_checked(struct security_check *check)
{
    struct push *push = CONTAINER_OF(check, struct push, security);
    if (check->refusal.error.code == ERROR_NONE) {
        publish(push);
        return;
    }

    struct gsoap_form form = {.envelope = push->envelope.version};
    struct fault fault = fault_of_error(&check->refusal.error);
    struct buffer text = {0};
    security_name_fault(&fault, &form, check->refusal.fault);
    struct soap *writer = gsoap_begin_body(&text, &form, NULL);
    fault_write(writer, &fault, form.envelope);
    gsoap_end_body(writer);
    count_loss(push->port->camera, push->request, &check->refusal.error);
    http_reply(push->request, fault_status(&fault, form.envelope),
               envelope_versions[form.envelope].content_type, text.data, text.size);
    buffer_fini(&text);
    push_free(push);
}

static void finish_scan(struct job *job)
{
    struct push *push = CONTAINER_OF(job, struct push, job);
    struct error error;
    if (push->unreadable.code != ERROR_NONE) {
        refuse(push, 400, &push->unreadable);
    } else if (!http_request_charge(push->request, push->events.size + xml_tree_size(push->envelope.tree),
                                    &error)) {
        refuse(push, 503, &error);
    } else {
        push->security = (struct security_check){.request = push->request,
                                                 .envelope = &push->envelope,
                                                 .may_be_unsigned = true,
                                                 .done = on_security_checked};
        security_check_request(push->port->endpoint.wiring.security, &push->security);
    }
}

static void on_synchronized(struct completion *completion)
{
    struct push *push = CONTAINER_OF(completion, struct push, completion);
    struct http_request *request = push->request;
    if (completion_failed(completion)) {
        refuse(push, 503, &completion->error);
    } else if (!has_key(push->port->camera, request)) {
        http_reply_text(request, 404, "no subscription pushes to this address");
        free(push);
    } else if (request->body_size > INLINE_SCAN_SIZE) {
        pool_submit(push->port->camera->wiring->pool, request->loop, &push->job);
    } else {
        scan(&push->job);
        finish_scan(&push->job);
    }
}

void port_take_push(struct http_request *request, void *port)
{
    struct push *push = memory_new(sizeof *push);
    *push = (struct push){.completion = {.loop = request->loop, .done = on_synchronized},
                          .job = {.work = scan, .done = finish_scan},
                          .port = port,
                          .request = request};
    broker_sync(push->port->camera->wiring->broker, &push->completion);
}
