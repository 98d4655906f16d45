/* A set of intervals, with insertion, removal and search in logarithmic time. Private to src/filter.
 *
 * It is a treap in order of `low`, whose nodes know the highest `high` below them. The caller owns the
 * nodes, and an empty set is a NULL root. */
#pragma once

#include <stdint.h>

struct interval {
    double low;
    double high;

    double highest[2]; /* on each side, so that a search touches no child that it need not enter */
    struct interval *children[2];
};

void intervals_insert(struct interval **root, struct interval *interval);
void intervals_remove(struct interval **root, const struct interval *interval);

/* Visits each interval with `low` at most `greatest` and `high` at least `least`. */
void intervals_search(const struct interval *root, double least, double greatest,
                      void (*visit)(const struct interval *interval, void *context), void *context);
