/* Chooses what a queue drops: when it is full, and when only the last message of each topic is owed. */
#include "core/queue/queue_private.h"

#include "base/map.h"
#include "base/memory.h"

#include <stdlib.h>

enum {
    MISSED_BETWEEN_PRUNES = 1024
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

static struct candidates line_up(struct queue *queue, const struct cold_rows *cold, enum store_order order)
{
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

static void dismiss(struct queue *queue, struct candidates *line)
{
    free(line->items);
    entries_compact(&queue->ready);
    entries_compact(&queue->held);
}

bool queue_is_over(const struct queue *queue)
{
    return queue->rules.discard != DISCARD_REJECT &&
           (queue->waiting.count > queue->rules.max_count || queue->waiting.bytes > queue->rules.max_bytes);
}

static bool has_too_many_transient(const struct queue *queue)
{
    return queue->transient.count > queue->rules.max_transient_count ||
           queue->transient.bytes > queue->rules.max_transient_bytes;
}

enum store_order queue_discard_order(const struct queue *queue)
{
    static const enum store_order orders[] = {
        [DISCARD_FIFO] = STORE_OLDEST,
        [DISCARD_LIFO] = STORE_NEWEST,
        [DISCARD_PRIORITY] = STORE_LOWEST_PRIORITY,
        [DISCARD_DEADLINE] = STORE_SOONEST_EXPIRY,
        [DISCARD_REJECT] = STORE_NEWEST, /* for best-effort messages, whose limit is the memory's */
    };

    return orders[queue->rules.discard];
}

/* The usual case needs no sorting: the message to drop is the one that would be sent first. */
static bool front_goes_first(const struct queue *queue)
{
    return queue->ready.count && !queue->held.count &&
           queue_discard_order(queue) == delivery_order(queue->rules.order);
}

void queue_drop_front(struct queue *queue, enum drop_reason reason)
{
    struct entry entry = entries_remove(&queue->ready, 0);

    queue_drop_entry(queue, &entry, reason);
}

void queue_trim(struct queue *queue, const struct cold_rows *cold)
{
    while (!queue->cold_count && queue_is_over(queue) && front_goes_first(queue))
        queue_drop_front(queue, DROP_QUEUE_FULL);
    if (!queue_is_over(queue))
        return;

    struct candidates line = line_up(queue, cold, queue_discard_order(queue));
    for (size_t i = 0; i < line.count && queue_is_over(queue); i++) {
        if (cold->more && sort_key_compare(line.items[i].key, cold->last) > 0)
            break;
        drop(queue, &line.items[i], DROP_QUEUE_FULL);
    }
    dismiss(queue, &line);
}

void queue_trim_transient(struct queue *queue)
{
    const struct cold_rows none = {0};

    while (has_too_many_transient(queue) && front_goes_first(queue) && queue->ready.items[0].transient)
        queue_drop_front(queue, DROP_BEST_EFFORT);
    if (!has_too_many_transient(queue))
        return;

    struct candidates line = line_up(queue, &none, queue_discard_order(queue));
    for (size_t i = 0; i < line.count && has_too_many_transient(queue); i++)
        if (line.items[i].entry && line.items[i].entry->transient)
            drop(queue, &line.items[i], DROP_BEST_EFFORT);
    dismiss(queue, &line);
}

/* Pruning during the pause keeps the queue small, and keeps a busy topic from pushing out a quiet one. */
bool queue_needs_prune(const struct queue *queue)
{
    if (queue->must_prune)
        return true;
    return queue->rules.paused && queue->rules.on_resume == RESUME_LATEST && queue->missed_since_prune &&
           (queue->missed_since_prune >= MISSED_BETWEEN_PRUNES || queue_is_over(queue) ||
            has_too_many_transient(queue));
}

static bool was_missed(const struct queue *queue, const struct candidate *candidate)
{
    uint64_t position = candidate->entry ? candidate->entry->position : candidate->row->position;

    if (candidate->entry && candidate->entry->tie)
        return candidate->entry->missed && position >= queue->missed_after;
    return position > queue->missed_after && position <= queue->missed_until;
}

void queue_prune(struct queue *queue, const struct cold_rows *cold)
{
    struct candidates line = line_up(queue, cold, STORE_NEWEST);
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
    dismiss(queue, &line);
    queue->must_prune = false;
    queue->missed_since_prune = 0;
}
