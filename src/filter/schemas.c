#include "filter/schemas.h"

#include "base/memory.h"
#include "base/text.h"
#include "xml/document.h"
#include "xml/escape.h"
#include "xml/versions.h"

#include <dirent.h>
#include <errno.h>
#include <libxml/uri.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* libxml2 loads what a schema refers to by itself, and takes only one document for each namespace. So every
 * reference is rewritten to one of these addresses, followed by the number of a file, and is served from
 * memory: the file itself, or a schema that includes all files with that file's namespace. */
#define FILE_ADDRESS "wsnd-file:"
#define NAMESPACE_ADDRESS "wsnd-namespace:"

/* Many schemas import xml:lang from the W3C's site, so that schema is served too, unless the folder has one.
 */
#define XML_ADDRESS "wsnd-xml:"
static const char xml_schema[] =
    "<schema xmlns='" SCHEMA_NAMESPACE "' targetNamespace='" XML_PREFIX_NAMESPACE "'>"
    "<attribute name='lang'><simpleType><union memberTypes='language'>"
    "<simpleType><restriction base='string'><length value='0'/></restriction></simpleType>"
    "</union></simpleType></attribute>"
    "<attribute name='space'><simpleType><restriction base='NCName'>"
    "<enumeration value='default'/><enumeration value='preserve'/>"
    "</restriction></simpleType></attribute>"
    "<attribute name='base' type='anyURI'/><attribute name='id' type='ID'/></schema>";

struct compilation {
    const struct schemas *schemas;
    const char *folder;
    struct error *error;
    bool failed;
};

/* Set only while libxml2 compiles: its hook for opening a document takes no context. */
static _Thread_local const struct schemas *being_compiled;

const struct schema_file *schema_file_of(const xmlNode *node)
{
    return node->doc->_private;
}

bool schema_is(const xmlNode *node, const char *name)
{
    return xml_node_is(node, SCHEMA_NAMESPACE, name);
}

const xmlNode *schema_child(const xmlNode *node, const char *name)
{
    for (const xmlNode *child = node ? node->children : NULL; child; child = child->next)
        if (schema_is(child, name))
            return child;
    return NULL;
}

char *schema_reference(const xmlNode *node, const char *attribute)
{
    char *text = node ? xml_node_attribute(node, attribute) : NULL;
    struct namespaces *scope = text ? xml_node_scope(node) : NULL;
    struct qname qname;
    char *name = NULL;

    if (text && qname_resolve(&qname, text, scope, NULL)) {
        const struct schema_file *file = schema_file_of(node);
        name = text_format("{%s}%s", !*qname.uri && file->adopted ? file->uri : qname.uri, qname.name);
        qname_fini(&qname);
    }
    namespaces_unref(scope);
    free(text);
    return name;
}

bool schema_blame(const xmlNode *node, struct error *error)
{
    return error_prefix(error, "%s:%ld: ", schema_file_of(node)->path, xmlGetLineNo(node));
}

void schema_error(struct error *error, enum error_code code, const xmlError *cause)
{
    const char *message = cause->message ? cause->message : "libxml2 gives no reason";
    char *trimmed = text_trimmed(message, strlen(message));

    error_set(error, code, "%s", trimmed);
    free(trimmed);
}

static bool read_file(struct schema_file *file, const char *folder, const char *name, struct error *error)
{
    file->path = text_format("%s%s%s", folder, text_ends(folder, "/") ? "" : "/", name);
    file->name = strrchr(file->path, '/') + 1;
    file->document = xml_document_read_file(file->path, error);
    if (!file->document)
        return false;
    file->document->_private = file;

    const xmlNode *root = xmlDocGetRootElement(file->document);
    file->uri = xml_node_attribute(root, "targetNamespace");
    if (!file->uri)
        file->uri = text_duplicate("");
    if (schema_is(root, "schema"))
        return true;
    error_set(error, ERROR_INVALID,
              "the root element must be \"schema\", in the namespace " SCHEMA_NAMESPACE);
    return schema_blame(root, error);
}

static int is_schema_file(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');

    return entry->d_name[0] != '.' && extension && strcasecmp(extension, ".xsd") == 0;
}

static bool read_folder(struct schemas *schemas, const char *folder, struct error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_schema_file, alphasort);
    bool good = true;

    if (count < 0)
        return error_set(error, ERROR_SYSTEM, "cannot read the topic folder %s: %s", folder, strerror(errno));
    schemas->files = memory_array((size_t)count + 1, sizeof *schemas->files);
    for (int i = 0; i < count; i++) {
        good = good && read_file(&schemas->files[schemas->count++], folder, entries[i]->d_name, error);
        free(entries[i]);
    }
    free((void *)entries);
    return good;
}

static struct schema_file *first_in_namespace(const struct schemas *schemas, const char *uri)
{
    for (size_t i = 0; i < schemas->count; i++)
        if (!schemas->files[i].adopted && text_equal(schemas->files[i].uri, uri))
            return &schemas->files[i];
    return NULL;
}

