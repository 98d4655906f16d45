#include "xml/parser.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "xml/document.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A parser whose dictionary has outgrown these is not kept. */
    KEPT_NAMES = 4096,
    KEPT_NAME_BYTES = 1 << 20,

    /* NOENT and HUGE are safe only because a DOCTYPE ends the parse, so that no entity is ever declared.
     * Without the first "&amp;" in a namespace name is misread; without the second text ends at 10 MB. */
    OPTIONS = XML_PARSE_NONET | XML_PARSE_NOENT | XML_PARSE_HUGE | XML_PARSE_NOCDATA | XML_PARSE_BIG_LINES
};

struct parsers {
    xmlParserCtxt *idle[PARSER_KIND_COUNT];
};

/* Written once. */
static pthread_key_t parsers_key;
static pthread_once_t parsers_once = PTHREAD_ONCE_INIT;

static void free_parsers(void *pointer)
{
    struct parsers *parsers = pointer;

    for (size_t i = 0; i < PARSER_KIND_COUNT; i++)
        xmlFreeParserCtxt(parsers->idle[i]);
    free(parsers);
}

static void make_key(void)
{
    xmlInitParser();
    if (pthread_key_create(&parsers_key, free_parsers) != 0)
        abort();
}

static struct parsers *this_threads_parsers(void)
{
    pthread_once(&parsers_once, make_key);

    struct parsers *parsers = pthread_getspecific(parsers_key);

    if (!parsers) {
        xml_library_init_thread();
        parsers = memory_new(sizeof *parsers);
        if (pthread_setspecific(parsers_key, parsers) != 0)
            abort();
    }
    return parsers;
}

struct parse *parse_of(void *context)
{
    return xmlCtxtGetPrivate(context);
}

void parse_fail(struct parse *parse, enum error_code code, const char *format, ...)
{
    xml_stop_parser(parse->context);
    if (parse->failed)
        return;
    parse->failed = true;

    struct buffer cause = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&cause, format, arguments);
    va_end(arguments);
    error_set(parse->error, code, "line %u: %s",
              parse->skipped_lines + (unsigned)xmlSAX2GetLineNumber(parse->context), buffer_text(&cause));
    buffer_fini(&cause);
}

/* A namespace name that is no URI, or an xml:id that is repeated or no name, leaves a document well-formed.
 * Versions differ in the domain of such a report, but never call it fatal. */
static bool breaks_document(const xmlError *report)
{
    return report->level == XML_ERR_FATAL || report->code == XML_ERR_NO_MEMORY ||
           (report->level == XML_ERR_ERROR && report->domain == XML_FROM_NAMESPACE &&
            report->code != XML_WAR_NS_URI);
}

static void on_error(void *context, xml_report *report)
{
    struct parse *parse = parse_of(context);
    const char *message = report->message ? report->message : "malformed XML";

    if (!breaks_document(report))
        xml_forget_errors(context);
    else if (report->code == XML_NS_ERR_UNDEFINED_NAMESPACE && report->str1)
        parse_fail(parse, ERROR_MALFORMED, "prefix \"%.80s\" is not declared; add xmlns:%.80s=\"...\"",
                   report->str1, report->str1);
    else if (report->code == XML_ERR_TAG_NAME_MISMATCH && report->str1 && report->str2)
        parse_fail(parse, ERROR_MALFORMED, "an end tag does not match <%.80s> of line %u", report->str1,
                   parse->skipped_lines + (unsigned)report->int1);
    else if (report->code == XML_ERR_TAG_NOT_FINISHED && report->str1)
        parse_fail(parse, ERROR_MALFORMED, "the document ends inside <%.80s>", report->str1);
    else if (report->code == XML_ERR_CDATA_NOT_FINISHED)
        parse_fail(parse, ERROR_MALFORMED,
                   "a CDATA section is left open, or holds a character that XML forbids");
    else if (report->code == XML_ERR_ENTITYREF_SEMICOL_MISSING ||
             (report->code == XML_ERR_NAME_REQUIRED && strstr(message, "EntityRef")))
        parse_fail(parse, ERROR_MALFORMED, "a bare \"&\" must be written as &amp;");
    else if (report->code == XML_ERR_UNDECLARED_ENTITY && report->str1)
        parse_fail(parse, ERROR_MALFORMED,
                   "XML has no entity &%.80s;, so write the character itself, or \"&\" as &amp;",
                   report->str1);
    else if (report->code == XML_ERR_NAME_REQUIRED && strstr(message, "StartTag"))
        parse_fail(parse, ERROR_MALFORMED, "a \"<\" that starts no element must be written as &lt;");
    else if (report->code == XML_ERR_ATTRIBUTE_NOT_STARTED)
        parse_fail(parse, ERROR_MALFORMED, "an attribute's value must be in quotes");
    else
        parse_fail(parse, ERROR_MALFORMED, "%.*s", (int)strcspn(message, "\n"), message);
}

