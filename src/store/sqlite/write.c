/* The SQLite engine's transactions: commits, and the removal of garbage. */
#include "store/sqlite/sqlite.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    COLLECT_STEP = 256,
    ADVANCES_STEP = 2048, /* more than one commit adds */
    WAITING_ADVANCES = 256 * 1024,
    TRIM_INTERVALS = 4,
    PACKED_ROWS_PER_ROW = 8, /* that cost as much to collect */
};

static void pin(struct sqlite *sqlite, uint64_t position, int64_t change)
{
    pin_list_add(&sqlite->pins, position, change);
}

static void write_pins(struct sqlite *sqlite)
{
    pin_list_merge(&sqlite->pins);
    for (size_t i = 0; i < sqlite->pins.count; i++) {
        uint64_t position = sqlite->pins.pins[i].position;
        int64_t change = sqlite->pins.pins[i].change;

        if (change < 0 &&
            sqlite_change(sqlite, sqlite_query(sqlite, SQL_REMOVE_PIN, "ii", position, change))) {
            if (position <= sqlite->head.trimmed)
                sqlite_remove_messages(sqlite, (struct position_range){position - 1, position});
        } else {
            sqlite_change(sqlite, sqlite_query(sqlite, SQL_CHANGE_PIN, "ii", position, change));
        }
    }
    sqlite->pins.count = 0;
}

static void begin(struct sqlite *sqlite, bool durable)
{
    const char *pragma = durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL";

    if (durable != sqlite->syncing && sqlite3_exec(sqlite->connection, pragma, NULL, NULL, NULL) != SQLITE_OK)
        sqlite_explain(sqlite->connection, NULL, &sqlite->failure);
    else
        sqlite->syncing = durable;
    sqlite->committed = sqlite->head;
    sqlite->has_messages = false;
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_BEGIN, ""));
}

static void write_head(struct sqlite *sqlite)
{
    const struct sqlite_head *head = &sqlite->head;

    sqlite_change(sqlite,
                  sqlite_query(sqlite, SQL_SET_HEAD, "iii", head->position, head->floor, head->trimmed));
}

static bool end(struct sqlite *sqlite, struct error *error)
{
    sqlite_allocate_pages(sqlite, sqlite->has_messages);
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_COMMIT, ""));
    bool committed = sqlite_outcome(sqlite, error);
    sqlite_finish_removals(sqlite, committed);
    if (committed)
        return true;
    if (!sqlite3_get_autocommit(sqlite->connection))
        sqlite3_exec(sqlite->connection, "ROLLBACK", NULL, NULL, NULL);
    sqlite->head = sqlite->committed;
    sqlite->pins.count = 0;
    /* After a checkpoint the log is written from its start, in space that it already has. */
    sqlite3_wal_checkpoint_v2(sqlite->connection, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    return false;
}

bool sqlite_begin(struct engine *engine, bool durable, struct claim *claims, size_t claim_count,
                  uint64_t *head, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);
    int64_t now = clock_wall(engine->clock);

    begin(sqlite, durable);
    for (size_t i = 0; i < claim_count; i++)
        claims[i].taken = sqlite_number(sqlite, sqlite_query(sqlite, SQL_CLAIMED, "ti", claims[i].key, now));
    *head = sqlite->head.position;
    return sqlite->failure.code == ERROR_NONE || end(sqlite, error);
}

bool sqlite_runs_at(struct engine *engine, const struct run_span *spans, size_t count, struct run_list *list,
                    struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);

    for (const struct run_span *span = spans; span < spans + count; span++)
        sqlite_read_runs(sqlite,
                         sqlite_query(sqlite, SQL_RUNS_AT, "iii", span->queue, span->first, span->last),
                         span->queue, list);
    return sqlite->failure.code == ERROR_NONE || end(sqlite, error);
}

static void write_record(struct sqlite *sqlite, const struct store_record *record)
{
    sqlite_change(sqlite, record->value
                              ? sqlite_query(sqlite, SQL_PUT_RECORD, "ttti", record->kind, record->key,
                                             record->value, record->version)
                              : sqlite_query(sqlite, SQL_REMOVE_RECORD, "tt", record->kind, record->key));
}

static void write_note(struct sqlite *sqlite, const struct store_note *note)
{
    sqlite_change(sqlite, note->data ? sqlite_query(sqlite, SQL_PUT_NOTE, "ttib", note->kind, note->key,
                                                    note->expires, note->data, note->size)
                                     : sqlite_query(sqlite, SQL_REMOVE_NOTE, "tt", note->kind, note->key));
}

