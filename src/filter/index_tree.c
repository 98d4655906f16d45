#include "filter/index_tree.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LOOSE = 2 /* evaluating this many costs about as much as another walk through a small event */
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

void index_tree_init(struct index_tree *shelf)
{
    *shelf = (struct index_tree){0};
    list_init(&shelf->loose);
}

static struct drawer *open_drawer(struct index_tree *shelf, const struct clause *clause)
{
    struct drawer *first = map_get_text(&shelf->drawers, clause->name);

    for (struct drawer *drawer = first; drawer; drawer = drawer->next)
        if (drawer->kind == clause->kind && drawer->reading == clause->reading &&
            text_equal(drawer->parent, clause->parent))
            return drawer;

    size_t size = strlen(clause->parent) + 1;
    struct drawer *drawer = memory_new(sizeof *drawer + size);
    drawer->next = first;
    drawer->kind = clause->kind;
    drawer->reading = clause->reading;
    memcpy(drawer->parent, clause->parent, size);
    map_put_text(&shelf->drawers, clause->name, drawer);
    return drawer;
}

static void discard_drawer(struct index_tree *shelf, const char *name, struct drawer *drawer)
{
    struct drawer *first = map_get_text(&shelf->drawers, name);
    struct drawer **place = &first;

    while (*place != drawer)
        place = &(*place)->next;
    *place = drawer->next;
    if (first)
        map_put_text(&shelf->drawers, name, first);
    else
        map_remove_text(&shelf->drawers, name);
    if (!shelf->drawers.count)
        map_fini(&shelf->drawers, NULL);
    map_fini(&drawer->shelves, NULL);
    free(drawer);
}

void index_tree_file(struct index_tree *shelf, const struct alternative *alternative, struct filing *filing)
{
    for (filing->depth = 0; filing->depth < alternative->count && shelf->loose_count >= MAX_LOOSE;) {
        const struct clause *clause = &alternative->clauses[filing->depth++];
        struct drawer *drawer = open_drawer(shelf, clause);
        struct key key;

        if (clause->kind == CLAUSE_RANGE) {
            filing->interval = (struct interval){.low = clause->low, .high = clause->high};
            intervals_insert(&drawer->intervals, &filing->interval);
            return;
        }
        key_init(&key, clause);
        shelf = map_get(&drawer->shelves, key.data, key.size);
        if (!shelf) {
            shelf = memory_new(sizeof *shelf);
            index_tree_init(shelf);
            map_put(&drawer->shelves, key.data, key.size, shelf);
        }
    }
    list_append(&shelf->loose, &filing->link);
    shelf->loose_count++;
}

static void remove_below(struct index_tree *shelf, const struct clause *clause, size_t depth,
                         struct filing *filing)
{
    if (!depth) {
        list_remove(&filing->link);
        shelf->loose_count--;
        return;
    }
    struct drawer *drawer = open_drawer(shelf, clause);
    if (clause->kind == CLAUSE_RANGE) {
        intervals_remove(&drawer->intervals, &filing->interval);
    } else {
        struct key key;
        key_init(&key, clause);
        struct index_tree *inner = map_get(&drawer->shelves, key.data, key.size);
        remove_below(inner, clause + 1, depth - 1, filing);
        if (!inner->loose_count && !inner->drawers.count)
            free(map_remove(&drawer->shelves, key.data, key.size));
    }
    if (!drawer->intervals && !drawer->shelves.count)
        discard_drawer(shelf, clause->name, drawer);
}

void index_tree_remove(struct index_tree *shelf, const struct alternative *alternative, struct filing *filing)
{
    remove_below(shelf, alternative->clauses, filing->depth, filing);
}
