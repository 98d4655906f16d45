#include "core/delivery/deferred_filter.h"

#include "base/log.h"
#include "core/broker_private.h"
#include "core/manage.h"

#include <stdlib.h>

enum {
    MOST_MESSAGES = 128,
    JOB_TIME = 20
};

struct hearing {
    struct job job;
    struct shard *shard;
    uint64_t serial;
    struct resource *subscription;
    struct message *messages[MOST_MESSAGES];
    enum verdict verdicts[MOST_MESSAGES];
    size_t count;
    size_t judged;
};

enum verdict judge_selector(const struct criteria *criteria, struct evaluator *evaluator,
                            const struct message *message)
{
    struct event event;

    if (!criteria->selector)
        return VERDICT_TRUE;
    event_init(&event, message->parts.payload, message->parts.payload_size, message->published);
    enum verdict verdict = selector_evaluate(criteria->selector, evaluator, &event, BUDGET_POOL);
    event_fini(&event);
    return verdict;
}

/* Without a selector, only the precondition can have sent the message here. With one, a precondition that
 * fits the inline budget was judged at publication, and held. */
static enum verdict judge_precondition(struct broker *broker, const struct criteria *criteria,
                                       struct evaluator *evaluator)
{
    struct properties *properties = &broker->catalog.properties;

    if (!criteria->precondition)
        return VERDICT_TRUE;
    if (!criteria->selector)
        return properties_judge_slowly(properties, criteria->precondition, evaluator);
    catalog_read(&broker->catalog);
    enum verdict verdict = properties_judge(properties, criteria->precondition, evaluator, NULL);
    catalog_unlock(&broker->catalog);
    return verdict == VERDICT_OVERRAN ? properties_judge_slowly(properties, criteria->precondition, evaluator)
                                      : VERDICT_TRUE;
}

static void hear(struct job *job)
{
    struct hearing *hearing = CONTAINER_OF(job, struct hearing, job);
    struct broker *broker = hearing->shard->broker;
    const struct criteria *criteria = hearing->subscription->criteria;

    /* Each runaway that is still waiting would hold up the stop. Its messages stay owed, and unjudged. */
    if (broker->draining)
        return;

    struct evaluator *evaluator = evaluator_new(broker->wiring.settings);
    int64_t end = clock_steady(broker->wiring.clock) + JOB_TIME;
    enum verdict precondition = judge_precondition(broker, criteria, evaluator);
    enum verdict verdict = VERDICT_TRUE;

    do {
        verdict = precondition == VERDICT_TRUE
                      ? judge_selector(criteria, evaluator, hearing->messages[hearing->judged])
                      : precondition;
        hearing->verdicts[hearing->judged++] = verdict;
    } while (hearing->judged < hearing->count && verdict != VERDICT_OVERRAN &&
             clock_steady(broker->wiring.clock) < end);
    evaluator_free(evaluator);
}

static void suspend(struct outlet *outlet)
{
    static const char cause[] =
        "its filter overran limits.max_filter_time or limits.max_filter_steps, and is "
        "suspended until it is changed or the subscription is resumed";
    struct broker *broker = outlet->shard->broker;
    const char *id = outlet->resource->id;

    outlet->suspending = true;
    outlet_set_health(outlet, HEALTH_OK, cause);
    log_warning("subscription %.8s: %s", id, cause);
    broker_update_take(broker, RESOURCE_SUBSCRIPTION, id, json_pack("{sb}", "suspended", true), NULL);
    broker_announce(broker, "FilterSuspended",
                    (const char *const[]){"subscription", id, "reason", cause, NULL});
}

static void pass_sentence(struct job *job)
{
    struct hearing *hearing = CONTAINER_OF(job, struct hearing, job);
    struct shard *shard = hearing->shard;
    struct outlet *outlet = shard_outlet(shard, hearing->subscription->queue);

    if (outlet && outlet->serial == hearing->serial) {
        bool same_filter = outlet->resource->criteria == hearing->subscription->criteria;

        for (size_t i = 0; same_filter && i < hearing->judged; i++) {
            if (hearing->verdicts[i] != VERDICT_OVERRAN)
                queue_judge(&outlet->queue, hearing->messages[i], hearing->verdicts[i] == VERDICT_TRUE);
            else if (!outlet->leaving)
                suspend(outlet);
        }
        outlet->judging = false;
        outlet->moved = true;
        outlet_touch(outlet);
    }
    for (size_t i = 0; i < hearing->count; i++)
        message_unref(hearing->messages[i]);
    resource_unref(hearing->subscription);
    free(hearing);
    shard_serve(shard);
    atomic_fetch_sub(&shard->broker->errands, 1);
}

void judge_start(struct outlet *outlet, size_t index)
{
    struct shard *shard = outlet->shard;
    const struct entries *ready = &outlet->queue.ready;

    if (shard->broker->draining)
        return;

    struct hearing *hearing = memory_new(sizeof *hearing);
    hearing->job = (struct job){.work = hear, .done = pass_sentence};
    hearing->shard = shard;
    hearing->serial = outlet->serial;
    hearing->subscription = resource_ref(outlet->resource);
    for (; index < ready->count && hearing->count < MOST_MESSAGES; index++)
        if (ready->items[index].unjudged)
            hearing->messages[hearing->count++] = message_ref(ready->items[index].message);
    outlet->judging = true;
    atomic_fetch_add(&shard->broker->errands, 1);
    pool_submit_costly(shard->broker->wiring.pool, hearing->subscription->owner, shard->loop, &hearing->job);
}
