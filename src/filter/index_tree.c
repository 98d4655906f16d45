#include "filter/index_tree.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_DIRECT = 2 /* evaluating this many costs about as much as another walk through a small event */
};

struct key {
    const void *data;
    size_t size;
    double number;
};

static void key_init(struct key *key, const struct clause *clause)
{
    key->number = index_tree_number_key(clause->low);
    if (clause->kind == CLAUSE_NUMBER) {
        key->data = &key->number;
        key->size = sizeof key->number;
    } else {
        key->data = clause->text ? clause->text : "";
        key->size = strlen(key->data);
    }
}

void index_tree_init(struct index_tree *tree)
{
    *tree = (struct index_tree){0};
    list_init(&tree->direct);
}

struct index_subtree *index_tree_find(const struct index_branch *branch, const void *key, size_t size)
{
    HASH_EACH_WITH (link, &branch->subtrees, hash_bytes(key, size)) {
        struct index_subtree *subtree = CONTAINER_OF(link, struct index_subtree, link);

        if (subtree->key_size == size && memcmp(subtree->key, key, size) == 0)
            return subtree;
    }
    return NULL;
}

static struct index_tree *open_subtree(struct index_branch *branch, const struct clause *clause)
{
    struct key key;

    key_init(&key, clause);
    struct index_subtree *subtree = index_tree_find(branch, key.data, key.size);
    if (!subtree) {
        subtree = memory_new(FLEXIBLE_SIZE(struct index_subtree, key, key.size));
        index_tree_init(&subtree->tree);
        subtree->key_size = (uint32_t)key.size;
        memcpy(subtree->key, key.data, key.size);
        hash_table_add(&branch->subtrees, &subtree->link, hash_bytes(key.data, key.size));
    }
    return &subtree->tree;
}

static struct index_branch *open_branch(struct index_tree *tree, const struct clause *clause)
{
    struct index_branch *first = map_get_text(&tree->branches, clause->name);

    for (struct index_branch *branch = first; branch; branch = branch->next)
        if (branch->kind == clause->kind && branch->reading == clause->reading &&
            text_equal(branch->parent, clause->parent))
            return branch;

    size_t size = strlen(clause->parent) + 1;
    struct index_branch *branch = memory_new(sizeof *branch + size);
    branch->next = first;
    branch->kind = clause->kind;
    branch->reading = clause->reading;
    memcpy(branch->parent, clause->parent, size);
    map_put_text(&tree->branches, clause->name, branch);
    return branch;
}

static void discard_branch(struct index_tree *tree, const char *name, struct index_branch *branch)
{
    struct index_branch *first = map_get_text(&tree->branches, name);
    struct index_branch **place = &first;

    while (*place != branch)
        place = &(*place)->next;
    *place = branch->next;
    if (first)
        map_put_text(&tree->branches, name, first);
    else
        map_remove_text(&tree->branches, name);
    if (!tree->branches.count)
        map_fini(&tree->branches, NULL);
    hash_table_fini(&branch->subtrees);
    free(branch);
}

void index_tree_add(struct index_tree *tree, const struct alternative *alternative, struct posting *posting)
{
    for (posting->depth = 0; posting->depth < alternative->count && tree->direct_count >= MAX_DIRECT;) {
        const struct clause *clause = &alternative->clauses[posting->depth++];
        struct index_branch *branch = open_branch(tree, clause);

        if (clause->kind == CLAUSE_RANGE) {
            posting->interval = (struct interval){.low = clause->low, .high = clause->high};
            intervals_insert(&branch->intervals, &posting->interval);
            return;
        }
        tree = open_subtree(branch, clause);
    }
    list_append(&tree->direct, &posting->link);
    tree->direct_count++;
}

static void remove_below(struct index_tree *tree, const struct clause *clause, size_t depth,
                         struct posting *posting)
{
    if (!depth) {
        list_remove(&posting->link);
        tree->direct_count--;
        return;
    }
    struct index_branch *branch = open_branch(tree, clause);
    if (clause->kind == CLAUSE_RANGE) {
        intervals_remove(&branch->intervals, &posting->interval);
    } else {
        struct index_tree *inner = open_subtree(branch, clause);
        struct index_subtree *subtree = CONTAINER_OF(inner, struct index_subtree, tree);

        remove_below(inner, clause + 1, depth - 1, posting);
        if (!inner->direct_count && !inner->branches.count) {
            hash_table_remove(&branch->subtrees, &subtree->link);
            free(subtree);
        }
    }
    if (!branch->intervals && !branch->subtrees.count)
        discard_branch(tree, clause->name, branch);
}

void index_tree_remove(struct index_tree *tree, const struct alternative *alternative,
                       struct posting *posting)
{
    remove_below(tree, alternative->clauses, posting->depth, posting);
}
