/* Runs: the backlog rows of one queue, packed by the hundred into one row of the database.
 *
 * A queue's runs cover ranges of positions that do not overlap. Each is filed under the start of its range,
 * and under the best rank of its rows in each order, so a scan in any order reads only the first few runs.
 * Rows with a start time are never packed, since they come due one by one. */
#pragma once

#include "store/store.h"

enum {
    RUN_ROWS = 128,
    RUN_PAYLOAD_BYTES = 16 << 20, /* so that removing one run frees a bounded amount of the journal */
};

struct row_list {
    struct store_row *rows;
    size_t count;
    size_t capacity;
};

void row_list_add(struct row_list *list, const struct store_row *row);

struct run {
    uint64_t queue;
    uint64_t first;         /* no row is below it, and the next run begins above the last row */
    struct store_blob data; /* in a change, NULL data removes the run */

    /* The least store_rank() of its rows in each order that has ranks. Engines do not read these back. */
    int64_t highest_priority;
    int64_t lowest_priority;
    int64_t soonest_expiry;
};

/* Owns the data of its runs. Zero-initialise it. */
struct run_list {
    struct run *runs;
    size_t count;
    size_t capacity;
};

void run_list_add_take(struct run_list *list, struct run run);
void run_list_add_copy(struct run_list *list, uint64_t queue, uint64_t first, const void *data, size_t size);
void run_list_fini(struct run_list *list);

/* Packs the leading rows that fit one run, and returns how many. Their positions rise from `run->first`. */
size_t run_pack(struct run *run, const struct store_row *rows, size_t count);

/* Adds the run's rows in the order of their positions; none, if the run is damaged. */
bool run_unpack(const struct run *run, struct row_list *list);

/* Changes in how often each message is named. The journal keeps a message that is. Zero-initialise it. */
struct pin {
    uint64_t position;
    int64_t change;
};

struct pin_list {
    struct pin *pins;
    size_t count;
    size_t capacity;
    uint32_t recent[1024]; /* by position: where its pin may be */
};

void pin_list_add(struct pin_list *list, uint64_t position, int64_t change);
size_t pin_list_release_run(struct pin_list *list, const struct run *run); /* returns its number of rows */

/* Leaves one pin for each position whose count changes, in rising order. */
void pin_list_merge(struct pin_list *list);
