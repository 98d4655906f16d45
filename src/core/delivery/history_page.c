#include "core/delivery/history_page.h"

#include "base/memory.h"
#include "base/text.h"
#include "core/catalog/full_evaluation.h"
#include "core/delivery/shard_set.h"

#include <stdlib.h>

enum {
    JOB_TIME = 100 /* after which the page ends, so that other users' filters get the pool */
};

/* Most messages have the topic of the one before. */
struct last_topic {
    struct message *message;
    enum filter_result result;
};

static enum filter_result evaluate_topic(const struct history_page *page, struct last_topic *last,
                                         struct message *message)
{
    if (!last->message || !text_equal(last->message->parts.topic, message->parts.topic)) {
        message_unref(last->message);
        last->message = message_ref(message);
        last->result = full_evaluation_topics(page->shards->catalog, page->filter, page->reader,
                                              message->parts.topic, SNAPSHOT_NOW);
    }
    return last->result;
}

static enum filter_result evaluate(const struct history_page *page, struct evaluator *evaluator,
                                   struct last_topic *last, struct message *message)
{
    const struct broker_wiring *wiring = page->shards->wiring;
    struct full_evaluation evaluation;
    enum filter_result result = evaluate_topic(page, last, message);

    if (result == FILTER_FALSE ||
        (wiring->may_read && !wiring->may_read(wiring->context, page->reader, message)))
        return FILTER_FALSE;
    if (!page->filter->label_count && !page->filter->selector)
        return result;
    full_evaluation_init(&evaluation, page->shards->catalog, evaluator, message, SNAPSHOT_NOW);
    if (!full_evaluation_labels(&evaluation, page->filter))
        result = FILTER_FALSE;
    if (result == FILTER_TRUE)
        result = full_evaluation_selector(&evaluation, page->filter->selector);
    full_evaluation_fini(&evaluation);
    return result;
}

static void add_item(struct history_page *page, struct message *message, uint64_t position,
                     enum history_verdict verdict)
{
    page->items[page->count++] =
        (struct history_item){message ? message_ref(message) : NULL, position, verdict};
}

static void filter_page(struct job *job)
{
    struct history_page *page = CONTAINER_OF(job, struct history_page, job);
    const struct broker_wiring *wiring = page->shards->wiring;
    const struct store_op *op = &page->op;
    struct evaluator *evaluator = evaluator_new(wiring->settings);
    struct last_topic last = {0};
    int64_t now = clock_wall(wiring->clock);
    int64_t deadline = clock_steady(wiring->clock) + JOB_TIME;

    page->items = memory_array(op->history.count, sizeof *page->items);
    page->end = op->history.end;
    for (size_t i = 0; i < op->history.count; i++) {
        uint64_t position = op->history.rows[i].position;

        if (i > 0 && (page->shards->draining || clock_steady(wiring->clock) > deadline)) {
            page->end = position - 1;
            break;
        }
        struct message *message = message_decode(op->history.messages[i].data, op->history.messages[i].size);
        enum filter_result result =
            message && message->expires > now ? evaluate(page, evaluator, &last, message) : FILTER_FALSE;
        if (!message)
            add_item(page, NULL, position, HISTORY_LOST);
        else if (result == FILTER_OVERRAN)
            add_item(page, message, position, HISTORY_OVERRAN);
        else if (result == FILTER_TRUE)
            add_item(page, message, position, message->starts > now ? HISTORY_HELD : HISTORY_DUE);
        message_unref(message);
    }
    metrics_add(wiring->metrics, METRIC_HISTORY_READ, (int64_t)op->history.count);
    message_unref(last.message);
    evaluator_free(evaluator);
    store_op_fini(&page->op);
}

static void finish(struct job *job)
{
    struct history_page *page = CONTAINER_OF(job, struct history_page, job);
    struct shard_set *shards = page->shards;

    free(page->scope.histories);
    page->done(page);
    atomic_fetch_sub(&shards->background_tasks, 1);
}

static void on_read(struct store_op *op)
{
    struct history_page *page = CONTAINER_OF(op, struct history_page, op);

    page->job = (struct job){.work = filter_page, .done = finish};
    pool_submit_costly(page->shards->wiring->pool, page->reader, page->loop, &page->job);
}

void history_page_read(struct history_page *page)
{
    page->scope = history_rules_scope(page->shards->catalog, page->filter);
    page->op = (struct store_op){.kind = STORE_HISTORY,
                                 .done = on_read,
                                 .history = {.topic_hash = page->scope.topic_hash,
                                             .after = page->after,
                                             .until = page->until,
                                             .limit = page->limit,
                                             .byte_limit = HISTORY_PAGE_BYTES,
                                             .watched = page->scope.histories,
                                             .watched_count = page->scope.count}};
    atomic_fetch_add(&page->shards->background_tasks, 1);
    store_submit(page->shards->wiring->store, &page->op);
}

void history_page_fini(struct history_page *page)
{
    while (page->count > 0)
        message_unref(page->items[--page->count].message);
    free(page->items);
    page->items = NULL;
}
