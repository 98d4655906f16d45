/* The one guarded pass over XML that comes from outside.
 *
 * It transcodes to UTF-8, refuses what is malformed (ERROR_MALFORMED: a DOCTYPE and an undeclared prefix
 * too), over a limit (ERROR_TOO_LARGE) or in an unknown encoding (ERROR_UNSUPPORTED), and yields the light
 * tree of tree.h. An error reads "line 3: cause". Time and memory are linear in the size of the input.
 *
 * Fixed limits: 1,024 declarations in scope, 4 KiB for a namespace name, 100,000 different names,
 * and 2^28 for the elements and attributes times the declarations in scope at each. */
#pragma once

#include "base/error.h"
#include "base/settings.h"
#include "xml/tree.h"

/* Zero-initialise it; every field is optional. */
struct xml_scan_options {
    const char *content_type; /* the HTTP header, for its charset */
    size_t max_depth;         /* 0 means 256 */
    size_t max_attributes;    /* on one element, declarations included; 0 means 256 */
    size_t max_nodes;         /* elements and attributes in the tree, so not in payloads; 0 means 400,000 */
    size_t max_payload_nodes; /* inside one opaque element, text aside; 0 means any */

    /* Called at each start tag outside opaque elements, with name, attributes, depth and ancestors filled in.
     * True makes the element opaque: its content is checked, and gets no elements and no text in the tree. */
    bool (*is_opaque)(const struct xml_element *element, void *context);
    void *context;

    /* If the document is malformed, broken UTF-8 is replaced, the root element gets those
     * bindings of `assumed` whose prefixes it lacks and the document uses, and the scan is tried again. */
    bool repair;
    const struct namespaces *assumed;

    /* With `repair`, for cameras only: the markup is mended too. That is a bare "&" or "<", an attribute with
     * no quotes or given twice, a missing or stray end tag, text around the root, and any prefix that is
     * declared nowhere. */
    bool sloppy;
};

/* The options that hold the operator's limits, and nothing else. */
struct xml_scan_options xml_scan_limits(const struct settings *settings);

/* Any thread: each keeps a parser of its own, which is freed when the thread ends. `options` may be NULL.
 * The tree borrows `data`, which must outlive it unless xml_tree_keep_source() is called. */
struct xml_tree *xml_scan(const char *data, size_t size, const struct xml_scan_options *options,
                          struct error *error);

/* An `is_opaque` for a document that is all payload. */
bool xml_all_opaque(const struct xml_element *element, void *context);
