/* Queues whose runs lie on a damaged page of an SQLite file. Progress is written in order, so one such queue
 * would hold up that of all others, and the floor with it.
 *
 * Their runs are left as they are, and their new rows are written singly. What has been removed from those
 * runs is remembered in memory alone: scans pass over it, and after a restart it is delivered again. */
#include "store/store_private.h"

#include "base/memory.h"

#include <stdlib.h>

struct unwritable_runs {
    uint64_t last;      /* no run has a later position */
    struct map removed; /* positions */
};

struct unwritable_runs *unwritable_runs_of(const struct store *store, uint64_t queue)
{
    return map_get(&store->damage.unwritable_runs, &queue, sizeof queue);
}

bool unwritable_runs_add(struct store *store, const struct queue_progress *queue)
{
    if (unwritable_runs_of(store, queue->queue))
        return false;
    struct unwritable_runs *runs = memory_new(sizeof *runs);

    runs->last = queue->cursor;
    map_put(&store->damage.unwritable_runs, &queue->queue, sizeof queue->queue, runs);
    return true;
}

void unwritable_runs_note_removes(struct unwritable_runs *runs, const struct queue_step *step)
{
    for (size_t i = 0; i < step->remove_count && step->removes[i] <= runs->last; i++)
        map_put(&runs->removed, &step->removes[i], sizeof step->removes[i], runs);
}

bool unwritable_runs_lack(const struct unwritable_runs *runs, uint64_t position)
{
    return runs && map_get(&runs->removed, &position, sizeof position);
}

void unwritable_runs_free(void *item)
{
    struct unwritable_runs *runs = item;

    map_fini(&runs->removed, NULL);
    free(runs);
}
