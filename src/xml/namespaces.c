#include "xml/namespaces.h"

#include "base/memory.h"
#include "base/text.h"
#include "xml/encoding.h"
#include "xml/escape.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

/* One block: the strings follow the bindings. */
struct namespaces {
    atomic_size_t references;
    size_t count;
    struct namespace_binding bindings[];
};

/* By prefix, then by place in the caller's array. */
static int compare_bindings(const void *left, const void *right)
{
    const struct namespace_binding *one = *(const struct namespace_binding *const *)left;
    const struct namespace_binding *other = *(const struct namespace_binding *const *)right;
    int order = strcmp(one->prefix, other->prefix);

    return order ? order : (one > other) - (one < other);
}

struct namespaces *namespaces_new(const struct namespace_binding *bindings, size_t count)
{
    const struct namespace_binding *few[4];
    const struct namespace_binding **sorted =
        count > COUNT_OF(few) ? memory_array(count, sizeof(void *)) : few;
    size_t kept = 0;
    size_t text_size = 0;

    for (size_t i = 0; i < count; i++)
        sorted[i] = &bindings[i];
    if (count > 1)
        qsort(sorted, count, sizeof(void *), compare_bindings);
    for (size_t i = 0; i < count; i++) {
        if (!sorted[i]->uri[0] || (i + 1 < count && text_equal(sorted[i]->prefix, sorted[i + 1]->prefix)))
            continue;
        text_size += strlen(sorted[i]->prefix) + strlen(sorted[i]->uri) + 2;
        sorted[kept++] = sorted[i];
    }

    struct namespaces *namespaces = memory_new(sizeof *namespaces + kept * sizeof *bindings + text_size);
    char *text = (char *)&namespaces->bindings[kept];

    atomic_init(&namespaces->references, 1);
    namespaces->count = kept;
    for (size_t i = 0; i < kept; i++) {
        namespaces->bindings[i].prefix = text;
        text = stpcpy(text, sorted[i]->prefix) + 1;
        namespaces->bindings[i].uri = text;
        text = stpcpy(text, sorted[i]->uri) + 1;
    }
    if (sorted != few)
        free(sorted);
    return namespaces;
}

struct namespaces *namespaces_ref(const struct namespaces *namespaces)
{
    struct namespaces *shared = (struct namespaces *)namespaces;

    if (shared)
        atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void namespaces_unref(struct namespaces *namespaces)
{
    if (namespaces && atomic_fetch_sub_explicit(&namespaces->references, 1, memory_order_acq_rel) == 1)
        free(namespaces);
}

static struct namespaces *extend(const struct namespaces *outer, const struct namespace_binding *inner,
                                 size_t inner_count)
{
    size_t outer_count = namespaces_count(outer);
    struct namespace_binding *all = memory_array(outer_count + inner_count + 1, sizeof *all);

    for (size_t i = 0; i < outer_count; i++)
        all[i] = outer->bindings[i];
    for (size_t i = 0; i < inner_count; i++)
        all[outer_count + i] = inner[i];

    struct namespaces *namespaces = namespaces_new(all, outer_count + inner_count);

    free(all);
    return namespaces;
}

struct namespaces *namespaces_with(const struct namespaces *namespaces, const char *prefix, const char *uri)
{
    return extend(namespaces, &(struct namespace_binding){prefix, uri}, 1);
}

struct namespaces *namespaces_merge(const struct namespaces *outer, const struct namespaces *inner)
{
    return inner ? extend(outer, inner->bindings, inner->count) : extend(outer, NULL, 0);
}

static const struct namespace_binding *find_binding(const void *context, const char *prefix, size_t size)
{
    const struct namespaces *namespaces = context;
    size_t low = 0;
    size_t high = namespaces ? namespaces->count : 0;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct namespace_binding *binding = &namespaces->bindings[middle];
        int order = strncmp(binding->prefix, prefix, size);

        if (order == 0 && strlen(binding->prefix) == size)
            return binding;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

struct binding_list {
    struct namespace_binding *items;
    size_t count;
    size_t capacity;
};

static void list_add(struct binding_list *list, const struct namespace_binding *binding)
{
    if (!binding)
        return;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].prefix == binding->prefix)
            return;
    list->items = memory_reserve(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = *binding;
}

struct namespaces *namespaces_gather(namespace_finder *find, const void *context, const char *expression)
{
    struct binding_list list = {0};
    const char *end = expression + strlen(expression);

