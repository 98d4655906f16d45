/* libxml2 documents, for XPath and schemas. No DOCTYPE, so no entities, and no network.
 * CDATA sections become text, as XPath sees them. Release a document with xmlFreeDoc(). */
#pragma once

#include "xml/namespaces.h"

#include <libxml/tree.h>

/* Call it once, before any thread starts. After it libxml2 prints nothing, fetches nothing from a network,
 * and ends the process when it runs out of memory. */
void xml_library_init(void);

/* The part of that which libxml2 keeps for each thread. Parsing does it; call it before any other first use.
 */
void xml_library_init_thread(void);

enum xml_document_use {
    XML_DOCUMENT_LOCAL,   /* faster: shares names with this thread's parser; use and free it on this thread */
    XML_DOCUMENT_PORTABLE /* shares nothing: any thread may take it over */
};

/* From UTF-8 that xml_scan() has passed or that we wrote, such as a capture. Any thread. */
xmlDoc *xml_document_parse(const char *data, size_t size, enum xml_document_use use, struct error *error);

/* From bytes in any encoding, with every guard of xml_scan(); portable, and xmlGetLineNo() works.
 * `name` becomes the document's URL, and an error reads "name:line: cause".
 * A file that should be UTF-8 and is not is read as Windows-1252. */
xmlDoc *xml_document_load(const char *name, const char *data, size_t size, struct error *error);
xmlDoc *xml_document_read_file(const char *path, struct error *error);

/* A NULL `uri` matches any namespace, and "" matches none. False for anything but an element. */
bool xml_node_is(const xmlNode *node, const char *uri, const char *name);

/* Trimmed copies for free(): all the text inside; an unqualified attribute, or NULL. */
char *xml_node_text(const xmlNode *node);
char *xml_node_attribute(const xmlNode *node, const char *name);

/* A new set of the bindings in scope. */
struct namespaces *xml_node_scope(const xmlNode *node);

/* Appends an element, or a document's root, with every declaration in scope; a comment or instruction as it
 * is; any other node as its escaped text. The document is only read. */
void xml_node_write(struct buffer *output, const xmlNode *node);