static void redirect(xmlNode *reference, const char *address, ptrdiff_t number)
{
    char *location = text_format("%s%td", address, number);

    xmlSetProp(reference, BAD_CAST "schemaLocation", BAD_CAST location);
    xmlUnsetNsProp(reference, xmlSearchNs(reference->doc, reference, BAD_CAST "xml"), BAD_CAST "base");
    free(location);
}

static bool resolve_include(const struct schemas *schemas, xmlNode *include, struct error *error)
{
    char *location = xml_node_attribute(include, "schemaLocation");
    const char *name = location && strrchr(location, '/') ? strrchr(location, '/') + 1 : location;
    char *unescaped = name ? xmlURIUnescapeString(name, 0, NULL) : NULL; /* it is a URI */
    struct schema_file *file = schemas->files;

    while (file < schemas->files + schemas->count && !text_equal(file->name, name) &&
           !text_equal(file->name, unescaped))
        file++;
    xmlFree(unescaped);
    bool found = file < schemas->files + schemas->count;
    if (found)
        redirect(include, FILE_ADDRESS, file - schemas->files);
    else
        error_set(error, ERROR_INVALID, "\"%s\" is not in this folder, and nothing is fetched; copy it here",
                  name ? name : "");
    free(location);
    return found;
}

static bool resolve_import(const struct schemas *schemas, xmlNode *import, struct error *error)
{
    char *uri = xml_node_attribute(import, "namespace");
    const struct schema_file *file = first_in_namespace(schemas, uri ? uri : "");
    bool is_xml = text_equal(uri, XML_PREFIX_NAMESPACE);
    bool good = file || is_xml || !xmlHasProp(import, BAD_CAST "schemaLocation");

    if (file)
        redirect(import, NAMESPACE_ADDRESS, file - schemas->files);
    else if (is_xml)
        redirect(import, XML_ADDRESS, 0);
    if (!good)
        error_set(error, ERROR_INVALID,
                  "no schema in this folder has the namespace \"%s\", and nothing is fetched; copy it here",
                  uri ? uri : "");
    free(uri);
    return good;
}

/* Resolves the children of each schema that have this name. */
static bool resolve_all(const struct schemas *schemas, const char *name,
                        bool (*resolve)(const struct schemas *, xmlNode *, struct error *),
                        struct error *error)
{
    for (size_t i = 0; i < schemas->count; i++)
        for (xmlNode *node = xmlDocGetRootElement(schemas->files[i].document)->children; node;
             node = node->next)
            if (schema_is(node, name) && !resolve(schemas, node, error))
                return schema_blame(node, error);
    return true;
}

static bool refuse_redefine(const struct schemas *schemas, xmlNode *node, struct error *error)
{
    (void)schemas;
    (void)node;
    return error_set(error, ERROR_UNSUPPORTED, "redefine is not supported; derive a new type instead");
}

/* The file that a rewritten address stands for, or NULL. */
static struct schema_file *file_at(const struct schemas *schemas, const char *location, const char *address)
{
    size_t number =
        location && text_starts(location, address) ? strtoul(location + strlen(address), NULL, 10) : SIZE_MAX;

    return number < schemas->count ? &schemas->files[number] : NULL;
}

static void adopt_included(const struct schemas *schemas, const struct schema_file *file)
{
    for (const xmlNode *node = xmlDocGetRootElement(file->document)->children; node; node = node->next) {
        char *location = schema_is(node, "include") ? xml_node_attribute(node, "schemaLocation") : NULL;
        struct schema_file *included = file_at(schemas, location, FILE_ADDRESS);
        free(location);
        if (included && *file->uri && !*included->uri) {
            free(included->uri);
            included->uri = text_duplicate(file->uri);
            included->adopted = true;
            adopt_included(schemas, included);
        }
    }
}

static void write_uri(struct buffer *output, const char *attribute, const char *uri)
{
    if (!*uri)
        return;
    buffer_printf(output, " %s=\"", attribute);
    xml_escape_attribute(output, uri);
    buffer_append_byte(output, '"');
}

static void write_namespace_schema(struct buffer *output, const struct schemas *schemas, const char *uri)
{
    buffer_append_text(output, "<schema xmlns='" SCHEMA_NAMESPACE "'");
    write_uri(output, "targetNamespace", uri);
    buffer_append_byte(output, '>');
    for (size_t i = 0; i < schemas->count; i++)
        if (!schemas->files[i].adopted && text_equal(schemas->files[i].uri, uri))
            buffer_printf(output, "<include schemaLocation='" FILE_ADDRESS "%zu'/>", i);
    buffer_append_text(output, "</schema>");
}

static void write_top_schema(struct buffer *output, const struct schemas *schemas)
{
    buffer_append_text(output,
                       "<schema xmlns='" SCHEMA_NAMESPACE "' targetNamespace='urn:wsnd:all-schemas'>");
    for (size_t i = 0; i < schemas->count; i++) {
        if (first_in_namespace(schemas, schemas->files[i].uri) != &schemas->files[i])
            continue;
        buffer_append_text(output, "<import");
        write_uri(output, "namespace", schemas->files[i].uri);
        buffer_printf(output, " schemaLocation='" NAMESPACE_ADDRESS "%zu'/>", i);
    }
    buffer_append_text(output, "</schema>");
}

