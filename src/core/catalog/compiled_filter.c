#include "core/catalog/compiled_filter.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/catalog/action_filter.h"
#include "filter/meter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_PARTS = 256,
    USUAL_SIZE = 16 * 1024
};

enum part_member {
    PART_KIND,
    PART_TEXT,
    PART_DIALECT,
    PART_NAMESPACES,
    PART_VALUE,
    PART_MEMBERS
};

struct part {
    char *dialect;
    char *text;
    struct namespaces *namespaces;
    int64_t value;
};

static struct compiled_filter *allocate(size_t topic_count)
{
    struct compiled_filter *compiled =
        memory_new(sizeof *compiled + topic_count * sizeof(struct topic_expression *));

    atomic_init(&compiled->references, 1);
    return compiled;
}

struct compiled_filter *compiled_filter_broken(void)
{
    struct compiled_filter *compiled = allocate(0);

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
    for (size_t i = 0; i < compiled->mapping_count; i++)
        selector_unref(compiled->mappings[i].selector);
    free(compiled->mappings);
    selector_unref(compiled->selector);
    selector_unref(compiled->precondition);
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
    compiled->topics[compiled->topic_count++] = expression;
    compiled->has_query |= topic_expression_is_query(expression);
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

static bool add_mapping(struct compiled_filter *compiled, const struct part *part, bool is_lifetime,
                        struct error *error)
{
    struct selector *selector = NULL;

    if (!conjoin(&selector, part, error))
        return false;
    compiled->mappings =
        memory_resize(compiled->mappings, compiled->mapping_count + 1, sizeof *compiled->mappings);
    compiled->mappings[compiled->mapping_count++] = (struct mapping){selector, is_lifetime, part->value};
    return true;
}

static bool add_priority(struct compiled_filter *compiled, const struct part *part, struct error *error)
{
    return add_mapping(compiled, part, false, error);
}

static bool add_lifetime(struct compiled_filter *compiled, const struct part *part, struct error *error)
{
    return add_mapping(compiled, part, true, error);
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
    bool is_joined; /* from expressions that were each within the limit on length */
} part_kinds[] = {
    {.name = "topic", .add = add_topic, .failure = ERROR_TOPIC_EXPRESSION},
    {.name = "selector", .add = add_selector, .failure = ERROR_SELECTOR},
    {.name = "precondition", .add = add_precondition, .failure = ERROR_PRECONDITION},
    {.name = "constraints", .add = add_selector, .failure = ERROR_SELECTOR, .is_joined = true},
    {.name = "priority", .add = add_priority, .failure = ERROR_SELECTOR, .is_joined = true},
    {.name = "lifetime", .add = add_lifetime, .failure = ERROR_SELECTOR, .is_joined = true},
    {.name = "type", .failure = ERROR_FILTER, .label = LABEL_TYPE},
    {.name = "producer", .failure = ERROR_FILTER, .label = LABEL_PRODUCER},
    {.name = "camera", .failure = ERROR_FILTER, .label = LABEL_CAMERA},
    {.name = "changes", .failure = ERROR_FILTER, .label = LABEL_CHANGES},
    {.name = "not_from", .failure = ERROR_FILTER, .label = LABEL_NOT_FROM},
    {.name = "action", .failure = ERROR_FILTER, .label = LABEL_ACTION},
};

static const struct part_kind *find_kind(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(part_kinds); i++)
        if (span_says(name, part_kinds[i].name))
            return &part_kinds[i];
    return NULL;
}

/* As namespaces_from_json(). */
static struct namespaces *read_namespaces(struct span object, struct error *error)
{
    struct namespace_binding *bindings = NULL;
    size_t count = 0;
    size_t capacity = 0;
    bool good =
        span_kind(object) == SPAN_ABSENT || span_kind(object) == SPAN_NULL ||
        span_kind(object) == SPAN_OBJECT ||
        error_set(error, ERROR_INVALID, "namespaces must be an object such as {\"m\": \"urn:example\"}");

    for (struct span prefix, uri = {0}; good && span_next(object, &prefix, &uri); count++) {
        bindings = memory_reserve(bindings, &capacity, count + 1, sizeof *bindings);
        bindings[count] = (struct namespace_binding){span_text(prefix), span_text(uri)};
        good = bindings[count].uri
                   ? namespaces_check_binding(bindings[count].prefix, bindings[count].uri, error)
                   : error_set(error, ERROR_INVALID, "the namespace of prefix \"%s\" must be a string",
                               bindings[count].prefix);
    }
    struct namespaces *namespaces = good ? namespaces_new(bindings, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        free((char *)bindings[i].prefix);
        free((char *)bindings[i].uri);
    }
    free(bindings);
    return namespaces;
}

