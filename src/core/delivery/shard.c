/* A shard works in steps, each in a turn of its own, so that its loop keeps answering requests. A step serves
 * some of the touched queues; or, when none is left, sweeps some and applies some of the waiting updates. So
 * queues shed what does not fit their windows before they get more. While the store is behind with those
 * rows, updates with many targets wait. A message always reaches all its queues in one step. */
#include "core/delivery/shard.h"

#include "core/catalog/compiled_filter.h"
#include "core/delivery/active_queue.h"
#include "core/delivery/idle_queue.h"
#include "core/delivery/shard_set.h"
#include "core/delivery/shard_store.h"

enum {
    STEP_QUEUES = 2048,
    STEP_TARGETS = 64 * 1024,
    TARGETS_PER_UPDATE = 16, /* that cost as much */
    FEW_TARGETS = 1024,
    STALL_INTERVAL = 2,
};

static void on_next_step(struct task *task);
static void on_stall(struct timer *timer);

void shard_init(struct shard *shard, struct shard_set *set, struct loop *loop)
{
    *shard = (struct shard){.set = set, .loop = loop, .evaluator = evaluator_new(set->wiring->settings)};
    list_init(&shard->touched);
    list_init(&shard->unused);
    destinations_init(&shard->destinations, loop, set->wiring->settings, set->wiring->metrics);
    permit_queue_init(&shard->permits, &set->connections, loop);
    deferred_filter_init(&shard->deferred);
    history_replays_init(&shard->replays);
    shard->next_step.run = on_next_step;
    shard->stall.fire = on_stall;
    shard_store_init(shard);
    backlog_reader_init_shard(shard);
}

void shard_fini(struct shard *shard)
{
    deferred_filter_fini(&shard->deferred);
    map_fini(&shard->active_queues, NULL);
    hash_table_fini(&shard->idle_queues);
    map_fini(&shard->pull_points, NULL);
    map_fini(&shard->served, NULL);
    destinations_fini(&shard->destinations);
    permit_queue_fini(&shard->permits);
    evaluator_free(shard->evaluator);
}

struct active_queue *shard_active_queue(const struct shard *shard, uint64_t queue)
{
    return map_get(&shard->active_queues, &queue, sizeof queue);
}

void shard_serve(struct shard *shard)
{
    if (shard->serving)
        return;
    shard->serving = true;
    for (size_t left = STEP_QUEUES; left && !list_empty(&shard->touched); left--) {
        struct active_queue *active = CONTAINER_OF(shard->touched.next, struct active_queue, touched);

        list_remove(&active->touched);
        active_queue_serve(active);
    }
    deferred_filter_serve(shard);
    history_replays_serve(shard);
    shard->serving = false;
    bool has_more = !list_empty(&shard->touched) || shard->is_sweeping ||
                    (shard->first_inbox && !timer_running(&shard->stall));
    if (has_more && !shard->next_step_is_posted) {
        shard->next_step_is_posted = true;
        atomic_fetch_add(&shard->set->background_tasks, 1);
        loop_post(shard->loop, &shard->next_step);
    }
}

static void on_resource(struct shard *shard, const struct shard_update *update)
{
    struct active_queue *active = idle_queue_activate(shard, update->resource->queue);

    if (active)
        active_queue_change(active, update->resource);
    else if (!shard->stopped)
        idle_queue_admit(shard, update->resource, &update->state);
}

static void on_end(struct shard *shard, uint64_t queue)
{
    struct active_queue *active = shard_active_queue(shard, queue);

    if (active)
        active_queue_end(active);
    idle_queue_forget(shard, queue);
    deferred_filter_forget(shard, queue);
    if (!(queue & QUEUE_LOCAL) && !shard->stopped)
        shard_store_end_queue(shard, queue);
}

/* All queues that map a message share its document, and one inline budget. Beyond that they use the pool. */
static void give_to_queues(struct shard *shard, struct message *message, const uint64_t *targets,
                           size_t count)
{
    struct message *mapped = NULL;
    struct event event;

    event_init_message(&event, message, message->published, shard->set->wiring->metrics);
    event.document_forbidden = event.size > CATALOG_LARGEST_DOCUMENT;
    for (size_t i = 0; i < count; i++) {
        if (deferred_filter_take_message(shard, message, targets[i]))
            continue;
        struct active_queue *active = idle_queue_activate(shard, targets[i] & QUEUE_ID_BITS);
        struct queue_terms terms;

        if (!active)
            continue;
        if (!active->resource->filter->mapping_count || active->leaving) {
            active_queue_receive(active, message, shard->position, shard->tie, targets[i]);
        } else if (compiled_filter_map(active->resource->filter, shard->evaluator, message, &event,
                                       BUDGET_INLINE, shard->set->wiring->settings, &terms)) {
            active_queue_receive(active, queue_terms_apply(terms, message, &mapped), shard->position,
                                 shard->tie, targets[i]);
        } else {
            deferred_filter_take_unmapped(active, message, targets[i]);
        }
    }
    message_unref(mapped);
    event_fini(&event);
}

