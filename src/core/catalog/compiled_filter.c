#include "core/catalog/compiled_filter.h"

#include "base/memory.h"
#include "base/text.h"
#include "core/catalog/action_filter.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_PARTS = 256
};

struct part {
    const char *dialect;
    const char *text;
    struct namespaces *namespaces;
};

static struct compiled_filter *allocate(void)
{
    struct compiled_filter *compiled = memory_new(sizeof *compiled);

    atomic_init(&compiled->references, 1);
    return compiled;
}

struct compiled_filter *compiled_filter_broken(void)
{
    struct compiled_filter *compiled = allocate();

    compiled->broken = true;
    return compiled;
}

struct compiled_filter *compiled_filter_ref(struct compiled_filter *compiled)
{
    atomic_fetch_add(&compiled->references, 1);
    return compiled;
}

void compiled_filter_unref(struct compiled_filter *compiled)
{
    if (!compiled || atomic_fetch_sub(&compiled->references, 1) != 1)
        return;
    for (size_t i = 0; i < compiled->topic_count; i++)
        topic_expression_unref(compiled->topics[i]);
    for (size_t i = 0; i < compiled->label_count; i++)
        free(compiled->labels[i].text);
    selector_unref(compiled->selector);
    selector_unref(compiled->precondition);
    free(compiled->topics);
    free(compiled->labels);
    free(compiled);
}

static bool add_topic(struct compiled_filter *compiled, const struct part *part, struct error *error)
{
    const struct topic_source source = {
        .dialect = part->dialect, .text = part->text, .namespaces = part->namespaces};
    struct topic_expression *expression = topic_expression_parse(&source, NULL, error);

    if (!expression)
        return false;
    compiled->topics =
        memory_resize(compiled->topics, compiled->topic_count + 1, sizeof(struct topic_expression *));
    compiled->topics[compiled->topic_count++] = expression;
    return true;
}

static bool conjoin(struct selector **all, const struct part *part, struct error *error)
{
    struct selector *selector = selector_compile(part->dialect, part->text, part->namespaces, error);

    if (!selector) /* a filter may have several */
        return error_prefix(error, "in \"%.60s%s\", ", part->text, strlen(part->text) > 60 ? "..." : "");
    struct selector *both = selector_both(*all, selector);
    selector_unref(selector);
    selector_unref(*all);
    *all = both;
    return true;
}

static bool add_selector(struct compiled_filter *compiled, const struct part *part, struct error *error)
{
    return conjoin(&compiled->selector, part, error);
}

static bool add_precondition(struct compiled_filter *compiled, const struct part *part, struct error *error)
{
    if (conjoin(&compiled->precondition, part, error))
        return true;
    if (error)
        error->code = ERROR_PRECONDITION;
    return false;
}

static void add_label(struct compiled_filter *compiled, enum label_kind kind, const struct part *part)
{
    compiled->labels = memory_resize(compiled->labels, compiled->label_count + 1, sizeof *compiled->labels);
    compiled->labels[compiled->label_count++] =
        (struct label){kind, text_trimmed(part->text, strlen(part->text))};
}

static const struct part_kind {
    const char *name;
    bool (*add)(struct compiled_filter *compiled, const struct part *part,
                struct error *error); /* NULL for a label */
    enum error_code failure;
    enum label_kind label;
} part_kinds[] = {
    {.name = "topic", .add = add_topic, .failure = ERROR_TOPIC_EXPRESSION},
    {.name = "selector", .add = add_selector, .failure = ERROR_SELECTOR},
    {.name = "precondition", .add = add_precondition, .failure = ERROR_PRECONDITION},
    {.name = "type", .failure = ERROR_FILTER, .label = LABEL_TYPE},
    {.name = "producer", .failure = ERROR_FILTER, .label = LABEL_PRODUCER},
    {.name = "camera", .failure = ERROR_FILTER, .label = LABEL_CAMERA},
    {.name = "action", .failure = ERROR_FILTER, .label = LABEL_ACTION},
};

static bool add_part(struct compiled_filter *compiled, const json_t *json, size_t max_length,
                     struct error *error)
{
    const char *name = json_string_value(json_object_get(json, "kind"));
    struct part part = {
        .dialect = json_string_value(json_object_get(json, "dialect")),
        .text = json_string_value(json_object_get(json, "text")),
    };
    const struct part_kind *kind = NULL;

    for (size_t i = 0; i < COUNT_OF(part_kinds); i++)
        if (text_equal(part_kinds[i].name, name))
            kind = &part_kinds[i];
    if (!kind || !part.text)
        return error_set(
            error, ERROR_FILTER,
            "each part of a filter needs a text and a kind: topic, selector, precondition, type, "
            "producer, camera or action");
    if (strlen(part.text) > max_length)
        return error_set(error, kind->failure,
                         "the %s has %zu bytes, and limits.max_expression_length allows %zu", kind->name,
                         strlen(part.text), max_length);
    if (!kind->add) {
        add_label(compiled, kind->label, &part);
        return true;
    }
    part.namespaces = namespaces_from_json(json_object_get(json, "namespaces"), error);
    bool added = part.namespaces && kind->add(compiled, &part, error);
    namespaces_unref(part.namespaces);
    return added;
}

struct compiled_filter *compiled_filter_new(const json_t *filter, size_t max_length, struct error *error)
{
    if (filter && !json_is_array(filter)) {
        error_set(error, ERROR_FILTER, "a filter is an array of parts");
        return NULL;
    }
    if (json_array_size(filter) > MOST_PARTS) {
        error_set(error, ERROR_FILTER, "a filter may have at most %d parts", MOST_PARTS);
        return NULL;
    }
    struct compiled_filter *compiled = allocate();
    for (size_t i = 0; i < json_array_size(filter); i++) {
        if (!add_part(compiled, json_array_get(filter, i), max_length, error)) {
            compiled_filter_unref(compiled);
            return NULL;
        }
    }
    return compiled;
}

bool compiled_filter_check(const struct compiled_filter *compiled, const struct topic_tree *tree,
                           const struct event_types *types, struct error *error)
{
    for (size_t i = 0; i < compiled->topic_count; i++)
        if (!topic_tree_check_subscribe(tree, compiled->topics[i], error))
            return false;
    for (size_t i = 0; i < compiled->label_count; i++) {
        const struct label *label = &compiled->labels[i];

        if (label->kind != LABEL_TYPE)
            continue;
        if (!event_types_known(types, label->text, error))
            return false;
        if (compiled->selector && !event_types_check_selector(types, label->text, compiled->selector, error))
            return false;
    }
    return true;
}

bool label_holds(const struct label *label, const struct message *message, const struct event *event,
                 const struct event_types *types)
{
    if (label->kind == LABEL_TYPE)
        return event_types_is(types, event, label->text);
    if (label->kind == LABEL_ACTION)
        return action_filter_matches(label->text, message_own_text(&message->parts, HEADER_ACTION));
    return text_equal(label->text, label->kind == LABEL_PRODUCER
                                       ? message->parts.producer
                                       : message_own_text(&message->parts, HEADER_CAMERA));
}
