/* The progress that has been submitted and is not in the database yet. Each commit takes one step of it, and
 * scans lay the rest over what the database holds. Zero-initialise it. */
#pragma once

#include "base/map.h"
#include "store/runs.h"

/* What one step may cost, counted in rows that are packed or unpacked. */
enum {
    STEP_COST = 8192,
    DATABASE_ROW_COST = 8, /* of a queue's cursor, a row that is not packed, or finding a run */
    STEP_NOTE_BYTES = 4 << 20,
};

/* Targets for each message. Up to so many, a step grows with the messages of its commit, and so keeps pace
 * with them. With more, it is the publishers who wait. */
enum {
    WIDE_FAN_OUT = 8
};

/* To be applied in this order: removes, inserts, cursor. Both lists are in rising order of position. */
struct queue_progress {
    uint64_t queue;
    uint64_t cursor;
    uint64_t *removes;
    size_t remove_count;
    struct row_list inserts;
    bool ended;

    uint64_t written_cursor; /* by the last step that took a part of it; or 0 */
    uint64_t since;          /* the number of the oldest operation that has a part in it */
    struct queue_progress *next;
};

struct floors {
    uint64_t of_slot[STORE_SLOTS]; /* 0 says nothing */
    uint64_t after;                /* the last operation that must be written first; 0 when there are none */
};

struct progress {
    struct map queues;            /* id -> struct queue_progress */
    struct queue_progress *first; /* in the order of `since` */
    struct queue_progress *last;
    uint64_t operations;
    size_t insert_count;
    size_t remove_count;

    struct store_note *notes;
    size_t note_count;
    size_t note_capacity;

    struct floors floors; /* the next to be written */
    struct floors later_floors;
};

/* The part of one queue's progress that a step takes. */
struct queue_step {
    uint64_t queue;
    uint64_t cursor;
    bool ended;
    const uint64_t *removes;
    size_t remove_count;
    const struct store_row *inserts;
    size_t insert_count;
    bool is_all;
};

/* It points into the progress, and is valid until that changes. The caller frees `queues`. */
struct progress_step {
    struct queue_step *queues;
    size_t queue_count;
    const struct store_note *notes;
    size_t note_count;
    const uint64_t *floors; /* for each slot, or NULL */
};

/* Copies what a STORE_PROGRESS operation says about `slots`. */
void progress_add(struct progress *progress, const struct store_op *op, const struct slot_set *slots);
void progress_clear(struct progress *progress);
bool progress_is_empty(const struct progress *progress);

const struct queue_progress *progress_of(const struct progress *progress, uint64_t queue); /* or NULL */
bool progress_removes(const struct queue_progress *queue, uint64_t position);

/* What the next commit should write, at a cost of about `budget`. */
struct progress_step progress_next_step(const struct progress *progress, int64_t budget);

/* Once it has been written. The progress may have been cleared meanwhile, but not added to. */
void progress_forget_step(struct progress *progress, const struct progress_step *step);
