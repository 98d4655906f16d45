#include "xml/capture.h"

#include "base/text.h"
#include "xml/escape.h"
#include "xml/markup.h"
#include "xml/tree_private.h"

#include <stdlib.h>
#include <string.h>

static void append_between(struct buffer *output, const char *start, const char *end)
{
    buffer_append(output, start, (size_t)(end - start));
}

static const char *end_of(const struct xml_element *element)
{
    return element->outer.data + element->outer.size;
}

/* It may be in a name, or in a value such as a QName; a character reference could spell any. */
static bool may_use(const struct xml_element *element, const char *prefix)
{
    char *spelling = text_format("%s:", prefix);
    const struct xml_range *text = &element->outer;
    bool is_there = !*prefix || memmem(text->data, text->size, spelling, strlen(spelling)) ||
                    memmem(text->data, text->size, "&#", 2);

    free(spelling);
    return is_there;
}

static void write_inherited(struct buffer *output, const struct xml_element *element, bool only_used)
{
    bool hidden[TREE_MAX_SCOPE + 1];

    memset(hidden, 0, tree_node_of(element)->inherited_count + element->declaration_count + 1);
    for (const struct xml_element *holder = element; holder; holder = holder->parent) {
        const struct tree_node *node = tree_node_of(holder);

        for (size_t i = 0; i < holder->declaration_count; i++) {
            const struct namespace_binding *binding = &holder->declarations[i];

            hidden[node->hides[i]] = true;
            if (holder != element && !hidden[node->inherited_count + i + 1] && binding->uri[0] &&
                (!only_used || may_use(element, binding->prefix)))
                namespaces_write_binding(output, binding->prefix, binding->uri);
        }
    }
}

/* Writes the start tag as far as its name and the inherited declarations, and returns the rest. */
static const char *open_tag(struct buffer *output, const struct xml_element *element, bool only_used)
{
    const char *rest = markup_skip_tag_name(element->outer.data, end_of(element));

    append_between(output, element->outer.data, rest);
    write_inherited(output, element, only_used);
    return rest;
}

void xml_capture(struct buffer *output, const struct xml_element *element)
{
    append_between(output, open_tag(output, element, false), end_of(element));
}

void xml_capture_used(struct buffer *output, const struct xml_element *element)
{
    append_between(output, open_tag(output, element, true), end_of(element));
}

/* A prefix that means `uri` at the element; it is declared here if it is new. */
static char *settle_prefix(struct buffer *output, const struct xml_element *element, const char *wish,
                           const char *uri)
{
    const char *stem = wish && wish[0] ? wish : "ns";
    char *prefix = text_duplicate(stem);
    const char *bound;

    for (unsigned number = 1; (bound = xml_lookup(element, prefix)) && !text_equal(bound, uri); number++) {
        free(prefix);
        prefix = text_format("%s%u", stem, number);
    }
    if (!bound)
        namespaces_write_binding(output, prefix, uri);
    return prefix;
}

/* Copies the attributes from `at` as far as `unwanted`, and returns what follows that one. */
static const char *skip_attribute(struct buffer *output, const char *at, const char *end,
                                  const struct xml_attribute *unwanted)
{
    struct xml_range name;
    struct xml_range value;

    for (const char *start = at; markup_next_attribute(&at, end, &name, &value); start = at) {
        if (markup_name_is(name, unwanted->prefix, unwanted->name))
            break;
        append_between(output, start, at);
    }
    return at;
}

void xml_capture_with(struct buffer *output, const struct xml_element *element,
                      const struct xml_attribute *attribute)
{
    const char *rest = open_tag(output, element, false);
    const char *uri = attribute->uri ? attribute->uri : "";
    char *prefix = uri[0] ? settle_prefix(output, element, attribute->prefix, uri) : NULL;

    buffer_printf(output, " %s%s%s=\"", prefix ? prefix : "", prefix ? ":" : "", attribute->name);
    xml_escape_attribute(output, attribute->value);
    buffer_append_byte(output, '"');
    free(prefix);
    for (size_t i = 0; i < element->attribute_count; i++) {
        const struct xml_attribute *old = &element->attributes[i];

        if (text_equal(old->name, attribute->name) && text_equal(old->uri, uri))
            rest = skip_attribute(output, rest, end_of(element), old);
    }
    append_between(output, rest, end_of(element));
}

/* Copies what may stand beside a root element: comments, instructions and literal white space. */
static void write_surroundings(struct buffer *output, const char *at, const char *end, size_t start)
{
    while (at < end) {
        const char *past = markup_skip_section(at, end);

        if (past && !markup_starts(at, end, "<!["))
            append_between(output, at, past);
        else if (xml_is_space(*at) && output->size > start)
            buffer_append_byte(output, *at);
        at = past ? past : at + 1;
    }
}

void xml_capture_payload(struct buffer *output, const struct xml_element *element)
{
    const struct tree_node *node = tree_node_of(element);
    size_t start = output->size;

    buffer_reserve(output, element->outer.size + xml_capture_overhead(element));
    write_surroundings(output, element->outer.data - node->before, element->outer.data, start);
    xml_capture(output, element);
    write_surroundings(output, end_of(element), end_of(element) + node->after, start);

    size_t size = output->size;

    while (xml_is_space(output->data[size - 1]))
        size--;
    buffer_truncate(output, size);
}

size_t xml_capture_overhead(const struct xml_element *element)
{
    return element->parent ? tree_node_of(element->parent)->scope_size : 0;
}
