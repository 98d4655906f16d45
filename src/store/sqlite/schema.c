/* The tables, and the way from each format to the next.
 *
 * A migration changes the tables' definitions in one short transaction, after which an older wsnd refuses the
 * file. What it has to do for each row follows in steps, while `head.upgrading` is set. A step leaves alone
 * the rows that are done, so a start that was killed is taken up by the next. */
#include "store/sqlite/sqlite.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    STEP_ROWS = 4096,
    STEP_BYTES = 8 << 20,
};

/* Step N leads from user_version N to N + 1. A released step never changes. */
static const char *const migrations[] = {
    "CREATE TABLE head (identity TEXT NOT NULL, position INTEGER NOT NULL, floor INTEGER NOT NULL,"
    "  trimmed INTEGER NOT NULL, commits INTEGER NOT NULL);"
    "INSERT INTO head VALUES (lower(hex(randomblob(8))), 0, 0, 0, 0);"
    "CREATE TABLE catalog (version INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL,"
    "  value TEXT NOT NULL, UNIQUE (kind, key));"
    "CREATE TABLE journal (position INTEGER PRIMARY KEY, targets BLOB, data BLOB NOT NULL);"
    "CREATE TABLE pins (position INTEGER PRIMARY KEY, count INTEGER NOT NULL);"
    "CREATE TABLE currents (topic TEXT PRIMARY KEY, position INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE queues (queue INTEGER PRIMARY KEY, cursor INTEGER NOT NULL, row_count INTEGER NOT NULL,"
    "  bytes INTEGER NOT NULL, lanes INTEGER NOT NULL, ended INTEGER NOT NULL);"
    "CREATE INDEX queues_ended ON queues (queue) WHERE ended;"
    "CREATE TABLE advances (queue INTEGER NOT NULL, cursor INTEGER NOT NULL);"
    "CREATE VIEW advanced_queues AS SELECT queue, max(cursor) AS cursor, sum(row_count) AS row_count,"
    "  sum(bytes) AS bytes, max(lanes) AS lanes, max(ended) AS ended FROM"
    "  (SELECT * FROM queues UNION ALL SELECT queue, cursor, 0, 0, 0, 0 FROM advances) GROUP BY queue;"
    "CREATE TABLE backlog (queue INTEGER, lane INTEGER, position INTEGER, topic_hash INTEGER NOT NULL,"
    "  starts INTEGER NOT NULL, expires INTEGER, size INTEGER NOT NULL, urgency INTEGER NOT NULL,"
    "  unjudged INTEGER NOT NULL, PRIMARY KEY (queue, lane, position)) WITHOUT ROWID;"
    "CREATE INDEX backlog_urgency ON backlog (queue, lane, urgency, position) WHERE urgency <> 0;"
    "CREATE INDEX backlog_expiry ON backlog (queue, lane, expires, position) WHERE expires IS NOT NULL;"
    "CREATE INDEX backlog_start ON backlog (queue, lane, starts, position) WHERE starts <> 0;"
    "CREATE TABLE notes (kind TEXT NOT NULL, key TEXT NOT NULL, expires INTEGER NOT NULL, data BLOB NOT NULL,"
    "  UNIQUE (kind, key));"
    "CREATE INDEX notes_expiry ON notes (expires);"
    "CREATE TABLE claims (key TEXT PRIMARY KEY, expires INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE INDEX claims_expiry ON claims (expires);",

    "CREATE TABLE runs (queue INTEGER, first INTEGER, highest INTEGER NOT NULL, lowest INTEGER NOT NULL,"
    "  soonest INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (queue, first)) WITHOUT ROWID;"
    "CREATE INDEX runs_highest ON runs (queue, highest, first);"
    "CREATE INDEX runs_lowest ON runs (queue, lowest, first DESC);"
    "CREATE INDEX runs_soonest ON runs (queue, soonest, first);"
    "CREATE TABLE history (position INTEGER PRIMARY KEY, history INTEGER NOT NULL, time INTEGER NOT NULL,"
    "  size INTEGER NOT NULL, topic_hash INTEGER NOT NULL, id TEXT NOT NULL);"
    "CREATE TABLE history_ids (id TEXT, position INTEGER, PRIMARY KEY (id, position)) WITHOUT ROWID;"
    "CREATE TABLE history_topics (topic_hash INTEGER, position INTEGER, PRIMARY KEY (topic_hash, position))"
    "  WITHOUT ROWID;"
    "CREATE TABLE history_removed (position INTEGER PRIMARY KEY, topic_hash INTEGER NOT NULL);"
    "CREATE TABLE history_groups (turn INTEGER PRIMARY KEY, indexed_to INTEGER NOT NULL DEFAULT 0);"
    "INSERT INTO history_groups (turn) VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11),"
    "  (12), (13), (14), (15);"
    "CREATE TABLE spare_floor (floor INTEGER NOT NULL); INSERT INTO spare_floor VALUES (0);"
    "ALTER TABLE head ADD upgrading INTEGER NOT NULL DEFAULT 1;"
    "ALTER TABLE catalog ADD checksum INTEGER;"
    "ALTER TABLE journal ADD checksum INTEGER;"
    "ALTER TABLE journal ADD targets_checksum INTEGER;"
    "ALTER TABLE notes ADD checksum INTEGER;",
};

