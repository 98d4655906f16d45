#include "core/catalog/topic_definitions.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>

struct loading {
    struct vocabulary *vocabulary;
    struct error *error;
    bool failed;
};

static bool set_quality(const char *name, const char *value, void *qos, struct error *error)
{
    return message_qos_set(qos, name, value, error);
}

static bool read_topic_quality(const struct topic_quality *quality, struct policy *policy,
                               struct error *error)
{
    struct message_qos qos = {0};
    bool good = quality->of_subscriptions ? policy_set(policy, quality->name, quality->value, error)
                                          : message_qos_set(&qos, quality->name, quality->value, error);

    return good || error_prefix(error, "%s: ", quality->place);
}

static void read_topic_qualities(const char *key, enum topic_kind kind, const struct topic_rules *rules,
                                 void *context)
{
    struct loading *loading = context;
    struct vocabulary *vocabulary = loading->vocabulary;
    struct policy policy = {0};

    (void)kind;
    for (size_t i = 0; rules && i < rules->quality_count && !loading->failed; i++)
        loading->failed = !read_topic_quality(&rules->qualities[i], &policy, loading->error);
    if (!policy.given)
        return;
    vocabulary->policies =
        memory_resize(vocabulary->policies, vocabulary->policy_count + 1, sizeof *vocabulary->policies);
    vocabulary->policies[vocabulary->policy_count++] = (struct topic_policy){text_duplicate(key), policy};
}

static bool compile_patterns(struct vocabulary *vocabulary, struct error *error)
{
    size_t count = topic_tree_pattern_count(vocabulary->tree);

    vocabulary->patterns = memory_array(count, sizeof(struct selector *));
    while (vocabulary->pattern_count < count) {
        const struct topic_pattern *pattern = topic_tree_pattern(vocabulary->tree, vocabulary->pattern_count);
        struct selector *selector =
            selector_compile(pattern->dialect, pattern->text, pattern->namespaces, error);

        if (!selector)
            return error_prefix(error, "%s: MessagePattern: ", pattern->place);
        vocabulary->patterns[vocabulary->pattern_count++] = selector;
    }
    return true;
}

static bool load(struct vocabulary *vocabulary, const struct settings *settings, struct error *error)
{
    struct loading loading = {.vocabulary = vocabulary, .error = error};
    struct message_qos scratch = {0};

    vocabulary->tree = topic_tree_load(settings->topics_folder, settings->topics_fixed, error);
    if (!vocabulary->tree || !compile_patterns(vocabulary, error))
        return false;
    topic_tree_each(vocabulary->tree, NULL, read_topic_qualities, &loading);
    if (loading.failed)
        return false;
    vocabulary->types = event_types_load(settings->topics_folder, error);
    return vocabulary->types && event_types_check_qualities(vocabulary->types, set_quality, &scratch, error);
}

struct vocabulary *vocabulary_load(const struct settings *settings, struct error *error)
{
    struct vocabulary *vocabulary = memory_new(sizeof *vocabulary);

    if (load(vocabulary, settings, error))
        return vocabulary;
    vocabulary_free(vocabulary);
    return NULL;
}

void vocabulary_free(struct vocabulary *vocabulary)
{
    if (!vocabulary)
        return;
    for (size_t i = 0; i < vocabulary->pattern_count; i++)
        selector_unref(vocabulary->patterns[i]);
    for (size_t i = 0; i < vocabulary->policy_count; i++)
        free(vocabulary->policies[i].topic);
    free(vocabulary->patterns);
    free(vocabulary->policies);
    event_types_unref(vocabulary->types);
    topic_tree_free(vocabulary->tree);
    free(vocabulary);
}

static bool check_root(const struct topic_rules *rules, struct event *event, struct error *error)
{
    const xmlNode *root = event_root(event);
    const char *uri = root && root->ns ? (const char *)root->ns->href : "";
    const char *name = root ? (const char *)root->name : "";
    struct buffer allowed = {0};

    for (size_t i = 0; i < rules->message_type_count; i++)
        if (text_equal(rules->message_types[i].uri, uri) && text_equal(rules->message_types[i].name, name))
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

bool vocabulary_check_payload(const struct vocabulary *vocabulary, const struct topic_rules *rules,
                              struct evaluator *evaluator, struct event *event, struct error *error)
{
    if (!rules)
        return true;
    if (rules->message_type_count && !check_root(rules, event, error))
        return false;
    if (rules->require_valid && !event_types_validate(vocabulary->types, event, error))
        return false;
    /* The pattern is the operator's own, and the answer is needed now, so it gets the large budget. */
    if (rules->pattern && selector_evaluate(vocabulary->patterns[rules->pattern->number], evaluator, event,
                                            BUDGET_POOL) != VERDICT_TRUE)
        return error_set(error, ERROR_PAYLOAD, "the payload does not satisfy the topic's MessagePattern: %s",
                         rules->pattern->text);
    return true;
}

bool vocabulary_fill_qos(const struct vocabulary *vocabulary, const struct topic_rules *rules,
                         struct event *event, struct message_qos *qos, struct error *error)
{
    struct message_qos own = {0};
    struct message_qos of_type = {0};
    struct message_qos of_topic = {0};

    if (!structured_event_qualities(event, set_quality, &own, error) ||
        !event_types_qualities(vocabulary->types, event, set_quality, &of_type, error))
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

const struct policy *vocabulary_policy(const struct vocabulary *vocabulary,
                                       const struct topic_expression *expression)
{
    for (size_t i = vocabulary->policy_count; i-- > 0;)
        if (topic_expression_is_within(expression, vocabulary->policies[i].topic))
            return &vocabulary->policies[i].policy;
    return NULL;
}