    list_add(&list, find(context, "", 0));
    for (const char *at = expression; at < end;) {
        size_t size = xml_ncname_span(at, (size_t)(end - at));

        /* A name may hold "." and "-", which the constraint language reads as operators: $.a.m:b */
        for (size_t start = 0; start < size && at[size] == ':'; start++)
            if (start == 0 || at[start - 1] == '.' || at[start - 1] == '-')
                list_add(&list, find(context, at + start, size - start));
        at += size ? size : 1;
    }

    struct namespaces *namespaces = namespaces_new(list.items, list.count);

    free(list.items);
    return namespaces;
}

struct namespaces *namespaces_used_by(const struct namespaces *namespaces, const char *expression)
{
    return namespaces_gather(find_binding, namespaces, expression);
}

const char *namespaces_lookup_sized(const struct namespaces *namespaces, const char *prefix, size_t size)
{
    const struct namespace_binding *binding = find_binding(namespaces, prefix, size);

    if (binding)
        return binding->uri;
    return size == 3 && memcmp(prefix, "xml", 3) == 0 ? XML_PREFIX_NAMESPACE : NULL;
}

const char *namespaces_lookup(const struct namespaces *namespaces, const char *prefix)
{
    return namespaces_lookup_sized(namespaces, prefix, strlen(prefix));
}

const char *namespaces_prefix_of(const struct namespaces *namespaces, const char *uri)
{
    for (size_t i = 0; i < namespaces_count(namespaces); i++)
        if (namespaces->bindings[i].prefix[0] && text_equal(namespaces->bindings[i].uri, uri))
            return namespaces->bindings[i].prefix;
    return text_equal(uri, XML_PREFIX_NAMESPACE) ? "xml" : NULL;
}

size_t namespaces_count(const struct namespaces *namespaces)
{
    return namespaces ? namespaces->count : 0;
}

const struct namespace_binding *namespaces_at(const struct namespaces *namespaces, size_t index)
{
    return &namespaces->bindings[index];
}

json_t *namespaces_to_json(const struct namespaces *namespaces)
{
    json_t *object = json_object();

    for (size_t i = 0; i < namespaces_count(namespaces); i++)
        json_object_set_new(object, namespaces->bindings[i].prefix, json_string(namespaces->bindings[i].uri));
    return object;
}

bool namespaces_check_binding(const char *prefix, const char *uri, struct error *error)
{
    if (prefix[0] && !xml_is_ncname(prefix))
        return error_set(error, ERROR_INVALID, "\"%s\" cannot be a prefix: it is not an XML name", prefix);
    if (prefix[0] && !uri[0])
        return error_set(error, ERROR_INVALID, "prefix \"%s\" needs a namespace", prefix);
    if (text_equal(prefix, "xmlns") || text_equal(uri, "http://www.w3.org/2000/xmlns/") ||
        text_equal(prefix, "xml") != text_equal(uri, XML_PREFIX_NAMESPACE))
        return error_set(error, ERROR_INVALID,
                         "prefix \"%s\" cannot stand for \"%s\": XML reserves one of them", prefix, uri);
    if (utf8_span(uri, strlen(uri)) != strlen(uri))
        return error_set(error, ERROR_INVALID, "the namespace of prefix \"%s\" is not UTF-8", prefix);
    return true;
}

struct namespaces *namespaces_from_json(const json_t *object, struct error *error)
{
    if (object && !json_is_null(object) && !json_is_object(object)) {
        error_set(error, ERROR_INVALID, "namespaces must be an object such as {\"m\": \"urn:example\"}");
        return NULL;
    }

