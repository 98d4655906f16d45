/* A binary heap of sort keys, the least first. Zero-initialise it. */
#pragma once

#include "core/queue/entries.h"

struct heap_item {
    struct sort_key key;
    int64_t detail; /* the user's; it orders equal keys */
    size_t *place;  /* may be NULL. Kept at the item's index plus one, and set to 0 when it leaves */
};

struct key_heap {
    struct heap_item *items;
    size_t count;
    size_t capacity;
};

void key_heap_fini(struct key_heap *heap); /* leaves it empty, and does not touch the places */
void key_heap_add(struct key_heap *heap, struct heap_item item);
void key_heap_remove(struct key_heap *heap, size_t index);