/* A compiled name holds its namespace, so a short text can stand for much more. */
static size_t spelt_size(const struct part *part)
{
    size_t size = strlen(part->text);

    for (const char *name = part->text; *name; name += *name != '\0') {
        name += strspn(name, "-.0123456789");
        size_t length = strcspn(name, " \t\r\n:/|()[]@,=!<>+*'\"");
        const char *uri =
            name[length] == ':' ? namespaces_lookup_sized(part->namespaces, name, length) : NULL;

        size += uri ? strlen(uri) : 0;
        name += length;
    }
    return size;
}

static bool check_limits(const struct compiled_filter *compiled, const struct part_kind *kind,
                         const struct part *part, const struct settings *limits, struct error *error)
{
    if (!kind->is_joined && (int64_t)strlen(part->text) > limits->limits_max_expression_length)
        return error_set(error, kind->failure,
                         "the %s has %zu bytes, and limits.max_expression_length allows %" PRId64, kind->name,
                         strlen(part->text), limits->limits_max_expression_length);
    return compiled->size <= limits->limits_max_filter_size ||
           error_set(error, kind->failure,
                     "the filter has at least %" PRIu32 " bytes, counting each prefix as its namespace, and "
                     "limits.max_filter_size allows %" PRId64,
                     compiled->size, limits->limits_max_filter_size);
}

static bool add_part(struct compiled_filter *compiled, const struct span *members,
                     const struct settings *limits, struct error *error)
{
    const struct part_kind *kind = find_kind(members[PART_KIND]);

    if (!kind || span_kind(members[PART_TEXT]) != SPAN_STRING)
        return error_set(
            error, ERROR_FILTER,
            "each part of a filter needs a text and a kind: topic, selector, precondition, type, "
            "producer, camera, changes or action");
    struct part part = {.namespaces = kind->add ? read_namespaces(members[PART_NAMESPACES], error) : NULL};
    if (kind->add && !part.namespaces)
        return false;
    part.dialect = span_text(members[PART_DIALECT]);
    part.text = span_text(members[PART_TEXT]);
    part.value = span_integer(members[PART_VALUE]);
    uint64_t size = (uint64_t)compiled->size + spelt_size(&part) + members[PART_NAMESPACES].size;
    compiled->size = (uint32_t)MIN(size, UINT32_MAX);

    bool added = !limits || check_limits(compiled, kind, &part, limits, error);
    if (added && kind->add)
        added = kind->add(compiled, &part, error);
    else if (added)
        add_label(compiled, kind->label, &part);
    namespaces_unref(part.namespaces);
    free(part.dialect);
    free(part.text);
    return added;
}

struct compiled_filter *compiled_filter_read(struct span filter, const struct settings *limits,
                                             struct error *error)
{
    static const char *const names[PART_MEMBERS] = {"kind", "text", "dialect", "namespaces", "value"};
    struct span parts[MOST_PARTS][PART_MEMBERS];
    size_t count = 0;
    size_t topic_count = 0;

    if (span_kind(filter) != SPAN_ABSENT && span_kind(filter) != SPAN_ARRAY) {
        error_set(error, ERROR_FILTER, "a filter is an array of parts");
        return NULL;
    }
    for (struct span part = {0}; span_next(filter, NULL, &part); count++) {
        if (count == MOST_PARTS) {
            error_set(error, ERROR_FILTER, "a filter may have at most %d parts", MOST_PARTS);
            return NULL;
        }
        span_members(part, names, PART_MEMBERS, parts[count]);
        topic_count += span_says(parts[count][PART_KIND], "topic");
    }
    struct compiled_filter *compiled = allocate(topic_count);
    for (size_t i = 0; i < count; i++) {
        if (!add_part(compiled, parts[i], limits, error)) {
            compiled_filter_unref(compiled);
            return NULL;
        }
    }
    return compiled;
}

