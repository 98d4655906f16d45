/* Finds the namespace prefixes whose meaning a signature does not protect. Any thread. */
#pragma once

#include <libxml/tree.h>
#include <stdbool.h>

enum {
    UNSIGNED_PREFIXES_LONGEST = 256 /* a longer prefix is not looked for, so refuse a document that has one */
};

struct unsigned_prefix {
    const xmlNode *element;
    const char *prefix;     /* "" for the default namespace */
    const char *uri;        /* what it means at that element */
    const char *signed_uri; /* what it means there in the canonical form; NULL for nothing */
};

/* Calls `accept` for each use of one in the text and attribute values of `element` and all that is in it,
 * when that is canonicalised exclusively with `prefix_list`, which may be NULL. Stops at the first that is
 * refused, and returns whether none was. */
bool unsigned_prefixes_visit(const xmlNode *element, const char *prefix_list,
                             bool (*accept)(const struct unsigned_prefix *use, void *context), void *context);
