/* A scan merges the first rows of three sources: the queue's runs, each row class of its single rows, and the
 * progress that waits.
 *
 * Runs are read by the best of their rows, and their ranges do not overlap. So every run that has not been
 * read holds only rows that sort after the best-ranked rows of the last one that has. Runs are read until
 * enough rows lie before that bound. */
#include "store/store_private.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    FEW_DUE_ROWS = 256, /* so many held rows whose time has come are simply all read */
    PROMOTE_STEP = 4096,
};

struct scan {
    struct engine *engine;
    struct store_op *op;
    const struct queue_progress *unwritten; /* may be NULL; gone after a read fails, with the node's slots */
    struct row_list found;
};

static bool is_reversed(enum store_order order)
{
    return order == STORE_NEWEST || order == STORE_LOWEST_PRIORITY;
}

static bool is_bounded(const struct store_op *op)
{
    return op->scan.after_position != 0 && !is_reversed(op->scan.order);
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
    const struct store_row *left = left_row;
    const struct store_row *right = right_row;
    enum store_order order = *(const enum store_order *)context;

    if (store_rank(order, left) != store_rank(order, right))
        return store_rank(order, left) < store_rank(order, right) ? -1 : 1;
    int by_position = (left->position > right->position) - (left->position < right->position);
    return is_reversed(order) ? -by_position : by_position;
}

static bool is_wanted(const struct store_op *op, const struct store_row *row)
{
    int64_t rank = store_rank(op->scan.order, row);

    if (row->starts > op->scan.ready_at)
        return false;
    return !is_bounded(op) || rank > op->scan.after_rank ||
           (rank == op->scan.after_rank && row->position > op->scan.after_position);
}

/* Adds at least the first `range.limit` rows of the range that have not been removed since. */
static bool read_range(struct scan *scan, struct row_range range, struct row_list *list)
{
    size_t first = list->count;
    size_t needed = range.limit;

    for (;; range.limit *= 4) {
        list->count = first;
        if (!scan->engine->calls->rows(scan->engine, &range, list, &scan->op->error))
            return false;
        size_t end = list->count;
        list->count = first;
        for (size_t i = first; i < end; i++)
            if (!progress_removes(scan->unwritten, list->rows[i].position))
                list->rows[list->count++] = list->rows[i];
        if (list->count - first >= needed || end - first < range.limit)
            return true;
    }
}

static struct row_range whole_row_class(const struct store_op *op, unsigned row_class, enum row_key key,
                                        size_t limit)
{
    return (struct row_range){.queue = op->scan.queue,
                              .row_class = row_class,
                              .key = key,
                              .after_key = INT64_MIN,
                              .ready_at = op->scan.ready_at,
                              .limit = limit};
}

static enum row_key key_for(enum store_order order, unsigned row_class)
{
    if (order == STORE_HIGHEST_PRIORITY && (row_class & ROW_CLASS_PRIORITY))
        return BY_URGENCY;
    if (order == STORE_LOWEST_PRIORITY && (row_class & ROW_CLASS_PRIORITY))
        return BY_URGENCY_REVERSED;
    if (order == STORE_SOONEST_EXPIRY && (row_class & ROW_CLASS_EXPIRY))
        return BY_EXPIRY;
    return is_reversed(order) ? BY_POSITION_REVERSED : BY_POSITION;
}

static bool read_in_order(struct scan *scan, unsigned row_class)
{
    const struct store_op *op = scan->op;
    size_t limit = op->scan.limit < INT32_MAX ? op->scan.limit + 1 : INT32_MAX;
    struct row_range range = whole_row_class(op, row_class, key_for(op->scan.order, row_class), limit);

    if (is_bounded(op) && range.key != BY_POSITION) {
        range.after_key = op->scan.after_rank;
        range.after_position = op->scan.after_position;
    } else if (is_bounded(op)) {
        /* All rows of this row class have one rank. */
        int64_t rank = store_rank(op->scan.order, &(struct store_row){.expires = TIME_NEVER});
        if (rank < op->scan.after_rank)
            return true;
        range.after_position = rank == op->scan.after_rank ? op->scan.after_position : 0;
    }
    return read_range(scan, range, &scan->found);
}

/* Going through a held row class in order would pass every row that is still waiting. So the due rows are
 * taken by their start while they are few; when they are many, they move out, a step with each scan. */
static bool read_held(struct scan *scan, unsigned row_class)
{
    size_t first = scan->found.count;

    if (!read_range(scan, whole_row_class(scan->op, row_class, BY_START, FEW_DUE_ROWS), &scan->found))
        return false;
    if (scan->found.count - first < FEW_DUE_ROWS)
        return true;
    scan->found.count = first;
    if (!read_in_order(scan, row_class))
        return false;
    struct row_range due = whole_row_class(scan->op, row_class, BY_START, PROMOTE_STEP);
    scan->engine->calls->promote(scan->engine, &due);
    return true;
}

static void note_start(struct store_op *op, const struct store_row *row)
{
    if (row->starts > op->scan.ready_at && row->starts < op->scan.next_start)
        op->scan.next_start = row->starts;
}

static bool find_next_start(struct scan *scan, unsigned row_class)
{
    struct row_range range = whole_row_class(scan->op, row_class, BY_START, 1);
    struct row_list list = {0};

    range.after_key = range.ready_at;
    range.after_position = INT64_MAX;
    range.ready_at = TIME_NEVER;
    bool read = read_range(scan, range, &list);
    if (read && list.count > 0)
        note_start(scan->op, &list.rows[0]);
    free(list.rows);
    return read;
}

