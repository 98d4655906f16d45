#include "xml/scan.h"

#include "base/memory.h"
#include "xml/markup.h"
#include "xml/mend.h"
#include "xml/parser.h"
#include "xml/precheck.h"
#include "xml/tree_private.h"

#include <string.h>

enum {
    DEFAULT_MAX_DEPTH = 256,
    DEFAULT_MAX_ATTRIBUTES = 256,
    DEFAULT_MAX_NODES = 400000,
    MAX_URI_SIZE = 4096,
    MAX_NAMES = 100000,          /* libxml2's dictionary stops growing, and its chains then lengthen */
    MAX_LOOKUP_STEPS = 1 << 28,  /* libxml2 walks the declarations in scope for each name */
    MAX_CAPTURE_SIZE = 64 << 20, /* of the declarations that all payloads together inherit */
};

/* libxml2 hands over an attribute as five pointers. */
enum {
    ATTRIBUTE_NAME,
    ATTRIBUTE_PREFIX,
    ATTRIBUTE_URI,
    ATTRIBUTE_VALUE,
    ATTRIBUTE_VALUE_END,
    ATTRIBUTE_FIELDS
};

struct declaration {
    const xmlChar *prefix; /* from libxml2's dictionary, so comparable by address; NULL for the default */
    const char *uri;       /* in the tree; not set inside an opaque element */
    size_t depth;
};

struct scan {
    struct parse parse;
    const struct xml_scan_options *options;
    struct xml_tree *tree;
    struct tree_node *open; /* the innermost open element that is in the tree */
    struct tree_node *newest;
    size_t depth;        /* open elements */
    size_t hidden_depth; /* of those, the ones inside an opaque element */
    size_t node_count;
    size_t payload_node_count; /* inside the open opaque element */
    size_t lookup_steps;
    size_t capture_size;
    struct buffer text; /* of the open element, until it has a child */
    struct declaration *scope;
    size_t scope_count;
};

static struct scan *scan_of(void *context)
{
    return CONTAINER_OF(parse_of(context), struct scan, parse);
}

/* Where the parser stands in the source. */
static const char *position(const struct scan *scan)
{
    size_t offset = xml_parser_offset(scan->parse.context);

    return scan->tree->source.data + (offset < scan->tree->source.size ? offset : scan->tree->source.size);
}

static const char *start_of_tag(const struct scan *scan, const char *inside)
{
    const char *data = scan->tree->source.data;

    return memrchr(data, '<', (size_t)(inside - data));
}

static const char *copy_name(struct scan *scan, const xmlChar *name)
{
    return name ? tree_copy(scan->tree, (const char *)name, strlen((const char *)name)) : "";
}

/* The number of the innermost of the first `count` declarations that binds `prefix`, or 0. */
static size_t find_declaration(const struct scan *scan, const xmlChar *prefix, size_t count)
{
    while (count && scan->scope[count - 1].prefix != prefix)
        count--;
    return count;
}

static const char *resolve(const struct scan *scan, const xmlChar *prefix, const xmlChar *uri)
{
    if (!uri)
        return "";

    size_t number = find_declaration(scan, prefix, scan->scope_count);

    return number ? scan->scope[number - 1].uri : XML_PREFIX_NAMESPACE;
}

static bool check_names(struct scan *scan)
{
    if (xmlDictSize(xmlCtxtGetDict(scan->parse.context)) > MAX_NAMES)
        parse_fail(&scan->parse, ERROR_TOO_LARGE, "the document has more than %d different names", MAX_NAMES);
    return !scan->parse.failed;
}

static bool check_limits(struct scan *scan, size_t declaration_count, size_t attribute_count)
{
    const struct xml_scan_options *options = scan->options;

    scan->lookup_steps += (1 + attribute_count) * scan->scope_count;
    if (scan->depth >= options->max_depth)
        parse_fail(&scan->parse, ERROR_TOO_LARGE, "elements are nested more than %zu deep (limits.max_depth)",
                   options->max_depth);
    else if (scan->scope_count + declaration_count > TREE_MAX_SCOPE)
        parse_fail(&scan->parse, ERROR_TOO_LARGE, "more than %d namespace declarations are in scope",
                   TREE_MAX_SCOPE);
    else if (attribute_count + declaration_count > options->max_attributes)
        parse_fail(
            &scan->parse, ERROR_TOO_LARGE,
            "an element has more than %zu attributes and namespace declarations (limits.max_attributes)",
            options->max_attributes);
    else if (scan->lookup_steps > MAX_LOOKUP_STEPS)
        parse_fail(
            &scan->parse, ERROR_TOO_LARGE,
            "a document this large cannot have %zu namespace declarations in scope; drop the unused ones",
            scan->scope_count);
    return check_names(scan);
}

