#include "handler/xslt.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"
#include "frontend/body.h"
#include "topic/key.h"
#include "xml/document.h"

#include <libexslt/exslt.h>
#include <libxml/uri.h>
#include <libxslt/documents.h>
#include <libxslt/imports.h>
#include <libxslt/security.h>
#include <libxslt/transform.h>
#include <libxslt/variables.h>
#include <libxslt/xsltutils.h>
#include <stdlib.h>
#include <string.h>

#define TOPIC_NAME "wsn-topic" /* of a parameter, and of the instruction that reroutes */
#define ID_NAME "wsn-id"

enum {
    MOST_REPORTED = 400
};

struct xslt {
    xsltStylesheet *stylesheet;
    xsltSecurityPrefs *security;
    bool gives_text;
    const char *type;
};

/* For libxslt's hooks, which have no context. */
static struct {
    struct buffer *frame; /* while it reads files; otherwise it has `files` */
    struct field files;
    struct error unreadable;
    struct buffer place; /* of the first error */
    struct buffer report;
} state;

static void forget_report(void)
{
    buffer_fini(&state.place);
    buffer_fini(&state.report);
    state.unreadable.code = ERROR_NONE;
}

/* libxslt says where an error is in a call of its own, before the one that says what it is. */
__attribute__((format(printf, 2, 3))) static void on_report(void *context, const char *format, ...)
{
    va_list arguments;

    (void)context;
    va_start(arguments, format);
    if (!text_starts(format, "%s: file %s line %d")) {
        if (state.report.size < MOST_REPORTED)
            buffer_vprintf(&state.report, format, arguments);
    } else if (!state.place.size) {
        (void)va_arg(arguments, const char *);
        char *path = xmlURIUnescapeString(va_arg(arguments, const char *), 0, NULL);

        buffer_printf(&state.place, "%s:%d: ", path, va_arg(arguments, int));
        xmlFree(path);
    }
    va_end(arguments);
}