static void write_message(struct sqlite *sqlite, const struct store_message *message)
{
    struct store_blob targets = targets_encode(message);
    struct stored_value data = {.number = (int64_t)message->position,
                                .data = message->size ? message->data : "",
                                .size = message->size};
    struct stored_value listed = {.number = data.number, .data = targets.data, .size = targets.size};

    sqlite_change(sqlite,
                  sqlite_query(sqlite, SQL_PUT_MESSAGE, "ibbii", data.number, listed.data, listed.size,
                               data.data, data.size, checksum_of(&data), checksum_of(&listed)));
    sqlite->has_messages = true;
    sqlite->room -= (int64_t)message->size;
    free(targets.data);
}

static void write_current(struct sqlite *sqlite, const struct current *current)
{
    int64_t former = sqlite_number(sqlite, sqlite_query(sqlite, SQL_CURRENT_POSITION, "t", current->topic));

    if (former)
        pin(sqlite, (uint64_t)former, -1);
    if (current->position) {
        pin(sqlite, current->position, 1);
        sqlite_change(sqlite, sqlite_query(sqlite, SQL_PUT_CURRENT, "ti", current->topic, current->position));
    } else {
        sqlite_change(sqlite, sqlite_query(sqlite, SQL_REMOVE_CURRENT, "t", current->topic));
    }
}

/* How a queue's stored counts change. */
struct totals {
    int64_t rows;
    int64_t bytes;
    int64_t row_classes;
};

static void remove_rows(struct sqlite *sqlite, const struct queue_change *queue, struct totals *totals)
{
    int64_t row_classes = sqlite_number(sqlite, sqlite_query(sqlite, SQL_ROW_CLASSES, "i", queue->queue));

    for (size_t i = 0; i < queue->remove_count; i++) {
        uint64_t position = queue->removes[i];
        for (int64_t row_class = 0; row_class < ROW_CLASS_COUNT; row_class++) {
            if (!(row_classes >> row_class & 1))
                continue;
            int64_t size = sqlite_number(sqlite, sqlite_query(sqlite, SQL_ROW_SIZE, "iii", queue->queue,
                                                              row_class, position)) -
                           1;
            if (size < 0)
                continue;
            sqlite_change(sqlite,
                          sqlite_query(sqlite, SQL_REMOVE_ROW, "iii", queue->queue, row_class, position));
            pin(sqlite, position, -1);
            totals->rows--;
            totals->bytes -= size;
            break;
        }
    }
}

static void insert_rows(struct sqlite *sqlite, const struct queue_change *queue, struct totals *totals)
{
    for (size_t i = 0; i < queue->inserts.count; i++) {
        const struct store_row *row = &queue->inserts.rows[i];
        if (!sqlite_change(sqlite, sqlite_query(sqlite, SQL_PUT_ROW, "iiiiiiiii", queue->queue,
                                                (int64_t)row_class_of(row), row->position, row->topic_hash,
                                                row->starts, row->expires, (int64_t)row->size,
                                                -(int64_t)row->priority, (int64_t)row->unjudged)))
            continue;
        pin(sqlite, row->position, 1);
        totals->rows++;
        totals->bytes += row->size;
        totals->row_classes |= row_classes_of(row);
    }
}

static void write_queue(struct sqlite *sqlite, const struct queue_change *queue)
{
    struct totals totals = {queue->packed_rows, queue->packed_bytes, 0};

    if (queue->ended) {
        sqlite_change(sqlite, sqlite_query(sqlite, SQL_END_QUEUE, "i", queue->queue));
        return;
    }
    /* In `queues`, each cursor of many would cost a page of the log. */
    if (!queue->has_rows) {
        sqlite_change(sqlite, sqlite_query(sqlite, SQL_PUT_ADVANCE, "ii", queue->queue, queue->cursor));
        return;
    }
    if (queue->remove_count > 0)
        remove_rows(sqlite, queue, &totals);
    insert_rows(sqlite, queue, &totals);
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_CHANGE_QUEUE, "iiiii", queue->queue, queue->cursor,
                                       totals.rows, totals.bytes, totals.row_classes));
}

static bool put_run(struct sqlite *sqlite, enum statement statement, const struct run *run)
{
    return sqlite_change(sqlite, sqlite_query(sqlite, statement, "iiiiib", run->queue, run->first,
                                              run->highest_priority, run->lowest_priority,
                                              run->soonest_expiry, run->data.data, run->data.size));
}

