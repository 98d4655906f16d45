/* Finds which of many selectors hold for an event, at a cost that follows the matches.
 *
 * Any number of threads may match at once, while none adds or removes. */
#pragma once

#include "filter/selector.h"

struct selector_index;

struct selector_index *selector_index_new(void);
void selector_index_free(struct selector_index *index);

/* A NULL selector always holds. `value` is not NULL, and not yet in the index under an equal selector.
 * The index takes a reference to the first of each group of equal selectors, and returns that one, borrowed:
 * a caller who keeps it in place of its own saves the memory. */
const struct selector *selector_index_add(struct selector_index *index, const struct selector *selector,
                                          void *value);

/* Any equal selector will do. Returns whether the pair was there. */
bool selector_index_remove(struct selector_index *index, const struct selector *selector, void *value);

size_t selector_index_count(const struct selector_index *index);     /* values */
size_t selector_index_unindexed(const struct selector_index *index); /* distinct selectors that have no key */

/* `result` is FILTER_TRUE, or FILTER_OVERRAN for a selector that is yet to be evaluated on the pool. */
typedef void selector_index_visit(void *value, enum filter_result result, void *context);

/* Calls `visit` once for each value whose selector holds or is undecided, under BUDGET_INLINE and in no
 * useful order. `visit` may evaluate selectors and match other indexes. Returns how many selectors it
 * evaluated. */
size_t selector_index_match(const struct selector_index *index, struct evaluator *evaluator,
                            struct event *event, selector_index_visit *visit, void *context);
