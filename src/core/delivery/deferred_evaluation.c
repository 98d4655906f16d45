/* Evaluates deferred filters on the pool, and decides what follows from an overrun.
 *
 * A job takes candidates from the front of one worklist until its time is up. That time is as long as it had
 * to wait for a thread, so that an owner with cheap filters gets as much of the pool as one with costly ones,
 * and several times what the payload's document took to build, since the next job must build it again.
 *
 * An overrun may be the message's fault, so that message becomes a dead letter and the subscription goes on.
 * Only a filter that overruns several times in a row is suspended. Anybody who can publish can send large
 * payloads that few filters cope with, so those take more.
 *
 * What has waited for too long becomes a dead letter too, so that the journal can be let go. That happens
 * only as fast as the store takes the letters; while it takes none, the filters are evaluated as usual. */
#include "core/delivery/deferred_private.h"

#include "base/log.h"
#include "core/catalog/full_evaluation.h"
#include "core/delivery/dead_letter_note.h"
#include "core/delivery/shard_store.h"

#include <stdlib.h>

enum {
    MOST_ITEMS = 1024,
    MOST_CANDIDATES = 65536, /* these two bound the loop's work on one job's results */
    MOST_MATCHES = 4096,
    LEAST_JOB_TIME = 20,
    DOCUMENT_TIMES = 4,
    OVERRUNS_TO_SUSPEND = 3,
    LARGE_OVERRUNS_TO_SUSPEND = 10,
    OVERRUN_MEMORY = 600000
};

struct batch {
    struct job job;
    struct worklist *worklist;
    struct shard_set *shards;
    uint64_t late_until;
    int64_t end;
    int64_t submitted;
    size_t evaluated; /* candidates */
    size_t matches;
    size_t count;
    struct item *items[];
};

static enum outcome evaluate_filter(struct full_evaluation *evaluation, const struct resource *subscription,
                                    bool is_stored)
{
    static const enum outcome outcomes[] = {[FILTER_FALSE] = OUTCOME_UNMATCHED,
                                            [FILTER_TRUE] = OUTCOME_MATCHED,
                                            [FILTER_OVERRAN] = OUTCOME_OVERRAN};

    if (subscription->state->suspended)
        return OUTCOME_SUSPENDED;
    struct compiled_filter *filter = is_stored ? history_filter(subscription, evaluation->position)
                                               : compiled_filter_ref(subscription->filter);
    enum outcome outcome =
        filter ? outcomes[full_evaluation_run(evaluation, subscription, filter)] : OUTCOME_FORGOTTEN;
    compiled_filter_unref(filter);
    return outcome;
}

static enum outcome evaluate_candidate(const struct batch *batch, const struct item *item,
                                       const struct candidate *candidate, struct full_evaluation *evaluation)
{
    if (!(candidate->target & TARGET_DEFERRED))
        return OUTCOME_MATCHED;
    if (candidate->hold->state != HOLD_LIVE)
        return OUTCOME_UNMATCHED;
    if (item->position + (item->tie != 0) <= batch->late_until)
        return OUTCOME_LATE;
    return evaluate_filter(evaluation, candidate->resource, !item->tie);
}

/* False once the job is to end. */
static bool evaluate_item(struct batch *batch, struct item *item, struct evaluator *evaluator)
{
    const struct clock *clock = batch->shards->wiring->clock;
    struct full_evaluation evaluation;
    int64_t now = clock_steady(clock);
    bool goes_on = true;

    full_evaluation_init(&evaluation, batch->shards->catalog, evaluator, item->message, item->position);
    for (size_t i = item->next; goes_on && i < item->count; i++) {
        struct candidate *candidate = &item->candidates[i];
        bool had_document = evaluation.event.document_wanted;
        int64_t before = now;

        candidate->outcome = evaluate_candidate(batch, item, candidate, &evaluation);
        if (candidate->outcome == OUTCOME_MATCHED && candidate->resource->filter->mapping_count)
            compiled_filter_map(candidate->resource->filter, evaluator, item->message, &evaluation.event,
                                BUDGET_POOL, batch->shards->wiring->settings, &candidate->terms);
        batch->evaluated++;
        batch->matches += candidate->outcome != OUTCOME_UNMATCHED;
        now = clock_steady(clock);
        if (!had_document && evaluation.event.document_wanted && i + 1 < item->count &&
            batch->end < before + DOCUMENT_TIMES * (now - before))
            batch->end = before + DOCUMENT_TIMES * (now - before);
        goes_on = candidate->outcome != OUTCOME_OVERRAN && now < batch->end && !batch->shards->draining &&
                  batch->evaluated < MOST_CANDIDATES && batch->matches < MOST_MATCHES;
    }
    full_evaluation_fini(&evaluation);
    return goes_on;
}

