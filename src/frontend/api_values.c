#include "frontend/api_values.h"

#include "base/memory.h"
#include "base/text.h"
#include "topic/tree.h"
#include "xml/encoding.h"
#include "xml/times.h"

#include <stdlib.h>
#include <string.h>

struct topic_query {
    const char *key;
    bool exists;
};

json_t *api_value_time(int64_t time)
{
    char text[XSD_TIME_SIZE];

    return time && time != TIME_NEVER ? json_string(xsd_format_time(text, time)) : json_null();
}

json_t *api_value_status(json_t *status)
{
    static const char *const times[] = {"since", "last_error_time"};
    json_t *copy = json_copy(status);

    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (json_is_integer(json_object_get(copy, times[i])))
            json_object_set_new(copy, times[i],
                                api_value_time(json_integer_value(json_object_get(copy, times[i]))));
    return copy;
}

json_t *api_value_statuses(struct broker *broker, const char *kind)
{
    json_t *statuses = broker_statuses(broker, kind);
    json_t *list = json_array();
    const char *name;
    json_t *status;

    json_object_foreach (statuses, name, status) {
        json_t *item = json_pack("{ss}", "name", name);

        json_object_update_missing_new(item, api_value_status(status));
        json_array_append_new(list, item);
    }
    json_decref(statuses);
    return list;
}

struct namespaces *api_value_read_prefixes(const struct api_call *call, struct error *error)
{
    struct namespaces *own = namespaces_from_json(json_object_get(call->arguments, "namespaces"), error);

    if (!own) {
        error_prefix(error, "\"namespaces\": ");
        return NULL;
    }
    struct namespaces *known = prefixes_get(call->wiring->prefixes);
    struct namespaces *all = namespaces_merge(known, own);
    namespaces_unref(known);
    namespaces_unref(own);
    return all;
}

char *api_value_topic_name(const char *key, const struct namespaces *prefixes)
{
    struct topic_spelling spelling;
    bool known = *key != '<';

    topic_key_spell(key, prefixes, &spelling);
    for (size_t i = 0; known && i < namespaces_count(spelling.namespaces); i++) {
        const struct namespace_binding *binding = namespaces_at(spelling.namespaces, i);

        known = text_equal(namespaces_lookup(prefixes, binding->prefix), binding->uri);
    }
    char *name = text_duplicate(known ? spelling.text : key);
    topic_spelling_fini(&spelling);
    return name;
}

static void look_up(void *context, const struct topic_tree *tree)
{
    struct topic_query *query = context;

    query->exists = topic_tree_kind(tree, query->key) != TOPIC_ABSENT;
}

/* A key may hold a prefix that its publisher never declared. Unless that topic exists, it is a slip. */
static bool is_meant_as_key(const struct api_call *call, const char *name)
{
    struct topic_query query = {.key = name};

    if (!topic_key_is_valid(name))
        return false;
    if (strpbrk(name, "{<"))
        return true;
    broker_with_topic_tree(call->broker, look_up, &query);
    return query.exists;
}

char *api_value_read_topic(const struct api_call *call, const char *name, struct error *error)
{
    if (strlen(name) > (size_t)call->wiring->settings->limits_max_expression_length) {
        error_set(error, ERROR_TOO_LARGE, "the topic is longer than limits.max_expression_length");
        return NULL;
    }
    struct namespaces *prefixes = api_value_read_prefixes(call, error);
    if (!prefixes)
        return NULL;
    char *text = text_trimmed(name, strlen(name));
    const struct topic_source source = {
        .dialect = TOPIC_DIALECT_CONCRETE_URI, .text = text, .namespaces = prefixes, .strict = true};
    char *key = topic_key_parse(&source, NULL, NULL, error);
    if (!key && is_meant_as_key(call, text))
        key = text_duplicate(text);
    free(text);
    namespaces_unref(prefixes);
    return key;
}

json_t *api_value_message(const struct message *message, const struct namespaces *prefixes,
                          size_t payload_limit)
{
    const struct message_parts *parts = &message->parts;
    bool truncated = parts->payload_size > payload_limit;
    char *topic = parts->topic ? api_value_topic_name(parts->topic, prefixes) : NULL;
    json_t *json =
        json_pack("{ss ss? so si sb so so ss? ss? sI ss% sb}", "id", message->id, "topic", topic, "published",
                  api_value_time(message->published), "priority", message->priority, "best_effort",
                  message->best_effort, "starts", api_value_time(message->starts), "expires",
                  api_value_time(message->expires), "producer", parts->producer, "camera",
                  message_own_text(parts, HEADER_CAMERA), "size", (json_int_t)parts->payload_size, "payload",
                  parts->payload, utf8_span(parts->payload, truncated ? payload_limit : parts->payload_size),
                  "truncated", truncated);

    free(topic);
    return json;
}
