/* The prefix bindings that give meaning to the text of a QName, a topic expression or an XPath.
 *
 * A set is immutable and counted, so threads may share it. NULL is the empty set wherever a set is read.
 * The prefix "" is the default namespace, and the URI "" is no namespace. "xml" is always bound. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

#define XML_PREFIX_NAMESPACE "http://www.w3.org/XML/1998/namespace"

struct namespaces;

struct namespace_binding {
    const char *prefix;
    const char *uri;
};

/* Copies the bindings. Of two with one prefix the later holds; a URI of "" takes a prefix away. */
struct namespaces *namespaces_new(const struct namespace_binding *bindings, size_t count);
struct namespaces *namespaces_ref(const struct namespaces *namespaces);
void namespaces_unref(struct namespaces *namespaces);

/* New sets: with one more binding; with the bindings of both, where those of `inner` win. */
struct namespaces *namespaces_with(const struct namespaces *namespaces, const char *prefix, const char *uri);
struct namespaces *namespaces_merge(const struct namespaces *outer, const struct namespaces *inner);

/* A new set of the default namespace and of the prefixes that stand before a colon in `expression`. */
struct namespaces *namespaces_used_by(const struct namespaces *namespaces, const char *expression);

/* The same for bindings kept elsewhere: `find` gives the binding of a prefix of `size` bytes, or NULL. */
typedef const struct namespace_binding *namespace_finder(const void *context, const char *prefix,
                                                         size_t size);
struct namespaces *namespaces_gather(namespace_finder *find, const void *context, const char *expression);

/* The URI of a prefix, or NULL. */
const char *namespaces_lookup(const struct namespaces *namespaces, const char *prefix);
const char *namespaces_lookup_sized(const struct namespaces *namespaces, const char *prefix, size_t size);

/* The first prefix, other than "", that is bound to `uri`, or NULL. */
const char *namespaces_prefix_of(const struct namespaces *namespaces, const char *uri);

/* The bindings, in order of prefix. */
size_t namespaces_count(const struct namespaces *namespaces);
const struct namespace_binding *namespaces_at(const struct namespaces *namespaces, size_t index);

/* As {"prefix": "uri"}. Reading takes NULL or null for the empty set, and checks each binding. */
json_t *namespaces_to_json(const struct namespaces *namespaces);
struct namespaces *namespaces_from_json(const json_t *object, struct error *error);

/* Whether a document could declare this: for bindings that do not come from XML. */
bool namespaces_check_binding(const char *prefix, const char *uri, struct error *error);

/* Appends ` xmlns:prefix="uri"`, escaped: for each binding; for one. */
void namespaces_write(const struct namespaces *namespaces, struct buffer *output);
void namespaces_write_binding(struct buffer *output, const char *prefix, const char *uri);

/* The size in bytes of the NCName at the start of the first `size` bytes of `text`; 0 if there is none. */
size_t xml_ncname_span(const char *text, size_t size);
bool xml_is_ncname(const char *text);

struct qname {
    char *uri; /* "" for no namespace */
    char *name;
};

/* Reads "prefix:name" or "name", trimmed; the latter is in the default namespace. Fails as ERROR_INVALID. */
bool qname_resolve(struct qname *qname, const char *text, const struct namespaces *namespaces,
                   struct error *error);
void qname_fini(struct qname *qname);
