/* Evaluates, on the pool, the filters that were too costly to evaluate when their messages were published.
 * Only that subscription waits. One whose filter overruns the large budget too is suspended. */
#pragma once

#include "core/catalog/compiled_filter.h"
#include "core/delivery/active_queue.h"

/* Judges the unjudged messages from `index` on, as many as make a short job, then serves the active queue. */
void deferred_filter_start(struct active_queue *active, size_t index);

/* The selector, under the pool's budget. Not on a loop. */
enum filter_result deferred_filter_selector(const struct compiled_filter *compiled,
                                            struct evaluator *evaluator, const struct message *message);
