#include "core/catalog/topic_definitions.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>

struct loading {
    struct topic_definitions *definitions;
    struct error *error;
    bool failed;
};

static bool set_quality(const char *name, const char *value, void *qos, struct error *error)
{
    return message_qos_set(qos, name, value, error);
}

static bool read_topic_quality(const struct topic_quality *quality, struct qos_policy *policy,
                               struct error *error)
{
    struct message_qos qos = {0};
    bool good = quality->of_subscriptions ? qos_policy_set(policy, quality->name, quality->value, error)
                                          : message_qos_set(&qos, quality->name, quality->value, error);

    if (good && policy->start_from[0])
        good = error_set(error, ERROR_POLICY_UNSUPPORTED,
                         "StartFrom is for a subscriber to ask, and cannot be a default");
    return good || error_prefix(error, "%s: ", quality->place);
}

static void read_topic_qualities(const char *key, enum topic_kind kind, const struct topic_rules *rules,
                                 void *context)
{
    struct loading *loading = context;
    struct topic_definitions *definitions = loading->definitions;
    struct qos_policy policy = {0};

    (void)kind;
    for (size_t i = 0; rules && i < rules->quality_count && !loading->failed; i++)
        loading->failed = !read_topic_quality(&rules->qualities[i], &policy, loading->error);
    if (!policy.given)
        return;
    definitions->policies =
        memory_resize(definitions->policies, definitions->policy_count + 1, sizeof *definitions->policies);
    definitions->policies[definitions->policy_count++] = (struct topic_policy){text_duplicate(key), policy};
}

static bool compile_patterns(struct topic_definitions *definitions, struct error *error)
{
    size_t count = topic_tree_pattern_count(definitions->tree);

    definitions->patterns = memory_array(count, sizeof(struct selector *));
    while (definitions->pattern_count < count) {
        const struct topic_pattern *pattern =
            topic_tree_pattern(definitions->tree, definitions->pattern_count);
        struct selector *selector =
            selector_compile(pattern->dialect, pattern->text, pattern->namespaces, error);

        if (!selector)
            return error_prefix(error, "%s: MessagePattern: ", pattern->place);
        definitions->patterns[definitions->pattern_count++] = selector;
    }
    return true;
}

static bool load(struct topic_definitions *definitions, const struct settings *settings, struct error *error)
{
    struct loading loading = {.definitions = definitions, .error = error};
    struct message_qos scratch = {0};

    definitions->tree = topic_tree_load(settings->topics_folder, settings->topics_fixed, error);
    if (!definitions->tree || !compile_patterns(definitions, error))
        return false;
    topic_tree_each(definitions->tree, NULL, read_topic_qualities, &loading);
    if (loading.failed)
        return false;
    definitions->types = event_types_load(settings->topics_folder, error);
    return definitions->types &&
           event_types_check_qualities(definitions->types, set_quality, &scratch, error);
}

struct topic_definitions *topic_definitions_load(const struct settings *settings, struct error *error)
{
    struct topic_definitions *definitions = memory_new(sizeof *definitions);

    atomic_init(&definitions->references, 1);
    if (load(definitions, settings, error))
        return definitions;
    topic_definitions_free(definitions);
    return NULL;
}

struct topic_definitions *topic_definitions_ref(struct topic_definitions *definitions)
{
    atomic_fetch_add(&definitions->references, 1);
    return definitions;
}

void topic_definitions_free(struct topic_definitions *definitions)
{
    if (!definitions || atomic_fetch_sub(&definitions->references, 1) != 1)
        return;
    for (size_t i = 0; i < definitions->pattern_count; i++)
        selector_unref(definitions->patterns[i]);
    for (size_t i = 0; i < definitions->policy_count; i++)
        free(definitions->policies[i].topic);
    free(definitions->patterns);
    free(definitions->policies);
    event_types_free(definitions->types);
    topic_tree_free(definitions->tree);
    free(definitions);
}

static bool is_of_type(const struct event_types *types, const struct event *event, const struct qname *type)
{
    char *name = text_format("{%s}%s", type->uri, type->name);
    bool is = event_types_is(types, event, name);

    free(name);
    return is;
}

static bool check_root(const struct event_types *types, const struct topic_rules *rules, struct event *event,
                       struct error *error)
{
    const xmlNode *root = event_root(event);
    const char *uri = root && root->ns ? (const char *)root->ns->href : "";
    const char *name = root ? (const char *)root->name : "";
    struct buffer allowed = {0};

    for (size_t i = 0; i < rules->message_type_count; i++)
        if (text_equal(rules->message_types[i].uri, uri) && text_equal(rules->message_types[i].name, name))
            return true;
    for (size_t i = 0; i < rules->message_type_count; i++)
        if (is_of_type(types, event, &rules->message_types[i]))
            return true;
    for (size_t i = 0; i < rules->message_type_count; i++)
        buffer_printf(&allowed, "%s{%s}%s", i ? " or " : "", rules->message_types[i].uri,
                      rules->message_types[i].name);
    error_set(error, ERROR_PAYLOAD,
              "the payload is {%.100s}%.100s, and the topic's messageTypes allow only %s", uri, name,
              buffer_text(&allowed));
    buffer_fini(&allowed);
    return false;
}

bool topic_definitions_check_payload(const struct topic_definitions *definitions,
                                     const struct topic_rules *rules, struct evaluator *evaluator,
                                     struct event *event, struct error *error)
{
    if (!rules)
        return true;
    if (rules->message_type_count && !check_root(definitions->types, rules, event, error))
        return false;
    if (rules->require_valid && !event_types_validate(definitions->types, event, error))
        return false;
    /* The pattern is the operator's own, and the answer is needed now, so it gets the large budget. */
    if (rules->pattern && selector_evaluate(definitions->patterns[rules->pattern->number], evaluator, event,
                                            BUDGET_POOL) != FILTER_TRUE)
        return error_set(error, ERROR_PAYLOAD, "the payload does not satisfy the topic's MessagePattern: %s",
                         rules->pattern->text);
    return true;
}

bool topic_definitions_fill_qos(const struct topic_definitions *definitions, const struct topic_rules *rules,
                                struct event *event, struct message_qos *qos, struct error *error)
{
    struct message_qos own = {0};
    struct message_qos of_type = {0};
    struct message_qos of_topic = {0};

    if (!structured_event_qualities(event, set_quality, &own, error) ||
        !event_types_qualities(definitions->types, event, set_quality, &of_type, error))
        return false;
    for (size_t i = 0; rules && i < rules->quality_count; i++)
        if (!rules->qualities[i].of_subscriptions)
            message_qos_set(&of_topic, rules->qualities[i].name, rules->qualities[i].value, NULL);

    /* The variable header speaks of one message, and the Delivery header of a whole batch. */
    message_qos_inherit(&own, qos);
    message_qos_inherit(&own, &of_type);
    message_qos_inherit(&own, &of_topic);
    *qos = own;
    return true;
}

const struct qos_policy *topic_definitions_policy(const struct topic_definitions *definitions,
                                                  const struct topic_expression *expression)
{
    for (size_t i = definitions->policy_count; i-- > 0;)
        if (topic_expression_is_within(expression, definitions->policies[i].topic))
            return &definitions->policies[i].policy;
    return NULL;
}
