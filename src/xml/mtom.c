#include "xml/mtom.h"

#include "base/base64.h"
#include "base/header_parameters.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/markup.h"
#include "xml/tree_private.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define XOP_NAMESPACE "http://www.w3.org/2004/08/xop/include"

enum {
    MAX_PARTS = 10000,
    MAX_BOUNDARY_SIZE = 200,
    MAX_HEADERS_SIZE = 16384
};

struct part {
    char *content_type;
    struct xml_range content;
    struct buffer decoded; /* holds the content if it came as base64 */
    bool used;
};

struct package {
    struct map parts; /* by Content-ID, without its angle brackets */
    struct part *first;
};

bool mtom_is_multipart(const char *content_type)
{
    static const char type[] = "multipart/related";

    if (!content_type)
        return false;
    content_type += strspn(content_type, " \t");
    return strcspn(content_type, "; \t") == sizeof type - 1 &&
           strncasecmp(content_type, type, sizeof type - 1) == 0;
}

static void part_free(void *pointer)
{
    struct part *part = pointer;

    free(part->content_type);
    buffer_fini(&part->decoded);
    free(part);
}

static char *unbracket(char *id)
{
    if (id[0] != '<' || !text_ends(id, ">"))
        return id;
    id[strlen(id) - 1] = '\0';
    return id + 1;
}

static const char *next_line(const char *at, const char *end)
{
    const char *newline = memchr(at, '\n', (size_t)(end - at));

    return newline ? newline + 1 : end;
}

/* A header's value with its continuation lines, for free(); or NULL. */
static char *find_header(const char *at, const char *end, const char *name)
{
    size_t size = strlen(name);

    for (; (size_t)(end - at) > size; at = next_line(at, end)) {
        if (strncasecmp(at, name, size) != 0 || at[size] != ':')
            continue;

        const char *past = next_line(at, end);

        while (past < end && (*past == ' ' || *past == '\t'))
            past = next_line(past, end);
        return text_trimmed(at + size + 1, (size_t)(past - at) - size - 1);
    }
    return NULL;
}

static bool decode_content(struct part *part, const char *encoding, struct error *error)
{
    if (!encoding || strcasecmp(encoding, "binary") == 0 || strcasecmp(encoding, "8bit") == 0 ||
        strcasecmp(encoding, "7bit") == 0)
        return true;
    if (strcasecmp(encoding, "base64") != 0)
        return error_set(error, ERROR_UNSUPPORTED,
                         "Content-Transfer-Encoding \"%.40s\" is not supported; use binary", encoding);
    if (!base64_decode(&part->decoded, part->content.data, part->content.size))
        return error_set(error, ERROR_MALFORMED, "a MIME part is labelled base64 and is not");
    part->content = (struct xml_range){buffer_text(&part->decoded), part->decoded.size};
    return true;
}

static bool add_part(struct package *package, const char *start, const char *end, struct error *error)
{
    const char *blank = start;

    while (blank < end && *blank != '\n' && !markup_starts(blank, end, "\r\n"))
        blank = next_line(blank, end);
    if (blank - start > MAX_HEADERS_SIZE)
        return error_set(error, ERROR_TOO_LARGE, "a MIME part has more than %d bytes of headers",
                         MAX_HEADERS_SIZE);
    if (package->parts.count == MAX_PARTS)
        return error_set(error, ERROR_TOO_LARGE, "the body has more than %d MIME parts", MAX_PARTS);

    const char *content = next_line(blank, end);
    char *header = find_header(start, blank, "Content-ID");
    char *encoding = find_header(start, blank, "Content-Transfer-Encoding");
    const char *id = header ? unbracket(header) : "";
    bool added = false;

    if (map_get_text(&package->parts, id)) {
        error_set(error, ERROR_MALFORMED, "two MIME parts have the Content-ID \"%.80s\"", id);
    } else {
        struct part *part = memory_new(sizeof *part);

        part->content_type = find_header(start, blank, "Content-Type");
        part->content = (struct xml_range){content, (size_t)(end - content)};
        map_put_text(&package->parts, id, part);
        if (!package->first)
            package->first = part;
        added = decode_content(part, encoding, error);
    }
    free(header);
    free(encoding);
    return added;
}

/* Whether the line at `at` is "--boundary", or "--boundary--", which sets `*last`. */
static bool is_delimiter(const char *at, const char *end, const char *boundary, bool *last)
{
    if (!markup_starts(at, end, "--") || !markup_starts(at + 2, end, boundary))
        return false;
    at += 2 + strlen(boundary);
    *last = markup_starts(at, end, "--");
    return markup_skip_space(*last ? at + 2 : at, end) == end;
}

