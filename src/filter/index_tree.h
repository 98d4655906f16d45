/* The structure inside a selector index. Private to src/filter.
 *
 * A shelf holds a few filings loose, and those are candidates whenever the shelf is reached. Any more are
 * sorted into drawers by their next clause. A drawer of ranges is a set of intervals; any other is a hash
 * table of further shelves. So a clause that all selectors share, such as one symbol, costs one level, and
 * the next clause tells them apart. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "filter/index_plan.h"
#include "filter/intervals.h"

struct index_tree {
    struct list loose;
    size_t loose_count;
    struct map drawers; /* by name: the first of a chain */
};

struct drawer {
    struct drawer *next; /* for the same name */
    enum clause_kind kind;
    enum reading reading;
    struct map shelves; /* by text, by the bytes of a number, or under "" for presence */
    struct interval *intervals;
    char parent[];
};

/* The place of one alternative of one selector. */
struct filing {
    void *owner;
    size_t depth; /* how many of its clauses lead to it */
    union {
        struct list link;
        struct interval interval;
    };
};

void index_tree_init(struct index_tree *shelf);

/* Removal takes the same alternative as filing did. A shelf that has lost all its filings holds no memory. */
void index_tree_file(struct index_tree *shelf, const struct alternative *alternative, struct filing *filing);
void index_tree_remove(struct index_tree *shelf, const struct alternative *alternative,
                       struct filing *filing);

struct index_tree_owners {
    void **items; /* for free() */
    size_t count;
    size_t capacity;
};

/* Appends the owners of all filings whose clauses may be true of the event, some perhaps more than once.
 * The work is bounded by a multiple of the size of the event: past that, it selects more loosely. */
void index_search(const struct index_tree *shelf, struct event *event, struct index_tree_owners *owners);

/* The key of a number in a drawer: 0 and -0 are equal, and differ in their bytes. */
static inline double index_tree_number_key(double number)
{
    return number == 0 ? 0 : number;
}
