/* Progress is merged by queue, and written a step at a time, the queue that has waited longest first. A crash
 * may come between any two steps, so each leaves the database true by itself:
 *
 *   - a cursor never passes a row that has yet to be inserted, so the journal's replay brings that message;
 *   - a floor is written only after all the rows up to it, so the journal still has the message;
 *   - a dead letter is written no later than the progress that ends its delivery.
 *
 * A step writes one pin for each message that it names, and queues that lag together name the same ones. So
 * the queues with many rows share a step, and insert only up to a common position, which the one that is
 * furthest behind sets. That brings them level, and then one pin serves them all. */
#include "store/progress.h"

#include "base/memory.h"
#include "base/text.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_SHARE = 2 * RUN_ROWS,
    STEP_QUEUES = STEP_COST / DATABASE_ROW_COST, /* that a step looks at */
};

/* What a step takes of each queue that has many inserts. */
struct share {
    size_t rows;
    uint64_t last_position;
    size_t left; /* for all of them together */
};

/* Also compares rows, which begin with their position. */
static int compare_positions(const void *left_position, const void *right_position)
{
    uint64_t left = *(const uint64_t *)left_position;
    uint64_t right = *(const uint64_t *)right_position;

    static_assert(offsetof(struct store_row, position) == 0, "a row begins with its position");
    return (left > right) - (left < right);
}

/* Items nearly always come in order, so it first looks whether those from `added` on did. */
static void keep_sorted(void *items, size_t added, size_t count, size_t size)
{
    for (size_t i = added ? added : 1; i < count; i++) {
        if (compare_positions((char *)items + (i - 1) * size, (char *)items + i * size) > 0) {
            qsort(items, count, size, compare_positions);
            return;
        }
    }
}

static size_t rows_of(const struct queue_progress *queue)
{
    return queue->inserts.count + queue->remove_count;
}

static void free_queue(void *item)
{
    struct queue_progress *queue = item;

    free(queue->removes);
    free(queue->inserts.rows);
    free(queue);
}

static void add_inserts(struct row_list *list, const struct store_row *rows, size_t count)
{
    size_t added = list->count;

    list->rows = memory_reserve(list->rows, &list->capacity, added + count, sizeof *rows);
    memcpy(list->rows + added, rows, count * sizeof *rows);
    list->count += count;
    keep_sorted(list->rows, added, list->count, sizeof *rows);
}

/* A row that has not been written yet is simply forgotten. */
static void add_removes(struct queue_progress *queue, const uint64_t *positions, size_t count)
{
    uint64_t *sorted = memory_copy(positions, count * sizeof *positions);
    struct row_list *inserts = &queue->inserts;
    size_t added = queue->remove_count;
    size_t kept = 0;
    size_t next = 0;

    keep_sorted(sorted, 0, count, sizeof *sorted);
    queue->removes = memory_resize(queue->removes, added + count, sizeof *sorted);
    for (size_t i = 0; i < count; i++) {
        while (next < inserts->count && inserts->rows[next].position < sorted[i])
            inserts->rows[kept++] = inserts->rows[next++];
        if (next < inserts->count && inserts->rows[next].position == sorted[i])
            next++;
        else
            queue->removes[queue->remove_count++] = sorted[i];
    }
    while (next < inserts->count)
        inserts->rows[kept++] = inserts->rows[next++];
    inserts->count = kept;
    keep_sorted(queue->removes, added, queue->remove_count, sizeof *sorted);
    free(sorted);
}

static void add_queue(struct progress *progress, const struct store_progress *added)
{
    struct queue_progress *queue = map_get(&progress->queues, &added->queue, sizeof added->queue);

    if (!queue) {
        queue = memory_new(sizeof *queue);
        queue->queue = added->queue;
        queue->since = progress->operations;
        map_put(&progress->queues, &added->queue, sizeof added->queue, queue);
        *(progress->first ? &progress->last->next : &progress->first) = queue;
        progress->last = queue;
    }
    progress->insert_count -= queue->inserts.count;
    progress->remove_count -= queue->remove_count;
    if (added->insert_count)
        add_inserts(&queue->inserts, added->inserts, added->insert_count);
    if (added->remove_count)
        add_removes(queue, added->removes, added->remove_count);
    if (added->cursor > queue->cursor)
        queue->cursor = added->cursor;
    queue->ended |= added->ended;
    if (queue->ended)
        queue->inserts.count = queue->remove_count = 0;
    progress->insert_count += queue->inserts.count;
    progress->remove_count += queue->remove_count;
}

