/* Inside src/xml: each thread's libxml2 parsers, reused because making one costs more than a small document.
 */
#pragma once

#include "base/error.h"
#include "xml/versions.h"

enum parser_kind {
    PARSER_SCAN,
    PARSER_LOCAL_DOCUMENT,
    PARSER_PORTABLE_DOCUMENT,
    PARSER_KIND_COUNT
};

/* Embed it in the state of your handlers. Zero-initialise it, then set the first three. */
struct parse {
    enum parser_kind kind;
    unsigned skipped_lines; /* added to line numbers */
    struct error *error;
    xmlParserCtxt *context; /* while it runs */
    bool failed;
};

/* Parses UTF-8 up to the first error. With `handler`, always the same for one kind, the result is NULL;
 * without, it is the document. Look at `failed`. */
xmlDoc *parse_run(struct parse *parse, const xmlSAXHandler *handler, const char *data, size_t size);

/* For handlers: the parse that their first argument stands for, and a way to end it. */
struct parse *parse_of(void *context);
void parse_fail(struct parse *parse, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
