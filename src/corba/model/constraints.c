#include "corba/model/constraints.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

void corba_constraint_quote(struct buffer *text, const char *value)
{
    buffer_append_byte(text, '\'');
    for (; *value; value++) {
        if (*value == '\'' || *value == '\\')
            buffer_append_byte(text, '\\');
        buffer_append_byte(text, *value);
    }
    buffer_append_byte(text, '\'');
}

/* The domain, at 0, or the type. */
static const char *pattern_of(const json_t *type, size_t part)
{
    const char *pattern = json_string_value(json_array_get(type, part));

    return !pattern || !*pattern || text_equal(pattern, "%ALL") ? "*" : pattern;
}

static void write_types(struct buffer *text, json_t *types)
{
    size_t start = text->size;

    for (void *each = json_object_iter(types); each; each = json_object_iter_next(types, each)) {
        const json_t *type = json_object_iter_value(each);

        if (text_equal(pattern_of(type, 0), "*") && text_equal(pattern_of(type, 1), "*")) {
            buffer_truncate(text, start);
            return;
        }
        buffer_append_text(text, text->size == start ? "(_event_type(" : " or _event_type(");
        corba_constraint_quote(text, pattern_of(type, 0));
        buffer_append_text(text, ", ");
        corba_constraint_quote(text, pattern_of(type, 1));
        buffer_append_byte(text, ')');
    }
    if (text->size > start)
        buffer_append_text(text, ") and ");
}

static void write_expression(struct buffer *text, const char *expression)
{
    buffer_printf(text, "{%s}",
                  expression && expression[strspn(expression, " \t\r\n")] ? expression : "TRUE");
}

void corba_constraint_write(struct buffer *text, const json_t *constraint)
{
    write_types(text, json_object_get(constraint, "types"));
    write_expression(text, json_member_text(constraint, "text"));
}

static bool compiles(const char *text, struct error *error)
{
    struct selector *selector = selector_compile(SELECTOR_DIALECT_OMG, text, NULL, error);

    selector_unref(selector);
    return selector != NULL;
}

bool corba_constraint_check(const char *expression, const struct settings *settings, struct error *error)
{
    struct buffer nested = {0};

    if ((int64_t)strlen(expression) > settings->limits_max_expression_length)
        return error_set(error, ERROR_SELECTOR,
                         "the constraint has %zu bytes, and limits.max_expression_length allows %" PRId64,
                         strlen(expression), settings->limits_max_expression_length);
    buffer_append_text(&nested, "(("); /* as deep as it will stand */
    write_expression(&nested, expression);
    buffer_append_text(&nested, "))");
    bool sound = compiles(expression, error) && compiles(nested.data, error);
    buffer_fini(&nested);
    return sound;
}

static void write_filter(struct buffer *text, const json_t *record)
{
    json_t *constraints = json_object_get(record, "constraints");
    size_t start = text->size;

    for (void *each = json_object_iter(constraints); each; each = json_object_iter_next(constraints, each)) {
        if (text->size > start)
            buffer_append_text(text, " or ");
        corba_constraint_write(text, json_object_iter_value(each));
    }
    if (text->size == start)
        buffer_append_text(text, "FALSE");
}

static struct selector *compile(void (*write)(struct buffer *text, const json_t *json), const json_t *json)
{
    struct buffer text = {0};

    write(&text, json);
    struct selector *selector = selector_compile(SELECTOR_DIALECT_OMG, text.data, NULL, NULL);
    buffer_fini(&text);
    return selector;
}

struct selector *corba_constraint_compile(const json_t *constraint)
{
    return compile(corba_constraint_write, constraint);
}

struct selector *corba_filter_compile(const json_t *record)
{
    return compile(write_filter, record);
}

static void write_filters(struct buffer *text, const struct corba_objects *filters, const char *joint)
{
    if (!filters->count)
        return;
    buffer_printf(text, "%s(", text->size ? joint : "");
    for (size_t i = 0; i < filters->count; i++) {
        if (i)
            buffer_append_text(text, " or ");
        write_filter(text, filters->items[i]->record);
    }
    buffer_append_byte(text, ')');
}

char *corba_proxy_condition(struct corba_directory *directory, const struct corba_lineage *lineage)
{
    struct corba_objects own = corba_directory_filters(directory, lineage->proxy);
    struct corba_objects shared = corba_directory_filters(directory, lineage->admin);
    bool either = corba_flag(lineage->admin, "or");
    struct buffer text = {0};

    if (!either || (own.count && shared.count)) {
        write_filters(&text, &shared, "");
        write_filters(&text, &own, either ? " or " : " and ");
    }
    corba_objects_fini(&own);
    corba_objects_fini(&shared);
    return text.size ? buffer_take(&text) : NULL;
}
