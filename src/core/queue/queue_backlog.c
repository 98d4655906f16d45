/* The part of a queue that is in the store.
 *
 * A message above the cursor needs no row, since the journal names this queue. So a queue that keeps up
 * writes only its cursor, and whatever is still owed when the cursor passes it gets a row at that moment.
 *
 * Cold messages are reached by scans, one at a time: a refill reads the next page in delivery order, and the
 * others find what to drop. A scan may return rows that are not cold, because they are in memory or were
 * removed while it was out; those are passed over. */
#include "core/queue/queue_private.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>

enum {
    PAGES_IN_WINDOW = 8,
    LEAST_PAGE_ROWS = 128, /* a batch, unless that is more than half of the window */
    DROP_SCAN_ROWS = 4096,
    SPARE_ROWS = 8, /* few, since thousands of queues may each drop a row for every message published */
    EXPIRY_SCAN_INTERVAL = 500, /* leaves room for refills when messages expire all the time */
};

void positions_append(struct positions *positions, uint64_t position)
{
    positions->items =
        memory_reserve(positions->items, &positions->capacity, positions->count + 1, sizeof position);
    positions->items[positions->count++] = position;
}

static void move_cursor(struct queue *queue, uint64_t position)
{
    if (position > queue->cursor) {
        queue->cursor = position;
        queue->cursor_moved = true;
    }
}

static void remove_row(struct queue *queue, uint64_t position)
{
    positions_append(&queue->removes, position);
    if (queue->scan != SCAN_NONE)
        positions_append(&queue->gone, position);
}

static void give_row(struct queue *queue, struct entry *entry)
{
    if (entry->has_row || entry->transient)
        return;
    entry->has_row = true;
    queue->inserts = memory_reserve(queue->inserts, &queue->insert_capacity, queue->insert_count + 1,
                                    sizeof *queue->inserts);
    queue->inserts[queue->insert_count++] = entry_row(entry);
    move_cursor(queue, entry->position);
}

static void give_rows_up_to(struct queue *queue, uint64_t position)
{
    struct entries *const all[] = {&queue->taken, &queue->ready, &queue->held};

    for (size_t list = 0; list < COUNT_OF(all); list++)
        for (size_t i = 0; i < all[list]->count; i++)
            if (all[list]->items[i].position <= position)
                give_row(queue, &all[list]->items[i]);
}

uint64_t queue_stored_up_to(const struct queue *queue, uint64_t position)
{
    const struct entries *const all[] = {&queue->taken, &queue->ready, &queue->held};

    for (size_t list = 0; list < COUNT_OF(all); list++) {
        for (size_t i = 0; i < all[list]->count; i++) {
            const struct entry *entry = &all[list]->items[i];

            if (entry->position <= position && !entry->has_row && !entry->transient)
                position = entry->position - 1;
        }
    }
    return position;
}

void queue_note_done(struct queue *queue, const struct entry *entry)
{
    if (entry->has_row)
        remove_row(queue, entry->position);
    else if (!entry->transient)
        move_cursor(queue, entry->position);
}

static void count_out_cold(struct queue *queue, const struct store_row *row)
{
    assert(queue->cold_count > 0);
    if (row->position == queue->first_cold.position)
        queue->knows_first_cold = false;
    queue->cold_count--;
    queue->waiting.count--;
    queue->waiting.bytes -= row->size;
}

void queue_drop_row(struct queue *queue, const struct store_row *row, enum drop_reason reason)
{
    count_out_cold(queue, row);
    remove_row(queue, row->position);
    queue->dropped(queue, reason, row->topic_hash);
}

/* Every cold message that may be sent, other than this one, sorts after it or after `loaded`. */
static void note_cold(struct queue *queue, const struct store_row *row)
{
    struct sort_key before = row_key(delivery_order(queue->rules.order), row, UINT32_MAX);

    before.position--;
    if (sort_key_compare(before, queue->loaded) > 0)
        return;
    queue->loaded = before;
    queue->first_cold = *row;
    queue->knows_first_cold = true;
}