/* A selector needs the payload as a document, where each node costs far more than its text. Text nodes lie
 * between the others, so they need no count. */
static void count_payload_nodes(struct scan *scan, size_t count)
{
    scan->payload_node_count += count;
    if (scan->payload_node_count > scan->options->max_payload_nodes)
        parse_fail(&scan->parse, ERROR_TOO_LARGE,
                   "a payload has more than %zu elements, attributes, comments and instructions "
                   "(limits.max_payload_nodes)",
                   scan->options->max_payload_nodes);
}

static bool is_in_payload(const struct scan *scan)
{
    return scan->open && scan->open->element.opaque;
}

static size_t escaped_size(const char *uri)
{
    size_t size = strlen(uri);

    return uri[strcspn(uri, "&<>\"'\t\r\n")] ? size * (sizeof "&quot;" - 1) : size;
}

/* `pairs` holds a prefix and a URI for each of the last `count` declarations in scope. */
static void record_declarations(struct scan *scan, struct tree_node *node, const xmlChar **pairs,
                                size_t count)
{
    struct namespace_binding *bindings = tree_allocate(scan->tree, count * sizeof *bindings);
    uint16_t *hides = tree_allocate(scan->tree, count * sizeof *hides);

    node->inherited_count = scan->scope_count - count;
    node->scope_size = scan->open ? scan->open->scope_size : 0;
    for (size_t i = 0; i < count; i++) {
        bindings[i] =
            (struct namespace_binding){copy_name(scan, pairs[2 * i]), copy_name(scan, pairs[2 * i + 1])};
        hides[i] = (uint16_t)find_declaration(scan, pairs[2 * i], node->inherited_count);
        scan->scope[node->inherited_count + i].uri = bindings[i].uri;
        node->scope_size += sizeof " xmlns:=''" + strlen(bindings[i].prefix) + escaped_size(bindings[i].uri);
    }
    node->hides = hides;
    node->element.declarations = bindings;
    node->element.declaration_count = count;
}

static void record_attributes(struct scan *scan, struct xml_element *element, const xmlChar **fields,
                              size_t count)
{
    struct xml_attribute *attributes = tree_allocate(scan->tree, count * sizeof *attributes);

    for (size_t i = 0; i < count; i++, fields += ATTRIBUTE_FIELDS)
        attributes[i] = (struct xml_attribute){
            .uri = resolve(scan, fields[ATTRIBUTE_PREFIX], fields[ATTRIBUTE_URI]),
            .name = copy_name(scan, fields[ATTRIBUTE_NAME]),
            .prefix = copy_name(scan, fields[ATTRIBUTE_PREFIX]),
            .value = tree_copy(scan->tree, (const char *)fields[ATTRIBUTE_VALUE],
                               (size_t)(fields[ATTRIBUTE_VALUE_END] - fields[ATTRIBUTE_VALUE])),
        };
    element->attributes = attributes;
    element->attribute_count = count;
}

/* The parser stands at the start tag's ">" or "/>". */
static void record_start_tag(const struct scan *scan, struct xml_element *element)
{
    const char *close = position(scan);

    element->outer.data = start_of_tag(scan, close);
    element->inner.data = close;
    element->line = scan->parse.skipped_lines + (unsigned)xmlSAX2GetLineNumber(scan->parse.context) -
                    markup_count_lines(element->outer.data, close);
}

/* Where the last tag so far inside `parent`, or its own start tag, ends. */
static const char *end_of_content(const struct tree_node *parent)
{
    const struct tree_node *last = parent->last_child;

    return last ? last->element.outer.data + last->element.outer.size : parent->element.inner.data + 1;
}

