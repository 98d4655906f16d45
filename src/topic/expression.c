#include "topic/expression.h"

#include "base/memory.h"
#include "base/text.h"
#include "topic/compiled.h"
#include "topic/grammar.h"
#include "topic/spelling.h"
#include "topic/tree.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct topic_expression *expression_new_take(struct path_list *list, struct query *query)
{
    path_list_normalize(list);
    size_t size = 1;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(list->paths[i]) + 1;

    struct topic_expression *expression = memory_new(FLEXIBLE_SIZE(struct topic_expression, paths, size));
    atomic_init(&expression->references, 1);
    char *end = expression->paths;
    for (size_t i = 0; i < list->count; i++)
        end = stpcpy(i > 0 ? stpcpy(end, "|") : end, list->paths[i]);

    expression->query = query;
    if (query) {
        expression->canonical =
            text_format("%s%s%s", expression->paths, list->count ? "|" : "", query_canonical(query));
    } else if (list->count == 1) {
        struct path path;
        path_split(&path, expression->paths);
        expression->is_key = path_concrete_count(&path) == path.count;
    }
    return expression;
}

static struct topic_expression *compile(const struct topic_source *source, enum topic_dialect dialect,
                                        const char **leniency, struct error *error)
{
    struct path_list list = {0};
    struct topic_expression *expression = NULL;
    if (grammar_read(&list, source, dialect, leniency, error)) {
        expression = expression_new_take(&list, NULL);
    } else if (dialect == TOPIC_XPATH && *source->text) {
        path_list_fini(&list);
        struct namespaces *bindings = grammar_bindings(source, leniency);
        struct query *query = query_new(source->text, bindings, error);
        namespaces_unref(bindings);
        expression = query ? expression_new_take(&list, query) : NULL;
    }
    path_list_fini(&list);
    return expression;
}

struct topic_expression *topic_expression_parse(const struct topic_source *source, const char **leniency,
                                                struct error *error)
{
    enum topic_dialect dialect;
    if (!topic_dialect_of(source, &dialect, leniency, error))
        return NULL;
    char *text = text_trimmed(source->text, strlen(source->text));
    struct topic_source trimmed = *source;
    trimmed.text = text;
    struct topic_expression *expression = compile(&trimmed, dialect, leniency, error);
    free(text);
    return expression;
}

struct topic_expression *
topic_expression_parse_configured(const char *text, const struct namespaces *namespaces, struct error *error)
{
    struct buffer tight = {0};

    for (const char *at = text; *at;) {
        size_t size = strcspn(at, "|");
        char *path = text_trimmed(at, size);

        buffer_printf(&tight, "%s%s", path, at[size] ? "|" : "");
        free(path);
        at += size + (at[size] == '|');
    }

    struct topic_source source = {.dialect = TOPIC_DIALECT_FULL_URI,
                                  .text = buffer_text(&tight),
                                  .namespaces = namespaces,
                                  .strict = true};
    struct topic_expression *expression = topic_expression_parse(&source, NULL, error);

    /* An operator's expression stands in no element. */
    char *advice = !expression && error ? strstr(error->text, "; add xmlns:") : NULL;
    if (advice)
        text_copy(advice, sizeof error->text - (size_t)(advice - error->text), "; add it to [namespaces]");
    buffer_fini(&tight);
    return expression;
}

struct topic_expression *topic_expression_ref(const struct topic_expression *expression)
{
    struct topic_expression *shared = (struct topic_expression *)expression;
    if (shared)
        atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void topic_expression_unref(struct topic_expression *expression)
{
    if (!expression || atomic_fetch_sub_explicit(&expression->references, 1, memory_order_acq_rel) > 1)
        return;
    query_unref(expression->query);
    free(expression->canonical);
    free(expression);
}

const char *topic_expression_canonical(const struct topic_expression *expression)
{
    return expression->canonical ? expression->canonical : expression->paths;
}

const char *topic_expression_key(const struct topic_expression *expression)
{
    return expression->is_key ? expression->paths : NULL;
}

size_t topic_expression_path_count(const struct topic_expression *expression)
{
    struct path path;
    size_t count = 0;
    for (const char *next = expression_first_path(expression); next; next = path_split(&path, next))
        count++;
    return count;
}

struct topic_expression *topic_expression_path(const struct topic_expression *expression, size_t number)
{
    struct path path;
    const char *next = path_split(&path, expression->paths);
    for (; number > 0; number--) {
        assert(next);
        next = path_split(&path, next);
    }
    struct path_list list = {0};
    path_list_add(&list, &path);
    struct topic_expression *member = expression_new_take(&list, NULL);
    path_list_fini(&list);
    return member;
}

bool expression_paths_match(const struct topic_expression *expression, const struct path *key)
{
    struct path path;
    for (const char *next = expression_first_path(expression); next;) {
        next = path_split(&path, next);
        if (path_matches(&path, key))
            return true;
    }
    return false;
}

bool topic_expression_matches(const struct topic_expression *expression, const char *key)
{
    return topic_tree_selects(NULL, expression, key);
}

bool topic_expression_overlaps(const struct topic_expression *left, const struct topic_expression *right)
{
    if (left->query || right->query)
        return true;
    struct path left_path;
    struct path right_path;
    for (const char *next_left = expression_first_path(left); next_left;) {
        next_left = path_split(&left_path, next_left);
        for (const char *next_right = expression_first_path(right); next_right;) {
            next_right = path_split(&right_path, next_right);
            if (path_overlaps(&left_path, &right_path))
                return true;
        }
    }
    return false;
}

bool topic_expression_is_within(const struct topic_expression *expression, const char *key)
{
    /* An alias of nothing does not end with a topic that it never named. */
    if (expression->query || !expression_first_path(expression))
        return false;
    size_t size = strlen(key);
    struct path path;
    for (const char *text = expression->paths; text; text = path_split(&path, text))
        if (strncmp(text, key, size) != 0 || (text[size] && text[size] != '/' && text[size] != '|'))
            return false;
    return true;
}

enum topic_dialect topic_expression_spell(const struct topic_expression *expression,
                                          const struct namespaces *preferred, struct topic_spelling *spelling)
{
    if (expression->query) {
        spelling->text = text_duplicate(query_text(expression->query));
        spelling->namespaces = namespaces_ref(query_namespaces(expression->query));
        return TOPIC_XPATH;
    }
    spelling_of_paths(spelling, expression->paths, preferred);
    if (expression->is_key)
        return topic_key_is_simple(expression->paths) ? TOPIC_SIMPLE : TOPIC_CONCRETE;
    return TOPIC_FULL;
}

bool topic_expression_is_literal(const struct topic_expression *expression, json_t *prefixes)
{
    const char *next =
        topic_expression_path_count(expression) ? topic_expression_canonical(expression) : NULL;
    bool literal = false;
    struct path path;

    while (next) {
        next = path_split(&path, next);
        for (const struct topic_step *step = path.steps; step < path.steps + path.count; step++) {
            if (step_is_qname(step))
                continue;
            literal = true;
            if (prefixes && step->qualifier_size)
                json_object_setn_new(prefixes, step->text, step->qualifier_size - 1, json_null());
        }
    }
    return literal;
}

bool topic_expression_is_query(const struct topic_expression *expression)
{
    return expression->query != NULL;
}

bool topic_expression_names_system(const struct topic_expression *query)
{
    return query_names_system(query->query);
}
