/* The SQLite engine's reads: what a start passes on, rows, messages and notes. */
#include "store/sqlite/sqlite.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const char *column_text(sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);

    return text ? text : "";
}

static uint64_t column_number(sqlite3_stmt *query, int column)
{
    return (uint64_t)sqlite3_column_int64(query, column);
}

/* Borrowed until the next row. */
static const void *column_bytes(sqlite3_stmt *query, int column, size_t *size)
{
    const void *data = sqlite3_column_blob(query, column);

    *size = data ? (size_t)sqlite3_column_bytes(query, column) : 0;
    return data ? data : "";
}

/* Of the first row; empty without one. */
static struct store_blob read_blob(struct sqlite *sqlite, sqlite3_stmt *query)
{
    struct store_blob blob = {0};

    if (sqlite_next(sqlite, query)) {
        const void *data = column_bytes(query, 0, &blob.size);
        blob.data = memory_copy(data, blob.size);
        sqlite3_reset(query);
    }
    return blob;
}

static void pass_catalog(struct sqlite *sqlite)
{
    sqlite3_stmt *query = sqlite_query(sqlite, SQL_CATALOG, "");

    while (sqlite_next(sqlite, query))
        store_pass_record(sqlite->engine.store,
                          &(struct store_record){column_text(query, 0), column_text(query, 1),
                                                 column_text(query, 2), column_number(query, 3)});
}

static void pass_queues(struct sqlite *sqlite, const struct slot_set *slots)
{
    sqlite3_stmt *query = sqlite_query(sqlite, SQL_QUEUES, "");
    struct store_queue *queues = NULL;
    size_t count = 0;
    size_t capacity = 0;

    while (sqlite_next(sqlite, query)) {
        queues = memory_reserve(queues, &capacity, count + 1, sizeof *queues);
        queues[count++] = (struct store_queue){column_number(query, 0), column_number(query, 1),
                                               column_number(query, 2), column_number(query, 3)};
    }
    if (sqlite->failure.code == ERROR_NONE)
        store_pass_acquired(sqlite->engine.store, slots, queues, count);
    free(queues);
}

/* From a row of SQL_REPLAY. The caller frees its targets. */
static struct store_message read_message(sqlite3_stmt *query)
{
    struct store_message message = {.position = column_number(query, 0)};
    size_t size = 0;
    const void *encoded = column_bytes(query, 1, &size);

    message.targets = targets_decode(encoded, size, &message.target_count);
    message.data = column_bytes(query, 2, &message.size);
    return message;
}

static void replay(struct sqlite *sqlite, const struct slot_set *slots)
{
    sqlite3_stmt *query = sqlite_query(sqlite, SQL_REPLAY, "i", sqlite->head.floor);

    while (sqlite_next(sqlite, query)) {
        struct store_message message = read_message(query);

        store_pass_message(sqlite->engine.store, &message, slots);
        free((void *)message.targets);
    }
}

bool sqlite_start(struct engine *engine, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);
    struct slot_set all;

    memset(&all, 0xff, sizeof all);
    pass_catalog(sqlite);
    pass_queues(sqlite, &all);
    replay(sqlite, &all);
    if (!sqlite_outcome(sqlite, error))
        return false;
    store_pass_position(engine->store, sqlite->head.position);
    return true;
}

bool sqlite_record_version(struct engine *engine, const struct store_record *record, uint64_t *version,
                           struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);

    *version = (uint64_t)sqlite_number(
        sqlite, sqlite_query(sqlite, SQL_RECORD_VERSION, "tt", record->kind, record->key));
    /* The failure stays, because SQLite may have ended the transaction over it. */
    return sqlite->failure.code == ERROR_NONE ||
           error_set(error, sqlite->failure.code, "%s", sqlite->failure.text);
}

void sqlite_read_runs(struct sqlite *sqlite, sqlite3_stmt *query, uint64_t queue, struct run_list *list)
{
    while (sqlite_next(sqlite, query)) {
        size_t size = 0;
        const void *data = column_bytes(query, 1, &size);

        run_list_add_copy(list, queue, column_number(query, 0), data, size);
    }
}