static void link_node(struct scan *scan, struct tree_node *node)
{
    struct tree_node *parent = scan->open;

    node->before =
        (size_t)(node->element.outer.data - (parent ? end_of_content(parent) : scan->tree->source.data));
    if (!parent) {
        scan->tree->root = node;
    } else {
        if (parent->last_child) {
            parent->last_child->element.next = &node->element;
            parent->last_child->after = node->before;
        } else {
            parent->element.children = &node->element;
        }
        parent->last_child = node;
        parent->element.child_count++;
        scan->newest->following = node;
    }
    scan->newest = scan->open = node;
}

static void decide_opacity(struct scan *scan, struct tree_node *node)
{
    const struct xml_scan_options *options = scan->options;

    node->element.opaque = options->is_opaque && options->is_opaque(&node->element, options->context);
    if (!node->element.opaque || !node->element.parent)
        return;
    scan->capture_size += tree_node_of(node->element.parent)->scope_size;
    if (scan->capture_size > MAX_CAPTURE_SIZE)
        parse_fail(
            &scan->parse, ERROR_TOO_LARGE,
            "the payloads together inherit more than %d MiB of namespace declarations; send fewer at once",
            MAX_CAPTURE_SIZE >> 20);
}

static bool enter_scope(struct scan *scan, const xmlChar **pairs, size_t count)
{
    scan->depth++;
    for (size_t i = 0; i < count; i++) {
        if (pairs[2 * i + 1] && strlen((const char *)pairs[2 * i + 1]) > MAX_URI_SIZE) {
            parse_fail(&scan->parse, ERROR_TOO_LARGE, "a namespace name is longer than %d bytes",
                       MAX_URI_SIZE);
            return false;
        }
        scan->scope[scan->scope_count++] = (struct declaration){.prefix = pairs[2 * i], .depth = scan->depth};
    }
    return true;
}

static void on_start(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int declaration_count, const xmlChar **declarations, int attribute_count,
                     int defaulted_count, const xmlChar **attributes)
{
    struct scan *scan = scan_of(context);
    size_t node_count = 1 + (size_t)attribute_count + (size_t)declaration_count;

    (void)defaulted_count;
    if (!check_limits(scan, (size_t)declaration_count, (size_t)attribute_count) ||
        !enter_scope(scan, declarations, (size_t)declaration_count))
        return;
    if (is_in_payload(scan)) {
        scan->hidden_depth++;
        count_payload_nodes(scan, node_count);
        return;
    }
    scan->payload_node_count = 0;
    scan->node_count += node_count;
    if (scan->node_count > scan->options->max_nodes) {
        parse_fail(&scan->parse, ERROR_TOO_LARGE,
                   "there are more than %zu elements and attributes outside payloads",
                   scan->options->max_nodes);
        return;
    }

    struct tree_node *node = tree_allocate(scan->tree, sizeof *node);

    *node = (struct tree_node){.element = {.name = copy_name(scan, name),
                                           .prefix = copy_name(scan, prefix),
                                           .text = "",
                                           .raw_text = "",
                                           .parent = scan->open ? &scan->open->element : NULL,
                                           .depth = (unsigned)scan->depth - 1}};
    record_declarations(scan, node, declarations, (size_t)declaration_count);
    node->element.uri = resolve(scan, prefix, uri);
    record_attributes(scan, &node->element, attributes, (size_t)attribute_count);
    record_start_tag(scan, &node->element);
    link_node(scan, node);
    scan->text.size = 0;
    decide_opacity(scan, node);
}

static void record_text(struct scan *scan, struct xml_element *element)
{
    const char *end = scan->text.data + scan->text.size;
    const char *first = markup_skip_space(scan->text.data, end);
    const char *last = end;

    while (last > first && xml_is_space(last[-1]))
        last--;
    element->raw_text = tree_copy(scan->tree, scan->text.data, scan->text.size);
    if (last == end)
        element->text = element->raw_text + (first - scan->text.data);
    else
        element->text = tree_copy(scan->tree, first, (size_t)(last - first));
}

/* The parser stands past the element's last ">". */
static void record_end_tag(const struct scan *scan, struct tree_node *node)
{
    struct xml_element *element = &node->element;
    const char *end = position(scan);
    const char *end_tag = *element->inner.data == '/' ? end : start_of_tag(scan, end);

    if (node->last_child)
        node->last_child->after = (size_t)(end_tag - end_of_content(node));
    if (!element->parent)
        node->after = scan->tree->source.size - (size_t)(end - scan->tree->source.data);
    element->outer.size = (size_t)(end - element->outer.data);
    element->inner.data = end_tag == end ? end : element->inner.data + 1;
    element->inner.size = (size_t)(end_tag - element->inner.data);
}

