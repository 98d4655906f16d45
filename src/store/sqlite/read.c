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

/* Empty if it is damaged or missing. */
static struct store_blob read_data(struct sqlite *sqlite, uint64_t position)
{
    sqlite3_stmt *query = sqlite_query(sqlite, SQL_MESSAGE, "i", position);
    struct stored_value value = {.number = (int64_t)position};
    struct store_blob blob = {0};

    if (sqlite_next(sqlite, query)) {
        value.data = column_bytes(query, 0, &value.size);
        if (store_verify(sqlite->engine.store, &value, sqlite3_column_int64(query, 1)))
            blob = (struct store_blob){memory_copy(value.data, value.size), value.size};
        sqlite3_reset(query);
    } else if (sqlite->failure.code == ERROR_NONE || sqlite_take_damage(sqlite)) {
        store_pass_missing_message(sqlite->engine.store, position);
    }
    return blob;
}

/* Going on without a record would end a subscription, and with it its backlog. */
static void pass_catalog(struct sqlite *sqlite)
{
    sqlite3_stmt *query = sqlite_query(sqlite, SQL_CATALOG, "");
    char name[STORED_NAME_SIZE];

    while (sqlite_next(sqlite, query)) {
        struct store_record record = {column_text(query, 0), column_text(query, 1), column_text(query, 2),
                                      column_number(query, 3)};
        struct stored_value value = {(int64_t)record.version, record.kind, record.key, record.value,
                                     strlen(record.value)};

        if (checksum_of(&value) == sqlite3_column_int64(query, 4))
            store_pass_record(sqlite->engine.store, &record);
        else
            error_set(&sqlite->failure, ERROR_SYSTEM,
                      "the store %s is damaged (%s fails its checksum); " DAMAGE_ADVICE, sqlite->path,
                      stored_value_name(name, &value));
    }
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

/* Goes through the whole messages of the journal, and past the damaged ones. Reset `query` to end early. */
struct journal_reader {
    sqlite3_stmt *query;
    uint64_t position; /* the last that has been dealt with */
};

static struct journal_reader read_journal(struct sqlite *sqlite, uint64_t after)
{
    return (struct journal_reader){sqlite_query(sqlite, SQL_REPLAY, "i", after + 1), after};
}

/* The caller frees the targets. */
static bool next_message(struct sqlite *sqlite, struct journal_reader *reader, struct store_message *message)
{
    while (reader->position < sqlite->head.position) {
        if (!sqlite_next(sqlite, reader->query)) {
            if (!sqlite_take_damage(sqlite))
                return false;
            store_pass_missing_message(sqlite->engine.store, reader->position + 1);
            *reader = read_journal(sqlite, reader->position + 1);
            continue;
        }
        struct stored_value data = {.number = sqlite3_column_int64(reader->query, 0)};
        struct stored_value targets = data;

        targets.data = column_bytes(reader->query, 1, &targets.size);
        data.data = column_bytes(reader->query, 2, &data.size);
        if (!store_verify_entry(sqlite->engine.store, &data, sqlite3_column_int64(reader->query, 3), &targets,
                                sqlite3_column_int64(reader->query, 4))) {
            reader->position++; /* its own may be what is damaged */
            continue;
        }
        reader->position = (uint64_t)data.number;
        *message = (struct store_message){.data = data.data, .size = data.size, .position = reader->position};
        message->targets = targets_decode(targets.data, targets.size, &message->target_count);
        return true;
    }
    sqlite3_reset(reader->query);
    return false;
}

static void replay(struct sqlite *sqlite, const struct slot_set *slots)
{
    struct journal_reader reader = read_journal(sqlite, sqlite->head.floor);

    for (struct store_message message; next_message(sqlite, &reader, &message); free((void *)message.targets))
        store_pass_message(sqlite->engine.store, &message, slots);
}

bool sqlite_start(struct engine *engine, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);
    struct slot_set all;

    memset(&all, 0xff, sizeof all);
    pass_catalog(sqlite);
    pass_queues(sqlite, &all);
    if (!sqlite_outcome(sqlite, error))
        return false;
    if (sqlite->damaged)
        store_pass_damage(engine->store, NULL, 0, DAMAGED_PAGE);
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
        messages[i] = read_data(sqlite, rows[i].position);
    sqlite3_reset(snapshot);
    return sqlite_outcome(sqlite, error);
}

void sqlite_current(struct engine *engine, struct store_op *op)
{
    struct sqlite *sqlite = sqlite_of(engine);
    int64_t position =
        sqlite_number(sqlite, sqlite_query(sqlite, SQL_CURRENT_POSITION, "t", op->current.topic));

    op->current.message = position ? read_data(sqlite, (uint64_t)position) : (struct store_blob){0};
    if (sqlite_outcome(sqlite, &op->error) && !op->current.message.data)
        current_explain(op, position != 0);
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
        struct stored_value note = {
            .number = sqlite3_column_int64(query, 2), .kind = op->notes.kind, .key = key};
        note.data = column_bytes(query, 1, &note.size);
        if (!text_equal(key, after) && store_verify(engine->store, &note, sqlite3_column_int64(query, 3)) &&
            !note_list_add(&list, key, note.data, note.size))
            break;
    }
    sqlite3_reset(query);
    if (!sqlite_outcome(sqlite, &op->error))
        store_op_fini(op);
}

void sqlite_journal(struct engine *engine, struct store_op *op)
{
    struct sqlite *sqlite = sqlite_of(engine);
    struct journal_reader reader = read_journal(sqlite, op->journal.after);
    bool has_room = true;

    for (struct store_message message; has_room && next_message(sqlite, &reader, &message);
         free((void *)message.targets))
        has_room = journal_page_add(op, &message);
    sqlite3_reset(reader.query);
    if (has_room)
        op->journal.end = UINT64_MAX;
    if (!sqlite_outcome(sqlite, &op->error))
        store_op_fini(op);
}