/* The held row classes come last, so that rows that are promoted are not met twice. */
static bool read_row_classes(struct scan *scan)
{
    unsigned row_classes = 0;

    if (!scan->engine->calls->row_classes(scan->engine, scan->op->scan.queue, &row_classes, &scan->op->error))
        return false;
    bool timed = row_classes >> ROW_CLASS_HELD != 0 && scan->op->scan.ready_at != TIME_NEVER;
    for (unsigned row_class = 0; row_class < ROW_CLASS_COUNT; row_class++) {
        if (!(row_classes >> row_class & 1U))
            continue;
        if (!(timed && (row_class & ROW_CLASS_HELD) ? read_held(scan, row_class)
                                                    : read_in_order(scan, row_class)))
            return false;
        if (timed && !find_next_start(scan, row_class))
            return false;
    }
    return true;
}

/* The last, in the scan's order, of the rows that have the best rank. */
static struct store_row bound_of(const struct row_list *rows, enum store_order order)
{
    const struct store_row *bound = &rows->rows[0];

    for (const struct store_row *row = bound + 1; row < rows->rows + rows->count; row++)
        if (store_rank(order, row) < store_rank(order, bound) ||
            (store_rank(order, row) == store_rank(order, bound) && !is_reversed(order)))
            bound = row;
    return *bound;
}

/* Returns false, and adds nothing, if more runs must be read. `are_all` says that there are no more. */
static bool add_rows_of_runs(struct scan *scan, const struct run_list *runs, bool are_all)
{
    enum store_order order = scan->op->scan.order;
    const struct unwritable_runs *unwritable = unwritable_runs_of(scan->engine->store, scan->op->scan.queue);
    size_t first = scan->found.count;
    struct row_list rows = {0};
    struct store_row bound = {0};

    /* The last comes first, for the bound. */
    for (size_t run = runs->count; run-- > 0;) {
        rows.count = 0;
        if (!store_unpack_run(scan->engine->store, &runs->runs[run], &rows))
            scan->op->scan.lost_rows = true;
        else if (!bound.position)
            bound = bound_of(&rows, order);
        for (const struct store_row *row = rows.rows; rows.count && row < rows.rows + rows.count; row++)
            if ((are_all || compare_rows(row, &bound, &order) <= 0) && is_wanted(scan->op, row) &&
                !progress_removes(scan->unwritten, row->position) &&
                !unwritable_runs_lack(unwritable, row->position))
                row_list_add(&scan->found, row);
    }
    free(rows.rows);
    if (are_all || scan->found.count - first > scan->op->scan.limit)
        return true;
    scan->found.count = first;
    return false;
}

static bool read_runs(struct scan *scan)
{
    struct store_op *op = scan->op;
    uint64_t from = op->scan.order == STORE_OLDEST && op->scan.after_rank == 0 ? op->scan.after_position : 0;
    bool read = true;
    bool enough = false;

    for (size_t limit = op->scan.limit / RUN_ROWS + 3; read && !enough; limit *= 4) {
        struct run_list runs = {0};

        read = scan->engine->calls->runs(scan->engine, op->scan.queue, op->scan.order, from, limit, &runs,
                                         &op->error);
        enough = read && add_rows_of_runs(scan, &runs, runs.count < limit);
        run_list_fini(&runs);
    }
    return read;
}

static void cut_to_limits(struct store_op *op, struct row_list *found)
{
    size_t wanted = 0;
    size_t bytes = 0;

    for (size_t i = 0; i < found->count; i++)
        if (is_wanted(op, &found->rows[i]))
            found->rows[wanted++] = found->rows[i];
    if (wanted > 1)
        qsort_r(found->rows, wanted, sizeof *found->rows, compare_rows, &op->scan.order);
    while (op->scan.count < wanted && op->scan.count < op->scan.limit &&
           (op->scan.byte_limit == 0 || bytes < op->scan.byte_limit))
        bytes += found->rows[op->scan.count++].size;
    op->scan.more = op->scan.count < wanted;
}

static bool read_messages(struct engine *engine, struct store_op *op)
{
    bool *unread = memory_array(op->scan.count, sizeof *unread);
    struct store_row *rows = memory_array(op->scan.count, sizeof *rows);
    struct store_blob *messages = memory_array(op->scan.count, sizeof *messages);
    size_t count = 0;

    if (op->scan.choose_messages)
        op->scan.choose_messages(op, unread);
    for (size_t i = 0; i < op->scan.count; i++)
        if (!unread[i])
            rows[count++] = op->scan.rows[i];
    bool read = count == 0 || engine->calls->messages(engine, rows, count, messages, &op->error);
    op->scan.messages = memory_array(op->scan.count, sizeof *op->scan.messages);
    for (size_t i = 0, next = 0; i < op->scan.count; i++)
        if (!unread[i])
            op->scan.messages[i] = messages[next++];
    free(messages);
    free(rows);
    free(unread);
    return read;
}

void scan_run(struct store *store, struct store_op *op)
{
    struct scan scan = {store->engine, op, progress_of(&store->progress, op->scan.queue), {0}};

    op->scan.rows = NULL;
    op->scan.messages = NULL;
    op->scan.count = 0;
    op->scan.more = op->scan.lost_rows = false;
    op->scan.next_start = TIME_NEVER;
    if ((scan.unwritten && scan.unwritten->ended) || !read_row_classes(&scan) || !read_runs(&scan)) {
        free(scan.found.rows);
        return;
    }
    for (size_t i = 0; scan.unwritten && i < scan.unwritten->inserts.count; i++) {
        row_list_add(&scan.found, &scan.unwritten->inserts.rows[i]);
        note_start(op, &scan.unwritten->inserts.rows[i]);
    }
    cut_to_limits(op, &scan.found);
    op->scan.rows = scan.found.rows;
    if (op->scan.byte_limit != 0 && op->scan.count != 0 && !read_messages(store->engine, op))
        store_op_fini(op);
}