/* Setting a column to the value that it has would still write a page of its index. */
static void write_run(struct sqlite *sqlite, const struct run *run)
{
    if (!run->data.data)
        sqlite_change(sqlite, sqlite_query(sqlite, SQL_REMOVE_RUN, "ii", run->queue, run->first));
    else if (!put_run(sqlite, SQL_REFILL_RUN, run))
        put_run(sqlite, SQL_PUT_RUN, run);
}

static void write_backlog(struct sqlite *sqlite, const struct backlog_changes *changes)
{
    for (size_t i = 0; i < changes->queue_count; i++)
        write_queue(sqlite, &changes->queues[i]);
    for (size_t i = 0; i < changes->runs.count; i++)
        write_run(sqlite, &changes->runs.runs[i]);
    for (size_t i = 0; i < changes->pins.count; i++)
        pin(sqlite, changes->pins.pins[i].position, changes->pins.pins[i].change);
    /* All slots are this node's, so they have one floor. */
    if (changes->floors && changes->floors[0] > sqlite->head.floor)
        sqlite->head.floor = changes->floors[0];
}

/* Returns whether more is left. */
static bool trim(struct sqlite *sqlite, uint64_t step)
{
    struct sqlite_head *head = &sqlite->head;
    uint64_t target = head->floor < head->position ? head->floor : head->position;
    uint64_t last = target > head->trimmed + step ? head->trimmed + step : target;

    if (last > head->trimmed) {
        sqlite_remove_messages(sqlite, (struct position_range){head->trimmed, last});
        head->trimmed = last;
    }
    return last < target;
}

static bool commit(struct sqlite *sqlite, const struct changes *changes, struct error *error)
{
    write_backlog(sqlite, &changes->backlog);
    for (size_t i = 0; i < changes->current_count; i++)
        write_current(sqlite, &changes->currents[i]);
    write_pins(sqlite);
    /* Trimming keeps pace with the writing, and comes first so that its pages are used again at once. */
    trim(sqlite, changes->head - sqlite->head.position);
    for (size_t i = 0; i < changes->record_count; i++)
        write_record(sqlite, &changes->records[i]);
    for (size_t i = 0; i < changes->message_count; i++)
        write_message(sqlite, &changes->messages[i]);
    sqlite_write_history(sqlite, changes);
    for (size_t i = 0; i < changes->note_count; i++)
        write_note(sqlite, &changes->notes[i]);
    for (size_t i = 0; i < changes->claim_count; i++)
        sqlite_change(sqlite, sqlite_query(sqlite, SQL_PUT_CLAIM, "ti", changes->claims[i].key,
                                           changes->claims[i].expires));
    sqlite->head.position = changes->head;
    write_head(sqlite);
    return end(sqlite, error);
}

bool sqlite_commit(struct engine *engine, const struct changes *changes, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);
    bool was_damaged = sqlite->damaged;

    if (commit(sqlite, changes, error))
        return true;
    if (sqlite->damaged == was_damaged)
        return false;
    /* It may have been a removal that met the damage, and those go around it from here on. */
    begin(sqlite, changes->durable);
    return commit(sqlite, changes, error);
}

void sqlite_promote(struct engine *engine, const struct row_range *range)
{
    struct sqlite *sqlite = sqlite_of(engine);

    begin(sqlite, false);
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_PROMOTE, "iiii", range->queue, (int64_t)range->row_class,
                                       range->ready_at, (int64_t)range->limit));
    end(sqlite, NULL);
}

/* Returns what it cost; 0 if the queue has no more runs. */
static int64_t collect_run(struct sqlite *sqlite, uint64_t queue)
{
    struct run_list runs = {0};
    int64_t cost = 0;

    sqlite_read_runs(sqlite, sqlite_query(sqlite, SQL_REMOVE_FIRST_RUN, "i", queue), queue, &runs);
    if (runs.count > 0)
        cost = 1 + (int64_t)pin_list_release_run(&sqlite->pins, &runs.runs[0]) / PACKED_ROWS_PER_ROW;
    run_list_fini(&runs);
    return cost;
}

/* Returns whether more may be left. In a damaged file a transaction takes one queue, and one that fails waits
 * until the others have had their turn. */
