/* The progress that has been submitted and is not in the database yet. It is normally written at once; while
 * writes fail it gathers here, and scans lay it over what the database holds. Zero-initialise it. */
#pragma once

#include "base/map.h"
#include "store/store.h"

/* To be applied in this order: removes, inserts, cursor. */
struct queue_progress {
    uint64_t queue;
    uint64_t cursor;
    struct map removes; /* the keys are positions */
    struct map inserts; /* position -> struct store_row */
    bool ended;
};

struct progress {
    struct map queues; /* id -> struct queue_progress */
    struct store_note *notes;
    size_t note_count;
    size_t note_capacity;
    uint64_t floors[STORE_SLOTS]; /* 0 says nothing */
    bool has_floors;
};

/* Copies what a STORE_PROGRESS operation says about `slots`. */
void progress_add(struct progress *progress, const struct store_op *op, const struct slot_set *slots);
void progress_clear(struct progress *progress);
bool progress_is_empty(const struct progress *progress);
const struct queue_progress *progress_of(const struct progress *progress, uint64_t queue); /* or NULL */

/* The keys of `removes` or `inserts` in rising order, which is kindest to an index. The caller frees them. */
uint64_t *progress_positions(const struct map *rows);
