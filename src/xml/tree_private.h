/* Inside src/xml: what the scan records beyond the public face of a tree. */
#pragma once

#include "xml/encoding.h"
#include "xml/tree.h"

enum {
    TREE_MAX_SCOPE = 1024 /* declarations on an element and its ancestors together */
};

/* The declarations on the way from the root to an element are numbered from 1, outermost first. */
struct tree_node {
    struct xml_element element;
    struct tree_node *last_child;
    struct tree_node *following; /* in document order */
    const uint16_t *hides;       /* for each of its declarations, the number of the one it overrides, or 0 */
    size_t inherited_count;
    size_t scope_size; /* at most, of writing out its own and its inherited declarations */
    size_t before;     /* bytes since the previous tag of a sibling or the parent, or the document's start */
    size_t after;      /* and up to the next */
};

struct xml_tree {
    struct tree_node *root;
    struct xml_source source;
    struct tree_block *blocks;
    char *spare; /* in the newest block */
    size_t spare_size;
    size_t block_size;
    size_t allocated; /* in all blocks but the first */
};

static inline const struct tree_node *tree_node_of(const struct xml_element *element)
{
    return (const struct tree_node *)(const void *)element;
}

struct xml_tree *tree_new(void);

/* Memory that is not zeroed, and goes with the tree. */
void *tree_allocate(struct xml_tree *tree, size_t size);
const char *tree_copy(struct xml_tree *tree, const char *text, size_t size);
