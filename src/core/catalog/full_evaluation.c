#include "core/catalog/full_evaluation.h"

#include "base/text.h"

void full_evaluation_init(struct full_evaluation *evaluation, struct catalog *catalog,
                          struct evaluator *evaluator, const struct message *message, uint64_t position)
{
    *evaluation = (struct full_evaluation){
        .catalog = catalog, .evaluator = evaluator, .message = message, .position = position};
    event_init_message(&evaluation->event, message, message->published, catalog->wiring->metrics);
}

void full_evaluation_fini(struct full_evaluation *evaluation)
{
    selector_unref(evaluation->last_selector);
    event_fini(&evaluation->event);
}

enum filter_result full_evaluation_topic(struct catalog *catalog, const struct topic_expression *expression,
                                         const char *owner, const char *topic, uint64_t position)
{
    catalog_read(catalog);
    enum filter_result result = topic_expression_is_query(expression) && position < catalog->position
                                    ? FILTER_OVERRAN
                                    : router_evaluate_topic(catalog, expression, owner, topic);
    catalog_unlock(catalog);
    if (result != FILTER_OVERRAN)
        return result;

    struct catalog_snapshot *snapshot = catalog_snapshot_take(catalog, position, owner, true);
    const struct topic_tree *tree = catalog_snapshot_topics(snapshot);
    struct topic_expression *expanded = topic_tree_expand(tree, expression);
    result = topic_tree_evaluate(tree, expanded, topic, NULL, NULL);
    topic_expression_unref(expanded);
    catalog_snapshot_unref(snapshot);
    return result;
}

/* After an overrun only the paths are still evaluated, since one of them may settle it. */
enum filter_result full_evaluation_topics(struct catalog *catalog, const struct compiled_filter *filter,
                                          const char *owner, const char *topic, uint64_t position)
{
    enum filter_result all = compiled_filter_can_take(filter, topic) ? FILTER_TRUE : FILTER_FALSE;

    for (size_t i = 0; all != FILTER_FALSE && i < filter->topic_count; i++) {
        if (all == FILTER_OVERRAN && topic_expression_is_query(filter->topics[i]))
            continue;
        enum filter_result result = full_evaluation_topic(catalog, filter->topics[i], owner, topic, position);
        if (result != FILTER_TRUE)
            all = result;
    }
    return all;
}

bool full_evaluation_check_queries(struct catalog *catalog, const struct compiled_filter *filter,
                                   const char *owner, struct error *error)
{
    bool good = true;

    for (size_t i = 0; good && i < filter->topic_count; i++) {
        if (!topic_expression_is_query(filter->topics[i]))
            continue;
        catalog_read(catalog);
        const struct topic_tree *tree = catalog->definitions->tree;
        bool reads_topics = topic_tree_is_fixed(tree) || !topic_tree_query_is_local(tree, filter->topics[i]);
        good = reads_topics || topic_tree_check_subscribe(tree, filter->topics[i], error);
        catalog_unlock(catalog);
        if (!reads_topics)
            continue;
        struct catalog_snapshot *snapshot = catalog_snapshot_take(catalog, SNAPSHOT_NOW, owner, true);
        good = topic_tree_check_subscribe(catalog_snapshot_topics(snapshot), filter->topics[i], error);
        catalog_snapshot_unref(snapshot);
    }
    return good;
}

enum filter_result full_evaluation_precondition(struct full_evaluation *evaluation, const char *owner,
                                                const struct selector *precondition)
{
    if (!precondition)
        return FILTER_TRUE;
    struct catalog_snapshot *snapshot = catalog_snapshot_take(evaluation->catalog, evaluation->position,
                                                              owner, precondition_reads_topics(precondition));
    enum filter_result result =
        catalog_snapshot_evaluate(snapshot, precondition, evaluation->evaluator, evaluation->event.now);
    catalog_snapshot_unref(snapshot);
    return result;
}

enum filter_result full_evaluation_selector(struct full_evaluation *evaluation,
                                            const struct selector *selector)
{
    if (!selector)
        return FILTER_TRUE;
    if (evaluation->last_selector &&
        text_equal(selector_canonical(evaluation->last_selector), selector_canonical(selector)))
        return evaluation->last_result;
    selector_unref(evaluation->last_selector);
    evaluation->last_selector = selector_ref(selector);
    evaluation->last_result =
        selector_evaluate(selector, evaluation->evaluator, &evaluation->event, BUDGET_POOL);
    return evaluation->last_result;
}

bool full_evaluation_labels(struct full_evaluation *evaluation, const struct compiled_filter *filter)
{
    catalog_read(evaluation->catalog);
    bool hold = compiled_filter_labels_hold(filter, evaluation->message, &evaluation->event,
                                            evaluation->catalog->definitions->types);
    catalog_unlock(evaluation->catalog);
    return hold;
}

enum filter_result full_evaluation_run(struct full_evaluation *evaluation,
                                       const struct resource *subscription,
                                       const struct compiled_filter *filter)
{
    /* The router may have seen another filter, if a change was committed while the message waited to be. */
    bool may_differ = subscription->filter_since || subscription->local;
    enum filter_result result =
        may_differ && !full_evaluation_labels(evaluation, filter) ? FILTER_FALSE : FILTER_TRUE;

    if (result == FILTER_TRUE && (may_differ || filter->has_query))
        result = full_evaluation_topics(evaluation->catalog, filter, subscription->owner,
                                        evaluation->message->parts.topic, evaluation->position);
    if (result == FILTER_TRUE)
        result = full_evaluation_precondition(evaluation, subscription->owner, filter->precondition);
    return result == FILTER_TRUE ? full_evaluation_selector(evaluation, filter->selector) : result;
}
