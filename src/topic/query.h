/* Private to this folder: an XPath topic expression that is more than a union of paths.
 * Immutable and counted. */
#pragma once

#include "xml/namespaces.h"

#include <libxml/xpath.h>

struct query;

/* Checks the syntax, the prefixes, the functions and their arguments. Fails as ERROR_TOPIC_EXPRESSION. */
struct query *query_new(const char *text, const struct namespaces *namespaces, struct error *error);
struct query *query_ref(struct query *query); /* accepts NULL */
void query_unref(struct query *query);

const char *query_text(const struct query *query);
const struct namespaces *query_namespaces(const struct query *query);
const char *query_canonical(const struct query *query); /* starts with "?", as no path does */

/* Whether a topic's own path settles if it is selected, so that the other topics need not be looked at. */
bool query_is_local(const struct query *query);
bool query_names_system(const struct query *query);

/* Evaluates it at the root of a document with about that many elements, for a bounded time. Release the
 * result with xmlXPathFreeObject(). Fails as ERROR_TOPIC_EXPRESSION. */
xmlXPathObject *query_run(const struct query *query, xmlDoc *document, size_t elements, struct error *error);
