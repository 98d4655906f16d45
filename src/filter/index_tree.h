/* The structure inside a selector index. Private to src/filter.
 *
 * A posting is the entry of one alternative of one selector. A tree holds a few postings directly, and those
 * are candidates whenever the tree is reached. Any more are sorted into branches by their next clause. A
 * branch of ranges is a set of intervals; any other is a hash table of subtrees. So a clause that all
 * selectors share, such as one symbol, costs one level, and the next clause tells them apart. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "filter/index_plan.h"
#include "filter/intervals.h"

struct index_tree {
    struct list direct;
    size_t direct_count;
    struct map branches; /* by name: the first of a chain */
};

struct index_subtree {
    struct hash_link link;
    struct index_tree tree;
    uint32_t key_size;
    char key[]; /* a text, the bytes of a number, or nothing for presence */
};

struct index_branch {
    struct index_branch *next; /* for the same name */
    enum clause_kind kind;
    enum reading reading;
    struct hash_table subtrees;
    struct interval *intervals;
    char parent[];
};

/* The place of one alternative of one selector. */
struct posting {
    void *owner;
    size_t depth; /* how many of its clauses lead to it */
    union {
        struct list link;
        struct interval interval;
    };
};

void index_tree_init(struct index_tree *tree);

/* NULL if the branch has none under that key. */
struct index_subtree *index_tree_find(const struct index_branch *branch, const void *key, size_t size);

/* Removal takes the same alternative as adding did. A tree that has lost all its postings holds no memory. */
void index_tree_add(struct index_tree *tree, const struct alternative *alternative, struct posting *posting);
void index_tree_remove(struct index_tree *tree, const struct alternative *alternative,
                       struct posting *posting);

struct index_tree_owners {
    void **items; /* for free() */
    size_t count;
    size_t capacity;
};

/* Appends the owners of all postings whose clauses may be true of the event, some perhaps more than once.
 * The work is bounded, for this search and for all searches on the event: past that, every posting that has
 * not been ruled out is a candidate. So it is when the event may not build its document. */
void index_search(const struct index_tree *tree, struct event *event, struct index_tree_owners *owners);

/* The key of a number in a branch: 0 and -0 are equal, and differ in their bytes. */
static inline double index_tree_number_key(double number)
{
    return number == 0 ? 0 : number;
}
