#include "filter/intervals.h"

#include <math.h>
#include <stddef.h>

/* 0 if `interval` belongs on the left of `node`, otherwise 1. Addresses settle ties. */
static int side_of(const struct interval *node, const struct interval *interval)
{
    if (interval->low != node->low)
        return interval->low > node->low;
    return (uintptr_t)interval > (uintptr_t)node;
}

/* The SplitMix64 finaliser makes it as good as random. */
static uint64_t priority_of(const struct interval *interval)
{
    uint64_t bits = (uintptr_t)interval;

    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

static double higher(double left, double right)
{
    return left > right ? left : right;
}

static double highest_of(const struct interval *node)
{
    return node ? higher(node->high, higher(node->highest[0], node->highest[1])) : -INFINITY;
}

static struct interval *with_child(struct interval *node, int side, struct interval *child)
{
    node->children[side] = child;
    node->highest[side] = highest_of(child);
    return node;
}

static struct interval *insert(struct interval *node, struct interval *interval)
{
    if (!node)
        return with_child(with_child(interval, 0, NULL), 1, NULL);
    int side = side_of(node, interval);
    struct interval *child = insert(node->children[side], interval);
    if (child != interval || priority_of(child) <= priority_of(node))
        return with_child(node, side, child);
    return with_child(child, !side, with_child(node, side, child->children[!side]));
}

void intervals_insert(struct interval **root, struct interval *interval)
{
    *root = insert(*root, interval);
}

static struct interval *join(struct interval *left, struct interval *right)
{
    if (!left || !right)
        return left ? left : right;
    if (priority_of(left) > priority_of(right))
        return with_child(left, 1, join(left->children[1], right));
    return with_child(right, 0, join(left, right->children[0]));
}

static struct interval *without(struct interval *node, const struct interval *interval)
{
    if (node == interval)
        return join(node->children[0], node->children[1]);
    int side = side_of(node, interval);
    return with_child(node, side, without(node->children[side], interval));
}

void intervals_remove(struct interval **root, const struct interval *interval)
{
    *root = without(*root, interval);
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
