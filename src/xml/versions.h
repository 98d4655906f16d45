/* The calls of current libxml2, for the older versions that lack them and expose a field instead.
 * Nothing else in wsnd depends on the version. */
#pragma once

#include <libxml/parser.h>
#include <libxml/xpath.h>

/* What an xmlStructuredErrorFunc is given. */
#if LIBXML_VERSION < 21200
typedef xmlError xml_report;
#else
typedef const xmlError xml_report;
#endif

#if LIBXML_VERSION < 21300
static inline void xmlXPathSetErrorHandler(xmlXPathContext *context, xmlStructuredErrorFunc handler,
                                           void *data)
{
    context->error = handler;
    context->userData = data;
}
#endif

#if LIBXML_VERSION < 21400
enum {
    XML_STATUS_NOT_WELL_FORMED = 1
};

static inline int xmlCtxtGetStatus(xmlParserCtxt *context)
{
    return context->wellFormed ? 0 : XML_STATUS_NOT_WELL_FORMED;
}

static inline void *xmlCtxtGetPrivate(xmlParserCtxt *context)
{
    return context->_private;
}

static inline void xmlCtxtSetPrivate(xmlParserCtxt *context, void *data)
{
    context->_private = data;
}

static inline xmlDict *xmlCtxtGetDict(xmlParserCtxt *context)
{
    return context->dict;
}

static inline int xmlCtxtSetSaxHandler(xmlParserCtxt *context, const xmlSAXHandler *handler)
{
    *context->sax = *handler;
    return 0;
}
#endif

/* Ends a parse from inside any handler. */
static inline void xml_stop_parser(xmlParserCtxt *context)
{
#if LIBXML_VERSION < 21300
    /* Here xmlStopParser() frees input that the code reporting an error may still read. */
    context->instate = XML_PARSER_EOF;
    context->disableSAX = 1;
#else
    xmlStopParser(context);
#endif
}

/* How many bytes of its input the parser has passed. */
static inline size_t xml_parser_offset(xmlParserCtxt *context)
{
#if LIBXML_VERSION < 21500
    return (size_t)xmlByteConsumed(context);
#else
    unsigned long offset = 0;

    xmlCtxtGetInputPosition(context, 0, NULL, NULL, NULL, &offset);
    return offset;
#endif
}

/* From 2.11, libxml2 reports only a document's first 100 errors, so those that we pass over would hide a
 * real one behind them. No call lifts that limit. */
static inline void xml_forget_errors(xmlParserCtxt *context)
{
#if LIBXML_VERSION < 21100
    (void)context;
#else
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    context->nbErrors = 0;
#pragma GCC diagnostic pop
#endif
}

/* Before 2.11, libxml2 tries to read more at every token of the last 250 bytes, although all is in memory. */
static inline void xml_input_is_complete(xmlParserCtxt *context)
{
#if LIBXML_VERSION < 21100
    context->input->buf->readcallback = NULL;
#else
    (void)context;
#endif
}

/* A setting of this thread. Before 2.14, libxml2 reallocates a string value for each text node in it. */
static inline void xml_double_buffers(void)
{
#if LIBXML_VERSION < 21400
    xmlSetBufferAllocationScheme(XML_BUFFER_ALLOC_DOUBLEIT);
#endif
}

/* From 2.15, libxml2 has no code for the network. */
static inline void xml_forbid_network(void)
{
#if LIBXML_VERSION < 21500
    xmlSetExternalEntityLoader(xmlNoNetExternalEntityLoader);
#endif
}