    struct namespace_binding *bindings = memory_array(json_object_size(object) + 1, sizeof *bindings);
    struct namespaces *namespaces = NULL;
    size_t count = 0;
    const char *prefix;
    json_t *uri;

    json_object_foreach ((json_t *)object, prefix, uri) {
        if (!json_is_string(uri)) {
            error_set(error, ERROR_INVALID, "the namespace of prefix \"%s\" must be a string", prefix);
            goto done;
        }
        if (!namespaces_check_binding(prefix, json_string_value(uri), error))
            goto done;
        bindings[count++] = (struct namespace_binding){prefix, json_string_value(uri)};
    }
    namespaces = namespaces_new(bindings, count);
done:
    free(bindings);
    return namespaces;
}

void namespaces_write_binding(struct buffer *output, const char *prefix, const char *uri)
{
    buffer_append_text(output, prefix[0] ? " xmlns:" : " xmlns");
    buffer_append_text(output, prefix);
    buffer_append(output, "=\"", 2);
    xml_escape_attribute(output, uri);
    buffer_append_byte(output, '"');
}

void namespaces_write(const struct namespaces *namespaces, struct buffer *output)
{
    for (size_t i = 0; i < namespaces_count(namespaces); i++)
        namespaces_write_binding(output, namespaces->bindings[i].prefix, namespaces->bindings[i].uri);
}

/* The ranges are those of XML 1.0, fifth edition, as libxml2's parser has them. */
static bool starts_name(uint32_t character)
{
    static const uint32_t ranges[][2] = {
        {'a', 'z'},       {'A', 'Z'},       {'_', '_'},       {0xC0, 0xD6},     {0xD8, 0xF6},
        {0xF8, 0x2FF},    {0x370, 0x37D},   {0x37F, 0x1FFF},  {0x200C, 0x200D}, {0x2070, 0x218F},
        {0x2C00, 0x2FEF}, {0x3001, 0xD7FF}, {0xF900, 0xFDCF}, {0xFDF0, 0xFFFD}, {0x10000, 0xEFFFF}};

    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (character >= ranges[i][0] && character <= ranges[i][1])
            return true;
    return false;
}

static bool continues_name(uint32_t character)
{
    return (character >= '0' && character <= '9') || character == '-' || character == '.' ||
           character == 0xB7 || (character >= 0x300 && character <= 0x36F) || character == 0x203F ||
           character == 0x2040 || starts_name(character);
}

size_t xml_ncname_span(const char *text, size_t size)
{
    size_t span = 0;

    while (span < size) {
        uint32_t character = 0;
        int step = u8_mbtoucr(&character, (const uint8_t *)text + span, size - span);

        if (step < 0 || !(span ? continues_name(character) : starts_name(character)))
            break;
        span += step;
    }
    return span;
}

bool xml_is_ncname(const char *text)
{
    size_t size = strlen(text);

    return size && xml_ncname_span(text, size) == size;
}

bool qname_resolve(struct qname *qname, const char *text, const struct namespaces *namespaces,
                   struct error *error)
{
    char *trimmed = text_trimmed(text, strlen(text));
    size_t span = xml_ncname_span(trimmed, strlen(trimmed));
    size_t prefix_size = trimmed[span] == ':' ? span : 0;
    const char *name = prefix_size ? trimmed + prefix_size + 1 : trimmed;
    const char *uri = namespaces_lookup_sized(namespaces, trimmed, prefix_size);

    *qname = (struct qname){0};
    if (!xml_is_ncname(name))
        error_set(error, ERROR_INVALID, "\"%s\" is not a name of the form prefix:name", trimmed);
    else if (prefix_size && !uri)
        error_set(error, ERROR_INVALID, "prefix \"%.*s\" in \"%s\" is not declared", (int)prefix_size,
                  trimmed, trimmed);
    else
        *qname = (struct qname){text_duplicate(uri ? uri : ""), text_duplicate(name)};
    free(trimmed);
    return qname->name != NULL;
}

void qname_fini(struct qname *qname)
{
    free(qname->uri);
    free(qname->name);
    *qname = (struct qname){0};
}