static bool refuse_as_reported(const char *otherwise, struct error *error)
{
    for (char *end = state.report.data; end && (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
    return error_set(error, ERROR_INVALID, "%s%.*s", buffer_text(&state.place), MOST_REPORTED,
                     state.report.size ? state.report.data : otherwise);
}

/* libxslt would run a later version as far as it can, and fail on each message. */
static bool check_version(const xmlDoc *document, const char *path, struct error *error)
{
    const xmlNode *root = xmlDocGetRootElement(document);
    char *version = xml_node_is(root, (const char *)XSLT_NAMESPACE, (const char *)root->name)
                        ? xml_node_attribute(root, "version")
                        : NULL;
    bool is_later = version && strtol(version, NULL, 10) > 1;

    free(version);
    return !is_later || error_set(error, ERROR_UNSUPPORTED, "%s:%ld: only XSLT 1.0, with EXSLT, can be run",
                                  path, xmlGetLineNo(root));
}

static bool find_bytes(const char *uri, const char *path, struct buffer *bytes, struct error *error)
{
    struct field name;
    struct field content;

    if (state.frame) {
        if (strstr(path, "://"))
            return error_set(error, ERROR_INVALID, "%s: only files can be included or imported", path);
        if (!textfile_read_bytes(path, bytes, error))
            return false;
        frame_add_text(state.frame, uri);
        frame_add(state.frame, bytes->data, bytes->size);
        return true;
    }
    for (struct field rest = state.files; frame_next(&rest, &name) && frame_next(&rest, &content);) {
        if (text_equal(name.data, uri)) {
            buffer_append(bytes, content.data, content.size);
            return true;
        }
    }
    return error_set(error, ERROR_NOT_FOUND, "%s was not read with the stylesheet", path);
}

static xmlDoc *load(const char *uri, const char *path)
{
    struct buffer bytes = {0};
    xmlDoc *document = find_bytes(uri, path, &bytes, &state.unreadable)
                           ? xml_document_load(path, bytes.data, bytes.size, &state.unreadable)
                           : NULL;

    buffer_fini(&bytes);
    if (!document || check_version(document, path, &state.unreadable))
        return document;
    xmlFreeDoc(document);
    return NULL;
}

static xmlDoc *on_load(const xmlChar *uri, xmlDict *dictionary, int options, void *context, xsltLoadType type)
{
    (void)dictionary;
    (void)options;
    (void)context;
    if (type != XSLT_LOAD_STYLESHEET)
        return NULL;
    char *path = xmlURIUnescapeString((const char *)uri, 0, NULL);
    xmlDoc *document =
        load((const char *)uri, text_starts(path, "file:///") ? path + strlen("file://") : path);

    xmlFree(path);
    return document;
}

static xsltStylesheet *compile(const char *path, struct error *error)
{
    /* Not dyn:evaluate, which would run what a publisher wrote, nor crypto. */
    exsltCommonRegister();
    exsltDateRegister();
    exsltFuncRegister();
    exsltMathRegister();
    exsltSetsRegister();
    exsltStrRegister();
    xsltSetLoaderFunc(on_load);
    xsltSetGenericErrorFunc(NULL, on_report);

    xmlDoc *document = load(path, path);
    xsltStylesheet *stylesheet = document ? xsltParseStylesheetDoc(document) : NULL;
    if (!stylesheet)
        xmlFreeDoc(document);
    if (stylesheet && (stylesheet->errors || state.unreadable.code != ERROR_NONE)) {
        xsltFreeStylesheet(stylesheet);
        stylesheet = NULL;
    }
    if (state.unreadable.code != ERROR_NONE) {
        error_set(error, state.unreadable.code, "%s%s", buffer_text(&state.place), state.unreadable.text);
    } else if (!stylesheet) {
        if (!state.place.size)
            buffer_printf(&state.place, "%s: ", path);
        refuse_as_reported("it is not a stylesheet", error);
    }
    forget_report();
    return stylesheet;
}

bool xslt_check(const char *path, struct buffer *frame, struct error *error)
{
    state.frame = frame;
    xsltStylesheet *stylesheet = compile(path, error);
    bool compiles = stylesheet != NULL;

    state.frame = NULL;
    xsltFreeStylesheet(stylesheet);
    return compiles;
}

struct xslt *xslt_compile(struct field files, struct error *error)
{
    static const xsltSecurityOption options[] = {XSLT_SECPREF_READ_FILE, XSLT_SECPREF_WRITE_FILE,
                                                 XSLT_SECPREF_CREATE_DIRECTORY, XSLT_SECPREF_READ_NETWORK,
                                                 XSLT_SECPREF_WRITE_NETWORK};
    const xmlChar *method = NULL;
    const xmlChar *type = NULL;
    struct field path = {"", 0};

    state.files = files;
    frame_next(&files, &path);
    xsltStylesheet *stylesheet = compile(path.data, error);
    if (!stylesheet)
        return NULL;
    struct xslt *xslt = memory_new(sizeof *xslt);
    XSLT_GET_IMPORT_PTR(method, stylesheet, method)
    XSLT_GET_IMPORT_PTR(type, stylesheet, mediaType)
    *xslt = (struct xslt){stylesheet, xsltNewSecurityPrefs(), text_equal((const char *)method, "text"),
                          (const char *)type};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        xsltSetSecurityPrefs(xslt->security, options[i], xsltSecurityForbid);
    xmlSetGenericErrorFunc(NULL, on_report); /* which has XPath's errors */
    return xslt;
}

static size_t size_of_name(const xmlChar *name, const xmlNs *space)
{
    return (size_t)xmlStrlen(name) + (space ? (size_t)xmlStrlen(space->prefix) : 0);
}

/* Nodes share their names and texts, so a tree within the budget of memory can be vast when it is written. */
static bool is_larger(const xmlDoc *document, size_t most)
{
    size_t size = 0;

    for (const xmlNode *node = document->children; node && size <= most;) {
        bool is_element = node->type == XML_ELEMENT_NODE;

        if (is_element)
            size += size_of_name(node->name, node->ns);
        else if (node->type != XML_DTD_NODE)
            size += (size_t)xmlStrlen(node->content) +
                    (node->type == XML_PI_NODE ? size_of_name(node->name, NULL) : 0);
        for (const xmlAttr *each = is_element ? node->properties : NULL; each; each = each->next)
            size += size_of_name(each->name, each->ns) +
                    (each->children ? (size_t)xmlStrlen(each->children->content) : 0);
        if (is_element && node->children) {
            node = node->children;
            continue;
        }
        while (!node->next && node->parent && node->parent != (const xmlNode *)document)
            node = node->parent;
        node = node->next;
    }
    return size > most;
}

static bool write_top_node(const struct xslt *xslt, const xmlNode *node, struct xslt_output *output,
                           struct error *error)
{
    bool is_text = node->type == XML_TEXT_NODE || node->type == XML_CDATA_SECTION_NODE;

    if (node->type == XML_PI_NODE && text_equal((const char *)node->name, TOPIC_NAME)) {
        char *channel = xml_node_text(node);

        buffer_truncate(&output->channel, 0);
        buffer_append_text(&output->channel, channel);
        free(channel);
    } else if (xslt->gives_text && (is_text || node->type == XML_ELEMENT_NODE)) {
        xmlChar *text = xmlNodeGetContent(node);

        buffer_append_text(&output->text, text ? (const char *)text : "");
        xmlFree(text);
    } else if (node->type == XML_ELEMENT_NODE) {
        if (output->text.size)
            return error_set(error, ERROR_INVALID, "its result has more than one element at the top");
        xml_node_write(&output->text, node);
    } else if (is_text && !xmlIsBlankNode(node)) {
        return error_set(error, ERROR_INVALID,
                         "its result has text outside an element; does a template match the payload's root?");
    }
    return true;
}

static bool write_result(const struct xslt *xslt, const xmlDoc *result, size_t most,
                         struct xslt_output *output, struct error *error)
{
    bool fits = !is_larger(result, most);

    for (const xmlNode *node = result->children; fits && node; node = node->next)
        if (!write_top_node(xslt, node, output, error))
            return false;
    return (fits && output->text.size <= most && output->channel.size <= TOPIC_MAX_KEY_SIZE) ||
           error_set(error, ERROR_TOO_LARGE, "its result is larger than limits.max_body_size");
}

bool xslt_apply(struct xslt *xslt, const struct xslt_input *input, struct xslt_output *output,
                struct error *error)
{
    xsltTransformContext *context = xsltNewTransformContext(xslt->stylesheet, input->document);

    buffer_truncate(&output->text, 0);
    buffer_truncate(&output->channel, 0);
    output->type = xslt->gives_text ? xslt->type : BODY_TYPE_XML;
    xsltSetCtxtSecurityPrefs(xslt->security, context);
    xsltQuoteOneUserParam(context, BAD_CAST TOPIC_NAME, BAD_CAST input->channel);
    xsltQuoteOneUserParam(context, BAD_CAST ID_NAME, BAD_CAST input->id);

    xmlDoc *result = xsltApplyStylesheetUser(xslt->stylesheet, input->document, NULL, NULL, NULL, context);
    bool good = result && context->state == XSLT_STATE_OK
                    ? write_result(xslt, result, input->result_size, output, error)
                    : refuse_as_reported("it was stopped", error);
    xsltFreeTransformContext(context);
    xmlFreeDoc(result);
    forget_report();
    return good;
}
