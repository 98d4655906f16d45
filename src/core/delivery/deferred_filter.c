#include "core/delivery/deferred_filter.h"

#include "base/log.h"
#include "core/delivery/shard_set.h"

#include <stdlib.h>

enum {
    MOST_MESSAGES = 128,
    JOB_TIME = 20
};

struct evaluation {
    struct job job;
    struct shard *shard;
    uint64_t serial;
    struct resource *subscription;
    struct message *messages[MOST_MESSAGES];
    enum filter_result results[MOST_MESSAGES];
    size_t count;
    size_t judged;
};

enum filter_result deferred_filter_selector(const struct compiled_filter *compiled,
                                            struct evaluator *evaluator, const struct message *message)
{
    struct event event;

    if (!compiled->selector)
        return FILTER_TRUE;
    event_init(&event, message->parts.payload, message->parts.payload_size, message->published);
    enum filter_result result = selector_evaluate(compiled->selector, evaluator, &event, BUDGET_POOL);
    event_fini(&event);
    return result;
}

/* Without a selector, only the precondition can have sent the message here. With one, a precondition that
 * fits the inline budget was judged at publication, and held. */
static enum filter_result judge_precondition(struct shard_set *shards, const struct compiled_filter *compiled,
                                             struct evaluator *evaluator)
{
    struct broker_properties *properties = &shards->catalog->properties;

    if (!compiled->precondition)
        return FILTER_TRUE;
    if (!compiled->selector)
        return broker_properties_judge_slowly(properties, compiled->precondition, evaluator);
    catalog_read(shards->catalog);
    enum filter_result result = broker_properties_judge(properties, compiled->precondition, evaluator, NULL);
    catalog_unlock(shards->catalog);
    return result == FILTER_OVERRAN
               ? broker_properties_judge_slowly(properties, compiled->precondition, evaluator)
               : FILTER_TRUE;
}

static void evaluate(struct job *job)
{
    struct evaluation *evaluation = CONTAINER_OF(job, struct evaluation, job);
    struct shard_set *shards = evaluation->shard->set;
    const struct compiled_filter *compiled = evaluation->subscription->filter;

    /* Each runaway that is still waiting would hold up the stop. Its messages stay owed, and unjudged. */
    if (shards->draining)
        return;

    struct evaluator *evaluator = evaluator_new(shards->wiring->settings);
    int64_t end = clock_steady(shards->wiring->clock) + JOB_TIME;
    enum filter_result precondition = judge_precondition(shards, compiled, evaluator);
    enum filter_result result = FILTER_TRUE;

    do {
        result = precondition == FILTER_TRUE
                     ? deferred_filter_selector(compiled, evaluator, evaluation->messages[evaluation->judged])
                     : precondition;
        evaluation->results[evaluation->judged++] = result;
    } while (evaluation->judged < evaluation->count && result != FILTER_OVERRAN &&
             clock_steady(shards->wiring->clock) < end);
    evaluator_free(evaluator);
}

static void suspend(struct active_queue *active)
{
    static const char cause[] =
        "its filter overran limits.max_filter_time or limits.max_filter_steps, and is "
        "suspended until it is changed or the subscription is resumed";
    struct shard_set *shards = active->shard->set;
    const char *id = active->resource->id;

    active->suspending = true;
    active_queue_set_health(active, HEALTH_OK, cause);
    log_warning("subscription %.8s: %s", id, cause);
    shards->calls->suspend(shards, active->resource);
    shards->calls->announce(shards, "FilterSuspended",
                            (const char *const[]){"subscription", id, "reason", cause, NULL});
}

static void apply_results(struct job *job)
{
    struct evaluation *evaluation = CONTAINER_OF(job, struct evaluation, job);
    struct shard *shard = evaluation->shard;
    struct active_queue *active = shard_active_queue(shard, evaluation->subscription->queue);

    if (active && active->serial == evaluation->serial) {
        bool same_filter = active->resource->filter == evaluation->subscription->filter;

        for (size_t i = 0; same_filter && i < evaluation->judged; i++) {
            if (evaluation->results[i] != FILTER_OVERRAN)
                queue_judge(&active->queue, evaluation->messages[i], evaluation->results[i] == FILTER_TRUE);
            else if (!active->leaving)
                suspend(active);
        }
        active->judging = false;
        active->moved = true;
        active_queue_touch(active);
    }
    for (size_t i = 0; i < evaluation->count; i++)
        message_unref(evaluation->messages[i]);
    resource_unref(evaluation->subscription);
    free(evaluation);
    shard_serve(shard);
    atomic_fetch_sub(&shard->set->background_tasks, 1);
}

void deferred_filter_start(struct active_queue *active, size_t index)
{
    struct shard *shard = active->shard;
    const struct entries *ready = &active->queue.ready;

    if (shard->set->draining)
        return;

    struct evaluation *evaluation = memory_new(sizeof *evaluation);
    evaluation->job = (struct job){.work = evaluate, .done = apply_results};
    evaluation->shard = shard;
    evaluation->serial = active->serial;
    evaluation->subscription = resource_ref(active->resource);
    for (; index < ready->count && evaluation->count < MOST_MESSAGES; index++)
        if (ready->items[index].unjudged)
            evaluation->messages[evaluation->count++] = message_ref(ready->items[index].message);
    active->judging = true;
    atomic_fetch_add(&shard->set->background_tasks, 1);
    pool_submit_costly(shard->set->wiring->pool, evaluation->subscription->owner, shard->loop,
                       &evaluation->job);
}