static void evaluate_batch(struct job *job)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);
    const struct broker_wiring *wiring = batch->shards->wiring;
    struct evaluator *evaluator = evaluator_new(wiring->settings);
    int64_t now = clock_steady(wiring->clock);
    int64_t time = now - batch->submitted;

    /* Each runaway that is still waiting would hold up the stop. Its messages stay in the journal. */
    bool goes_on = !batch->shards->draining;
    if (time > wiring->settings->limits_max_filter_time)
        time = wiring->settings->limits_max_filter_time;
    batch->end = now + (time > LEAST_JOB_TIME ? time : LEAST_JOB_TIME);
    for (size_t i = 0; goes_on && i < batch->count; i++) {
        if (batch->items[i]->message)
            goes_on = evaluate_item(batch, batch->items[i], evaluator);
        else
            batch->evaluated++;
    }
    evaluator_free(evaluator);
}

static void release_batch(struct job *job)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);
    struct worklist *worklist = batch->worklist;
    struct shard *shard = worklist->shard;

    for (size_t i = 0; i < batch->evaluated && !shard->stopped; i++)
        worklist_release_first(worklist);
    if (shard->note_count)
        shard_store_flush(shard);
    worklist->evaluating = false;
    worklist_touch(worklist);
    free(batch);
    shard_serve(shard);
    atomic_fetch_sub(&shard->set->background_tasks, 1);
}

void worklist_evaluate(struct worklist *worklist)
{
    struct shard *shard = worklist->shard;
    struct store *store = shard->set->wiring->store;
    bool gives_up = worklist->late_until && !store_is_behind(store) && store_is_healthy(store, NULL);
    struct batch *batch = memory_allocate(sizeof *batch + MOST_ITEMS * sizeof(struct item *));

    *batch = (struct batch){.job = {.work = evaluate_batch, .done = release_batch},
                            .worklist = worklist,
                            .shards = shard->set,
                            .late_until = gives_up ? worklist->late_until : 0,
                            .submitted = clock_steady(shard->set->wiring->clock)};
    for (struct list *link = worklist->items.next; link != &worklist->items && batch->count < MOST_ITEMS;
         link = link->next) {
        struct item *item = CONTAINER_OF(link, struct item, link);

        item->closed = true;
        batch->items[batch->count++] = item;
    }
    worklist->evaluating = true;
    atomic_fetch_add(&shard->set->background_tasks, 1);
    pool_submit_costly(shard->set->wiring->pool, worklist->owner, shard->loop, &batch->job);
}

static void suspend(struct active_queue *active)
{
    static const char cause[] =
        "its filter keeps overrunning limits.max_filter_time, limits.max_filter_steps or the limits of an "
        "XPath "
        "topic expression, and is suspended until it is changed or the subscription is resumed";
    struct shard_set *shards = active->shard->set;
    const char *id = active->resource->id;

    active->resource->state->suspended = true;
    active->resource->state->overruns = 0;
    active_queue_set_health(active, HEALTH_OK, cause);
    log_warning("subscription %.8s: %s", id, cause);
    shards->calls->suspend(shards, active->resource);
    shards->calls->announce(shards, "FilterSuspended",
                            (const char *const[]){"subscription", id, "reason", cause, NULL});
}

