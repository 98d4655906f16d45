#include "bayeux/filter.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/field.h"
#include "filter/selector.h"

#include <stdlib.h>

enum {
    MOST_NAMESPACE_BYTES = 64 * 1024
};

static json_t *make_part(const char *kind, const char *dialect, const char *text,
                         const struct namespaces *namespaces)
{
    return json_pack("{ss ss* ss so}", "kind", kind, "dialect", dialect, "text", text, "namespaces",
                     namespaces_to_json(namespaces));
}

/* The client's bindings over the broker's, over "fn" for JSON as XML. */
static struct namespaces *read_scope(struct span ext, const struct namespaces *prefixes, struct error *error)
{
    struct span given = span_member(ext, "namespaces");
    json_t *json = given.size && given.size <= MOST_NAMESPACE_BYTES
                       ? json_loadb(given.data, given.size, JSON_DECODE_ANY, NULL)
                       : NULL;

    if (given.size && !json) {
        error_set(error, ERROR_INVALID, "ext.namespaces must be a small object of prefixes and their URIs");
        return NULL;
    }
    struct namespaces *own = namespaces_from_json(json, error);
    json_decref(json);
    if (!own)
        return NULL;
    struct namespaces *built_in = namespaces_with(NULL, "fn", JSON_XML_NAMESPACE);
    struct namespaces *brokers = namespaces_merge(built_in, prefixes);
    struct namespaces *scope = namespaces_merge(brokers, own);
    namespaces_unref(brokers);
    namespaces_unref(built_in);
    namespaces_unref(own);
    return scope;
}

static json_t *make_selector(const char *dialect, const char *text, const struct namespaces *scope)
{
    struct namespaces *used = namespaces_used_by(scope, text);
    json_t *part = make_part("selector", dialect, text, used);

    namespaces_unref(used);
    return part;
}

static json_t *make_type(const char *text, const struct namespaces *scope, struct error *error)
{
    struct qname type;

    if (!qname_resolve(&type, text, scope, error))
        return NULL;
    char *name = text_format("{%s}%s", type.uri, type.name);
    json_t *part = make_part("type", NULL, name, NULL);
    free(name);
    qname_fini(&type);
    return part;
}

/* `dialect` is NULL for a type. */
static bool add_part(json_t *parts, struct span ext, const char *name, const char *dialect,
                     const struct namespaces *scope, struct error *error)
{
    struct span value = span_member(ext, name);
    char *text = span_text(value);

    if (!text)
        return span_kind(value) <= SPAN_NULL ||
               error_set(error, ERROR_FILTER, "ext.%s must be a string", name);
    json_t *part = dialect ? make_selector(dialect, text, scope) : make_type(text, scope, error);
    free(text);
    return part && json_array_append_new(parts, part) == 0;
}

/* Other members belong to the client's extensions. These are likelier to be a filter that would be lost. */
static bool check_names(struct span ext, struct error *error)
{
    static const char *const mistakes[] = {"filter", "where", "xpath", "precondition"};

    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (span_member(ext, mistakes[i]).size)
            return error_set(error, ERROR_FILTER,
                             "ext.%s is not a filter here; use ext.constraint, ext.selector or ext.type",
                             mistakes[i]);
    return true;
}

json_t *filter_from_ext(struct span ext, const struct namespaces *prefixes, struct error *error)
{
    struct namespaces *scope = check_names(ext, error) ? read_scope(ext, prefixes, error) : NULL;
    json_t *parts = json_array();

    if (!scope || !add_part(parts, ext, "constraint", SELECTOR_DIALECT_CONSTRAINT, scope, error) ||
        !add_part(parts, ext, "selector", SELECTOR_DIALECT_XPATH, scope, error) ||
        !add_part(parts, ext, "type", NULL, scope, error)) {
        json_decref(parts);
        parts = NULL;
    }
    namespaces_unref(scope);
    return parts;
}

json_t *filter_for_channel(const struct channel *channel, const json_t *parts,
                           const struct namespaces *prefixes)
{
    json_t *filter = json_deep_copy(parts);
    struct topic_spelling spelling;
    enum topic_dialect dialect = topic_expression_spell(channel->topics, prefixes, &spelling);

    json_array_insert_new(filter, 0,
                          make_part("topic", topic_dialect_uri(dialect, TOPIC_GENERATION_1_3), spelling.text,
                                    spelling.namespaces));
    topic_spelling_fini(&spelling);
    return filter;
}