static const struct row_upgrade {
    const char *table;
    const char *size;
    const char *change;
} row_upgrades[] = {
    {"catalog", "length(value)", "checksum = checksum(version, kind, key, value)"},
    {"notes", "length(data)", "checksum = checksum(expires, kind, key, data)"},
    {"journal", "length(data) + coalesce(length(targets), 0)",
     "checksum = checksum(position, '', '', data), targets_checksum = checksum(position, '', '', targets)"},
};

static void compute_checksum(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct stored_value value = {.number = sqlite3_value_int64(arguments[0]),
                                 .kind = (const char *)sqlite3_value_text(arguments[1]),
                                 .key = (const char *)sqlite3_value_text(arguments[2]),
                                 .data = sqlite3_value_blob(arguments[3])};

    (void)count;
    value.size = (size_t)sqlite3_value_bytes(arguments[3]);
    sqlite3_result_int64(context, checksum_of(&value));
}

bool sqlite_define_checksum(sqlite3 *connection)
{
    return sqlite3_create_function(connection, "checksum", 4, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                                   compute_checksum, NULL, NULL) == SQLITE_OK;
}

bool sqlite_check_format(sqlite3 *connection, const char *path, struct error *error)
{
    int64_t application = 0;
    int64_t format = 0;

    if (!sqlite_read_number(connection, path, "PRAGMA application_id", &application, error) ||
        !sqlite_read_number(connection, path, "PRAGMA user_version", &format, error))
        return false;
    if (application != APPLICATION_ID || format < 1)
        return error_set(error, ERROR_INVALID, "%s is not a wsnd store; give --data another folder", path);
    return format <= (int64_t)COUNT_OF(migrations) ||
           error_set(error, ERROR_UNSUPPORTED,
                     "the store %s has format %" PRId64
                     ", from a newer wsnd; this one reads up to format %zu",
                     path, format, COUNT_OF(migrations));
}

/* Moves `last` to the end of the step that follows it, or leaves it at the table's end. */
static bool measure_step(sqlite3 *connection, const char *path, const struct row_upgrade *upgrade,
                         int64_t *last, struct error *error)
{
    char *sql = text_format("SELECT rowid, %s FROM %s WHERE rowid > %" PRId64 " ORDER BY rowid LIMIT %d",
                            upgrade->size, upgrade->table, *last, STEP_ROWS);
    sqlite3_stmt *rows = NULL;
    int result = sqlite3_prepare_v2(connection, sql, -1, &rows, NULL);

    for (int64_t bytes = 0; rows && bytes < STEP_BYTES && (result = sqlite3_step(rows)) == SQLITE_ROW;) {
        *last = sqlite3_column_int64(rows, 0);
        bytes += sqlite3_column_int64(rows, 1);
    }
    bool measured = result == SQLITE_ROW || result == SQLITE_DONE || sqlite_explain(connection, path, error);
    sqlite3_finalize(rows);
    free(sql);
    return measured;
}

static bool upgrade_table(sqlite3 *connection, const char *path, const struct row_upgrade *upgrade,
                          struct error *error)
{
    for (int64_t last = 0;;) {
        int64_t after = last;
        if (!measure_step(connection, path, upgrade, &last, error))
            return false;
        if (last <= after)
            return true;
        char *sql = text_format("UPDATE %s SET %s WHERE rowid > %" PRId64 " AND rowid <= %" PRId64
                                " AND checksum IS NULL",
                                upgrade->table, upgrade->change, after, last);
        bool changed = sqlite_execute(connection, path, sql, error);
        free(sql);
        if (!changed)
            return false;
    }
}

static bool upgrade_rows(sqlite3 *connection, const char *path, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(row_upgrades); i++)
        if (!upgrade_table(connection, path, &row_upgrades[i], error))
            return false;
    return sqlite_execute(connection, path, "UPDATE head SET upgrading = 0", error);
}

bool sqlite_migrate(sqlite3 *connection, const char *path, struct error *error)
{
    int64_t found = 0;
    int64_t upgrading = 0;
    bool migrated = sqlite_read_number(connection, path, "PRAGMA user_version", &found, error);

    for (size_t format = (size_t)found; migrated && format < COUNT_OF(migrations); format++) {
        char *step = text_format("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %zu; COMMIT",
                                 migrations[format], APPLICATION_ID, format + 1);
        migrated = sqlite_execute(connection, path, step, error);
        free(step);
    }
    if (!migrated || !sqlite_read_number(connection, path, "SELECT upgrading FROM head", &upgrading, error))
        return false;
    if (upgrading && found > 0)
        log_info("upgrading the store %s to format %zu", path, COUNT_OF(migrations));
    return !upgrading || upgrade_rows(connection, path, error);
}
