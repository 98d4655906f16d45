/* Group commit: checks each write against the database and those before it, gives out positions, and has the
 * engine write what remains in one transaction. */
#include "store/store_private.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    RETRY_INTERVAL = 500,
    MOST_STEP_HALVINGS = 5,
    LOG_INTERVAL = 10000
};

struct commit_plan {
    struct store *store;
    struct changes changes;
    struct claim *asked; /* each claim that a write names, once */
    size_t asked_count;
    struct map claims;   /* key -> its place in `asked` */
    struct map records;  /* kind and key -> its last change in `changes` */
    struct map currents; /* topic -> its place in `changes` */
};

static void ask_claim(struct commit_plan *plan, const char *key)
{
    if (key && !map_get_text(&plan->claims, key)) {
        plan->asked[plan->asked_count].key = key;
        map_put_text(&plan->claims, key, &plan->asked[plan->asked_count++]);
    }
}

/* The arrays get their full size at once, because the maps point into them. */
static void plan_init(struct commit_plan *plan, struct store *store, struct store_op **writes, size_t count,
                      size_t notes)
{
    struct changes *changes = &plan->changes;
    size_t records = 0;
    size_t messages = 0;

    *plan = (struct commit_plan){.store = store};
    for (size_t i = 0; i < count; i++) {
        records += writes[i]->write.record_count;
        messages += writes[i]->write.message_count;
        notes += writes[i]->write.note_count;
    }
    changes->records = memory_array(records, sizeof *changes->records);
    changes->messages = memory_array(messages, sizeof *changes->messages);
    changes->notes = memory_array(notes, sizeof *changes->notes);
    changes->currents = memory_array(messages + count, sizeof *changes->currents);
    changes->claims = memory_array(messages + count, sizeof *changes->claims);
    plan->asked = memory_array(messages + count, sizeof *plan->asked);
    for (size_t i = 0; i < count; i++) {
        const struct store_op *op = writes[i];
        changes->durable |=
            op->write.record_count || op->write.note_count || op->write.forget_topic || op->write.claim;
        ask_claim(plan, op->write.claim);
        for (size_t m = 0; m < op->write.message_count; m++) {
            changes->durable |= !op->write.messages[m].transient;
            ask_claim(plan, op->write.messages[m].claim);
        }
    }
}

static void plan_fini(struct commit_plan *plan)
{
    free(plan->changes.records);
    free(plan->changes.messages);
    free(plan->changes.notes);
    free(plan->changes.currents);
    free(plan->changes.claims);
    backlog_changes_fini(&plan->changes.backlog);
    free(plan->asked);
    map_fini(&plan->claims, NULL);
    map_fini(&plan->records, NULL);
    map_fini(&plan->currents, NULL);
}

static bool is_claimed(const struct commit_plan *plan, const char *key)
{
    return key && ((const struct claim *)map_get_text(&plan->claims, key))->taken;
}

static void take_claim(struct commit_plan *plan, const char *key, int64_t expires)
{
    if (!key || !expires)
        return;
    struct claim *claim = map_get_text(&plan->claims, key);
    claim->taken = true;
    claim->expires = expires;
    plan->changes.claims[plan->changes.claim_count++] = *claim;
}

static void set_current(struct commit_plan *plan, const char *topic, uint64_t position)
{
    if (!topic)
        return;
    struct current *current = map_get_text(&plan->currents, topic);
    if (!current) {
        current = &plan->changes.currents[plan->changes.current_count++];
        map_put_text(&plan->currents, topic, current);
    }
    *current = (struct current){topic, position};
}

static bool check_version(struct commit_plan *plan, const struct store_record *record, struct error *error)
{
    struct engine *engine = plan->store->engine;
    uint64_t version = 0;

    if (record->version == STORE_ANY_VERSION)
        return true;
    char *name = record_name(record);
    const struct store_record *earlier = map_get_text(&plan->records, name);
    free(name);
    if (earlier)
        version = earlier->value ? earlier->version : 0;
    else if (!engine->calls->record_version(engine, record, &version, error))
        return false;
    if (version == record->version)
        return true;
    return error_set(error, ERROR_CONFLICT, "the %s %s", record->kind,
                     record->version == 0 ? "exists already" : "was changed or removed meanwhile");
}

static void add_record(struct commit_plan *plan, const struct store_record *record)
{
    struct store_record *change = &plan->changes.records[plan->changes.record_count++];
    char *name = record_name(record);

    *change = *record;
    change->version = ++plan->changes.head;
    map_put_text(&plan->records, name, change);
    free(name);
}

