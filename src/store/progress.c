#include "store/progress.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void forget_rows(struct queue_progress *queue)
{
    map_fini(&queue->removes, NULL);
    map_fini(&queue->inserts, free);
}

static void free_queue(void *queue)
{
    forget_rows(queue);
    free(queue);
}

static void add_queue(struct progress *progress, const struct store_progress *step)
{
    struct queue_progress *queue = map_get(&progress->queues, &step->queue, sizeof step->queue);

    if (!queue) {
        queue = memory_new(sizeof *queue);
        queue->queue = step->queue;
        map_put(&progress->queues, &step->queue, sizeof step->queue, queue);
    }
    queue->ended |= step->ended;
    if (queue->ended) {
        forget_rows(queue);
        return;
    }
    for (size_t i = 0; i < step->insert_count; i++) {
        const struct store_row *row = &step->inserts[i];
        free(map_put(&queue->inserts, &row->position, sizeof row->position, memory_copy(row, sizeof *row)));
    }
    for (size_t i = 0; i < step->remove_count; i++) {
        struct store_row *unwritten = map_remove(&queue->inserts, &step->removes[i], sizeof(uint64_t));
        if (!unwritten)
            map_put(&queue->removes, &step->removes[i], sizeof(uint64_t), queue);
        free(unwritten);
    }
    if (step->cursor > queue->cursor)
        queue->cursor = step->cursor;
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

void progress_add(struct progress *progress, const struct store_op *op, const struct slot_set *slots)
{
    bool stale = op->progress.queue_count > 0;

    for (size_t i = 0; i < op->progress.queue_count; i++) {
        if (slot_set_has(slots, store_slot(op->progress.queues[i].queue))) {
            add_queue(progress, &op->progress.queues[i]);
            stale = false;
        }
    }
    for (size_t i = 0; !stale && i < op->progress.note_count; i++)
        add_note(progress, &op->progress.notes[i]);
    for (unsigned slot = 0; op->progress.floor && slot < STORE_SLOTS; slot++) {
        if (slot_set_has(slots, slot) && op->progress.floor > progress->floors[slot]) {
            progress->floors[slot] = op->progress.floor;
            progress->has_floors = true;
        }
    }
}

void progress_clear(struct progress *progress)
{
    map_fini(&progress->queues, free_queue);
    for (size_t i = 0; i < progress->note_count; i++) {
        free((void *)progress->notes[i].kind);
        free((void *)progress->notes[i].key);
        free((void *)progress->notes[i].data);
    }
    free(progress->notes);
    *progress = (struct progress){0};
}

bool progress_is_empty(const struct progress *progress)
{
    return progress->queues.count == 0 && progress->note_count == 0 && !progress->has_floors;
}

const struct queue_progress *progress_of(const struct progress *progress, uint64_t queue)
{
    return map_get(&progress->queues, &queue, sizeof queue);
}

static int compare_positions(const void *left_position, const void *right_position)
{
    uint64_t left = *(const uint64_t *)left_position;
    uint64_t right = *(const uint64_t *)right_position;

    return (left > right) - (left < right);
}

uint64_t *progress_positions(const struct map *rows)
{
    uint64_t *positions = memory_array(rows->count, sizeof *positions);
    size_t count = 0;

    MAP_EACH (entry, rows)
        memcpy(&positions[count++], entry->key, sizeof *positions);
    qsort(positions, count, sizeof *positions, compare_positions);
    return positions;
}