static void add_note(struct progress *progress, const struct store_note *note)
{
    progress->notes =
        memory_reserve(progress->notes, &progress->note_capacity, progress->note_count + 1, sizeof *note);
    progress->notes[progress->note_count++] = (struct store_note){
        .kind = text_duplicate(note->kind),
        .key = text_duplicate(note->key),
        .data = note->data ? memory_copy(note->data, note->size) : NULL,
        .size = note->size,
        .expires = note->expires,
    };
}

/* Floors that wait are not raised, or they might wait for ever. */
static void add_floor(struct progress *progress, uint64_t floor, const struct slot_set *slots)
{
    struct floors *floors = progress->floors.after ? &progress->later_floors : &progress->floors;

    for (unsigned slot = 0; slot < STORE_SLOTS; slot++) {
        if (slot_set_has(slots, slot) && floor > floors->of_slot[slot]) {
            floors->of_slot[slot] = floor;
            floors->after = progress->operations;
        }
    }
}

void progress_add(struct progress *progress, const struct store_op *op, const struct slot_set *slots)
{
    bool stale = op->progress.queue_count > 0;

    progress->operations++;
    for (size_t i = 0; i < op->progress.queue_count; i++) {
        if (slot_set_has(slots, store_slot(op->progress.queues[i].queue))) {
            add_queue(progress, &op->progress.queues[i]);
            stale = false;
        }
    }
    for (size_t i = 0; !stale && i < op->progress.note_count; i++)
        add_note(progress, &op->progress.notes[i]);
    if (op->progress.floor)
        add_floor(progress, op->progress.floor, slots);
}

static void forget_notes(struct progress *progress, size_t count)
{
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++) {
        free((void *)progress->notes[i].kind);
        free((void *)progress->notes[i].key);
        free((void *)progress->notes[i].data);
    }
    progress->note_count -= count;
    memmove(progress->notes, progress->notes + count, progress->note_count * sizeof *progress->notes);
}

void progress_clear(struct progress *progress)
{
    map_fini(&progress->queues, free_queue);
    forget_notes(progress, progress->note_count);
    free(progress->notes);
    *progress = (struct progress){0};
}

bool progress_is_empty(const struct progress *progress)
{
    return !progress->first && progress->note_count == 0 && !progress->floors.after;
}

const struct queue_progress *progress_of(const struct progress *progress, uint64_t queue)
{
    return map_get(&progress->queues, &queue, sizeof queue);
}

bool progress_removes(const struct queue_progress *queue, uint64_t position)
{
    return queue && queue->remove_count &&
           bsearch(&position, queue->removes, queue->remove_count, sizeof position, compare_positions);
}

static struct share find_share(const struct progress *progress, int64_t budget)
{
    /* A quarter is kept for the queues with few rows. A step that was cut down still has room for a share. */
    size_t total = (size_t)(budget > STEP_COST ? budget : STEP_COST) * 3 / 4;
    const struct queue_progress *queue = progress->first;
    const struct row_list *oldest = NULL;
    size_t sharers = 0;

    for (size_t seen = 0; queue && seen < STEP_QUEUES; queue = queue->next, seen++) {
        if (queue->inserts.count <= LEAST_SHARE)
            continue;
        sharers++;
        if (!oldest || queue->inserts.rows[0].position < oldest->rows[0].position)
            oldest = &queue->inserts;
    }
    if (!oldest)
        return (struct share){0};
    size_t rows = total / sharers > LEAST_SHARE ? total / sharers : LEAST_SHARE;
    return (struct share){rows, oldest->rows[(rows < oldest->count ? rows : oldest->count) - 1].position,
                          total};
}

static size_t take_share(const struct row_list *inserts, struct share *share)
{
    size_t count = 0;

    if (inserts->count <= LEAST_SHARE)
        return inserts->count;
    while (count < inserts->count && count < share->rows &&
           inserts->rows[count].position <= share->last_position)
        count++;
    if (count > share->left)
        return 0;
    share->left -= count;
    return count;
}

static struct queue_step take_queue(const struct queue_progress *queue, size_t most_inserts, int64_t *budget)
{
    struct queue_step step = {queue->queue, queue->cursor, queue->ended, .removes = queue->removes,
                              .inserts = queue->inserts.rows};

