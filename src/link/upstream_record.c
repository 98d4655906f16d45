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

void upstream_record_load(struct upstream_record *stored, struct broker *broker, const char *key)
{
    uint64_t version;
    char *text = broker_record(broker, RECORD_UPSTREAM, key, &version);
    json_t *record = text ? json_loads(text, 0, NULL) : NULL;
    const char *secret = json_string_value(json_object_get(record, "secret"));

    *stored = (struct upstream_record){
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
    text_copy(stored->secret, sizeof stored->secret, secret ? secret : "");
    memcpy(stored->stored_secret, stored->secret, sizeof stored->secret);
    load_reference(&stored->pull_point, json_object_get(record, "pull_point"));
    load_reference(&stored->subscription, json_object_get(record, "subscription"));
    json_decref(record);
    free(text);
}

void upstream_record_fini(struct upstream_record *stored)
{
    json_decref(stored->source);
    reference_fini(&stored->pull_point);
    reference_fini(&stored->subscription);
}

static void write_records(const struct upstream_record *stored, struct broker *broker, const char *key,
                          const char *value, struct completion *completion)
{
    struct record_change changes[3] = {{RECORD_UPSTREAM, key, value, true, stored->version}};
    const char *secret = value ? stored->secret : "";
    size_t count = 1;

    if (*stored->stored_secret && !text_equal(secret, stored->stored_secret))
        changes[count++] = (struct record_change){.kind = RECORD_ADDRESS, .key = stored->stored_secret};
    if (*secret && !text_equal(secret, stored->stored_secret))
        changes[count++] = (struct record_change){.kind = RECORD_ADDRESS, .key = secret, .value = key};
    broker_change_records(broker, changes, count, completion);
}

static json_t *optional_reference(const struct reference *reference)
{
    return reference->address ? reference_to_json(reference) : NULL;
}

void upstream_record_save(const struct upstream_record *stored, struct broker *broker, const char *key,
                          struct completion *completion)
{
    json_t *record =
        json_pack("{sO* ss so* so* sI sI sb sb sb sb sb}", "source", stored->source, "secret", stored->secret,
                  "pull_point", optional_reference(&stored->pull_point), "subscription",
                  optional_reference(&stored->subscription), "ends", (json_int_t)stored->ends, "retired",
                  (json_int_t)stored->retired, "unsure", stored->unsure, "renewed", stored->renewed, "paused",
                  stored->paused, "cannot_pause", stored->cannot_pause, "split", stored->split);
    char *text = json_dumps(record, JSON_COMPACT);

    if (text)
        write_records(stored, broker, key, text, completion);
    else
        completion_post(completion, &(struct error){ERROR_INVALID, "a file's name is not UTF-8"});
    free(text);
    json_decref(record);
}

void upstream_record_remove(const struct upstream_record *stored, struct broker *broker, const char *key,
                            struct completion *completion)
{
    write_records(stored, broker, key, NULL, completion);
}

void upstream_record_saved(struct upstream_record *stored, struct broker *broker, const char *key)
{
    free(broker_record(broker, RECORD_UPSTREAM, key, &stored->version));
    memcpy(stored->stored_secret, stored->secret, sizeof stored->secret);
}

char *upstream_record_key_of_secret(struct broker *broker, const char *secret)
{
    return broker_record(broker, RECORD_ADDRESS, secret, NULL);
}
