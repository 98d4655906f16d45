/* What a thread needs in order to evaluate selectors, and the budgets that they run under.
 * One thread uses an evaluator at a time. A new one is cheap, and a reused one is faster. */
#pragma once

#include "base/settings.h"

struct evaluator;

enum budget {
    BUDGET_INLINE, /* for event loops: limits.inline_filter_*, for each selector and for each event */
    BUDGET_POOL    /* for the pool: limits.max_filter_* */
};

enum filter_result {
    FILTER_FALSE,
    FILTER_TRUE,
    FILTER_OVERRAN /* not known: the budget ran out first */
};

struct evaluator *evaluator_new(const struct settings *settings);
void evaluator_free(struct evaluator *evaluator);
