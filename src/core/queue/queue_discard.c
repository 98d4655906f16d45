/* Chooses what a full queue drops.
 *
 * A full queue drops by merging two lines, both in the discard order: the cold rows that a scan has brought,
 * and a heap of the messages in memory. Arrivals are added to the heap. Nothing is taken out when a message
 * is sent or evicted; an item whose message is no longer there is passed over when it comes up, and the heap
 * is made anew once such items are the greater part. */
#include "core/queue/queue_private.h"

#include "base/memory.h"

#include <assert.h>

enum {
    SPARE_VICTIMS = 16,
};

bool queue_is_over(const struct queue *queue)
{
    return queue->rules.discard != DISCARD_REJECT &&
           (queue->waiting.count > queue->rules.max_count || queue->waiting.bytes > queue->rules.max_bytes);
}

bool queue_has_too_many_transient(const struct queue *queue)
{
    return queue->transient.count > queue->rules.max_transient_count ||
           queue->transient.bytes > queue->rules.max_transient_bytes;
}

enum store_order queue_discard_order(const struct queue *queue)
{
    static const enum store_order orders[] = {
        [DISCARD_FIFO] = STORE_OLDEST,
        [DISCARD_ANY] = STORE_OLDEST,
        [DISCARD_LIFO] = STORE_NEWEST,
        [DISCARD_PRIORITY] = STORE_LOWEST_PRIORITY,
        [DISCARD_DEADLINE] = STORE_SOONEST_EXPIRY,
        [DISCARD_REJECT] = STORE_NEWEST, /* for best-effort messages, whose limit is the memory's */
    };

    return orders[queue->rules.discard];
}

/* The usual case needs no heap: the message to drop is the one that would be sent first. */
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

/* The detail is the rank in delivery order, by which the entry is found again. */
static void add_victim(struct queue *queue, struct key_heap *heap, const struct entry *entry)
{
    if (entry->transient || heap == &queue->victims)
        key_heap_add(heap,
                     (struct heap_item){.key = entry_key(queue_discard_order(queue), entry),
                                        .detail = entry_key(delivery_order(queue->rules.order), entry).rank});
}

void queue_note_victim(struct queue *queue, const struct entry *entry)
{
    struct key_heap *const heaps[] = {&queue->victims, &queue->transient_victims};

    for (size_t i = 0; i < COUNT_OF(heaps); i++) {
        if (heaps[i]->count > 2 * (queue->window.count + queue->transient.count) + SPARE_VICTIMS)
            key_heap_fini(heaps[i]);
        if (heaps[i]->items)
            add_victim(queue, heaps[i], entry);
    }
}

void queue_forget_victims(struct queue *queue)
{
    key_heap_fini(&queue->victims);
    key_heap_fini(&queue->transient_victims);
}

struct victim {
    struct entries *list; /* NULL if no message waits in memory */
    size_t index;
    struct sort_key key;
};

static struct victim find_victim(struct queue *queue, const struct heap_item *item)
{
    enum store_order order = queue_discard_order(queue);
    struct sort_key key = {item->detail, item->key.position, item->key.tie};

    if (order == STORE_NEWEST || order == STORE_LOWEST_PRIORITY)
        key = (struct sort_key){key.rank, ~key.position, ~key.tie};
    size_t index = entries_find(&queue->ready, key, delivery_order(queue->rules.order));
    if (index < queue->ready.count)
        return (struct victim){&queue->ready, index, item->key};
    key.rank = 0;
    index = entries_find(&queue->held, key, STORE_OLDEST);
    return (struct victim){index < queue->held.count ? &queue->held : NULL, index, item->key};
}

static struct victim next_victim(struct queue *queue, struct key_heap *heap)
{
    if (!heap->items) {
        for (size_t i = 0; i < queue->ready.count; i++)
            add_victim(queue, heap, &queue->ready.items[i]);
        for (size_t i = 0; i < queue->held.count; i++)
            add_victim(queue, heap, &queue->held.items[i]);
    }
    for (; heap->items && heap->count > 0; key_heap_remove(heap, 0)) {
        struct victim victim = find_victim(queue, &heap->items[0]);

        if (victim.list)
            return victim;
    }
    return (struct victim){0};
}

static void drop_victim(struct queue *queue, struct victim victim, enum drop_reason reason)
{
    struct entry entry = entries_remove(victim.list, victim.index);

    queue_drop_entry(queue, &entry, reason);
}

void queue_trim(struct queue *queue, const struct cold_rows *cold)
{
    enum store_order order = queue_discard_order(queue);

    while (!queue->cold_count && queue_is_over(queue) && front_goes_first(queue))
        queue_drop_front(queue, DROP_QUEUE_FULL);
    for (size_t next = 0; queue_is_over(queue);) {
        struct victim victim = next_victim(queue, &queue->victims);

        if (next < cold->count &&
            (!victim.list || sort_key_compare(row_key(order, &cold->rows[next], 0), victim.key) < 0))
            queue_drop_row(queue, &cold->rows[next++], DROP_QUEUE_FULL);
        else if (victim.list && !(cold->more && sort_key_compare(victim.key, cold->last) > 0))
            drop_victim(queue, victim, DROP_QUEUE_FULL);
        else
            break;
    }
}

void queue_trim_transient(struct queue *queue)
{
    while (queue_has_too_many_transient(queue) && front_goes_first(queue) && queue->ready.items[0].transient)
        queue_drop_front(queue, DROP_BEST_EFFORT);
    while (queue_has_too_many_transient(queue)) {
        struct victim victim = next_victim(queue, &queue->transient_victims);

        assert(victim.list && victim.list->items[victim.index].transient);
        drop_victim(queue, victim, DROP_BEST_EFFORT);
    }
}