static void on_end(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri)
{
    struct scan *scan = scan_of(context);
    struct tree_node *node = scan->open;

    (void)name;
    (void)prefix;
    (void)uri;
    if (scan->parse.failed)
        return;
    while (scan->scope_count && scan->scope[scan->scope_count - 1].depth == scan->depth)
        scan->scope_count--;
    scan->depth--;
    if (scan->hidden_depth) {
        scan->hidden_depth--;
        return;
    }
    record_end_tag(scan, node);
    if (!node->last_child && scan->text.size)
        record_text(scan, &node->element);
    scan->open = (struct tree_node *)tree_node_of(node->element.parent);
}

static void on_text(void *context, const xmlChar *bytes, int size)
{
    struct scan *scan = scan_of(context);
    struct tree_node *node = scan->open;
    const char *text = (const char *)bytes;

    if (!node || node->element.opaque)
        return;
    if (!node->element.has_text)
        node->element.has_text = markup_skip_space(text, text + size) < text + size;
    if (!node->last_child)
        buffer_append(&scan->text, text, (size_t)size);
}

static void on_comment(void *context, const xmlChar *text)
{
    struct scan *scan = scan_of(context);

    (void)text;
    if (is_in_payload(scan))
        count_payload_nodes(scan, 1);
}

static void on_instruction(void *context, const xmlChar *target, const xmlChar *data)
{
    (void)target;
    on_comment(context, data);
    check_names(scan_of(context));
}

static bool build(struct xml_tree *tree, const struct xml_scan_options *options, struct error *error)
{
    static const xmlSAXHandler handler = {
        .startElementNs = on_start,
        .endElementNs = on_end,
        .characters = on_text,
        .ignorableWhitespace = on_text,
        .comment = on_comment,
        .processingInstruction = on_instruction,
    };
    struct declaration scope[TREE_MAX_SCOPE];
    struct scan scan = {
        .parse = {.kind = PARSER_SCAN, .skipped_lines = tree->source.skipped_lines, .error = error},
        .options = options,
        .tree = tree,
        .scope = scope,
    };

    if (!precheck_run(&tree->source, options->max_attributes, error))
        return false;
    parse_run(&scan.parse, &handler, tree->source.data, tree->source.size);
    buffer_fini(&scan.text);
    return !scan.parse.failed;
}

struct xml_scan_options xml_scan_limits(const struct settings *settings)
{
    return (struct xml_scan_options){.max_depth = (size_t)settings->limits_max_depth,
                                     .max_attributes = (size_t)settings->limits_max_attributes,
                                     .max_payload_nodes = (size_t)settings->limits_max_payload_nodes};
}

struct xml_tree *xml_scan(const char *data, size_t size, const struct xml_scan_options *options,
                          struct error *error)
{
    struct xml_scan_options chosen = options ? *options : (struct xml_scan_options){0};
    struct xml_tree *tree = tree_new();
    struct error cause;

    chosen.max_depth = chosen.max_depth ? chosen.max_depth : DEFAULT_MAX_DEPTH;
    chosen.max_attributes = chosen.max_attributes ? chosen.max_attributes : DEFAULT_MAX_ATTRIBUTES;
    chosen.max_nodes = chosen.max_nodes ? chosen.max_nodes : DEFAULT_MAX_NODES;
    chosen.max_payload_nodes = chosen.max_payload_nodes ? chosen.max_payload_nodes : SIZE_MAX;
    if (xml_source_decode(&tree->source, data, size, chosen.content_type, &cause)) {
        if (build(tree, &chosen, &cause))
            return tree;
        if (chosen.repair && cause.code == ERROR_MALFORMED) {
            if (chosen.sloppy)
                mend_markup(&tree->source, chosen.assumed);
            precheck_repair(&tree->source, chosen.assumed);
            if (build(tree, &chosen, &cause))
                return tree;
        }
    }
    if (error)
        *error = cause;
    xml_tree_free(tree);
    return NULL;
}

bool xml_all_opaque(const struct xml_element *element, void *context)
{
    (void)element;
    (void)context;
    return true;
}
