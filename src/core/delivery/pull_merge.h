/* The next message of a pull point, among the fronts of all its sources. */
#pragma once

#include "base/list.h"
#include "core/queue/key_heap.h"

struct active_queue;

/* What a source has of it. */
struct merge_member {
    size_t place;        /* in the heap, or 0 */
    struct list changed; /* since its key was found */
    struct list visited; /* since the merge was last concluded */
};

struct pull_merge {
    struct key_heap fronts;
    enum store_order order;
    struct list changed;
    struct list visited;
};

struct pull_choice {
    struct active_queue *source; /* NULL if none has a message */
    struct message *message;     /* NULL while the source's front is being read or judged */
};

void pull_merge_init(struct pull_merge *merge);
void pull_merge_fini(struct pull_merge *merge); /* once every source has left */

void pull_merge_join(struct pull_merge *merge, struct active_queue *source);
void pull_merge_leave(struct pull_merge *merge, struct active_queue *source);

/* Must follow every change of a source's queue or resource. */
void pull_merge_note_change(struct pull_merge *merge, struct active_queue *source);

/* A round of serving: these two do active_queue_prepare() and active_queue_conclude() for the sources that
 * have changed or been chosen. In between, the caller takes each chosen message, and notes the change. */
void pull_merge_prepare(struct pull_merge *merge, enum store_order order, int64_t now);
struct pull_choice pull_merge_choose(struct pull_merge *merge, int64_t now);
void pull_merge_conclude(struct pull_merge *merge, int64_t now);