static void on_message(struct shard *shard, const struct shard_update *update, const uint64_t *targets)
{
    uint64_t newest = shard->position;
    uint32_t tie = shard->tie;

    shard->position = update->position ? update->position : newest;
    shard->tie = update->position ? 0 : tie + 1;
    give_to_queues(shard, update->message, targets, update->target_count);
    if (shard->position < newest) { /* it was replayed */
        shard->position = newest;
        shard->tie = tie;
    }
}

static void on_generation(struct shard *shard, uint64_t generation)
{
    /* A stopped shard starts no queues for the new slots, so its last floor must not speak for them. */
    if (shard->stopped)
        return;
    shard->generation = generation;
    shard->replaying = true;
    shard_store_start(shard);
}

static void on_drain(struct shard *shard)
{
    MAP_EACH (entry, &shard->pull_points)
        active_queue_touch(entry->value);
}

static void apply_update(struct shard *shard, struct shard_inbox *inbox)
{
    const struct shard_update *update = &inbox->updates[inbox->applied++];

    switch (update->kind) {
    case UPDATE_RESOURCE:
        on_resource(shard, update);
        break;
    case UPDATE_ENDED:
        on_end(shard, update->queue);
        break;
    case UPDATE_MESSAGE:
        on_message(shard, update, inbox->targets + inbox->applied_targets);
        inbox->applied_targets += update->target_count;
        break;
    case UPDATE_GENERATION:
        on_generation(shard, update->generation);
        break;
    case UPDATE_TASK:
        update->task->run(update->task, shard);
        break;
    case UPDATE_DRAIN:
        on_drain(shard);
        break;
    }
}

/* Returns how much of `budget` it used. */
static size_t apply_inbox(struct shard *shard, struct shard_inbox *inbox, size_t budget)
{
    size_t targets_before = inbox->applied_targets;
    size_t cost = 0;

    /* A message that bypasses the journal comes after those of the last run too, and after a pause began. */
    if (inbox->dispatched > shard->position) {
        shard->position = inbox->dispatched;
        shard->tie = 0;
    }
    for (size_t updates = 1; inbox->applied < inbox->count && cost < budget; updates++) {
        apply_update(shard, inbox);
        cost = updates * TARGETS_PER_UPDATE + inbox->applied_targets - targets_before;
    }
    atomic_fetch_sub(&shard->set->waiting_targets, inbox->applied_targets - targets_before);
    return cost;
}

static bool must_stall(const struct shard *shard, const struct shard_inbox *inbox)
{
    return inbox->target_count - inbox->applied_targets > FEW_TARGETS && !shard->set->draining &&
           store_is_behind(shard->set->wiring->store);
}

static void apply_inboxes(struct shard *shard)
{
    timer_stop(shard->loop, &shard->stall);
    for (size_t cost = 0; shard->first_inbox && cost < STEP_TARGETS;) {
        struct shard_inbox *inbox = shard->first_inbox;

        if (must_stall(shard, inbox)) {
            timer_start(shard->loop, &shard->stall, STALL_INTERVAL);
            return;
        }
        cost += apply_inbox(shard, inbox, STEP_TARGETS - cost);
        if (inbox->applied < inbox->count)
            return;
        shard->first_inbox = inbox->next;
        shard->replaying = false;
        shard_inbox_free(inbox);
    }
}

static void take_step(struct shard *shard)
{
    if (list_empty(&shard->touched)) {
        shard_store_continue_sweep(shard);
        apply_inboxes(shard);
    }
    shard_serve(shard);
}

static void on_next_step(struct task *task)
{
    struct shard *shard = CONTAINER_OF(task, struct shard, next_step);

    shard->next_step_is_posted = false;
    take_step(shard);
    atomic_fetch_sub(&shard->set->background_tasks, 1);
}

static void on_stall(struct timer *timer)
{
    shard_serve(CONTAINER_OF(timer, struct shard, stall));
}

static void receive_inbox(struct task *task)
{
    struct shard_inbox *inbox = CONTAINER_OF(task, struct shard_inbox, task);
    struct shard *shard = inbox->shard;
    bool is_only = !shard->first_inbox;

    *(is_only ? &shard->first_inbox : &shard->last_inbox->next) = inbox;
    shard->last_inbox = inbox;
    if (is_only && !shard->next_step_is_posted)
        take_step(shard);
}

uint64_t shard_floor_limit(const struct shard *shard)
{
    if (shard->replaying)
        return 0;
    return shard->first_inbox ? shard->first_inbox->dispatched : UINT64_MAX;
}

void shard_post(struct shard *shard, struct shard_inbox *inbox)
{
    inbox->shard = shard;
    inbox->dispatched = shard->set->dispatched;
    inbox->task.run = receive_inbox;
    atomic_fetch_add(&shard->set->waiting_targets, inbox->target_count);
    loop_post(shard->loop, &inbox->task);
}

void shard_post_task(struct shard *shard, struct shard_task *task)
{
    struct shard_inbox *inbox = NULL;

    shard_inbox_add(&inbox, (struct shard_update){.kind = UPDATE_TASK, .task = task});
    shard_post(shard, inbox);
}