struct compiled_filter *compiled_filter_new(const json_t *filter, const struct settings *limits,
                                            struct error *error)
{
    char *text = filter ? json_dumps(filter, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    struct compiled_filter *compiled = NULL;

    if (filter && !text)
        error_set(error, ERROR_FILTER, "the filter is not UTF-8");
    else
        compiled = compiled_filter_read((struct span){text, text ? strlen(text) : 0}, limits, error);
    free(text);
    return compiled;
}

bool compiled_filter_find_literal_topics(const struct compiled_filter *compiled, json_t *prefixes)
{
    bool found = false;

    for (size_t i = 0; i < compiled->topic_count; i++)
        found |= topic_expression_is_literal(compiled->topics[i], prefixes);
    return found;
}

int64_t compiled_filter_charge(const struct compiled_filter *compiled)
{
    return compiled->size > USUAL_SIZE ? (int64_t)compiled->size - USUAL_SIZE : 0;
}

bool compiled_filter_can_take(const struct compiled_filter *compiled, const char *topic)
{
    return !compiled->broken &&
           (compiled->topic_count ? topic != NULL : !topic || !topic_key_is_system(topic));
}

void event_init_message(struct event *event, const struct message *message, int64_t now,
                        struct metrics *metrics)
{
    event_init(event, message->parts.payload, message->parts.payload_size, now);
    event->metrics = metrics;
    event->headers = message->parts.headers;
    event->header_count = message->parts.header_count;
}

bool compiled_filter_labels_hold(const struct compiled_filter *compiled, const struct message *message,
                                 const struct event *event, const struct event_types *types)
{
    for (size_t i = 0; i < compiled->label_count; i++)
        if (!label_holds(&compiled->labels[i], message, event, types))
            return false;
    return true;
}

bool compiled_filter_map(const struct compiled_filter *compiled, struct evaluator *evaluator,
                         const struct message *message, struct event *event, enum budget budget,
                         const struct settings *settings, struct queue_terms *terms)
{
    const struct mapping *priority = NULL;
    const struct mapping *lifetime = NULL;
    int64_t start = budget == BUDGET_POOL ? meter_thread_time() : 0;
    enum filter_result result = FILTER_FALSE;

    for (size_t i = 0; i < compiled->mapping_count && result != FILTER_OVERRAN; i++) {
        const struct mapping *mapping = &compiled->mappings[i];
        const struct mapping **first = mapping->is_lifetime ? &lifetime : &priority;

        if (*first)
            continue;
        bool is_late = budget == BUDGET_POOL &&
                       (meter_thread_time() - start) / 1000000 >= settings->limits_max_filter_time;
        result = is_late ? FILTER_OVERRAN : selector_evaluate(mapping->selector, evaluator, event, budget);
        if (result == FILTER_TRUE)
            *first = mapping;
    }
    *terms =
        (struct queue_terms){message->expires, (int16_t)(priority ? priority->value : message->priority)};
    if (lifetime)
        terms->expires =
            lifetime->value ? MAX(message->starts, message->published) + lifetime->value : TIME_NEVER;
    return result != FILTER_OVERRAN;
}

struct message *queue_terms_apply(struct queue_terms terms, struct message *message, struct message **mapped)
{
    if (!*mapped || (*mapped)->priority != terms.priority || (*mapped)->expires != terms.expires) {
        message_unref(*mapped);
        *mapped = message_with_terms(message, terms.priority, terms.expires);
    }
    return *mapped;
}

bool compiled_filter_check(const struct compiled_filter *compiled, const struct topic_tree *tree,
                           const struct event_types *types, struct error *error)
{
    for (size_t i = 0; i < compiled->topic_count; i++)
        if (!topic_expression_is_query(compiled->topics[i]) &&
            !topic_tree_check_subscribe(tree, compiled->topics[i], error))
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

static bool has_origin(const struct message_parts *parts, const char *origin)
{
    for (const struct message_header *header = parts->headers;
         header && header < parts->headers + parts->header_count; header++)
        if (header->own && text_equal(header->name, HEADER_ORIGIN) && text_equal(header->value, origin))
            return true;
    return false;
}

/* `names` has one on each line. With none, any camera will do. */
static bool lists_camera(const char *names, const char *camera)
{
    if (!camera || !*names)
        return camera != NULL;
    for (size_t size; (size = strcspn(names, "\n")); names += size + (names[size] != 0))
        if (strncmp(names, camera, size) == 0 && !camera[size])
            return true;
    return false;
}

bool label_holds(const struct label *label, const struct message *message, const struct event *event,
                 const struct event_types *types)
{
    if (label->kind == LABEL_TYPE)
        return event_types_is(types, event, label->text);
    if (label->kind == LABEL_CHANGES)
        return !message_own_text(&message->parts, HEADER_NO_CHANGE);
    if (label->kind == LABEL_NOT_FROM)
        return !has_origin(&message->parts, label->text);
    if (label->kind == LABEL_ACTION)
        return action_filter_matches(label->text, message_own_text(&message->parts, HEADER_ACTION));
    if (label->kind == LABEL_CAMERA)
        return lists_camera(label->text, message_own_text(&message->parts, HEADER_CAMERA));
    return text_equal(label->text, message->parts.producer);
}