static void count_overrun(struct active_queue *active, const struct message *message)
{
    const struct broker_wiring *wiring = active->shard->set->wiring;
    struct resource_state *state = active->resource->state;
    int64_t now = clock_steady(wiring->clock);
    bool is_large = (int64_t)message->parts.payload_size > wiring->settings->limits_inline_filter_size;

    if (now - resource_state_rare(state)->last_overrun > OVERRUN_MEMORY)
        state->overruns = 0;
    resource_state_change_rare(state)->last_overrun = now;
    if (++state->overruns >= (is_large ? LARGE_OVERRUNS_TO_SUSPEND : OVERRUNS_TO_SUSPEND))
        suspend(active);
}

static void give_up(struct active_queue *active, const struct message *message, const char *cause)
{
    active_queue_set_health(active, active->resource->state->health, cause);
    active_queue_count_drop(active, DROP_DEAD_LETTER, message->topic_hash);
    if (!active->resource->local)
        free(dead_letter_note_add(active->shard, active->resource, message, cause, false));
}

void deferred_apply_outcome(struct active_queue *active, const struct resource *evaluated,
                            const struct message *message, enum outcome outcome)
{
    if (outcome == OUTCOME_MATCHED || outcome == OUTCOME_UNMATCHED) {
        active->resource->state->overruns = 0;
    } else if (outcome == OUTCOME_SUSPENDED) {
        active_queue_count_drop(active, DROP_FILTER_SUSPENDED, message->topic_hash);
    } else if (outcome == OUTCOME_LATE) {
        give_up(
            active, message,
            "this message waited longer than limits.max_filter_delay for its owner's filters, so it may or "
            "may not match");
    } else if (outcome == OUTCOME_FORGOTTEN) {
        give_up(active, message,
                "the filter changed too often while this message waited, so it may or may not match");
    } else {
        give_up(
            active, message,
            "the filter overran limits.max_filter_time, limits.max_filter_steps or the limits of an XPath "
            "topic expression on this message, so it may or may not match");
        if (evaluated->filter == active->resource->filter)
            count_overrun(active, message);
    }
}

struct row_evaluation {
    struct job job;
    struct shard *shard;
    uint64_t serial;
    struct resource *subscription;
    struct message *message;
    uint64_t position;
    enum outcome outcome;
};

static void evaluate_row(struct job *job)
{
    struct row_evaluation *row = CONTAINER_OF(job, struct row_evaluation, job);
    struct shard_set *shards = row->shard->set;
    struct full_evaluation evaluation;

    if (shards->draining)
        return;
    struct evaluator *evaluator = evaluator_new(shards->wiring->settings);
    full_evaluation_init(&evaluation, shards->catalog, evaluator, row->message, row->position);
    row->outcome = evaluate_filter(&evaluation, row->subscription, true);
    full_evaluation_fini(&evaluation);
    evaluator_free(evaluator);
}

static void release_row(struct job *job)
{
    struct row_evaluation *row = CONTAINER_OF(job, struct row_evaluation, job);
    struct shard *shard = row->shard;
    struct active_queue *active = shard_active_queue(shard, row->subscription->queue);

    if (active && active->serial == row->serial) {
        if (!shard->set->draining && !active->leaving) {
            deferred_apply_outcome(active, row->subscription, row->message, row->outcome);
            queue_judge(&active->queue, row->message, row->outcome == OUTCOME_MATCHED);
            if (shard->note_count)
                shard_store_flush(shard);
        }
        active->judging = false;
        active->moved = true;
        active_queue_touch(active);
    }
    message_unref(row->message);
    resource_unref(row->subscription);
    free(row);
    shard_serve(shard);
    atomic_fetch_sub(&shard->set->background_tasks, 1);
}

void deferred_filter_evaluate_row(struct active_queue *active, size_t index)
{
    struct shard *shard = active->shard;
    const struct entry *entry = queue_peek(&active->queue, index);

    if (shard->set->draining || active->leaving)
        return;
    struct row_evaluation *row = memory_new(sizeof *row);
    *row = (struct row_evaluation){.job = {.work = evaluate_row, .done = release_row},
                                   .shard = shard,
                                   .serial = active->serial,
                                   .subscription = resource_ref(active->resource),
                                   .message = message_ref(entry->message),
                                   .position = entry->position};
    active->judging = true;
    atomic_fetch_add(&shard->set->background_tasks, 1);
    pool_submit_costly(shard->set->wiring->pool, row->subscription->owner, shard->loop, &row->job);
}