static void add_message(struct commit_plan *plan, struct store_message *message)
{
    message->repeated = is_claimed(plan, message->claim);
    if (message->repeated)
        return;
    take_claim(plan, message->claim, message->claim_expires);
    message->position = ++plan->changes.head;
    set_current(plan, message->topic, message->position);
    if (message->filing.history) {
        plan->store->retention.new_rows++;
        plan->store->retention.new_bytes += message->size;
    }
    plan->changes.messages[plan->changes.message_count++] = *message;
}

static void add_notes(struct commit_plan *plan, const struct store_note *notes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        plan->changes.notes[plan->changes.note_count++] = notes[i];
}

static bool needs_rematch(const struct store *store, const struct store_op *op)
{
    return op->write.joins != store->joins ||
           (store->engine->shared && op->write.matched_at < store->foreign_change);
}

static void add_write(struct commit_plan *plan, struct store_op *op)
{
    struct store *store = plan->store;

    op->write.repeated = is_claimed(plan, op->write.claim);
    if (op->write.repeated)
        return;
    if (op->write.message_count > 0 && needs_rematch(store, op))
        store->hooks.rematch(store->hooks.context, op);
    for (size_t i = 0; i < op->write.record_count; i++)
        if (!check_version(plan, &op->write.records[i], &op->error))
            return;
    take_claim(plan, op->write.claim, op->write.claim_expires);
    for (size_t i = 0; i < op->write.record_count; i++)
        add_record(plan, &op->write.records[i]);
    add_notes(plan, op->write.notes, op->write.note_count);
    set_current(plan, op->write.forget_topic, 0);
    for (size_t i = 0; i < op->write.message_count; i++)
        add_message(plan, &op->write.messages[i]);
}

static void reset_results(struct store_op *op)
{
    op->error.code = ERROR_NONE;
    op->write.repeated = false;
    for (size_t i = 0; i < op->write.message_count; i++) {
        op->write.messages[i].position = 0;
        op->write.messages[i].repeated = false;
    }
}

static void add_writes(struct commit_plan *plan, struct store_op **writes, size_t count, bool joins)
{
    for (size_t i = 0; i < count; i++) {
        if (writes[i]->write.is_join != joins)
            continue;
        reset_results(writes[i]);
        add_write(plan, writes[i]);
    }
}

/* Records and messages, interleaved by position. */
static void pass_on(struct store *store, const struct changes *changes)
{
    size_t r = 0;
    size_t m = 0;

    while (r < changes->record_count || m < changes->message_count) {
        if (m == changes->message_count ||
            (r < changes->record_count && changes->records[r].version < changes->messages[m].position))
            store->hooks.record(store->hooks.context, &changes->records[r++]);
        else if (!changes->messages[m++].transient)
            store_pass_message(store, &changes->messages[m - 1], NULL);
    }
    if (r + m > 0)
        store_pass_position(store, changes->head);
}

static void note_outcome(struct store *store, bool committed, const struct error *error)
{
    metrics_add(store->metrics, committed ? METRIC_STORE_COMMITS : METRIC_STORE_FAILURES, 1);
    if (committed) {
        store->failure.code = ERROR_NONE;
        store->step_halvings -= store->step_halvings > 0;
        return;
    }
    store->step_halvings = MOST_STEP_HALVINGS;
    store->failure = *error;
    if (log_gate_pass(&store->failure_gate, LOG_INTERVAL))
        log_error("%s", error->text);
}

static int64_t count_backlog_writes(const struct backlog_changes *changes)
{
    size_t count = changes->queue_count + changes->runs.count;

    for (size_t i = 0; i < changes->queue_count; i++)
        count += changes->queues[i].inserts.count + changes->queues[i].remove_count;
    return (int64_t)count;
}

enum step_extent {
    NO_STEP,
    FIRST_QUEUE,
    WHOLE_STEP
};

/* Each target may come to cost an insert and a remove. */
static int64_t step_budget(const struct store *store, struct store_op *const *writes, size_t count)
{
    size_t budget = STEP_COST;

    for (size_t i = 0; i < count; i++) {
        size_t targets = 0;

        for (size_t m = 0; m < writes[i]->write.message_count; m++)
            targets += writes[i]->write.messages[m].target_count;
        if (targets <= WIDE_FAN_OUT * writes[i]->write.message_count)
            budget += 2 * targets;
    }
    return (int64_t)(budget >> store->step_halvings);
}

