/* The camera's own Notify. The secret in the address is its credential. It does not go through the endpoint,
 * which would refuse the XML that some cameras write. */
#include "base/memory.h"
#include "base/text.h"
#include "onvif/event_publisher.h"
#include "onvif/port.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

struct push {
    struct completion completion;
    const struct camera *camera;
    struct http_request *request;
};

static bool has_key(const struct push *push)
{
    json_t *record = camera_record(push->camera, RECORD_CAMERA_SUBSCRIPTION, NULL);
    const char *key = json_string_value(json_object_get(record, "key"));
    const char *rest = push->request->rest;
    bool matches = key && strlen(rest) == strlen(key) + 1 && CRYPTO_memcmp(rest + 1, key, strlen(key)) == 0;
    json_decref(record);
    return matches;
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

static void on_synchronized(struct completion *completion)
{
    struct push *push = CONTAINER_OF(completion, struct push, completion);
    struct http_request *request = push->request;
    if (completion_failed(completion)) {
        answer(completion);
        return;
    }
    if (!has_key(push)) {
        http_reply_text(request, 404, "no subscription pushes to this address");
        free(push);
        return;
    }

    struct xml_scan_options options = camera_scan_options(push->camera);
    struct envelope envelope = {0};
    struct error error;
    options.content_type = http_request_header(request, "Content-Type");
    if (envelope_read(&envelope, request->body, request->body_size, &options,
                      (size_t)push->camera->wiring->settings->limits_max_body_size, &error) &&
        (xml_is(envelope.operation, NULL, "Notify") ||
         error_set(&error, ERROR_INVALID, "this address takes Notify only"))) {
        completion->done = answer;
        event_publisher_publish(push->camera->ledger, &envelope, completion);
    } else {
        http_reply_text(request, 400, "%s", error.text);
        free(push);
    }
    envelope_fini(&envelope);
}

void port_take_push(struct http_request *request, void *port)
{
    struct push *push = memory_new(sizeof *push);
    *push = (struct push){
        {.loop = request->loop, .done = on_synchronized}, ((const struct port *)port)->camera, request};
    broker_sync(push->camera->wiring->broker, &push->completion);
}
