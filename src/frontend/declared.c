#include "frontend/declared.h"

#include "base/memory.h"
#include "base/setting.h"
#include "base/text.h"
#include "core/manage.h"
#include "filter/selector.h"
#include "frontend/prefixes.h"
#include "net/url.h"
#include "topic/expression.h"

#include <stdlib.h>
#include <string.h>

struct declarations {
    const struct settings *settings;
    const struct topic_definitions *definitions;
    struct namespaces *prefixes;
    json_t *records;
    struct broker *broker; /* whose definitions apply, if there are none here */
};

struct declarations *declarations_new(const struct config *config, const struct settings *running,
                                      const struct topic_definitions *definitions)
{
    struct declarations *declarations = memory_new(sizeof *declarations);

    *declarations =
        (struct declarations){running, definitions, prefixes_configured(config), json_object(), NULL};
    return declarations;
}

struct declarations *declarations_new_added(struct broker *broker, const struct settings *settings,
                                            const struct namespaces *prefixes)
{
    struct declarations *declarations = memory_new(sizeof *declarations);

    *declarations = (struct declarations){settings, NULL, namespaces_ref(prefixes), json_object(), broker};
    return declarations;
}

void declarations_free(struct declarations *declarations)
{
    if (!declarations)
        return;
    namespaces_unref(declarations->prefixes);
    json_decref(declarations->records);
    free(declarations);
}

json_t *declarations_records(const struct declarations *declarations)
{
    return declarations->records;
}

static json_t *read_topics(const char *text, const struct namespaces *prefixes, struct error *error)
{
    struct topic_expression *topics = topic_expression_parse_configured(text, prefixes, error);
    json_t *part = topics ? prefixes_filter_part("topic", TOPIC_DIALECT_FULL_URI, text, prefixes) : NULL;

    topic_expression_unref(topics);
    return part;
}

static json_t *read_type(const char *text, const struct namespaces *prefixes, struct error *error)
{
    struct qname type;

    if (!qname_resolve(&type, text, prefixes, error))
        return NULL;
    json_t *part = json_pack("{ss so}", "kind", "type", "text", json_sprintf("{%s}%s", type.uri, type.name));
    qname_fini(&type);
    return part;
}

static json_t *read_where(const char *text, const struct namespaces *prefixes, struct error *error)
{
    (void)error;
    return prefixes_filter_part("selector", SELECTOR_DIALECT_CONSTRAINT, text, prefixes);
}

static json_t *read_selector(const char *text, const struct namespaces *prefixes, struct error *error)
{
    (void)error;
    return prefixes_filter_part("selector", SELECTOR_DIALECT_XPATH, text, prefixes);
}

/* NULL also if that kind of section has no such key. */
static const char *given(const struct declaration *declaration, const char *key)
{
    const struct setting *row = setting_next(declaration->kind, NULL);

    while (row && !text_equal(row->key, key))
        row = setting_next(declaration->kind, row);
    return row ? section_text(declaration->section, key) : NULL;
}

static bool check_filter(const struct declarations *declarations, const json_t *filter, struct error *error)
{
    return declarations->definitions ? topic_definitions_check_filter(declarations->definitions, filter,
                                                                      declarations->settings, error)
                                     : broker_check_filter(declarations->broker, filter, error);
}

/* The filter is checked as each part joins it, so that an error names the key that is wrong. */
static bool read_filter(json_t *filter, const struct declarations *declarations,
                        const struct declaration *declaration, struct error *error)
{
    const struct {
        const char *key;
        json_t *(*read)(const char *text, const struct namespaces *prefixes, struct error *error);
    } parts[] = {
        {declaration->topics_key ? declaration->topics_key : "topics", read_topics},
        {"type", read_type},
        {"where", read_where},
        {"selector", read_selector},
    };

    if (!given(declaration, parts[0].key)) {
        error_set(error, ERROR_INVALID, "it needs %s, such as m:Orders//.", parts[0].key);
        return section_blame(declaration->section, NULL, error);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *text = given(declaration, parts[i].key);

        if (text && (json_array_append_new(filter, parts[i].read(text, declarations->prefixes, error)) != 0 ||
                     !check_filter(declarations, filter, error)))
            return section_blame(declaration->section, parts[i].key, error);
    }
    return true;
}

json_t *declarations_add(struct declarations *declarations, const struct declaration *declaration,
                         struct error *error)
{
    struct qos_policy policy = {0};

    if (!qos_policy_parse(&policy, given(declaration, "policy"), error) ||
        !qos_policy_check(&policy, declarations->settings, error)) {
        section_blame(declaration->section, "policy", error);
        return NULL;
    }
    json_t *filter = json_array();
    if (!declaration->own_filter && !read_filter(filter, declarations, declaration, error)) {
        json_decref(filter);
        return NULL;
    }

    char *section = text_format("%s %s", declaration->kind, section_name(declaration->section));
    char *name =
        declaration->suffix ? text_format("%s %s", section, declaration->suffix) : text_duplicate(section);
    char *consumer = url_mask(declaration->consumer);
    if (declaration->leaves_out_own)
        json_array_append_new(filter, json_pack("{ss ss}", "kind", "not_from", "text", section));
    json_t *record = json_pack("{so so ss ss ss sb sn}", "filter", filter, "policy",
                               qos_policy_to_json(&policy), "driver", section, "sink", declaration->sink,
                               "consumer", consumer, "single", declaration->single, "form");
    json_object_set_new(declarations->records, name, record);
    free(consumer);
    free(name);
    free(section);
    return record;
}