static void evict(struct queue *queue, struct entry *entry)
{
    assert(entry->has_row && queue->scan == SCAN_NONE);
    queue->window.count--;
    queue->window.bytes -= message_size(entry->message);
    queue->cold_count++;
    if (entry->message->expires < queue->cold_expiry)
        queue->cold_expiry = entry->message->expires;
    message_unref(entry->message);
    entry->message = NULL;
}

static void evict_held(struct queue *queue)
{
    for (size_t i = 0; i < queue->held.count; i++) {
        struct entry *entry = &queue->held.items[i];

        if (entry->transient)
            continue;
        if (entry->message->starts < queue->cold_start)
            queue->cold_start = entry->message->starts;
        evict(queue, entry);
    }
    entries_compact(&queue->held);
}

static bool fits(const struct queue *queue, size_t count, size_t bytes)
{
    return queue->window.count <= count && queue->window.bytes <= bytes;
}

void queue_shrink(struct queue *queue, size_t count, size_t bytes)
{
    if (queue->scan != SCAN_NONE || queue->prune || fits(queue, count, bytes))
        return;
    give_rows_up_to(queue, UINT64_MAX);
    evict_held(queue);
    /* Well below the limit, so that the next arrivals go to the store together. */
    for (size_t i = queue->ready.count; i-- > queue->wanted && !fits(queue, count / 2, bytes / 2);) {
        struct entry *entry = &queue->ready.items[i];

        if (entry->transient)
            continue;
        struct store_row row = entry_row(entry);
        note_cold(queue, &row);
        evict(queue, entry);
    }
    entries_compact(&queue->ready);
}

void queue_sweep(struct queue *queue, uint64_t position, bool evict_window)
{
    give_rows_up_to(queue, position);
    if (evict_window) {
        queue->wanted = 0;
        queue_shrink(queue, 0, 0);
    }
    if (!queue->ready.count && !queue->held.count)
        queue_forget_victims(queue);
    struct entries *const all[] = {&queue->taken, &queue->ready, &queue->held};
    for (size_t list = 0; list < COUNT_OF(all); list++)
        if (!all[list]->count)
            entries_fini(all[list]);
}

void queue_collect(struct queue *queue, struct store_progress *progress)
{
    if (queue->cursor_moved)
        give_rows_up_to(queue, queue->cursor);
    *progress = (struct store_progress){
        .cursor = queue->cursor,
        .inserts = queue->inserts,
        .insert_count = queue->insert_count,
        .removes = queue->removes.items,
        .remove_count = queue->removes.count,
    };
    queue->cursor_moved = false;
    queue->inserts = NULL;
    queue->insert_count = queue->insert_capacity = 0;
    queue->removes = (struct positions){0};
}

static enum queue_scan choose_scan(const struct queue *queue, int64_t now, bool may_refill)
{
    if (!queue->cold_count)
        return SCAN_NONE;
    if (now >= queue->cold_expiry && !queue->prune)
        return SCAN_EXPIRE;
    if (queue->prune || queue_needs_prune(queue))
        return SCAN_PRUNE;
    if (queue_is_over(queue))
        return SCAN_TRIM;
    return queue->wants_refill && may_refill ? SCAN_REFILL : SCAN_NONE;
}

static size_t page_rows(const struct queue *queue)
{
    size_t window = queue->rules.window_count;
    size_t least = window / 2 < LEAST_PAGE_ROWS ? window / 2 : LEAST_PAGE_ROWS;

    return window / PAGES_IN_WINDOW < least ? least : window / PAGES_IN_WINDOW + 1;
}

static void describe_refill(struct queue *queue, int64_t now, struct store_op *op)
{
    struct sort_key after = queue->released ? SORT_KEY_FIRST : queue->loaded;

    op->scan.order = delivery_order(queue->rules.order);
    op->scan.after_rank = after.rank;
    op->scan.after_position = after.position;
    op->scan.ready_at = now;
    op->scan.limit = page_rows(queue);
    op->scan.byte_limit = queue->rules.window_bytes / PAGES_IN_WINDOW + 1;
    queue->loaded = after;
    queue->knows_first_cold &= !queue->released;
    queue->released = false;
    queue->wants_refill = false;
}

