#include "core/queue/key_heap.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>

static bool is_before(const struct heap_item *left, const struct heap_item *right)
{
    int order = sort_key_compare(left->key, right->key);

    return order ? order < 0 : left->detail < right->detail;
}

static void put(struct key_heap *heap, size_t index, struct heap_item item)
{
    heap->items[index] = item;
    if (item.place)
        *item.place = index + 1;
}

/* Moves the gap at `index` up or down to where the item belongs. */
static void fill_gap(struct key_heap *heap, size_t index, struct heap_item item)
{
    for (; index > 0 && is_before(&item, &heap->items[(index - 1) / 2]); index = (index - 1) / 2)
        put(heap, index, heap->items[(index - 1) / 2]);
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && is_before(&heap->items[child + 1], &heap->items[child]))
            child++;
        if (!is_before(&heap->items[child], &item))
            break;
        put(heap, index, heap->items[child]);
    }
    put(heap, index, item);
}

void key_heap_fini(struct key_heap *heap)
{
    free(heap->items);
    *heap = (struct key_heap){0};
}

void key_heap_add(struct key_heap *heap, struct heap_item item)
{
    heap->items = memory_reserve(heap->items, &heap->capacity, heap->count + 1, sizeof item);
    fill_gap(heap, heap->count++, item);
}

void key_heap_remove(struct key_heap *heap, size_t index)
{
    assert(index < heap->count);
    if (heap->items[index].place)
        *heap->items[index].place = 0;
    if (index < --heap->count)
        fill_gap(heap, index, heap->items[heap->count]);
}
