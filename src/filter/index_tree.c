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
    map_fini(&branch->subtrees, NULL);
    free(branch);
}

void index_tree_add(struct index_tree *tree, const struct alternative *alternative, struct posting *posting)
{
    for (posting->depth = 0; posting->depth < alternative->count && tree->direct_count >= MAX_DIRECT;) {
        const struct clause *clause = &alternative->clauses[posting->depth++];
        struct index_branch *branch = open_branch(tree, clause);
        struct key key;

        if (clause->kind == CLAUSE_RANGE) {
            posting->interval = (struct interval){.low = clause->low, .high = clause->high};
            intervals_insert(&branch->intervals, &posting->interval);
            return;
        }
        key_init(&key, clause);
        tree = map_get(&branch->subtrees, key.data, key.size);
        if (!tree) {
            tree = memory_new(sizeof *tree);
            index_tree_init(tree);
            map_put(&branch->subtrees, key.data, key.size, tree);
        }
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
        struct key key;
        key_init(&key, clause);
        struct index_tree *inner = map_get(&branch->subtrees, key.data, key.size);
        remove_below(inner, clause + 1, depth - 1, posting);
        if (!inner->direct_count && !inner->branches.count)
            free(map_remove(&branch->subtrees, key.data, key.size));
    }
    if (!branch->intervals && !branch->subtrees.count)
        discard_branch(tree, clause->name, branch);
}

void index_tree_remove(struct index_tree *tree, const struct alternative *alternative,
                       struct posting *posting)
{
    remove_below(tree, alternative->clauses, posting->depth, posting);
}
