/* Turns a step of progress into what an engine writes. It reads the runs that the step touches, in one call,
 * and merges each with the removes and inserts that fall in its range. A run that grows too long is split,
 * and one that empties goes. Rows with a start time, and removes that no run holds, are left to the engine's
 * table of single rows, which also has all the rows that format 1 stored. */
#include "store/store_private.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>

struct span_list {
    struct run_span *spans;
    size_t count;
    size_t capacity;
};

/* How far one queue's step has been applied. */
struct merge {
    struct store *store;
    struct backlog_changes *changes;
    struct queue_change *change;
    const struct queue_step *step;
    size_t removed;
    size_t inserted;
    struct row_list rows; /* of the run in the making */
    bool changed;
    bool packs; /* false when the queue's runs cannot be written */
};

static void add_span(struct span_list *list, uint64_t queue, uint64_t first, uint64_t last)
{
    list->spans = memory_reserve(list->spans, &list->capacity, list->count + 1, sizeof *list->spans);
    list->spans[list->count++] = (struct run_span){queue, first, last};
}

static void add_spans(struct span_list *list, const struct queue_step *step)
{
    for (size_t i = 0; i < step->remove_count; i++) {
        if (i > 0 && step->removes[i] - step->removes[i - 1] < RUN_ROWS)
            list->spans[list->count - 1].last = step->removes[i];
        else
            add_span(list, step->queue, step->removes[i], step->removes[i]);
    }
    /* New rows come after the old ones, so this finds only the last run. */
    if (step->insert_count > 0)
        add_span(list, step->queue, step->inserts[0].position,
                 step->inserts[step->insert_count - 1].position);
}

static int compare_runs(const void *left_run, const void *right_run)
{
    const struct run *left = left_run;
    const struct run *right = right_run;

    if (left->queue != right->queue)
        return left->queue < right->queue ? -1 : 1;
    return (left->first > right->first) - (left->first < right->first);
}

static int compare_steps(const void *left_step, const void *right_step)
{
    const struct queue_step *left = left_step;
    const struct queue_step *right = right_step;

    return (left->queue > right->queue) - (left->queue < right->queue);
}

static void count_packed(struct merge *merge, const struct store_row *row, int64_t change)
{
    merge->change->packed_rows += change;
    merge->change->packed_bytes += change * row->size;
    merge->changed = true;
    pin_list_add(&merge->changes->pins, row->position, change);
}

/* Applies what lies below `limit`, where no run has a row. */
static void apply_below(struct merge *merge, uint64_t limit)
{
    const struct queue_step *step = merge->step;
    struct queue_change *change = merge->change;

    for (; merge->removed < step->remove_count && step->removes[merge->removed] < limit; merge->removed++) {
        if (!change->removes)
            change->removes = memory_array(step->remove_count, sizeof *change->removes);
        change->removes[change->remove_count++] = step->removes[merge->removed];
    }
    while (merge->inserted < step->insert_count && step->inserts[merge->inserted].position < limit) {
        const struct store_row *row = &step->inserts[merge->inserted++];

        if (row->starts || !merge->packs) {
            row_list_add(&change->inserts, row);
        } else if (!merge->rows.count || merge->rows.rows[merge->rows.count - 1].position < row->position) {
            row_list_add(&merge->rows, row);
            count_packed(merge, row, 1);
        }
    }
}

static void keep_or_remove(struct merge *merge, const struct store_row *row)
{
    apply_below(merge, row->position);
    if (merge->removed < merge->step->remove_count && merge->step->removes[merge->removed] == row->position) {
        merge->removed++;
        count_packed(merge, row, -1);
    } else {
        row_list_add(&merge->rows, row);
    }
}

/* `former` is the run whose place the rows take, if there is one. */
static void pack(struct merge *merge, const struct run *former)
{
    struct run_list *runs = &merge->changes->runs;

    if (merge->changed && former && merge->rows.count == 0)
        run_list_add_take(runs, (struct run){.queue = former->queue, .first = former->first});
    for (size_t done = 0; merge->changed && done < merge->rows.count;) {
        struct run run = {.queue = merge->step->queue,
                          .first = former && done == 0 ? former->first : merge->rows.rows[done].position};

        done += run_pack(&run, merge->rows.rows + done, merge->rows.count - done);
        run_list_add_take(runs, run);
    }
    merge->rows.count = 0;
    merge->changed = false;
}

/* Takes the queue's runs off the front of the `count` at `runs`, and returns how many they were. */
static size_t merge_queue(struct merge *merge, const struct run *runs, size_t count)
{
    const struct run *former = NULL;
    struct row_list stored = {0};
    size_t i = 0;

    for (; i < count && runs[i].queue == merge->step->queue; i++) {
        if (i > 0 && runs[i].first == runs[i - 1].first)
            continue;
        apply_below(merge, runs[i].first);
        pack(merge, former);
        stored.count = 0;
        former = store_unpack_run(merge->store, &runs[i], &stored) ? &runs[i] : NULL;
        for (size_t row = 0; row < stored.count; row++)
            keep_or_remove(merge, &stored.rows[row]);
    }
    apply_below(merge, UINT64_MAX);
    pack(merge, former);
    free(stored.rows);
    free(merge->rows.rows);
    return i;
}

static void merge_all(struct store *store, struct backlog_changes *changes, const struct progress_step *step,
                      struct run_list *found)
{
    struct queue_step *queues = memory_copy(step->queues, step->queue_count * sizeof *queues);
    size_t used = 0;

    qsort(queues, step->queue_count, sizeof *queues, compare_steps);
    found->runs = memory_reserve(found->runs, &found->capacity, found->count, sizeof *found->runs);
    qsort(found->runs, found->count, sizeof *found->runs, compare_runs);
    changes->queues = memory_array(step->queue_count, sizeof *changes->queues);
    for (size_t i = 0; i < step->queue_count; i++) {
        struct queue_change *change = &changes->queues[changes->queue_count++];

        *change = (struct queue_change){.queue = queues[i].queue,
                                        .cursor = queues[i].cursor,
                                        .ended = queues[i].ended,
                                        .has_rows = queues[i].insert_count || queues[i].remove_count};
        struct merge merge = {.store = store,
                              .changes = changes,
                              .change = change,
                              .step = &queues[i],
                              .packs = !unwritable_runs_of(store, queues[i].queue)};
        used += merge_queue(&merge, found->runs + used, found->count - used);
    }
    assert(used == found->count);
    pin_list_merge(&changes->pins);
    free(queues);
}

bool backlog_changes_make(struct backlog_changes *changes, struct engine *engine,
                          const struct progress_step *step, struct error *error)
{
    struct span_list spans = {0};
    struct run_list found = {0};

    for (size_t i = 0; i < step->queue_count; i++) {
        struct unwritable_runs *unwritable = unwritable_runs_of(engine->store, step->queues[i].queue);

        if (unwritable)
            unwritable_runs_note_removes(unwritable, &step->queues[i]);
        else
            add_spans(&spans, &step->queues[i]);
    }
    bool read = spans.count == 0 || engine->calls->runs_at(engine, spans.spans, spans.count, &found, error);
    if (read) {
        merge_all(engine->store, changes, step, &found);
        changes->floors = step->floors;
    }
    run_list_fini(&found);
    free(spans.spans);
    return read;
}

void backlog_changes_fini(struct backlog_changes *changes)
{
    for (size_t i = 0; i < changes->queue_count; i++) {
        free(changes->queues[i].removes);
        free(changes->queues[i].inserts.rows);
    }
    free(changes->queues);
    free(changes->pins.pins);
    run_list_fini(&changes->runs);
}
