#include "core/catalog/compiled_filter.h"

#include "base/memory.h"
#include "base/text.h"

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

static struct criteria *criteria_new(void)
{
    struct criteria *criteria = memory_new(sizeof *criteria);

    atomic_init(&criteria->references, 1);
    return criteria;
}

struct criteria *criteria_broken(void)
{
    struct criteria *criteria = criteria_new();

    criteria->broken = true;
    return criteria;
}

struct criteria *criteria_ref(struct criteria *criteria)
{
    atomic_fetch_add(&criteria->references, 1);
    return criteria;
}

void criteria_unref(struct criteria *criteria)
{
    if (!criteria || atomic_fetch_sub(&criteria->references, 1) != 1)
        return;
    for (size_t i = 0; i < criteria->topic_count; i++)
        topic_expression_unref(criteria->topics[i]);
    for (size_t i = 0; i < criteria->label_count; i++)
        free(criteria->labels[i].text);
    selector_unref(criteria->selector);
    selector_unref(criteria->precondition);
    free(criteria->topics);
    free(criteria->labels);
    free(criteria);
}

static bool add_topic(struct criteria *criteria, const struct part *part, struct error *error)
{
    const struct topic_source source = {
        .dialect = part->dialect, .text = part->text, .namespaces = part->namespaces};
    struct topic_expression *expression = topic_expression_parse(&source, NULL, error);

    if (!expression)
        return false;
    criteria->topics =
        memory_resize(criteria->topics, criteria->topic_count + 1, sizeof(struct topic_expression *));
    criteria->topics[criteria->topic_count++] = expression;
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

static bool add_selector(struct criteria *criteria, const struct part *part, struct error *error)
{
    return conjoin(&criteria->selector, part, error);
}

static bool add_precondition(struct criteria *criteria, const struct part *part, struct error *error)
{
    if (conjoin(&criteria->precondition, part, error))
        return true;
    if (error)
        error->code = ERROR_PRECONDITION;
    return false;
}

static void add_label(struct criteria *criteria, enum label_kind kind, const struct part *part)
{
    criteria->labels = memory_resize(criteria->labels, criteria->label_count + 1, sizeof *criteria->labels);
    criteria->labels[criteria->label_count++] =
        (struct label){kind, text_trimmed(part->text, strlen(part->text))};
}

static const struct part_kind {
    const char *name;
    bool (*add)(struct criteria *criteria, const struct part *part,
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
};

static bool add_part(struct criteria *criteria, const json_t *json, size_t max_length, struct error *error)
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
            "producer or camera");
    if (strlen(part.text) > max_length)
        return error_set(error, kind->failure,
                         "the %s has %zu bytes, and limits.max_expression_length allows %zu", kind->name,
                         strlen(part.text), max_length);
    if (!kind->add) {
        add_label(criteria, kind->label, &part);
        return true;
    }
    part.namespaces = namespaces_from_json(json_object_get(json, "namespaces"), error);
    bool added = part.namespaces && kind->add(criteria, &part, error);
    namespaces_unref(part.namespaces);
    return added;
}

struct criteria *criteria_compile(const json_t *filter, size_t max_length, struct error *error)
{
    if (filter && !json_is_array(filter)) {
        error_set(error, ERROR_FILTER, "a filter is an array of parts");
        return NULL;
    }
    if (json_array_size(filter) > MOST_PARTS) {
        error_set(error, ERROR_FILTER, "a filter may have at most %d parts", MOST_PARTS);
        return NULL;
    }
    struct criteria *criteria = criteria_new();
    for (size_t i = 0; i < json_array_size(filter); i++) {
        if (!add_part(criteria, json_array_get(filter, i), max_length, error)) {
            criteria_unref(criteria);
            return NULL;
        }
    }
    return criteria;
}

bool criteria_check(const struct criteria *criteria, const struct topic_tree *tree,
                    const struct event_types *types, struct error *error)
{
    for (size_t i = 0; i < criteria->topic_count; i++)
        if (!topic_tree_check_subscribe(tree, criteria->topics[i], error))
            return false;
    for (size_t i = 0; i < criteria->label_count; i++) {
        const struct label *label = &criteria->labels[i];

        if (label->kind != LABEL_TYPE)
            continue;
        if (!event_types_known(types, label->text, error))
            return false;
        if (criteria->selector && !event_types_check_selector(types, label->text, criteria->selector, error))
            return false;
    }
    return true;
}

bool label_holds(const struct label *label, const struct message *message, const struct event *event,
                 const struct event_types *types)
{
    if (label->kind == LABEL_TYPE)
        return event_types_is(types, event, label->text);
    return text_equal(label->text,
                      label->kind == LABEL_PRODUCER ? message->parts.producer : message->parts.camera);
}
