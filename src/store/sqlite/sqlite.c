/* The SQLite engine: its life, its upkeep, and the running of statements. */
#include "store/sqlite/sqlite.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

enum {
    COLLECT_INTERVAL = 500,
    ROOM_INTERVAL = 100,
    MEBIBYTE = 1 << 20,
    HEADROOM = MEBIBYTE / 2,
};

static const char disk_is_full[] = "the disk of the store is full; free some space";

static const char *const statement_texts[] = {
#define STATEMENT(name, sql) sql,
#include "store/sqlite/statements.def"
#undef STATEMENT
};

bool sqlite_explain(sqlite3 *connection, const char *path, struct error *error)
{
    int code = sqlite3_errcode(connection) & 0xff;
    int cause = sqlite3_system_errno(connection);
    const char *space = path ? " " : "";
    const char *name = path ? path : "";

    if (code == SQLITE_FULL)
        return error_set(error, ERROR_UNAVAILABLE, "%s", disk_is_full);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return error_set(error, ERROR_SYSTEM, "the store%s%s is damaged (%s); " DAMAGE_ADVICE, space, name,
                         sqlite3_errmsg(connection));
    bool has_cause = cause != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
    return error_set(error, ERROR_UNAVAILABLE, "cannot use the store%s%s: %s", space, name,
                     has_cause ? strerror(cause) : sqlite3_errmsg(connection));
}

bool sqlite_execute(sqlite3 *connection, const char *path, const char *sql, struct error *error)
{
    return sqlite3_exec(connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
           sqlite_explain(connection, path, error);
}

bool sqlite_read_number(sqlite3 *connection, const char *path, const char *sql, int64_t *number,
                        struct error *error)
{
    sqlite3_stmt *query = NULL;
    bool read = (sqlite3_prepare_v2(connection, sql, -1, &query, NULL) == SQLITE_OK &&
                 sqlite3_step(query) == SQLITE_ROW) ||
                sqlite_explain(connection, path, error);

    *number = read ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_finalize(query);
    return read;
}

static void note_failure(struct sqlite *sqlite, const sqlite3_stmt *query)
{
    int code = sqlite3_extended_errcode(sqlite->connection);

    sqlite_explain(sqlite->connection, NULL, &sqlite->failure);
    /* Unless a write failed, the whole commit is in the log, and a restart would find it there. */
    if (query == sqlite->statements[SQL_COMMIT] && (code & 0xff) == SQLITE_IOERR &&
        code != SQLITE_IOERR_WRITE)
        sqlite->engine.in_doubt = true;
    if ((code & 0xff) == SQLITE_CORRUPT) {
        sqlite->damaged = true;
        store_pass_damage(sqlite->engine.store, NULL, 0, DAMAGED_PAGE);
    }
}

sqlite3_stmt *sqlite_query(struct sqlite *sqlite, enum statement statement, const char *types, ...)
{
    sqlite3_stmt *query = sqlite->statements[statement];
    va_list arguments;

    va_start(arguments, types);
    for (int i = 0; types[i]; i++) {
        int result;
        if (types[i] == 'i') {
            result = sqlite3_bind_int64(query, i + 1, va_arg(arguments, int64_t));
        } else if (types[i] == 't') {
            result = sqlite3_bind_text(query, i + 1, va_arg(arguments, const char *), -1, SQLITE_STATIC);
        } else {
            const void *data = va_arg(arguments, const void *);
            result = sqlite3_bind_blob64(query, i + 1, data, va_arg(arguments, size_t), SQLITE_STATIC);
        }
        if (result != SQLITE_OK && sqlite->failure.code == ERROR_NONE)
            error_set(&sqlite->failure, ERROR_TOO_LARGE, "cannot store it: %s", sqlite3_errstr(result));
    }
    va_end(arguments);
    return query;
}

bool sqlite_next(struct sqlite *sqlite, sqlite3_stmt *query)
{
    int result = sqlite->failure.code == ERROR_NONE ? sqlite3_step(query) : SQLITE_DONE;

    if (result == SQLITE_ROW)
        return true;
    if (result != SQLITE_DONE)
        note_failure(sqlite, query);
    sqlite3_reset(query);
    return false;
}

int64_t sqlite_change(struct sqlite *sqlite, sqlite3_stmt *query)
{
    sqlite_next(sqlite, query);
    return sqlite->failure.code == ERROR_NONE ? sqlite3_changes64(sqlite->connection) : 0;
}

int64_t sqlite_number(struct sqlite *sqlite, sqlite3_stmt *query)
{
    if (!sqlite_next(sqlite, query))
        return 0;
    int64_t number = sqlite3_column_int64(query, 0);
    sqlite3_reset(query);
    return number;
}

bool sqlite_outcome(struct sqlite *sqlite, struct error *error)
{
    if (sqlite->failure.code == ERROR_NONE)
        return true;
    if (error)
        *error = sqlite->failure;
    sqlite->failure.code = ERROR_NONE;
    return false;
}

bool sqlite_take_damage(struct sqlite *sqlite)
{
    return sqlite->damaged && sqlite->failure.code == ERROR_SYSTEM && !sqlite_outcome(sqlite, NULL);
}

static bool allocate(struct sqlite *sqlite, sqlite3_int64 size)
{
    int chunk = FILE_PAGE_SIZE;

    sqlite3_file_control(sqlite->connection, NULL, SQLITE_FCNTL_CHUNK_SIZE, &chunk);
    return sqlite3_file_control(sqlite->connection, NULL, SQLITE_FCNTL_SIZE_HINT, &size) == SQLITE_OK;
}

/* A commit goes to the log, and only a checkpoint takes it to the file. One that found no room there would
 * keep the log from starting over, and then not even a removal could be written. Messages leave some room,
 * in the file or after it, for recording the deliveries that free them. */
void sqlite_allocate_pages(struct sqlite *sqlite, bool for_messages)
{
    int64_t size = sqlite_number(sqlite, sqlite_query(sqlite, SQL_PAGE_COUNT, "")) * FILE_PAGE_SIZE;

    if (sqlite->failure.code != ERROR_NONE || (for_messages && allocate(sqlite, size + HEADROOM)))
        return;
    bool leaves_room =
        !for_messages || sqlite_number(sqlite, sqlite_query(sqlite, SQL_FREE_BYTES, "")) >= HEADROOM;
    if (!leaves_room || !allocate(sqlite, size))
        error_set(&sqlite->failure, ERROR_UNAVAILABLE, "%s", disk_is_full);
}

/* The file never shrinks, so its free pages count as room. */
static int64_t measure_room(struct sqlite *sqlite)
{
    struct statvfs disk;

    if (fstatvfs(sqlite->folder, &disk) != 0 || disk.f_blocks == 0)
        return INT64_MAX;
    int64_t room = (int64_t)(disk.f_bavail * disk.f_frsize);
    if (room < sqlite->min_free_space) {
        room += sqlite_number(sqlite, sqlite_query(sqlite, SQL_FREE_BYTES, ""));
        sqlite_outcome(sqlite, NULL);
    }
    return room;
}

static bool has_room(struct engine *engine, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);
    int64_t now = clock_steady(engine->clock);

    /* Commits take their bytes off `room` in between. */
    if (sqlite->room < sqlite->min_free_space || now >= sqlite->room_measured_at + ROOM_INTERVAL) {
        sqlite->room = measure_room(sqlite);
        sqlite->room_measured_at = now;
    }
    return sqlite->room >= sqlite->min_free_space ||
           error_set(error, ERROR_UNAVAILABLE,
                     "the disk of the store is nearly full: %" PRId64
                     " MiB are left, and store.min_free_space"
                     " is %" PRId64 " MiB; free some space",
                     sqlite->room / MEBIBYTE, sqlite->min_free_space / MEBIBYTE);
}