static void on_doctype(void *context, const xmlChar *name, const xmlChar *public_id, const xmlChar *system_id)
{
    (void)name;
    (void)public_id;
    (void)system_id;
    parse_fail(parse_of(context), ERROR_MALFORMED, "a DOCTYPE is not allowed; remove it");
    xmlStopParser(context);
}

static void on_begin(void *context, xmlSAXLocator *locator)
{
    (void)locator;
    xml_input_is_complete(context);
}

static xmlParserCtxt *make_parser(const xmlSAXHandler *handler)
{
    xmlParserCtxt *context = xmlNewParserCtxt();
    xmlSAXHandler guarded = {0};

    if (handler)
        guarded = *handler;
    else
        xmlSAXVersion(&guarded, 2);
    guarded.initialized = XML_SAX2_MAGIC;
    guarded.serror = on_error;
    guarded.setDocumentLocator = on_begin;
    guarded.internalSubset = on_doctype;
    guarded.externalSubset = NULL;
    guarded.entityDecl = NULL;
    guarded.resolveEntity = NULL;
    if (!context || xmlCtxtSetSaxHandler(context, &guarded) != 0)
        abort();
    return context;
}

xmlDoc *parse_run(struct parse *parse, const xmlSAXHandler *handler, const char *data, size_t size)
{
    if (size == 0 || size > INT_MAX) {
        parse->failed = true;
        error_set(parse->error, size ? ERROR_TOO_LARGE : ERROR_MALFORMED, "line %u: the document is %s",
                  parse->skipped_lines + 1, size ? "over 2 GiB" : "empty");
        return NULL;
    }

    xmlParserCtxt **idle = &this_threads_parsers()->idle[parse->kind];
    xmlParserCtxt *context = *idle ? *idle : make_parser(handler);
    int options = OPTIONS | (parse->kind == PARSER_PORTABLE_DOCUMENT ? XML_PARSE_NODICT : XML_PARSE_COMPACT);

    *idle = NULL; /* a handler may start another parse */
    xmlCtxtSetPrivate(context, parse);
    parse->context = context;

    xmlDoc *document = xmlCtxtReadMemory(context, data, (int)size, NULL, NULL, options);

    if ((xmlCtxtGetStatus(context) & XML_STATUS_NOT_WELL_FORMED) || (!handler && !document))
        parse_fail(parse, ERROR_MALFORMED, "malformed XML");
    parse->context = NULL;
    if (parse->failed || *idle || xmlDictSize(xmlCtxtGetDict(context)) > KEPT_NAMES ||
        xmlDictGetUsage(xmlCtxtGetDict(context)) > KEPT_NAME_BYTES) {
        xmlFreeParserCtxt(context);
    } else {
        xmlCtxtReset(context); /* frees its copy of the input */
        *idle = context;
    }
    if (!parse->failed)
        return document;
    xmlFreeDoc(document);
    return NULL;
}