static bool split(struct package *package, const char *at, const char *end, const char *boundary,
                  struct error *error)
{
    const char *start = NULL;
    bool crlf = false; /* by the first delimiter, since binary content may end in a CR of its own */

    for (const char *next; at < end; at = next) {
        bool last = false;

        next = next_line(at, end);
        if (!is_delimiter(at, next, boundary, &last))
            continue;
        if (start) {
            const char *stop = at > start ? at - 1 : at;

            if (crlf && stop > start && stop[-1] == '\r')
                stop--;
            if (!add_part(package, start, stop, error))
                return false;
        } else {
            crlf = next[-2] == '\r';
        }
        if (last)
            return true;
        start = next;
    }
    return error_set(error, ERROR_MALFORMED, "the multipart body does not end with \"--%s--\"", boundary);
}

static struct part *find_included(const struct package *package, const char *href)
{
    struct buffer id = {0};

    if (strncasecmp(href, "cid:", 4) != 0)
        return NULL;
    for (const char *at = href + 4; *at; at++) {
        if (at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            buffer_append_byte(&id, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
            at += 2;
        } else {
            buffer_append_byte(&id, *at);
        }
    }

    struct part *part = map_get(&package->parts, buffer_text(&id), id.size);

    buffer_fini(&id);
    return part ? part : map_get_text(&package->parts, href + 4);
}

static bool is_include(const struct xml_element *element, void *context)
{
    (void)context;
    return xml_is(element, XOP_NAMESPACE, "Include");
}

static bool write_inlined(struct buffer *output, const struct package *package, const struct xml_tree *tree,
                          size_t max_size, struct error *error)
{
    const char *at = tree->source.data;
    const char *end = at + tree->source.size;
    size_t size = tree->source.size;

    for (const struct tree_node *node = tree->root; node; node = node->following) {
        const struct xml_element *element = &node->element;

        if (!element->opaque)
            continue;

        const char *href = xml_attribute(element, "", "href");
        struct part *part = href ? find_included(package, href) : NULL;

        if (!part)
            return error_set(error, ERROR_MALFORMED,
                             "line %u: xop:Include names \"%.80s\", which is no MIME part", element->line,
                             href ? href : "");
        size = size - element->outer.size + (part->content.size + 2) / 3 * 4;
        if (size > max_size)
            break;
        buffer_append(output, at, (size_t)(element->outer.data - at));
        base64_encode(output, part->content.data, part->content.size);
        part->used = true;
        at = element->outer.data + element->outer.size;
    }
    if (size > max_size)
        return error_set(error, ERROR_TOO_LARGE,
                         "with its attachments as base64 the message is over %zu bytes", max_size);
    buffer_append(output, at, (size_t)(end - at));
    return true;
}

static bool check_all_used(const struct package *package, struct error *error)
{
    MAP_EACH (entry, &package->parts) {
        if (!((const struct part *)entry->value)->used)
            return error_set(error, ERROR_UNSUPPORTED,
                             "no xop:Include names the MIME part \"%.80s\", so it would be lost; "
                             "use MTOM, or put the data in the payload",
                             entry->key);
    }
    return true;
}

static bool assemble(struct buffer *output, const struct package *package,
                     const struct xml_scan_options *options, size_t max_size, struct error *error)
{
    char *start = media_type_parameter(options->content_type, "start");
    struct part *root = start ? map_get_text(&package->parts, unbracket(start)) : package->first;

    free(start);
    if (!root)
        return error_set(error, ERROR_MALFORMED,
                         "the multipart body has no part that Content-Type's start names");

    struct xml_scan_options root_options = *options;

    root_options.content_type = root->content_type;
    root_options.is_opaque = is_include;
    root->used = true;

    struct xml_tree *tree = xml_scan(root->content.data, root->content.size, &root_options, error);
    bool done =
        tree && write_inlined(output, package, tree, max_size, error) && check_all_used(package, error);

    xml_tree_free(tree);
    return done;
}

bool mtom_unwrap(struct buffer *output, const char *body, size_t size, const struct xml_scan_options *options,
                 size_t max_size, struct error *error)
{
    char *boundary = media_type_parameter(options->content_type, "boundary");
    struct package package = {0};
    size_t start = output->size;
    bool done = false;

    if (!boundary || !boundary[0] || strlen(boundary) > MAX_BOUNDARY_SIZE)
        error_set(error, ERROR_MALFORMED,
                  "Content-Type multipart/related needs a boundary of 1 to %d characters", MAX_BOUNDARY_SIZE);
    else if (!size)
        error_set(error, ERROR_MALFORMED, "the multipart body is empty");
    else
        done = split(&package, body, body + size, boundary, error) &&
               assemble(output, &package, options, max_size, error);
    if (!done)
        buffer_truncate(output, start);
    map_fini(&package.parts, part_free);
    free(boundary);
    return done;
}
