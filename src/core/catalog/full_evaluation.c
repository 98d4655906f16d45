#include "core/catalog/full_evaluation.h"

#include "base/text.h"

void full_evaluation_init(struct full_evaluation *evaluation, struct catalog *catalog,
                          struct evaluator *evaluator, const struct message *message, uint64_t position)
{
    *evaluation = (struct full_evaluation){
        .catalog = catalog, .evaluator = evaluator, .message = message, .position = position};
    event_init(&evaluation->event, message->parts.payload, message->parts.payload_size, message->published);
}

void full_evaluation_fini(struct full_evaluation *evaluation)
{
    selector_unref(evaluation->last_selector);
    event_fini(&evaluation->event);
}

static bool topic_holds(struct catalog *catalog, const struct topic_expression *expression, const char *owner,
                        const char *topic, uint64_t position)
{
    catalog_read(catalog);
    enum filter_result result = topic_expression_is_query(expression) && position < catalog->position
                                    ? FILTER_OVERRAN
                                    : router_evaluate_topic(catalog, expression, owner, topic);
    catalog_unlock(catalog);
    if (result != FILTER_OVERRAN)
        return result == FILTER_TRUE;

    struct catalog_snapshot *snapshot = catalog_snapshot_take(catalog, position, owner, true);
    bool holds = router_tree_selects(catalog_snapshot_topics(snapshot), expression, topic);
    catalog_snapshot_unref(snapshot);
    return holds;
}

bool full_evaluation_topics(struct catalog *catalog, const struct compiled_filter *filter, const char *owner,
                            const char *topic, uint64_t position)
{
    bool hold = compiled_filter_can_take(filter, topic);

    for (size_t i = 0; hold && i < filter->topic_count; i++)
        hold = topic_holds(catalog, filter->topics[i], owner, topic, position);
    return hold;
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

    if ((may_differ && !full_evaluation_labels(evaluation, filter)) ||
        ((may_differ || filter->has_query) &&
         !full_evaluation_topics(evaluation->catalog, filter, subscription->owner,
                                 evaluation->message->parts.topic, evaluation->position)))
        return FILTER_FALSE;
    enum filter_result precondition =
        full_evaluation_precondition(evaluation, subscription->owner, filter->precondition);
    return precondition == FILTER_TRUE ? full_evaluation_selector(evaluation, filter->selector)
                                       : precondition;
}
