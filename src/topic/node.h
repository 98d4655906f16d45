/* Private to this folder: the inside of the tree. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "topic/path.h"
#include "topic/tree.h"

/* What a document says of one topic. */
struct declaration {
    char *place;
    bool final;
    struct topic_rules rules;
    struct topic_rules inherited; /* for the topics below it */

    /* The rules point into these. */
    struct qname *message_types;
    struct topic_pattern pattern;
    struct topic_quality *qualities;

    /* Of an alias: its own key, its AliasRef, and that with every further alias expanded. */
    char *key;
    struct topic_expression *alias;
    struct topic_expression *resolved;

    struct list link; /* in the tree's aliases */
};

struct node {
    struct node *parent; /* NULL in the top node, whose children are the roots */
    struct map children; /* by the text of a step */
    struct list child_list;
    struct list link;
    struct declaration *declaration; /* or NULL */
    enum topic_kind kind;            /* TOPIC_ABSENT is mere path */
    struct topic_step step;
    char text[];
};

#define NODE_OF(list_link) CONTAINER_OF(list_link, struct node, link)

/* A namespace that has a document. */
struct space {
    char *place;
    bool final;
};

struct topic_tree {
    struct node *top;
    struct map spaces;     /* by "{uri}" */
    struct map extensions; /* from the step of a topic that has a `parent` to its key */
    struct list aliases;
    const struct topic_pattern **patterns;
    size_t pattern_count;
    size_t pattern_capacity;
    struct map texts; /* owns the strings that patterns and qualities point to */
    struct namespaces *prefixes;
    struct view *view;
    size_t count;
    size_t size;
    uint64_t generation;
    bool fixed;
};

/* A tree with no topics at all. */
struct topic_tree *tree_new_empty(bool fixed);

/* The deepest node along the first `count` steps, which may be the top one; `*depth` is its depth. */
struct node *tree_walk(const struct topic_tree *tree, const struct path *path, size_t count, size_t *depth);

/* The node at the whole path, or NULL. */
struct node *tree_find(const struct topic_tree *tree, const struct path *path);

/* Whether the documents leave room for a topic at the first `count` steps. */
bool tree_permits(const struct topic_tree *tree, const struct path *path, size_t count, struct error *error);

/* Makes what is missing of the path, and returns its last node. */
struct node *tree_make_path(struct topic_tree *tree, const struct path *path);

/* What a child of `node` inherits. */
const struct topic_rules *node_inherited_rules(const struct node *node);

/* Appends the node's step to the key of its parent. */
void node_extend_key(const struct node *node, struct buffer *key);

/* Works out `resolved` for every alias, once all documents are in. */
void tree_resolve_aliases(struct topic_tree *tree);
