/* OnResume Latest: of the messages that came during a pause, only the last of each topic is owed.
 *
 * A pass reads the cold rows of the pause a page at a time, the oldest first. It remembers the last row of
 * each topic, and drops that when a later one comes. After the last page, the rows that are left meet the
 * messages in memory. While a pass lasts nothing goes cold and no other scan runs, so what it remembers stays
 * true. */
#include "core/queue/queue_private.h"

#include "base/map.h"
#include "base/memory.h"
#include "store/runs.h"

#include <stdlib.h>

enum {
    MISSED_BETWEEN_PRUNES = 1024
};

struct prune_pass {
    uint64_t after;       /* the last position that it has read */
    struct map last_rows; /* topic hash -> struct store_row */
    struct row_list unjudged;
};

/* A waiting message: in memory, or cold. */
struct candidate {
    struct sort_key key;
    struct entry *entry;
    const struct store_row *row;
};

struct candidates {
    struct candidate *items;
    size_t count;
};

static int compare_candidates(const void *left, const void *right)
{
    return sort_key_compare(((const struct candidate *)left)->key, ((const struct candidate *)right)->key);
}

static struct candidates list_newest_first(struct queue *queue, const struct cold_rows *cold)
{
    const enum store_order order = STORE_NEWEST;
    struct entries *const all[] = {&queue->ready, &queue->held};
    struct candidates line = {
        memory_array(queue->ready.count + queue->held.count + cold->count, sizeof *line.items), 0};

    for (size_t list = 0; list < COUNT_OF(all); list++) {
        for (size_t i = 0; i < all[list]->count; i++) {
            struct entry *entry = &all[list]->items[i];

            line.items[line.count++] = (struct candidate){.key = entry_key(order, entry), .entry = entry};
        }
    }
    for (size_t i = 0; i < cold->count; i++)
        line.items[line.count++] =
            (struct candidate){.key = row_key(order, &cold->rows[i], 0), .row = &cold->rows[i]};
    qsort(line.items, line.count, sizeof *line.items, compare_candidates);
    return line;
}

static void drop(struct queue *queue, const struct candidate *candidate, enum drop_reason reason)
{
    if (candidate->entry)
        queue_drop_entry(queue, candidate->entry, reason);
    else
        queue_drop_row(queue, candidate->row, reason);
}

/* Pruning during the pause keeps the queue small, and keeps a busy topic from pushing out a quiet one. */
bool queue_needs_prune(const struct queue *queue)
{
    if (queue->must_prune)
        return true;
    return queue->rules.paused && queue->rules.on_resume == RESUME_LATEST && queue->missed_since_prune &&
           (queue->missed_since_prune >= MISSED_BETWEEN_PRUNES || queue_is_over(queue) ||
            queue_has_too_many_transient(queue));
}

static bool was_missed(const struct queue *queue, const struct candidate *candidate)
{
    uint64_t position = candidate->entry ? candidate->entry->position : candidate->row->position;

    if (candidate->entry && candidate->entry->tie)
        return candidate->entry->missed && position >= queue->missed_after;
    return position > queue->missed_after && position <= queue->missed_until;
}

/* `cold` has every cold row of the pause that is still owed. */
static void finish_pass(struct queue *queue, const struct cold_rows *cold)
{
    struct candidates line = list_newest_first(queue, cold);
    struct map topics = {0};

    for (size_t i = 0; i < line.count; i++) {
        const struct candidate *candidate = &line.items[i];
        struct store_row row = candidate->entry ? entry_row(candidate->entry) : *candidate->row;

        if (!was_missed(queue, candidate))
            continue;
        /* An unjudged message may turn out not to match, so it cannot stand in for older ones. */
        if (map_get(&topics, &row.topic_hash, sizeof row.topic_hash))
            drop(queue, candidate, DROP_PAUSED);
        else if (!row.unjudged)
            map_put(&topics, &row.topic_hash, sizeof row.topic_hash, queue);
    }
    map_fini(&topics, NULL);
    free(line.items);
    entries_compact(&queue->ready);
    entries_compact(&queue->held);
    queue->must_prune = false;
    queue->missed_since_prune = 0;
}

uint64_t queue_prune_position(const struct queue *queue)
{
    return queue->prune ? queue->prune->after : queue->missed_after;
}

void queue_end_prune(struct queue *queue)
{
    if (!queue->prune)
        return;
    map_fini(&queue->prune->last_rows, free);
    free(queue->prune->unjudged.rows);
    free(queue->prune);
    queue->prune = NULL;
}

static void remember(struct queue *queue, const struct store_row *row)
{
    struct prune_pass *pass = queue->prune;

    if (row->unjudged) {
        row_list_add(&pass->unjudged, row);
        return;
    }
    struct store_row *earlier =
        map_put(&pass->last_rows, &row->topic_hash, sizeof row->topic_hash, memory_copy(row, sizeof *row));
    if (earlier)
        queue_drop_row(queue, earlier, DROP_PAUSED);
    free(earlier);
}

void queue_prune(struct queue *queue, const struct cold_rows *page)
{
    if (!queue->prune)
        queue->prune = memory_new(sizeof *queue->prune);
    struct prune_pass *pass = queue->prune;

    for (size_t i = 0; i < page->count; i++)
        if (was_missed(queue, &(struct candidate){.row = &page->rows[i]}))
            remember(queue, &page->rows[i]);
    pass->after = page->last.position;
    if (page->more && pass->after < queue->missed_until)
        return;
    struct row_list *left = &pass->unjudged;
    MAP_EACH (entry, &pass->last_rows)
        row_list_add(left, entry->value);
    finish_pass(queue, &(struct cold_rows){.rows = left->rows, .count = left->count});
    queue_end_prune(queue);
}
