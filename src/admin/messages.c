/* A message that the operator writes: to publish it, or to ask what would become of it. And one
 * that the operator looks up. */
#include "admin/routes.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"
#include "frontend/compose.h"
#include "frontend/publish_access.h"
#include "xml/capture.h"
#include "xml/scan.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEY_HASH_SIZE = 12
};

static bool read_qos(const json_t *arguments, struct message_qos *qos, struct error *error)
{
    json_t *object = json_object_get(arguments, "qos");
    const char *name;
    json_t *value;

    if (object && !json_is_null(object) && !json_is_object(object))
        return error_set(error, ERROR_INVALID, "\"qos\" must be an object, such as {\"Priority\": 5}");
    json_object_foreach (object, name, value) {
        char *text = json_is_string(value) ? text_duplicate(json_string_value(value))
                                           : json_dumps(value, JSON_ENCODE_ANY);
        bool accepted = message_qos_set(qos, name, text, error);

        free(text);
        if (!accepted)
            return error_prefix(error, "\"qos\": ");
    }
    return true;
}

/* The text is UTF-8 by now, whatever its XML declaration says. */
static bool read_payload(const struct api_call *call, struct buffer *payload, struct error *error)
{
    struct xml_scan_options options = xml_scan_limits(call->wiring->settings);
    const char *text = api_argument_required(call->arguments, "payload", error);

    if (!text)
        return false;
    options.content_type = "application/xml; charset=utf-8";
    options.is_opaque = xml_all_opaque;
    text += strspn(text, " \t\r\n");
    struct xml_tree *tree = xml_scan(text, strlen(text), &options, error);
    if (!tree)
        return error_prefix(error, "the payload must be one XML element: ");
    xml_capture_payload(payload, xml_tree_root(tree));
    xml_tree_free(tree);
    return true;
}

/* On the pool, since a payload may be large. The call's state is the error, if no message comes of it. */
static void compose(struct api_call *call)
{
    struct error *error = call->state;
    struct message_parts parts = {0};
    struct message_qos qos = {0};
    struct buffer payload = {0};
    const char *name = NULL;
    const char *camera = NULL;
    const char *action = NULL;

    if (api_argument_text(call->arguments, "topic", &name, error) &&
        api_argument_text(call->arguments, "producer", &parts.producer, error) &&
        api_argument_text(call->arguments, "camera", &camera, error) &&
        api_argument_text(call->arguments, "action", &action, error) &&
        read_qos(call->arguments, &qos, error) && read_payload(call, &payload, error)) {
        char *key = name ? api_value_read_topic(call, name, error) : NULL;
        const struct message_header headers[] = {message_own_header(HEADER_CAMERA, camera),
                                                 message_own_header(HEADER_ACTION, action)};

        parts.headers = headers;
        parts.header_count = COUNT_OF(headers);
        parts.topic = key;
        parts.payload = payload.data;
        parts.payload_size = payload.size;
        if (key) {
            struct namespaces *prefixes = api_value_read_prefixes(call, error);

            call->message = message_on_topic(parts, prefixes, &qos);
            namespaces_unref(prefixes);
        } else if (!name) {
            call->message = message_new(&parts, &qos, NULL);
        }
        free(key);
    }
    buffer_fini(&payload);
}

static bool begin_composing(struct api_call *call, api_step *next)
{
    call->state = memory_new(sizeof(struct error));
    api_offload(call, compose, next);
    return true;
}

static bool is_composed(const struct api_call *call, struct error *error)
{
    *error = *(struct error *)call->state;
    return call->message != NULL;
}

static bool answer_published(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 202, json_pack("{ss}", "id", call->message->id));
}

/* The broker publishes an id only once. One that follows from the key is also the right answer to a repeat.
 */
static bool name_by_key(struct api_call *call, struct error *error)
{
    int64_t longest = call->wiring->settings->limits_max_message_id_length;
    unsigned char hash[crypto_hash_sha256_BYTES];
    char digits[2 * KEY_HASH_SIZE + 1];
    const char *key = NULL;

    if (!api_argument_text(call->arguments, "idempotency_key", &key, error))
        return false;
    if (!key)
        return true;
    if ((int64_t)strlen(key) > longest)
        return error_set(
            error, ERROR_TOO_LARGE,
            "\"idempotency_key\" is longer than %" PRId64 " bytes (limits.max_message_id_length)", longest);
    char *text = text_format("%s:%s", identity_account(call->caller), key);
    crypto_hash_sha256(hash, (const unsigned char *)text, strlen(text));
    text_hex(digits, hash, KEY_HASH_SIZE);
    (void)snprintf(call->message->id, sizeof call->message->id, "%s-k%s",
                   strrchr(broker_identity(call->broker), '/') + 1, digits);
    free(text);
    return true;
}

static bool publish(struct api_call *call, struct error *error)
{
    if (!is_composed(call, error) || !name_by_key(call, error) ||
        !publish_access_check(call->wiring, call->caller, &call->message, 1, error)) {
        metrics_add(call->wiring->metrics, METRIC_MESSAGES_REFUSED, 1);
        return false;
    }
    api_await(call, answer_published);
    call->wait.publication.messages = &call->message;
    call->wait.publication.count = 1;
    call->wait.publication.publisher = identity_account(call->caller);
    broker_publish(call->broker, &call->wait.publication);
    return true;
}

bool messages_publish(struct api_call *call, struct error *error)
{
    (void)error;
    return begin_composing(call, publish);
}

static bool answer_explained(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, call->wait.report.json);
}

static bool explain(struct api_call *call, struct error *error)
{
    if (!is_composed(call, error))
        return false;
    api_await(call, answer_explained);
    broker_explain(call->broker, call->resource, call->message, &call->wait.report);
    return true;
}

bool messages_explain(struct api_call *call, struct error *error)
{
    call->resource = broker_find(call->broker, RESOURCE_SUBSCRIPTION, call->id, error);
    return call->resource && begin_composing(call, explain);
}

bool messages_read_payload_limit(const struct api_call *call, size_t *limit, struct error *error)
{
    int64_t given = INT32_MAX;
    bool sound = api_argument_number(call->arguments, "max_payload", INT32_MAX, &given, error);

    *limit = (size_t)given;
    return sound;
}

bool messages_show(struct api_call *call, const char *via, struct error *error)
{
    size_t limit = SIZE_MAX;

    if (!messages_read_payload_limit(call, &limit, error))
        return false;
    struct namespaces *prefixes = prefixes_get(call->wiring->prefixes);
    json_t *json = api_value_message(call->message, prefixes, limit);
    identity_audit_receipt(call->caller, call->message, via);
    namespaces_unref(prefixes);
    return api_reply_take(call, 200, json);
}
