#include "wsn/expression.h"

#include "base/text.h"
#include "frontend/prefixes.h"
#include "wsn/version.h"
#include "xml/escape.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

const char *expression_dialect(const struct xml_element *element)
{
    for (size_t i = 0; i < element->attribute_count; i++) {
        const struct xml_attribute *attribute = &element->attributes[i];
        if (strcasecmp(attribute->name, "Dialect") == 0 && *attribute->value)
            return attribute->value;
    }
    return NULL;
}

struct namespaces *expression_scope(const struct xml_element *element, const char *text,
                                    struct prefixes *prefixes)
{
    struct namespaces *declared = xml_scope(element, text);
    struct namespaces *scope = prefixes_complete(prefixes, declared, text);

    namespaces_unref(declared);
    return scope;
}

bool expression_read(struct expression *expression, const struct xml_element *element,
                     const struct settings *settings, struct prefixes *prefixes, enum error_code code,
                     struct error *error)
{
    *expression = (struct expression){0};
    if (element->children)
        return error_set(error, code, "%s holds the element \"%s\"; write the expression as text",
                         element->name, element->children->name);
    if (strlen(element->text) > (size_t)settings->limits_max_expression_length)
        return error_set(error, code, "%s is longer than limits.max_expression_length (%" PRId64 " bytes)",
                         element->name, settings->limits_max_expression_length);

    const char *dialect = expression_dialect(element);
    const struct wsn_version *version = dialect ? NULL : wsn_version_of(element->uri, NULL);
    expression->scope = expression_scope(element, element->text, prefixes);
    expression->source = (struct topic_source){.dialect = dialect,
                                               .text = element->text,
                                               .namespaces = expression->scope,
                                               .dialect_optional = version && version->draft};
    return true;
}

void expression_fini(struct expression *expression)
{
    namespaces_unref(expression->scope);
    *expression = (struct expression){0};
}

static struct topic_source source_under(const struct expression *expression, const struct leniency *leniency)
{
    struct topic_source source = expression->source;
    source.strict = leniency && leniency->strict;
    return source;
}

char *expression_topic_key(const struct expression *expression, struct topic_spelling *spelling,
                           struct leniency *leniency, struct error *error)
{
    const struct topic_source source = source_under(expression, leniency);
    const char *form = NULL;
    char *key = topic_key_parse(&source, spelling, &form, error);
    if (key)
        leniency_allow(leniency, form, NULL);
    return key;
}

struct topic_expression *expression_topics(const struct expression *expression, struct leniency *leniency,
                                           struct error *error)
{
    const struct topic_source source = source_under(expression, leniency);
    const char *form = NULL;
    struct topic_expression *topics = topic_expression_parse(&source, &form, error);
    if (topics)
        leniency_allow(leniency, form, NULL);
    return topics;
}

void expression_write(struct buffer *output, const struct namespace_binding *family, const char *name,
                      const char *dialect, const char *text, const struct namespaces *namespaces)
{
    /* The text's prefixes are its author's, so the element's own gives way. */
    struct buffer prefix = {0};
    buffer_append_text(&prefix, family->prefix);
    while (namespaces_lookup(namespaces, prefix.data))
        buffer_append_byte(&prefix, '_');

    buffer_printf(output, "<%s:%s", prefix.data, name);
    namespaces_write_binding(output, prefix.data, family->uri);
    namespaces_write(namespaces, output);
    if (dialect) {
        buffer_append_text(output, " Dialect=\"");
        xml_escape_attribute(output, dialect);
        buffer_append_byte(output, '"');
    }
    buffer_append_byte(output, '>');
    xml_escape_text(output, text);
    buffer_printf(output, "</%s:%s>", prefix.data, name);
    buffer_fini(&prefix);
}
