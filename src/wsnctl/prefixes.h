/* What the prefixes in a user's topics, XPaths and names stand for. In order of precedence: --ns, --config, a
 * few of the standards' and our own, those of the broker's configuration and topic documents, and those that
 * its properties are written with. The broker is asked only for a prefix that the others lack. */
#pragma once

#include "wsnctl/session.h"

/* The bindings that `expression` uses, for namespaces_unref(). Fails if a prefix is unknown. */
struct namespaces *prefixes_for(struct session *session, const char *expression, struct error *error);

/* Reads "prefix:name", "{uri}name" or "name". */
bool prefixes_resolve(struct session *session, const char *text, struct qname *qname, struct error *error);

/* Every binding known so far, the broker's configured ones, and those of the names in `properties`, which may
 * be NULL; for namespaces_unref(). */
struct namespaces *prefixes_known(struct session *session, const struct xml_element *properties);
