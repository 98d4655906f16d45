#include "xml/document.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"
#include "xml/encoding.h"
#include "xml/escape.h"
#include "xml/parser.h"
#include "xml/scan.h"

#include <libxml/uri.h>
#include <stdlib.h>
#include <string.h>

static void stay_silent(void *context, const char *format, ...)
{
    (void)context;
    (void)format;
}

static void *reallocate(void *block, size_t size)
{
    return memory_resize(block, 1, size);
}

void xml_library_init_thread(void)
{
    static _Thread_local bool done;

    if (done)
        return;
    done = true;
    xmlSetGenericErrorFunc(NULL, stay_silent);
    xml_double_buffers();
}

void xml_library_init(void)
{
    /* Left to itself, libxml2 makes do without: a selector would then be false, and its message lost. */
    xmlMemSetup(free, memory_allocate, reallocate, text_duplicate);
    xmlInitParser();
    xml_library_init_thread();
    xml_forbid_network();
}

xmlDoc *xml_document_parse(const char *data, size_t size, enum xml_document_use use, struct error *error)
{
    struct parse parse = {
        .kind = use == XML_DOCUMENT_LOCAL ? PARSER_LOCAL_DOCUMENT : PARSER_PORTABLE_DOCUMENT, .error = error};

    return parse_run(&parse, NULL, data, size);
}

/* Turns "line 3: cause" into "name:3: cause". */
static void blame_file(const char *name, const struct error *cause, struct error *error)
{
    if (text_starts(cause->text, "line "))
        error_set(error, cause->code, "%s:%s", name, cause->text + strlen("line "));
    else
        error_set(error, cause->code, "%s: %s", name, cause->text);
}

/* Blank lines stand in for the declaration, so that errors have the file's line numbers. */
static xmlDoc *parse_source(const struct xml_source *source, struct error *error)
{
    const struct xml_scan_options options = {.is_opaque = xml_all_opaque};
    struct buffer text = {0};

    for (unsigned i = 0; i < source->skipped_lines; i++)
        buffer_append_byte(&text, '\n');
    buffer_append(&text, source->data, source->size);

    struct xml_tree *tree = xml_scan(buffer_text(&text), text.size, &options, error);
    xmlDoc *document = tree ? xml_document_parse(text.data, text.size, XML_DOCUMENT_PORTABLE, error) : NULL;

    xml_tree_free(tree);
    buffer_fini(&text);
    return document;
}

xmlDoc *xml_document_load(const char *name, const char *data, size_t size, struct error *error)
{
    struct xml_source source;
    struct error cause;
    xmlDoc *document =
        xml_source_decode_file(&source, data, size, &cause) ? parse_source(&source, &cause) : NULL;

    buffer_fini(&source.storage);
    if (document)
        document->URL = xmlPathToURI((const xmlChar *)name);
    else
        blame_file(name, &cause, error);
    return document;
}

xmlDoc *xml_document_read_file(const char *path, struct error *error)
{
    struct buffer bytes = {0};
    xmlDoc *document = textfile_read_bytes(path, &bytes, error)
                           ? xml_document_load(path, bytes.data, bytes.size, error)
                           : NULL;

    buffer_fini(&bytes);
    return document;
}

bool xml_node_is(const xmlNode *node, const char *uri, const char *name)
{
    return node && node->type == XML_ELEMENT_NODE && text_equal((const char *)node->name, name) &&
           (!uri || text_equal(node->ns ? (const char *)node->ns->href : "", uri));
}

static char *trimmed_take(xmlChar *text)
{
    char *copy = text ? text_trimmed((const char *)text, strlen((const char *)text)) : NULL;

    xmlFree(text);
    return copy;
}

char *xml_node_text(const xmlNode *node)
{
    char *text = trimmed_take(xmlNodeGetContent(node));

    return text ? text : text_duplicate("");
}

char *xml_node_attribute(const xmlNode *node, const char *name)
{
    return trimmed_take(xmlGetNoNsProp(node, (const xmlChar *)name));
}

static struct namespace_binding binding_of(const xmlNs *declaration)
{
    return (struct namespace_binding){declaration->prefix ? (const char *)declaration->prefix : "",
                                      declaration->href ? (const char *)declaration->href : ""};
}

static const xmlNs *declarations_of(const xmlNode *node)
{
    return node->type == XML_ELEMENT_NODE ? node->nsDef : NULL;
}

struct namespaces *xml_node_scope(const xmlNode *node)
{
    size_t count = 0;

    for (const xmlNode *holder = node; holder; holder = holder->parent)
        for (const xmlNs *declaration = declarations_of(holder); declaration; declaration = declaration->next)
            count++;

    struct namespace_binding *bindings = memory_array(count + 1, sizeof *bindings);
    size_t place = count;

    for (const xmlNode *holder = node; holder; holder = holder->parent)
        for (const xmlNs *declaration = declarations_of(holder); declaration; declaration = declaration->next)
            bindings[--place] = binding_of(declaration);

    struct namespaces *scope = namespaces_new(bindings, count);

    free(bindings);
    return scope;
}

static void write_name(struct buffer *output, const char *lead, const xmlNs *space, const xmlChar *name)
{
    buffer_append_text(output, lead);
    if (space && space->prefix) {
        buffer_append_text(output, (const char *)space->prefix);
        buffer_append_byte(output, ':');
    }
    buffer_append_text(output, (const char *)name);
}

static void write_start_tag(struct buffer *output, const xmlNode *element, bool whole_scope)
{
    write_name(output, "<", element->ns, element->name);
    if (whole_scope) {
        struct namespaces *scope = xml_node_scope(element);

        namespaces_write(scope, output);
        namespaces_unref(scope);
    } else {
        for (const xmlNs *declaration = element->nsDef; declaration; declaration = declaration->next)
            namespaces_write_binding(output, binding_of(declaration).prefix, binding_of(declaration).uri);
    }
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next) {
        write_name(output, " ", attribute->ns, attribute->name);
        buffer_append_text(output, "=\"");
        for (const xmlNode *text = attribute->children; text; text = text->next)
            xml_escape_attribute(output, text->content ? (const char *)text->content : "");
        buffer_append_byte(output, '"');
    }
    buffer_append_text(output, element->children ? ">" : "/>");
}

static void write_leaf(struct buffer *output, const xmlNode *node)
{
    xmlChar *content = xmlNodeGetContent(node);
    const char *text = content ? (const char *)content : "";

    if (node->type == XML_COMMENT_NODE)
        buffer_printf(output, "<!--%s-->", text);
    else if (node->type == XML_PI_NODE)
        buffer_printf(output, "<?%s%s%s?>", (const char *)node->name, text[0] ? " " : "", text);
    else
        xml_escape_text(output, text);
    xmlFree(content);
}

/* libxml2's own writer leaves "<" and "&" in namespace names unescaped, and changes the document as it runs.
 */
void xml_node_write(struct buffer *output, const xmlNode *node)
{
    const xmlNode *top = node->type == XML_DOCUMENT_NODE ? xmlDocGetRootElement((const xmlDoc *)node) : node;

    for (node = top; node; node = node == top ? NULL : node->next) {
        for (; node->type == XML_ELEMENT_NODE && node->children; node = node->children)
            write_start_tag(output, node, node == top);
        if (node->type == XML_ELEMENT_NODE)
            write_start_tag(output, node, node == top);
        else
            write_leaf(output, node);
        while (node != top && !node->next) {
            node = node->parent;
            write_name(output, "</", node->ns, node->name);
            buffer_append_byte(output, '>');
        }
    }
}
