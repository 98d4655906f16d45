#include "xml/precheck.h"

#include "base/text.h"
#include "xml/escape.h"
#include "xml/markup.h"

#include <stdlib.h>
#include <string.h>

static unsigned line_of(const struct xml_source *source, const char *at)
{
    return source->skipped_lines + 1 + markup_count_lines(source->data, at);
}

static bool check_characters(const struct xml_source *source, struct error *error)
{
    const char *end = source->data + source->size;
    const char *broken = source->data + utf8_span(source->data, source->size);
    const char *nul = memchr(source->data, '\0', source->size);

    if (source->size && source->data[0] != '<')
        return error_set(error, ERROR_MALFORMED, "line %u: this is not XML: it does not start with \"<\"",
                         line_of(source, source->data));
    if (broken < end)
        return error_set(error, ERROR_MALFORMED,
                         "line %u: byte 0x%02X is not valid UTF-8; use UTF-8, or declare the encoding in use",
                         line_of(source, broken), (unsigned char)*broken);
    if (nul)
        return error_set(error, ERROR_MALFORMED, "line %u: XML cannot hold a NUL byte", line_of(source, nul));

    /* libxml2 would obey its encoding, and the tree's ranges would be of other bytes. */
    if (markup_starts(source->data, end, "<?xml") && source->size > 5 && xml_is_space(source->data[5]))
        return error_set(error, ERROR_MALFORMED, "line %u: the XML declaration is malformed or repeated",
                         line_of(source, source->data));
    return true;
}

static bool has_too_many_attributes(const char *tag, const char *end, size_t limit)
{
    const char *at = markup_skip_tag_name(tag, end);
    struct xml_range name;
    struct xml_range value;
    size_t count = 0;

    while (count <= limit && markup_next_attribute(&at, end, &name, &value))
        count++;
    return count > limit;
}

/* Past what "<!" or "<?" starts, or NULL. libxml2 must agree on where that ends, or it would read tags that
 * were not counted: it gives up on a comment at a "--" and reads on from there. */
static const char *check_section(const struct xml_source *source, const char *at, struct error *error)
{
    const char *end = source->data + source->size;
    const char *past = markup_skip_section(at, end);
    const char *cause = NULL;

    if (!past) {
        cause = markup_starts(at, end, "<!DOCTYPE") ? "a DOCTYPE is not allowed; remove it"
                                                    : "\"<!\" starts no comment or CDATA section";
    } else if (markup_starts(at, end, "<!--")) {
        const char *hyphens = memmem(at + 4, (size_t)(past - at - 4), "--", 2);

        if (hyphens && !markup_starts(hyphens, end, "-->"))
            cause = "a comment cannot hold \"--\"";
    }
    if (!cause)
        return past;
    error_set(error, ERROR_MALFORMED, "line %u: %s", line_of(source, at), cause);
    return NULL;
}

/* No "<" stands inside a tag, so a tag is no longer than the way to the next one. */
static bool check_tags(const struct xml_source *source, size_t max_attributes, struct error *error)
{
    const size_t shortest_attribute = sizeof " a=''" - 1;
    const char *end = source->data + source->size;

    for (const char *at = source->data, *next; end - at > 1; at = next) {
        bool is_tag = at[1] != '!' && at[1] != '?';
        const char *past = is_tag ? at + 1 : check_section(source, at, error);

        if (!past)
            return false;
        next = past < end ? memchr(past, '<', (size_t)(end - past)) : NULL;
        if (!next)
            next = end;
        if (is_tag && (size_t)(next - at) / shortest_attribute > max_attributes &&
            has_too_many_attributes(at, next, max_attributes))
            return error_set(error, ERROR_TOO_LARGE,
                             "line %u: an element has more than %zu attributes and namespace declarations "
                             "(limits.max_attributes)",
                             line_of(source, at), max_attributes);
    }
    return true;
}

bool precheck_run(const struct xml_source *source, size_t max_attributes, struct error *error)
{
    return check_characters(source, error) && check_tags(source, max_attributes, error);
}

static const char *find_root(const char *at, const char *end)
{
    while ((at = memchr(at, '<', (size_t)(end - at)))) {
        const char *past = markup_skip_section(at, end);

        if (!past)
            break;
        at = past;
    }
    return at;
}

static bool tag_declares(const char *at, const char *end, const char *prefix)
{
    struct xml_range name;
    struct xml_range value;

    while (markup_next_attribute(&at, end, &name, &value))
        if (markup_name_is(name, "xmlns", prefix))
            return true;
    return false;
}

static bool mentions(const char *text, const char *prefix)
{
    char *mention = text_format("%s:", prefix);
    bool found = strstr(text, mention) != NULL;

    free(mention);
    return found;
}

void precheck_repair(struct xml_source *source, const struct namespaces *assumed)
{
    struct buffer clean = {0};
    struct buffer mended = {0};

    /* Firmware may send the terminator of its C string. */
    while (source->size && !source->data[source->size - 1])
        source->size--;
    xml_sanitize(&clean, source->data, source->size);

    const char *text = buffer_text(&clean);
    const char *end = text + clean.size;
    const char *root = find_root(text, end);
    const char *attributes = root ? markup_skip_tag_name(root, end) : end;

    buffer_append(&mended, text, (size_t)(attributes - text));
    for (size_t i = 0; root && i < namespaces_count(assumed); i++) {
        const struct namespace_binding *binding = namespaces_at(assumed, i);

        if (binding->prefix[0] && mentions(text, binding->prefix) &&
            !tag_declares(attributes, end, binding->prefix))
            namespaces_write_binding(&mended, binding->prefix, binding->uri);
    }
    buffer_append(&mended, attributes, (size_t)(end - attributes));
    buffer_fini(&clean);
    buffer_fini(&source->storage);
    source->storage = mended;
    source->data = buffer_text(&mended);
    source->size = mended.size;
}
