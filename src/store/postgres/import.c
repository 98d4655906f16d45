/* Moves an SQLite store into PostgreSQL: each table, through the statements that commits use. */
#include "store/postgres/postgres.h"
#include "store/sqlite/sqlite.h"

#include "base/memory.h"

enum {
    BATCH_ROWS = 2000,
    BATCH_BYTES = 4 << 20
};

/* The queues come before their single rows, which bring their share of the counts with them. SQLite's pins
 * also count those rows and the current messages, and PostgreSQL's only the runs. */
static const struct table {
    const char *select;
    enum query insert;
    const char *types;
} tables[] = {
    {"SELECT version, kind, key, value, checksum FROM catalog", PG_PUT_RECORDS, "IBBBI"},
    {"SELECT position, NULL, NULL, data, targets, checksum, targets_checksum FROM journal", PG_PUT_JOURNAL,
     "IBBBBII"},
    {"SELECT topic, position FROM currents", PG_PUT_CURRENTS, "BI"},
    {"SELECT queue, cursor, row_count - (SELECT count(*) FROM backlog WHERE queue = q.queue),"
     " bytes - (SELECT coalesce(sum(size), 0) FROM backlog WHERE queue = q.queue), lanes, ended"
     " FROM advanced_queues AS q",
     PG_PUT_QUEUES, "IIIIII"},
    {"SELECT queue, first, highest, lowest, soonest, data FROM runs", PG_PUT_RUNS, "IIIIIB"},
    {"SELECT position, sum(count) FROM (SELECT position, count FROM pins UNION ALL SELECT position, -1 FROM "
     "backlog"
     " UNION ALL SELECT position, -1 FROM currents) GROUP BY position HAVING sum(count) > 0",
     PG_CHANGE_PINS, "II"},
    {"SELECT queue, lane, position, topic_hash, starts, coalesce(expires, 9223372036854775807), size, "
     "urgency,"
     " unjudged FROM backlog",
     PG_PUT_ROWS, "IIIIIIIII"},
    {"SELECT position, history, time, size, topic_hash, id FROM history", PG_COPY_HISTORY, "IIIIIB"},
    {"SELECT kind, key, expires, data, checksum FROM notes", PG_PUT_NOTES, "BBIBI"},
    {"SELECT key, expires FROM claims", PG_PUT_CLAIMS, "BI"},
};

/* Returns the bytes that it added. */
static size_t add_row(struct column *columns, const char *types, sqlite3_stmt *row)
{
    size_t bytes = 0;

    for (int i = 0; types[i]; i++) {
        if (types[i] == 'I') {
            column_add_number(&columns[i], sqlite3_column_int64(row, i));
            continue;
        }
        const void *empty = sqlite3_column_type(row, i) == SQLITE_NULL ? NULL : "";
        const void *data = sqlite3_column_blob(row, i);
        size_t size = (size_t)sqlite3_column_bytes(row, i);
        column_add_bytes(&columns[i], data ? data : empty, size);
        bytes += size;
    }
    return bytes;
}

static bool copy_table(struct sqlite *source, struct postgres *target, const struct table *table,
                       struct error *error)
{
    struct column columns[PARAMETER_LIMIT] = {0};
    sqlite3_stmt *rows = NULL;
    bool copied = true;

    if (sqlite3_prepare_v2(source->connection, table->select, -1, &rows, NULL) != SQLITE_OK)
        return sqlite_explain(source->connection, source->path, error);
    for (bool more = true; more && copied;) {
        size_t bytes = 0;
        while (columns[0].count < BATCH_ROWS && bytes < BATCH_BYTES && (more = sqlite_next(source, rows)))
            bytes += add_row(columns, table->types, rows);
        postgres_send_columns(target, table->insert, table->types, columns);
        copied = postgres_run(target) || postgres_fail(target, error);
    }
    sqlite3_finalize(rows);
    return copied && sqlite_outcome(source, error);
}

bool postgres_begin_import(struct postgres *target, const char *identity, uint64_t position, uint64_t floor,
                           uint64_t trimmed, struct error *error)
{
    postgres_send(target, PG_BEGIN, "");
    postgres_send(target, PG_ALLOW_IDLING, ""); /* the source's disk may be slow */
    postgres_send(target, PG_LOCK, "t", target->durability);
    size_t head = postgres_send(target, PG_IMPORT_HEAD, "tiii", identity, position, floor, trimmed);
    if (!postgres_run(target))
        return postgres_fail(target, error);
    if (PQntuples(target->results[head]) == 0)
        return error_set(error, ERROR_CONFLICT,
                         "the database holds a store already, or a node is running on it; use an empty one");
    return true;
}

static bool copy_store(struct sqlite *source, struct postgres *target, struct error *error)
{
    const struct sqlite_head *head = &source->head;

    if (!postgres_begin_import(target, source->engine.identity, head->position, head->floor, head->trimmed,
                               error))
        return false;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (!copy_table(source, target, &tables[i], error))
            return false;
    postgres_send(target, PG_COMMIT, "");
    return postgres_run(target) || postgres_fail(target, error);
}

bool postgres_import(const struct settings *settings, struct error *error)
{
    struct metrics unused = {0};

    if (!sqlite_exists(settings->store_data))
        return error_set(error, ERROR_NOT_FOUND,
                         "there is no store to move in %s; name its folder with --data",
                         settings->store_data ? settings->store_data : "\"\"");
    struct engine *source = sqlite_open(settings, &system_clock, error);
    struct engine *target = source ? postgres_open(settings, &system_clock, &unused, error) : NULL;
    bool copied = target && copy_store(sqlite_of(source), postgres_of(target), error);

    if (target)
        target->calls->free(target);
    if (source)
        source->calls->free(source);
    return copied;
}
