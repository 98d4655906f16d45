#include "core/queue/entries.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct sort_key row_key(enum store_order order, const struct store_row *row, uint32_t tie)
{
    if (order == STORE_NEWEST || order == STORE_LOWEST_PRIORITY)
        return (struct sort_key){store_rank(order, row), ~row->position, ~tie};
    return (struct sort_key){store_rank(order, row), row->position, tie};
}

struct store_row entry_row(const struct entry *entry)
{
    const struct message *message = entry->message;

    return (struct store_row){
        .position = entry->position,
        .topic_hash = message->topic_hash,
        .starts = message->starts,
        .expires = message->expires,
        .size = (uint32_t)message_size(message),
        .priority = message->priority,
        .unjudged = entry->unjudged,
    };
}

struct sort_key entry_key(enum store_order order, const struct entry *entry)
{
    if (order == STORE_OLDEST)
        return (struct sort_key){0, entry->position, entry->tie};
    struct store_row row = entry_row(entry);
    return row_key(order, &row, entry->tie);
}

enum store_order delivery_order(enum order_policy policy)
{
    if (policy == ORDER_PRIORITY)
        return STORE_HIGHEST_PRIORITY;
    return policy == ORDER_DEADLINE ? STORE_SOONEST_EXPIRY : STORE_OLDEST;
}

void entries_fini(struct entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        message_unref(entries->items[i].message);
    if (entries->items)
        free(entries->items - entries->front_room);
    *entries = (struct entries){0};
}

static void make_back_room(struct entries *entries)
{
    if (entries->items && entries->front_room + entries->count < entries->capacity)
        return;
    struct entry *block = entries->items ? entries->items - entries->front_room : NULL;

    if (block && entries->front_room > entries->count) {
        memmove(block, entries->items, entries->count * sizeof *block);
        entries->front_room = 0;
    } else {
        block = memory_reserve(block, &entries->capacity, entries->capacity + 1, sizeof *block);
    }
    entries->items = block + entries->front_room;
}

void entries_append(struct entries *entries, struct entry entry)
{
    make_back_room(entries);
    entries->items[entries->count++] = entry;
}

/* The first index whose entry sorts after `key`. */
static size_t find_place(const struct entries *entries, struct sort_key key, enum store_order order)
{
    size_t low = 0;
    size_t high = entries->count;

    if (high && sort_key_compare(entry_key(order, &entries->items[high - 1]), key) <= 0)
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (sort_key_compare(entry_key(order, &entries->items[middle]), key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t entries_find(const struct entries *entries, struct sort_key key, enum store_order order)
{
    size_t place = find_place(entries, key, order);

    return place && sort_key_compare(entry_key(order, &entries->items[place - 1]), key) == 0 ? place - 1
                                                                                             : entries->count;
}

void entries_insert_sorted(struct entries *entries, struct entry entry, enum store_order order)
{
    size_t place = find_place(entries, entry_key(order, &entry), order);

    if (entries->front_room && place < entries->count / 2) {
        entries->items--;
        entries->front_room--;
        memmove(entries->items, entries->items + 1, place * sizeof entry);
    } else {
        make_back_room(entries);
        memmove(entries->items + place + 1, entries->items + place, (entries->count - place) * sizeof entry);
    }
    entries->items[place] = entry;
    entries->count++;
}

static int compare_entries(const void *left, const void *right, void *context)
{
    enum store_order order = *(enum store_order *)context;

    return sort_key_compare(entry_key(order, left), entry_key(order, right));
}

void entries_sort(struct entries *entries, enum store_order order)
{
    if (entries->count > 1)
        qsort_r(entries->items, entries->count, sizeof *entries->items, compare_entries, &order);
}

struct entry entries_remove(struct entries *entries, size_t index)
{
    assert(index < entries->count);
    struct entry entry = entries->items[index];

    entries->count--;
    if (index <= entries->count / 2) {
        if (index)
            memmove(entries->items + 1, entries->items, index * sizeof entry);
        entries->items++;
        entries->front_room++;
    } else {
        memmove(entries->items + index, entries->items + index + 1, (entries->count - index) * sizeof entry);
    }
    return entry;
}

void entries_compact(struct entries *entries)
{
    size_t kept = 0;

    for (size_t i = 0; i < entries->count; i++)
        if (entries->items[i].message)
            entries->items[kept++] = entries->items[i];
    entries->count = kept;
}