static size_t rows_to_drop(const struct queue *queue, uint64_t expected)
{
    uint64_t rows = 2 * expected + SPARE_ROWS;

    return (rows < DROP_SCAN_ROWS ? rows : DROP_SCAN_ROWS) + queue->taken.count;
}

/* A reader waits until the queue is under its limits, so for one there is a page to spare for arrivals. */
static size_t rows_to_trim(const struct queue *queue)
{
    const struct amount *waiting = &queue->waiting;
    uint64_t excess = waiting->count > queue->rules.max_count ? waiting->count - queue->rules.max_count : 0;

    if (waiting->bytes > queue->rules.max_bytes)
        excess += (waiting->bytes - queue->rules.max_bytes) / (waiting->bytes / waiting->count + 1);
    return rows_to_drop(queue, excess) + (queue->wants_refill ? page_rows(queue) : 0);
}

bool queue_begin_scan(struct queue *queue, int64_t now, bool may_refill, struct store_op *op)
{
    queue->just_scanned = false;
    if (queue->scan != SCAN_NONE)
        return false;
    queue->scan = choose_scan(queue, now, may_refill);
    if (queue->scan == SCAN_NONE)
        return false;

    *op = (struct store_op){.kind = STORE_SCAN, .scan = {.after_rank = INT64_MIN, .ready_at = TIME_NEVER}};
    if (queue->scan == SCAN_REFILL) {
        describe_refill(queue, now, op);
    } else if (queue->scan == SCAN_TRIM) {
        op->scan.order = queue_discard_order(queue);
        op->scan.limit = rows_to_trim(queue);
    } else if (queue->scan == SCAN_EXPIRE) {
        op->scan.order = STORE_SOONEST_EXPIRY;
        op->scan.limit =
            rows_to_drop(queue, queue->last_expired) + (queue->has_lost_rows ? queue->window.count : 0);
    } else {
        op->scan.order = STORE_OLDEST;
        op->scan.after_rank = 0;
        op->scan.after_position = queue_prune_position(queue);
        op->scan.limit = queue->rules.window_count;
    }
    return true;
}

static int compare_positions(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;

    return (first > second) - (first < second);
}

/* The rows that a scan can return although they are not cold: those in memory, and those removed meanwhile.
 */
static struct positions take_warm_rows(struct queue *queue)
{
    const struct entries *const all[] = {&queue->taken, &queue->ready, &queue->held};
    struct positions warm = queue->gone;

    queue->gone = (struct positions){0};
    for (size_t list = 0; list < COUNT_OF(all); list++)
        for (size_t i = 0; i < all[list]->count; i++)
            if (all[list]->items[i].has_row)
                positions_append(&warm, all[list]->items[i].position);
    if (warm.count)
        qsort(warm.items, warm.count, sizeof *warm.items, compare_positions);
    return warm;
}

static bool is_warm(const struct positions *warm, uint64_t position)
{
    return warm->count && bsearch(&position, warm->items, warm->count, sizeof position, compare_positions);
}

static void load(struct queue *queue, const struct store_row *row, struct message *message)
{
    struct entry entry = {
        .message = message, .position = row->position, .has_row = true, .unjudged = row->unjudged};

    if (!message) {
        queue_drop_row(queue, row, DROP_DAMAGED);
        return;
    }
    entry.message = message_with_terms(message, row->priority, row->expires);
    count_out_cold(queue, row);
    queue_count_in(queue, &entry);
    entries_insert_sorted(&queue->ready, entry, delivery_order(queue->rules.order));
}

