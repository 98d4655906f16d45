/* What the prefixes in a user's topics, XPaths and names stand for. In order of precedence: --ns, --config, a
 * few of the standards' and our own, and those that the broker's topics and properties are written with.
 * The broker is asked once, and only for a prefix that the others lack. */
#pragma once

#include "wsnctl/session.h"

/* The bindings that `expression` uses, for namespaces_unref(). Fails if a prefix is unknown. */
struct namespaces *prefixes_for(struct session *session, const char *expression, struct error *error);

/* Reads "prefix:name", "{uri}name" or "name". */
bool prefixes_resolve(struct session *session, const char *text, struct qname *qname, struct error *error);

/* Every known binding, the broker's too, for namespaces_unref(). */
struct namespaces *prefixes_all(struct session *session, struct error *error);

/* The same, given the broker's property document or a part of it. */
struct namespaces *prefixes_with(struct session *session, const struct xml_element *properties);
