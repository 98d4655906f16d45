/* Evaluates a filter, or a part of one, to the end: under the pool's budget, as its owner may see the
 * catalog, and as that was at a position in the journal, or SNAPSHOT_NOW. Each call takes the catalog's lock
 * itself, and only for a short step. */
#pragma once

#include "core/catalog/catalog.h"

/* One message before any number of filters. It builds the payload's document at most once, and a run of equal
 * selectors is evaluated once. For one thread. */
struct full_evaluation {
    struct catalog *catalog;
    struct evaluator *evaluator;
    const struct message *message;
    uint64_t position;
    struct event event;
    struct selector *last_selector;
    enum filter_result last_result;
};

void full_evaluation_init(struct full_evaluation *evaluation, struct catalog *catalog,
                          struct evaluator *evaluator, const struct message *message, uint64_t position);
void full_evaluation_fini(struct full_evaluation *evaluation);

/* What the router left undecided of `filter`, which is or was the subscription's. */
enum filter_result full_evaluation_run(struct full_evaluation *evaluation,
                                       const struct resource *subscription,
                                       const struct compiled_filter *filter);

/* These take NULL, which holds. */
enum filter_result full_evaluation_precondition(struct full_evaluation *evaluation, const char *owner,
                                                const struct selector *precondition);
enum filter_result full_evaluation_selector(struct full_evaluation *evaluation,
                                            const struct selector *selector);

bool full_evaluation_labels(struct full_evaluation *evaluation, const struct compiled_filter *filter);

/* Whether one topic part selects `topic`. */
enum filter_result full_evaluation_topic(struct catalog *catalog, const struct topic_expression *expression,
                                         const char *owner, const char *topic, uint64_t position);

/* Whether every topic part of the filter selects `topic`, which may be NULL. */
enum filter_result full_evaluation_topics(struct catalog *catalog, const struct compiled_filter *filter,
                                          const char *owner, const char *topic, uint64_t position);

/* topic_tree_check_subscribe() for the filter's queries. */
bool full_evaluation_check_queries(struct catalog *catalog, const struct compiled_filter *filter,
                                   const char *owner, struct error *error);
