/* A subscription with RejectNewEvents holds its publishers back by design, so they also wait for its filter.
 */
#include "core/publish_private.h"

#include "core/catalog/full_evaluation.h"

enum {
    JOB_TIME = 20
};

/* The first match that has an undecided subscription, or NULL. */
static struct match *next_match(struct pending_publication *pending)
{
    while (pending->decided < pending->count && !pending->matches[pending->decided].undecided_count)
        pending->decided++;
    return pending->decided < pending->count ? &pending->matches[pending->decided] : NULL;
}

static bool decide_last(struct pending_publication *pending, struct match *match,
                        struct full_evaluation *evaluation)
{
    struct broker *broker = pending->broker;
    const struct resource *subscription = match->undecided[match->undecided_count - 1];
    enum filter_result result = broker->shards.draining
                                    ? FILTER_OVERRAN
                                    : full_evaluation_run(evaluation, subscription, subscription->filter);

    catalog_read(&broker->catalog);
    bool has_room = match_decide(match, &broker->catalog, result, &pending->op.error);
    catalog_unlock(&broker->catalog);
    return has_room;
}

static void decide(struct job *job)
{
    struct pending_publication *pending = CONTAINER_OF(job, struct pending_publication, job);
    const struct broker_wiring *wiring = &pending->broker->wiring;
    struct evaluator *evaluator = evaluator_new(wiring->settings);
    int64_t end = clock_steady(wiring->clock) + JOB_TIME;
    bool goes_on = true;

    for (struct match *match; goes_on && (match = next_match(pending));) {
        struct full_evaluation evaluation;

        full_evaluation_init(&evaluation, &pending->broker->catalog, evaluator, match->message, SNAPSHOT_NOW);
        while (goes_on && match->undecided_count)
            goes_on = decide_last(pending, match, &evaluation) && clock_steady(wiring->clock) < end;
        full_evaluation_fini(&evaluation);
    }
    evaluator_free(evaluator);
}

bool publish_decide(struct pending_publication *pending, void (*done)(struct job *job))
{
    const struct match *match = next_match(pending);

    if (!match)
        return false;
    pending->job.work = decide;
    pending->job.done = done;
    atomic_fetch_add(&pending->broker->shards.background_tasks, 1);
    pool_submit_costly(pending->broker->wiring.pool, match->undecided[match->undecided_count - 1]->owner,
                       pending->publication->completion.loop, &pending->job);
    return true;
}
