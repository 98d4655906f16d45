/* The elements that xml_scan() found, and their original bytes.
 *
 * A tree is read-only and may pass between threads. All that it hands out lives as long as it does.
 * No string in it is NULL: a missing namespace, prefix or text is "".
 * The functions that find things take NULL for an element, so that calls can be chained. */
#pragma once

#include "xml/namespaces.h"

struct xml_tree;

/* Bytes of the tree's UTF-8 source; no NUL follows them. */
struct xml_range {
    const char *data;
    size_t size;
};

struct xml_attribute {
    const char *uri;
    const char *name;
    const char *prefix;
    const char *value; /* unescaped, not trimmed */
};

struct xml_element {
    const char *uri;
    const char *name;
    const char *prefix;
    const char *text;     /* of an element with no child elements: unescaped and trimmed; see also has_text */
    const char *raw_text; /* the same, not trimmed */
    const struct xml_element *parent;
    const struct xml_element *children; /* the first */
    const struct xml_element *next;
    const struct xml_attribute *attributes;
    const struct namespace_binding *declarations; /* those of this start tag */
    size_t attribute_count;
    size_t declaration_count;
    size_t child_count;
    struct xml_range outer; /* from the start tag's "<" to the end tag's ">" */
    struct xml_range inner; /* between the tags */
    unsigned line;
    unsigned depth; /* the root's is 0 */
    bool opaque;
    bool has_text; /* other than white space, directly inside, even beside child elements; false if opaque */
};

#define XML_EACH_CHILD(child, element)                                                                       \
    for (const struct xml_element *child = xml_first_child(element); child; child = child->next)

void xml_tree_free(struct xml_tree *tree);
size_t xml_tree_size(const struct xml_tree *tree); /* the memory that it holds; 0 for NULL */
const struct xml_element *xml_tree_root(const struct xml_tree *tree);

/* Copies the source if it is borrowed, and moves every range to the copy. */
void xml_tree_keep_source(struct xml_tree *tree);

/* In all of these a NULL `uri` matches any namespace, and "" matches none. They give NULL for "not there". */
bool xml_is(const struct xml_element *element, const char *uri, const char *name);
const struct xml_element *xml_first_child(const struct xml_element *element);
const struct xml_element *xml_child(const struct xml_element *element, const char *uri, const char *name);
const struct xml_element *xml_next(const struct xml_element *element, const char *uri, const char *name);
const char *xml_child_text(const struct xml_element *element, const char *uri, const char *name);
const char *xml_attribute(const struct xml_element *element, const char *uri, const char *name);

/* Whether xsi:nil is true. */
bool xml_is_nil(const struct xml_element *element);

/* The URI of a prefix at this element, or NULL. */
const char *xml_lookup(const struct xml_element *element, const char *prefix);

/* A new set of the bindings in scope: all of them, or with `expression` as namespaces_used_by() gives. */
struct namespaces *xml_scope(const struct xml_element *element, const char *expression);