static int64_t maintain(struct engine *engine)
{
    struct sqlite *sqlite = sqlite_of(engine);
    int64_t now = clock_steady(engine->clock);

    sqlite_finish_backup(sqlite, false);
    if (now >= sqlite->collect_at)
        sqlite->collect_at = sqlite_collect(sqlite) ? now : now + COLLECT_INTERVAL;
    return sqlite->collect_at - now;
}

static void stop(struct engine *engine)
{
    sqlite_finish_backup(sqlite_of(engine), true);
}

static void free_engine(struct engine *engine)
{
    struct sqlite *sqlite = sqlite_of(engine);

    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(sqlite->statements[i]);
    sqlite_disconnect(sqlite);
    free(sqlite->pins.pins);
    free(sqlite->removals);
    free(sqlite);
}

static const struct engine_calls calls = {
    .start = sqlite_start,
    .stop = stop,
    .free = free_engine,
    .maintain = maintain,
    .has_room = has_room,
    .begin = sqlite_begin,
    .record_version = sqlite_record_version,
    .runs_at = sqlite_runs_at,
    .commit = sqlite_commit,
    .runs = sqlite_runs,
    .row_classes = sqlite_row_classes,
    .rows = sqlite_rows,
    .promote = sqlite_promote,
    .messages = sqlite_messages,
    .history_rows = sqlite_history_rows,
    .history_position = sqlite_history_position,
    .current = sqlite_current,
    .notes = sqlite_notes,
    .journal = sqlite_journal,
    .backup = sqlite_backup,
};

static bool prepare(struct sqlite *sqlite, struct error *error)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        if (sqlite3_prepare_v3(sqlite->connection, statement_texts[i], -1, SQLITE_PREPARE_PERSISTENT,
                               &sqlite->statements[i], NULL) != SQLITE_OK)
            return sqlite_explain(sqlite->connection, sqlite->path, error);
    return true;
}

static bool read_head(struct sqlite *sqlite, struct error *error)
{
    sqlite3_stmt *query = sqlite_query(sqlite, SQL_HEAD, "");

    while (sqlite_next(sqlite, query)) {
        sqlite3_snprintf(STORE_IDENTITY_SIZE, sqlite->engine.identity, "%s", sqlite3_column_text(query, 0));
        sqlite->head.position = (uint64_t)sqlite3_column_int64(query, 1);
        sqlite->head.floor = (uint64_t)sqlite3_column_int64(query, 2);
        sqlite->head.trimmed = (uint64_t)sqlite3_column_int64(query, 3);
    }
    return sqlite_outcome(sqlite, error);
}

struct engine *sqlite_open(const struct settings *settings, const struct clock *clock, struct error *error)
{
    struct sqlite *sqlite = memory_new(sizeof *sqlite);

    sqlite->engine = (struct engine){.calls = &calls, .clock = clock, .descriptor = -1};
    sqlite->folder = -1;
    sqlite->min_free_space = settings->store_min_free_space;
    sqlite->room = -1;
    sqlite->syncing = true;
    if (sqlite_connect(sqlite, settings->store_data, error) && prepare(sqlite, error) &&
        read_head(sqlite, error))
        return &sqlite->engine;
    free_engine(&sqlite->engine);
    return NULL;
}
