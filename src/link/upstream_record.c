#include "link/upstream_record.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define RECORD_ADDRESS "link_address" /* from a secret to a feed's key */

static bool flag(const json_t *record, const char *key)
{
    return json_is_true(json_object_get(record, key));
}

static void load_reference(struct reference *reference, const json_t *object)
{
    if (object)
        reference_from_json(reference, object, NULL);
}

void upstream_record_load(struct upstream_record *standing, struct broker *broker, const char *key)
{
    uint64_t version;
    char *text = broker_record(broker, RECORD_UPSTREAM, key, &version);
    json_t *record = text ? json_loads(text, 0, NULL) : NULL;
    const char *secret = json_string_value(json_object_get(record, "secret"));

    *standing = (struct upstream_record){
        .source = json_incref(json_object_get(record, "source")),
        .ends = json_integer_value(json_object_get(record, "ends")),
        .retired = json_integer_value(json_object_get(record, "retired")),
        .unsure = flag(record, "unsure"),
        .renewed = flag(record, "renewed"),
        .paused = flag(record, "paused"),
        .cannot_pause = flag(record, "cannot_pause"),
        .split = flag(record, "split"),
        .version = version,
    };
    text_copy(standing->secret, sizeof standing->secret, secret ? secret : "");
    memcpy(standing->stored_secret, standing->secret, sizeof standing->secret);
    load_reference(&standing->pull_point, json_object_get(record, "pull_point"));
    load_reference(&standing->subscription, json_object_get(record, "subscription"));
    json_decref(record);
    free(text);
}

void upstream_record_fini(struct upstream_record *standing)
{
    json_decref(standing->source);
    reference_fini(&standing->pull_point);
    reference_fini(&standing->subscription);
}

static void write_records(const struct upstream_record *standing, struct broker *broker, const char *key,
                          const char *value, struct completion *completion)
{
    struct record_change changes[3] = {{RECORD_UPSTREAM, key, value, true, standing->version}};
    const char *secret = value ? standing->secret : "";
    size_t count = 1;

    if (*standing->stored_secret && !text_equal(secret, standing->stored_secret))
        changes[count++] = (struct record_change){.kind = RECORD_ADDRESS, .key = standing->stored_secret};
    if (*secret && !text_equal(secret, standing->stored_secret))
        changes[count++] = (struct record_change){.kind = RECORD_ADDRESS, .key = secret, .value = key};
    broker_change_records(broker, changes, count, completion);
}

static json_t *optional_reference(const struct reference *reference)
{
    return reference->address ? reference_to_json(reference) : NULL;
}

void upstream_record_save(const struct upstream_record *standing, struct broker *broker, const char *key,
                          struct completion *completion)
{
    json_t *record = json_pack("{sO* ss so* so* sI sI sb sb sb sb sb}", "source", standing->source, "secret",
                               standing->secret, "pull_point", optional_reference(&standing->pull_point),
                               "subscription", optional_reference(&standing->subscription), "ends",
                               (json_int_t)standing->ends, "retired", (json_int_t)standing->retired, "unsure",
                               standing->unsure, "renewed", standing->renewed, "paused", standing->paused,
                               "cannot_pause", standing->cannot_pause, "split", standing->split);
    char *text = json_dumps(record, JSON_COMPACT);

    if (text)
        write_records(standing, broker, key, text, completion);
    else
        completion_post(completion, &(struct error){ERROR_INVALID, "a file's name is not UTF-8"});
    free(text);
    json_decref(record);
}

void upstream_record_remove(const struct upstream_record *standing, struct broker *broker, const char *key,
                            struct completion *completion)
{
    write_records(standing, broker, key, NULL, completion);
}

void upstream_record_saved(struct upstream_record *standing, struct broker *broker, const char *key)
{
    free(broker_record(broker, RECORD_UPSTREAM, key, &standing->version));
    memcpy(standing->stored_secret, standing->secret, sizeof standing->secret);
}

char *upstream_record_key_of_secret(struct broker *broker, const char *secret)
{
    return broker_record(broker, RECORD_ADDRESS, secret, NULL);
}