static struct progress_step next_step(const struct store *store, int64_t budget, enum step_extent extent)
{
    struct progress_step step = progress_next_step(&store->progress, budget);

    if (extent == FIRST_QUEUE && step.queue_count > 1) {
        step.queue_count = 1;
        step.floors = NULL;
    }
    return step;
}

/* With no writes and no progress, this is a probe of whether the database takes writes again. */
static bool transact(struct store *store, struct store_op **writes, size_t count, enum step_extent extent)
{
    bool with_progress = extent != NO_STEP;
    struct engine *engine = store->engine;
    struct error error = {0};
    struct commit_plan plan;
    struct progress_step step = {0};

    plan_init(&plan, store, writes, count, store->progress.note_count);
    plan.changes.durable |= store->failure.code != ERROR_NONE;
    engine->in_doubt = false;
    bool committed = engine->calls->begin(engine, plan.changes.durable, plan.asked, plan.asked_count,
                                          &plan.changes.head, &error);
    if (committed && with_progress) {
        step = next_step(store, step_budget(store, writes, count), extent);
        committed = backlog_changes_make(&plan.changes.backlog, engine, &step, &error);
    }
    if (committed) {
        add_notes(&plan, step.notes, step.note_count);
        add_writes(&plan, writes, count, false);
        add_writes(&plan, writes, count, true);
        committed = engine->calls->commit(engine, &plan.changes, &error);
    }
    note_outcome(store, committed, &error);
    if (committed && with_progress) {
        metrics_add(store->metrics, METRIC_STORE_BACKLOG_WRITES, count_backlog_writes(&plan.changes.backlog));
        progress_forget_step(&store->progress, &step);
    }
    free(step.queues);
    if (committed)
        pass_on(store, &plan.changes);
    for (size_t i = 0; !committed && i < count; i++) {
        reset_results(writes[i]);
        error_set(&writes[i]->error, ERROR_UNAVAILABLE, "%s%s",
                  engine->in_doubt ? "the request may have been stored, but " : "", error.text);
    }
    plan_fini(&plan);
    return committed;
}

/* Fails the writes that bring messages when there is no room for them, and closes the gaps. */
static size_t admit(struct store *store, struct store_op **writes, size_t count)
{
    struct error error = {0};
    size_t kept = 0;

    if (count == 0 || store->engine->calls->has_room(store->engine, &error))
        return count;
    for (size_t i = 0; i < count; i++) {
        if (writes[i]->write.message_count > 0)
            writes[i]->error = error;
        else
            writes[kept++] = writes[i];
    }
    return kept;
}

/* Whether the progress has just failed on a damaged page. In a cluster a queue may pass to a node that does
 * not know what has been removed from its runs. */
static bool is_stopped_by_damage(const struct store *store)
{
    return !store->engine->shared && store->failure.code == ERROR_SYSTEM && store->progress.first;
}

/* Takes the first queue alone, so that the one whose runs are damaged is found when its turn comes. */
static bool step_around_damage(struct store *store)
{
    if (!is_stopped_by_damage(store))
        return false;
    if (transact(store, NULL, 0, FIRST_QUEUE))
        return true;
    return is_stopped_by_damage(store) && unwritable_runs_add(store, store->progress.first) &&
           transact(store, NULL, 0, FIRST_QUEUE);
}

void commit_writes(struct store *store, struct store_op **writes, size_t count)
{
    bool may_retry = clock_steady(store->clock) >= store->retry_at;
    bool with_progress = may_retry && !progress_is_empty(&store->progress);
    bool probe = may_retry && store->failure.code != ERROR_NONE;

    count = admit(store, writes, count);
    if (count == 0 && !with_progress && !probe)
        return;
    if (transact(store, writes, count, with_progress ? WHOLE_STEP : NO_STEP))
        return;
    /* One of them may be at fault, or too large for what room is left; the progress may make room. */
    bool singly = count + with_progress > 1 && !store->engine->in_doubt;
    bool progressed =
        with_progress && ((singly && transact(store, NULL, 0, WHOLE_STEP)) || step_around_damage(store));
    for (size_t i = 0; singly && i < count; i++)
        transact(store, &writes[i], 1, NO_STEP);
    /* Not at each failure, or publishers that keep trying would put the progress off for ever. */
    if (may_retry && !progressed)
        store->retry_at = clock_steady(store->clock) + RETRY_INTERVAL;
}
