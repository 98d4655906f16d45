/* The filter that an operator writes for a tail, a history or a subscription; and which topics it selects. */
#include "admin/routes.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/selector.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"
#include "topic/tree.h"

#include <stdlib.h>
#include <string.h>

/* Appends a prefix that `*prefixes` binds to `uri`, and makes one up if there is none. */
static void append_prefix(struct buffer *text, struct namespaces **prefixes, const char *uri)
{
    for (size_t number = namespaces_count(*prefixes); !namespaces_prefix_of(*prefixes, uri); number++) {
        char *prefix = text_format("ns%zu", number);

        if (!namespaces_lookup(*prefixes, prefix)) {
            struct namespaces *more = namespaces_with(*prefixes, prefix, uri);

            namespaces_unref(*prefixes);
            *prefixes = more;
        }
        free(prefix);
    }
    buffer_printf(text, "%s:", namespaces_prefix_of(*prefixes, uri));
}

/* Replies name a topic by its key where there is no prefix, so an expression may hold keys too. */
static json_t *topic_part(const char *text, const struct namespaces *known)
{
    if (*text == '<' && topic_key_is_valid(text)) {
        struct topic_spelling spelling;

        topic_key_spell(text, known, &spelling);
        json_t *part = prefixes_filter_part("topic", TOPIC_DIALECT_SIMPLE_URI, spelling.text, known);
        topic_spelling_fini(&spelling);
        return part;
    }
    struct namespaces *prefixes = namespaces_ref(known);
    struct buffer spelt = {0};

    for (const char *open, *close;
         (open = strchr(text, '{')) && (close = strchr(open, '}')) && close > open + 1; text = close + 1) {
        char *uri = memory_copy(open + 1, (size_t)(close - open - 1));

        buffer_append(&spelt, text, (size_t)(open - text));
        append_prefix(&spelt, &prefixes, uri);
        free(uri);
    }
    buffer_append_text(&spelt, text);
    json_t *part = prefixes_filter_part("topic", TOPIC_DIALECT_FULL_URI, buffer_text(&spelt), prefixes);
    buffer_fini(&spelt);
    namespaces_unref(prefixes);
    return part;
}

json_t *filter_arguments_read(const struct api_call *call, struct error *error)
{
    const char *topics = NULL;
    const char *where = NULL;
    const char *selector = NULL;

    if (!api_argument_text(call->arguments, "topics", &topics, error) ||
        !api_argument_text(call->arguments, "where", &where, error) ||
        !api_argument_text(call->arguments, "selector", &selector, error))
        return NULL;
    if (topics && strlen(topics) > (size_t)call->wiring->settings->limits_max_expression_length) {
        error_set(error, ERROR_TOO_LARGE, "\"topics\" is longer than limits.max_expression_length");
        return NULL;
    }
    struct namespaces *prefixes = api_value_read_prefixes(call, error);
    if (!prefixes)
        return NULL;
    json_t *filter = json_array();
    if (topics)
        json_array_append_new(filter, topic_part(topics, prefixes));
    if (where)
        json_array_append_new(filter,
                              prefixes_filter_part("selector", SELECTOR_DIALECT_CONSTRAINT, where, prefixes));
    if (selector)
        json_array_append_new(filter,
                              prefixes_filter_part("selector", SELECTOR_DIALECT_XPATH, selector, prefixes));
    namespaces_unref(prefixes);
    return filter;
}

struct topic_expression *filter_arguments_topics(const json_t *filter, bool strict, struct error *error)
{
    const json_t *part = json_array_get(filter, 0);
    const char *dialect = json_member_text(part, "dialect");
    const char *text = json_member_text(part, "text");
    struct namespaces *prefixes = namespaces_from_json(json_object_get(part, "namespaces"), NULL);
    struct topic_expression *topics =
        strict && text_equal(dialect, TOPIC_DIALECT_FULL_URI)
            ? topic_expression_parse_configured(text, prefixes, error)
            : topic_expression_parse(
                  &(struct topic_source){.dialect = dialect, .text = text, .namespaces = prefixes}, NULL,
                  error);

    namespaces_unref(prefixes);
    return topics;
}

struct census {
    struct topic_expression *topics;
    json_int_t count;
    enum topic_kind kind; /* of the one topic that it names */
};

static void count_topic(const char *key, enum topic_kind kind, const struct topic_rules *rules, void *context)
{
    struct census *census = context;

    (void)kind, (void)rules;
    census->count += topic_expression_matches(census->topics, key);
}

static void count_in_tree(void *context, const struct topic_tree *tree)
{
    struct census *census = context;
    const char *key = topic_expression_key(census->topics);

    if (!key) {
        topic_tree_each(tree, NULL, count_topic, census);
        return;
    }
    census->kind = topic_tree_kind(tree, key);
    census->count = census->kind != TOPIC_ABSENT;
}

static void count_topics(struct api_call *call)
{
    broker_with_topic_tree(call->broker, count_in_tree, call->state);
}

/* Each of these is a sound expression, but hardly the one that is meant. NULL if there is nothing to say. */
static json_t *point_out_slip(const struct api_call *call, const struct topic_expression *topics)
{
    const char *text = json_member_text(call->arguments, "topics");
    struct namespaces *known = prefixes_get(call->wiring->prefixes);
    int size = (int)strcspn(text, "/");
    json_t *unknown = json_object();
    json_t *notice = NULL;

    topic_expression_is_literal(topics, unknown);
    if (json_object_size(unknown))
        notice = json_sprintf("the broker does not know the prefix \"%s\"",
                              json_object_iter_key(json_object_iter(unknown)));
    else if (text[size] && text[size + 1] != '/' && namespaces_lookup_sized(known, text, (size_t)size))
        notice =
            json_sprintf("%s has no namespace; did you mean %.*s:%s?", text, size, text, text + size + 1);
    json_decref(unknown);
    namespaces_unref(known);
    return notice;
}

static bool answer_count(struct api_call *call, struct error *error)
{
    const struct census *census = call->state;

    (void)error;
    return api_reply_take(call, 200,
                          json_pack("{sI ss? so?}", "count", census->count, "kind",
                                    census->kind == TOPIC_ABSENT ? NULL : topics_kind_names[census->kind],
                                    "notice", point_out_slip(call, census->topics)));
}

static void clean_census(struct api_call *call)
{
    topic_expression_unref(((struct census *)call->state)->topics);
}

bool filter_count_topics(struct api_call *call, struct error *error)
{
    json_t *filter =
        api_argument_required(call->arguments, "topics", error) ? filter_arguments_read(call, error) : NULL;
    struct topic_expression *topics = filter ? filter_arguments_topics(filter, false, error) : NULL;

    json_decref(filter);
    if (!topics)
        return false;
    call->state = memory_new(sizeof(struct census));
    ((struct census *)call->state)->topics = topics;
    call->cleanup = clean_census;
    api_offload(call, count_topics, answer_count);
    return true;
}
