#include "filter/intervals.h"

#include "base/random.h"

#include <math.h>
#include <stddef.h>

/* 0 if `interval` belongs on the left of `node`, otherwise 1. Addresses settle ties. */
static int side_of(const struct interval *node, const struct interval *interval)
{
    if (interval->low != node->low)
        return interval->low > node->low;
    return (uintptr_t)interval > (uintptr_t)node;
}

static struct interval *refreshed(struct interval *node)
{
    for (int side = 0; side < 2; side++) {
        const struct interval *child = node->children[side];

        node->highest[side] =
            child ? fmax(child->high, fmax(child->highest[0], child->highest[1])) : -INFINITY;
    }
    return node;
}

static struct interval *insert(struct interval *node, struct interval *interval)
{
    if (!node)
        return refreshed(interval);
    int side = side_of(node, interval);
    struct interval *child = insert(node->children[side], interval);
    if (child->priority <= node->priority) {
        node->children[side] = child;
        return refreshed(node);
    }
    node->children[side] = child->children[!side];
    child->children[!side] = refreshed(node);
    return refreshed(child);
}

void intervals_insert(struct interval **root, struct interval *interval)
{
    interval->children[0] = interval->children[1] = NULL;
    interval->priority = random_number();
    *root = insert(*root, interval);
}

static struct interval *join(struct interval *left, struct interval *right)
{
    if (!left || !right)
        return left ? left : right;
    if (left->priority > right->priority) {
        left->children[1] = join(left->children[1], right);
        return refreshed(left);
    }
    right->children[0] = join(left, right->children[0]);
    return refreshed(right);
}

void intervals_remove(struct interval **root, const struct interval *interval)
{
    struct interval *node = *root;

    if (node == interval) {
        *root = join(node->children[0], node->children[1]);
        return;
    }
    intervals_remove(&node->children[side_of(node, interval)], interval);
    refreshed(node);
}

void intervals_search(const struct interval *root, double least, double greatest,
                      void (*visit)(const struct interval *interval, void *context), void *context)
{
    for (const struct interval *node = root; node; node = node->children[1]) {
        if (node->highest[0] >= least)
            intervals_search(node->children[0], least, greatest, visit, context);
        if (node->low > greatest)
            return;
        if (node->high >= least)
            visit(node, context);
        if (node->highest[1] < least)
            return;
    }
}