static void refill(struct queue *queue, const struct store_op *op, struct message *const *messages,
                   size_t message_count, const struct positions *warm)
{
    const struct store_row *rows = op->scan.rows;

    queue->knows_first_cold = false;
    queue->loaded = op->scan.more && op->scan.count
                        ? row_key(op->scan.order, &rows[op->scan.count - 1], UINT32_MAX)
                        : SORT_KEY_LAST;
    for (size_t i = 0; i < op->scan.count && queue->cold_count && !queue->knows_first_cold; i++) {
        if (is_warm(warm, rows[i].position))
            continue;
        if (i < message_count)
            load(queue, &rows[i], messages[i]);
        else
            note_cold(queue, &rows[i]);
    }
    queue->cold_start = op->scan.next_start;
    queue->just_scanned = true;
    if (queue->has_lost_rows && !op->scan.more)
        queue->cold_expiry = 0; /* that scan takes rows whatever their start, so it can tell what is left */
}

/* `cold` has all the cold rows that there are. The others would take up room in the queue for ever. */
static void drop_lost_rows(struct queue *queue, const struct cold_rows *cold)
{
    queue->waiting.bytes = queue->window.bytes + queue->transient.bytes;
    for (size_t i = 0; i < cold->count; i++)
        queue->waiting.bytes += cold->rows[i].size;
    for (; queue->cold_count > cold->count; queue->cold_count--) {
        queue->waiting.count--;
        queue->dropped(queue, DROP_DAMAGED, 0);
    }
    queue->has_lost_rows = false;
}

static void expire_rows(struct queue *queue, int64_t now, const struct cold_rows *cold)
{
    size_t i = 0;

    for (; i < cold->count && cold->rows[i].expires <= now; i++)
        queue_drop_row(queue, &cold->rows[i], DROP_EXPIRED);
    queue->last_expired = i;
    if (i < cold->count)
        queue->cold_expiry = cold->rows[i].expires;
    else
        queue->cold_expiry = cold->more ? cold->last.rank : TIME_NEVER;
    if ((queue->cold_expiry > now || !i) && queue->cold_expiry < now + EXPIRY_SCAN_INTERVAL &&
        !queue_is_over(queue))
        queue->cold_expiry = now + EXPIRY_SCAN_INTERVAL;
}

static void drop_by_scan(struct queue *queue, enum queue_scan scan, int64_t now, const struct store_op *op,
                         const struct positions *warm)
{
    struct store_row *rows = memory_array(op->scan.count, sizeof *rows);
    struct cold_rows cold = {.rows = rows, .more = op->scan.more && op->scan.count};

    if (cold.more)
        cold.last = row_key(op->scan.order, &op->scan.rows[op->scan.count - 1], 0);
    for (size_t i = 0; i < op->scan.count && cold.count < queue->cold_count; i++)
        if (!is_warm(warm, op->scan.rows[i].position))
            rows[cold.count++] = op->scan.rows[i];
    if (queue->has_lost_rows && !op->scan.more && scan != SCAN_PRUNE)
        drop_lost_rows(queue, &cold);
    queue_expire(queue, now); /* or one that has expired would cost another its place */
    if (scan == SCAN_TRIM)
        queue_trim(queue, &cold);
    else if (scan == SCAN_EXPIRE)
        expire_rows(queue, now, &cold);
    else
        queue_prune(queue, &cold);
    queue->just_scanned = scan == SCAN_TRIM && !queue->released && !queue_is_over(queue);
    free(rows);
}

void queue_end_scan(struct queue *queue, int64_t now, const struct store_op *op,
                    struct message *const *messages, size_t message_count)
{
    enum queue_scan scan = queue->scan;
    struct positions warm = take_warm_rows(queue);
    bool usable = op->error.code == ERROR_NONE && !queue->scan_is_stale;

    assert(scan != SCAN_NONE);
    queue->scan = SCAN_NONE;
    queue->has_lost_rows |= op->scan.lost_rows;
    if (usable && scan == SCAN_REFILL)
        refill(queue, op, messages, message_count, &warm);
    else if (usable)
        drop_by_scan(queue, scan, now, op, &warm);
    queue->scan_is_stale = false;
    free(warm.items);
}