bool sqlite_runs(struct engine *engine, uint64_t queue, enum store_order order, uint64_t from, size_t limit,
                 struct run_list *list, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);

    sqlite_read_runs(sqlite,
                     sqlite_query(sqlite, SQL_RUNS_OLDEST + order, "iii", queue, from, (int64_t)limit), queue,
                     list);
    return sqlite_outcome(sqlite, error);
}

bool sqlite_row_classes(struct engine *engine, uint64_t queue, unsigned *row_classes, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);

    *row_classes = (unsigned)sqlite_number(sqlite, sqlite_query(sqlite, SQL_ROW_CLASSES, "i", queue));
    return sqlite_outcome(sqlite, error);
}

bool sqlite_rows(struct engine *engine, const struct row_range *range, struct row_list *list,
                 struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);
    sqlite3_stmt *query = sqlite_query(sqlite, SQL_ROWS_BY_POSITION + range->key, "iiiiii", range->queue,
                                       (int64_t)range->row_class, range->after_key, range->after_position,
                                       range->ready_at, (int64_t)range->limit);

    while (sqlite_next(sqlite, query))
        row_list_add(list, &(struct store_row){.position = column_number(query, 0),
                                               .topic_hash = column_number(query, 1),
                                               .starts = sqlite3_column_int64(query, 2),
                                               .expires = sqlite3_column_int64(query, 3),
                                               .size = (uint32_t)column_number(query, 4),
                                               .priority = (int16_t)sqlite3_column_int(query, 5),
                                               .unjudged = sqlite3_column_int(query, 6)});
    return sqlite_outcome(sqlite, error);
}

bool sqlite_messages(struct engine *engine, const struct store_row *rows, size_t count,
                     struct store_blob *messages, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);
    /* An open query holds the snapshot, which each of the others would lock and unlock. */
    sqlite3_stmt *snapshot = sqlite_query(sqlite, SQL_HEAD, "");

    sqlite_next(sqlite, snapshot);
    for (size_t i = 0; i < count; i++)
        messages[i] = read_blob(sqlite, sqlite_query(sqlite, SQL_MESSAGE, "i", rows[i].position));
    sqlite3_reset(snapshot);
    return sqlite_outcome(sqlite, error);
}

void sqlite_current(struct engine *engine, struct store_op *op)
{
    struct sqlite *sqlite = sqlite_of(engine);

    op->current.message = read_blob(sqlite, sqlite_query(sqlite, SQL_CURRENT, "t", op->current.topic));
    if (sqlite_outcome(sqlite, &op->error) && !op->current.message.data)
        error_set(&op->error, ERROR_NOT_FOUND, "the topic has no current message");
}

void sqlite_notes(struct engine *engine, struct store_op *op)
{
    struct sqlite *sqlite = sqlite_of(engine);
    struct note_list list = {.op = op};
    const char *prefix = op->notes.prefix ? op->notes.prefix : "";
    const char *after = op->notes.after;
    sqlite3_stmt *query =
        sqlite_query(sqlite, SQL_NOTES, "tti", op->notes.kind,
                     after && strcmp(after, prefix) > 0 ? after : prefix, clock_wall(engine->clock));

    while (sqlite_next(sqlite, query)) {
        const char *key = column_text(query, 0);
        if (!text_starts(key, prefix))
            break;
        size_t size = 0;
        const void *data = column_bytes(query, 1, &size);
        if (!text_equal(key, after) && !note_list_add(&list, key, data, size))
            break;
    }
    sqlite3_reset(query);
    if (!sqlite_outcome(sqlite, &op->error))
        store_op_fini(op);
}

void sqlite_journal(struct engine *engine, struct store_op *op)
{
    struct sqlite *sqlite = sqlite_of(engine);
    sqlite3_stmt *query = sqlite_query(sqlite, SQL_REPLAY, "i", op->journal.after);
    bool has_room = true;

    while (has_room && sqlite_next(sqlite, query)) {
        struct store_message message = read_message(query);

        has_room = journal_page_add(op, &message);
        free((void *)message.targets);
    }
    sqlite3_reset(query);
    if (has_room)
        op->journal.end = UINT64_MAX;
    if (!sqlite_outcome(sqlite, &op->error))
        store_op_fini(op);
}
