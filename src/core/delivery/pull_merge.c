/* A heap holds the key of each source's front, so a message costs the logarithm of their number, and a round
 * of serving looks only at the sources that have changed. The key needs only the front's row, so just the
 * source on top must have its message in memory, and any number of sources can be merged within the memory
 * budget. A source whose front is not known stands on top until it has been read. */
#include "core/delivery/pull_merge.h"

#include "core/delivery/active_queue.h"

#include <assert.h>

void pull_merge_init(struct pull_merge *merge)
{
    *merge = (struct pull_merge){0};
    list_init(&merge->changed);
    list_init(&merge->visited);
}

void pull_merge_fini(struct pull_merge *merge)
{
    assert(merge->fronts.count == 0 && list_empty(&merge->changed));
    key_heap_fini(&merge->fronts);
}

void pull_merge_note_change(struct pull_merge *merge, struct active_queue *source)
{
    if (list_empty(&source->merging.changed))
        list_append(&merge->changed, &source->merging.changed);
}

void pull_merge_join(struct pull_merge *merge, struct active_queue *source)
{
    list_init(&source->merging.changed);
    list_init(&source->merging.visited);
    pull_merge_note_change(merge, source);
}

static void take_out(struct pull_merge *merge, struct active_queue *source)
{
    if (source->merging.place)
        key_heap_remove(&merge->fronts, source->merging.place - 1);
}

void pull_merge_leave(struct pull_merge *merge, struct active_queue *source)
{
    take_out(merge, source);
    list_remove(&source->merging.changed);
    list_remove(&source->merging.visited);
}

/* Equal keys go to the source that came first. */
static void put_in(struct pull_merge *merge, struct active_queue *source, struct sort_key key)
{
    take_out(merge, source);
    key_heap_add(&merge->fronts, (struct heap_item){key, (int64_t)source->serial, &source->merging.place});
}

static void visit(struct pull_merge *merge, struct active_queue *source, int64_t now)
{
    if (!list_empty(&source->merging.visited))
        return;
    list_append(&merge->visited, &source->merging.visited);
    active_queue_prepare(source, now);
}

static void find_key(struct pull_merge *merge, struct active_queue *source)
{
    const struct resource *resource = source->resource;
    struct store_row row;
    uint32_t tie = 0;

    take_out(merge, source);
    if (!queue_front_row(&source->queue, &row, &tie)) {
        if (queue_is_loading(&source->queue))
            put_in(merge, source, SORT_KEY_FIRST);
    } else if (!resource->paused || resource->ended || row.position <= resource->paused_at) {
        put_in(merge, source, row_key(merge->order, &row, tie));
    }
}

static void take_changes(struct pull_merge *merge, int64_t now)
{
    while (!list_empty(&merge->changed)) {
        struct active_queue *source = CONTAINER_OF(merge->changed.next, struct active_queue, merging.changed);

        visit(merge, source, now);
        list_remove(&source->touched);
        list_remove(&source->merging.changed);
        find_key(merge, source);
    }
}

static struct active_queue *source_at(const struct pull_merge *merge, size_t index)
{
    return CONTAINER_OF(merge->fronts.items[index].place, struct active_queue, merging.place);
}

void pull_merge_prepare(struct pull_merge *merge, enum store_order order, int64_t now)
{
    for (size_t i = 0; order != merge->order && i < merge->fronts.count; i++)
        pull_merge_note_change(merge, source_at(merge, i));
    merge->order = order;
    take_changes(merge, now);
}

struct pull_choice pull_merge_choose(struct pull_merge *merge, int64_t now)
{
    take_changes(merge, now);
    while (merge->fronts.count > 0) {
        struct active_queue *source = source_at(merge, 0);

        visit(merge, source, now);
        bool stopped = active_queue_is_stopped_by_pause(source);
        const struct entry *front = stopped ? NULL : active_queue_peek(source, 0);
        if (!front && !stopped && (source->judging || queue_is_loading(&source->queue)))
            return (struct pull_choice){source, NULL};
        if (!front)
            take_out(merge, source);
        else if (sort_key_compare(entry_key(merge->order, front), merge->fronts.items[0].key) != 0)
            put_in(merge, source, entry_key(merge->order, front));
        else
            return (struct pull_choice){source, front->message};
    }
    return (struct pull_choice){0};
}

void pull_merge_conclude(struct pull_merge *merge, int64_t now)
{
    take_changes(merge, now);
    LIST_EACH (link, &merge->visited) {
        list_remove(link);
        active_queue_conclude(CONTAINER_OF(link, struct active_queue, merging.visited), now);
    }
}