static xmlParserInputBuffer *serve(const char *location, xmlCharEncoding encoding)
{
    const struct schema_file *file = file_at(being_compiled, location, FILE_ADDRESS);
    const struct schema_file *member = file_at(being_compiled, location, NAMESPACE_ADDRESS);
    struct buffer text = {0};

    if (file)
        xml_node_write(&text, xmlDocGetRootElement(file->document));
    else if (member)
        write_namespace_schema(&text, being_compiled, member->uri);
    else if (text_starts(location, XML_ADDRESS))
        buffer_append_text(&text, xml_schema);
    xmlParserInputBuffer *input =
        text.size ? xmlParserInputBufferCreateMem(text.data, (int)text.size, encoding) : NULL;
    buffer_fini(&text);
    return input;
}

/* The element of our own document, which knows its line, for a node of the copy that libxml2 read. */
static xmlNode *original_of(const xmlNode *copy, xmlDoc *document)
{
    if (!copy->parent || copy->parent->type == XML_DOCUMENT_NODE)
        return xmlDocGetRootElement(document);
    xmlNode *parent = original_of(copy->parent, document);
    xmlNode *original = copy->type == XML_ELEMENT_NODE ? xmlFirstElementChild(parent) : NULL;
    for (const xmlNode *before = copy->prev; before && original; before = before->prev)
        if (before->type == XML_ELEMENT_NODE)
            original = xmlNextElementSibling(original);
    return original ? original : parent;
}

/* For an error that comes with no node: the definition that its message quotes first, or NULL. */
static const xmlNode *find_quoted(const struct schemas *schemas, const char *message)
{
    const char *quoted = strchr(message, '\'');
    for (size_t i = 0; quoted && schemas->files && i < schemas->count; i++) {
        const struct schema_file *file = &schemas->files[i];
        for (xmlNode *node = xmlFirstElementChild(xmlDocGetRootElement(file->document)); node;
             node = xmlNextElementSibling(node)) {
            char *name = xml_node_attribute(node, "name");
            char *full = *file->uri ? text_format("'{%s}%s'", file->uri, name ? name : "")
                                    : text_format("'%s'", name ? name : "");
            bool found = name && text_starts(quoted, full) &&
                         schema_is(node, "element") == text_starts(message, "element");
            free(full);
            free(name);
            if (found)
                return node;
        }
    }
    return NULL;
}

static void note_error(void *context, xml_report *cause)
{
    struct compilation *compilation = context;
    const xmlNode *node = cause->node;

    if (compilation->failed || cause->level < XML_ERR_ERROR)
        return;
    compilation->failed = true;
    schema_error(compilation->error, ERROR_INVALID, cause);
    const struct schema_file *file =
        node && node->doc ? file_at(compilation->schemas, (const char *)node->doc->URL, FILE_ADDRESS) : NULL;
    const xmlNode *culprit = file ? original_of(node, file->document)
                                  : find_quoted(compilation->schemas, compilation->error->text);
    if (culprit)
        schema_blame(culprit, compilation->error);
    else
        error_prefix(compilation->error, "a schema in %s: ", compilation->folder);
}

static bool compile(struct schemas *schemas, const char *folder, struct error *error)
{
    struct compilation compilation = {schemas, folder, error, false};
    struct buffer top = {0};

    write_top_schema(&top, schemas);
    xmlSchemaParserCtxt *parser = xmlSchemaNewMemParserCtxt(top.data, (int)top.size);
    xmlSchemaSetParserStructuredErrors(parser, note_error, &compilation);
    being_compiled = schemas;
    xmlParserInputBufferCreateFilenameFunc opener = xmlParserInputBufferCreateFilenameDefault(serve);
    schemas->compiled = xmlSchemaParse(parser);
    xmlParserInputBufferCreateFilenameDefault(opener);
    being_compiled = NULL;
    xmlSchemaFreeParserCtxt(parser);
    buffer_fini(&top);
    if (!schemas->compiled && !compilation.failed)
        return error_set(error, ERROR_INVALID, "the schemas in %s cannot be compiled", folder);
    return !compilation.failed;
}

bool schemas_load(struct schemas *schemas, const char *folder, struct error *error)
{
    if (!read_folder(schemas, folder, error) || !resolve_all(schemas, "redefine", refuse_redefine, error) ||
        !resolve_all(schemas, "include", resolve_include, error))
        return false;
    for (size_t i = 0; i < schemas->count; i++)
        adopt_included(schemas, &schemas->files[i]);
    return resolve_all(schemas, "import", resolve_import, error) &&
           (!schemas->count || compile(schemas, folder, error));
}

void schemas_fini(struct schemas *schemas)
{
    for (size_t i = 0; i < schemas->count; i++) {
        xmlFreeDoc(schemas->files[i].document);
        free(schemas->files[i].path);
        free(schemas->files[i].uri);
    }
    free(schemas->files);
    xmlSchemaFree(schemas->compiled);
}