static bool collect_ended_queues(struct sqlite *sqlite)
{
    for (int64_t budget = COLLECT_STEP; budget > 0; budget--) {
        sqlite3_stmt *query = sqlite_query(sqlite, SQL_ENDED_QUEUE, "i", sqlite->collect_from);
        if (!sqlite_next(sqlite, query)) {
            sqlite->collect_from = 0;
            return false;
        }
        int64_t queue = sqlite3_column_int64(query, 0);
        sqlite3_reset(query);
        int64_t cost = collect_run(sqlite, (uint64_t)queue);
        budget -= cost;
        if (cost > 0 && sqlite->failure.code == ERROR_NONE)
            continue;
        query = sqlite_query(sqlite, SQL_REMOVE_ROWS, "ii", queue, budget);
        for (; sqlite_next(sqlite, query); budget--)
            pin(sqlite, (uint64_t)sqlite3_column_int64(query, 0), -1);
        if (budget > 0)
            sqlite_change(sqlite, sqlite_query(sqlite, SQL_REMOVE_QUEUE, "i", queue));
        if (sqlite->failure.code == ERROR_SYSTEM)
            sqlite->collect_from = queue + 1;
        if (sqlite->damaged)
            break;
    }
    return true;
}

static bool expire(struct sqlite *sqlite, enum statement statement)
{
    int64_t now = clock_wall(sqlite->engine.clock);

    return sqlite_change(sqlite, sqlite_query(sqlite, statement, "ii", now, (int64_t)COLLECT_STEP)) ==
           COLLECT_STEP;
}

/* A cursor at or below the floor says nothing, since the journal is replayed from there. So most advances are
 * simply dropped, and only those that the floor is slow to pass go to `queues`. An advance that is left could
 * bring back a queue that is removed here. */
static bool collect_queues(struct sqlite *sqlite)
{
    bool any_ended = sqlite_number(sqlite, sqlite_query(sqlite, SQL_ENDED_QUEUE, "i", (int64_t)0));
    int64_t waiting = any_ended ? 0 : WAITING_ADVANCES;
    int64_t step = ADVANCES_STEP;

    sqlite_change(sqlite, sqlite_query(sqlite, SQL_APPLY_ADVANCES, "iii", step, sqlite->head.floor, waiting));
    int64_t cleared = sqlite_change(
        sqlite, sqlite_query(sqlite, SQL_CLEAR_ADVANCES, "iii", step, sqlite->head.floor, waiting));
    /* The floor now stands for those cursors, so it must outlive the head's page. */
    if (cleared > 0)
        sqlite_change(sqlite, sqlite_query(sqlite, SQL_COPY_FLOOR, "i", sqlite->head.floor));
    bool more = any_ended ? sqlite_number(sqlite, sqlite_query(sqlite, SQL_HAS_ADVANCES, "")) ||
                                collect_ended_queues(sqlite)
                          : cleared == step;
    write_pins(sqlite);
    return more;
}

/* A page that is freed here is written once more than one that a commit frees and fills again. So what the
 * commits will reach within a few of these intervals is left to them. */
static bool collect_journal(struct sqlite *sqlite)
{
    const struct sqlite_head *head = &sqlite->head;
    bool more = head->floor > head->trimmed + TRIM_INTERVALS * (head->position - sqlite->collected_at) &&
                trim(sqlite, COLLECT_STEP);

    if (head->trimmed != sqlite->committed.trimmed)
        write_head(sqlite);
    if (!more)
        sqlite->collected_at = head->position;
    return more;
}

static bool collect_notes(struct sqlite *sqlite)
{
    return expire(sqlite, SQL_EXPIRE_NOTES);
}

static bool collect_claims(struct sqlite *sqlite)
{
    return expire(sqlite, SQL_EXPIRE_CLAIMS);
}

/* A step that finds nothing writes nothing. In a damaged file each chore has a transaction of its own, so
 * that one that fails does not stop the others. */
bool sqlite_collect(struct sqlite *sqlite)
{
    static bool (*const chores[])(struct sqlite *) = {collect_queues, collect_journal, collect_notes,
                                                      collect_claims};
    size_t together = sqlite->damaged ? 1 : COUNT_OF(chores);
    bool more = false;

    for (size_t first = 0; first < COUNT_OF(chores); first += together) {
        bool unfinished = false;

        begin(sqlite, false);
        for (size_t i = first; i < first + together; i++)
            unfinished |= chores[i](sqlite);
        more |= end(sqlite, NULL) && unfinished;
    }
    return more;
}