    for (; *budget > 0 && step.remove_count < queue->remove_count; step.remove_count++) {
        size_t i = step.remove_count;
        uint64_t gap = i > 0 ? queue->removes[i] - queue->removes[i - 1] : RUN_ROWS;

        /* The further from the last, the likelier it is in another run. */
        *budget -= 1 + (int64_t)(gap < RUN_ROWS ? gap : RUN_ROWS) * DATABASE_ROW_COST / RUN_ROWS;
    }
    while (*budget > 0 && step.insert_count < most_inserts)
        *budget -= step.inserts[step.insert_count++].starts ? DATABASE_ROW_COST : 1;
    if (step.insert_count < queue->inserts.count && step.inserts[step.insert_count].position <= step.cursor)
        step.cursor = step.inserts[step.insert_count].position - 1;
    step.is_all = step.insert_count + step.remove_count == rows_of(queue);
    /* To change a run at all is to read it and to write it. */
    *budget -= rows_of(queue) ? 4 * DATABASE_ROW_COST : DATABASE_ROW_COST;
    return step;
}

/* Under load a queue with many inserts may never be finished. It is enough that those left are above the
 * floor. */
static bool reaches_floors(const struct progress *progress, const struct progress_step *step)
{
    const struct floors *floors = &progress->floors;
    size_t next = 0;

    for (const struct queue_progress *queue = progress->first; queue && queue->since <= floors->after;
         queue = queue->next) {
        struct queue_step taken = {0};

        if (next < step->queue_count && step->queues[next].queue == queue->queue)
            taken = step->queues[next++];
        if (!taken.is_all &&
            (queue->inserts.count <= LEAST_SHARE || taken.insert_count == queue->inserts.count ||
             queue->inserts.rows[taken.insert_count].position <= floors->of_slot[store_slot(queue->queue)]))
            return false;
    }
    return true;
}

struct progress_step progress_next_step(const struct progress *progress, int64_t budget)
{
    struct progress_step step = {.notes = progress->notes};
    const struct queue_progress *queue = progress->first;
    size_t capacity = 0;

    for (size_t bytes = 0; step.note_count < progress->note_count; budget -= DATABASE_ROW_COST) {
        if (bytes >= STEP_NOTE_BYTES || budget <= 0)
            return step;
        bytes += progress->notes[step.note_count++].size;
    }
    struct share share = find_share(progress, budget);
    for (size_t seen = 0; queue && budget > 0 && seen < STEP_QUEUES; queue = queue->next, seen++) {
        size_t inserts = take_share(&queue->inserts, &share);

        if (inserts == 0 && queue->inserts.count > 0 && queue->remove_count == 0)
            continue;
        step.queues = memory_reserve(step.queues, &capacity, step.queue_count + 1, sizeof *step.queues);
        step.queues[step.queue_count++] = take_queue(queue, inserts, &budget);
    }
    if (progress->floors.after && reaches_floors(progress, &step))
        step.floors = progress->floors.of_slot;
    return step;
}

/* Looks for the queue after `before`, or from the first. Returns the `before` for the step's next queue. */
static struct queue_progress *forget_queue(struct progress *progress, struct queue_progress *before,
                                           const struct queue_step *step)
{
    struct queue_progress **link = before ? &before->next : &progress->first;

    for (; *link && (*link)->queue != step->queue; link = &before->next)
        before = *link;
    struct queue_progress *queue = *link;
    assert(queue);
    progress->insert_count -= step->insert_count;
    progress->remove_count -= step->remove_count;
    if (step->is_all) {
        *link = queue->next;
        if (progress->last == queue)
            progress->last = before;
        free_queue(map_remove(&progress->queues, &step->queue, sizeof step->queue));
        return before;
    }
    queue->written_cursor = step->cursor;
    queue->remove_count -= step->remove_count;
    if (queue->remove_count)
        memmove(queue->removes, queue->removes + step->remove_count, queue->remove_count * sizeof(uint64_t));
    queue->inserts.count -= step->insert_count;
    if (queue->inserts.count)
        memmove(queue->inserts.rows, queue->inserts.rows + step->insert_count,
                queue->inserts.count * sizeof *queue->inserts.rows);
    return queue;
}

void progress_forget_step(struct progress *progress, const struct progress_step *step)
{
    struct queue_progress *before = NULL;

    if (progress_is_empty(progress))
        return;
    forget_notes(progress, step->note_count);
    for (size_t i = 0; i < step->queue_count; i++)
        before = forget_queue(progress, before, &step->queues[i]);
    if (step->floors) {
        progress->floors = progress->later_floors;
        progress->later_floors = (struct floors){0};
    }
    if (progress_is_empty(progress))
        progress_clear(progress);
}
