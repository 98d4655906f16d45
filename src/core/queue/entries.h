/* A queue's messages in memory: an array that is cheap to change at both ends. */
#pragma once

#include "core/message.h"
#include "store/store.h"

struct entry {
    struct message *message;
    uint64_t position;
    uint32_t tie; /* orders messages that bypassed the journal, and so share a position */
    uint32_t ticket;
    uint32_t replay; /* the number of the replay that brought it from the history; or 0 */
    bool transient;  /* best effort: never stored */
    bool has_row;
    bool unjudged; /* its selector has yet to be evaluated */
    bool missed;   /* it came during a pause */
};

struct sort_key {
    int64_t rank;
    uint64_t position;
    uint32_t tie;
};

#define SORT_KEY_FIRST ((struct sort_key){INT64_MIN, 0, 0})
#define SORT_KEY_LAST ((struct sort_key){INT64_MAX, UINT64_MAX, UINT32_MAX})

static inline int sort_key_compare(struct sort_key left, struct sort_key right)
{
    if (left.rank != right.rank)
        return left.rank < right.rank ? -1 : 1;
    if (left.position != right.position)
        return left.position < right.position ? -1 : 1;
    return (left.tie > right.tie) - (left.tie < right.tie);
}

struct sort_key row_key(enum store_order order, const struct store_row *row, uint32_t tie);
struct store_row entry_row(const struct entry *entry);
struct sort_key entry_key(enum store_order order, const struct entry *entry);
enum store_order delivery_order(enum order_policy policy);

/* Zero-initialise it. */
struct entries {
    struct entry *items;
    size_t count;
    size_t front_room; /* unused places before `items` */
    size_t capacity;   /* of the whole block */
};

void entries_fini(struct entries *entries); /* unrefs the messages */
void entries_append(struct entries *entries, struct entry entry);
void entries_insert_sorted(struct entries *entries, struct entry entry, enum store_order order);
/* Of entries that are sorted in `order`: the index of the one with that key, or `count`. */
size_t entries_find(const struct entries *entries, struct sort_key key, enum store_order order);
void entries_sort(struct entries *entries, enum store_order order);
struct entry entries_remove(struct entries *entries, size_t index);

/* Closes the gaps left by entries whose message was set to NULL. */
void entries_compact(struct entries *entries);
