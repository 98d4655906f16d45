/* The data folder and the database file in it: the lock, creation, the checks before anything is written, and
 * the migrations. */
#include "store/sqlite/sqlite.h"

#include "base/buffer.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    APPLICATION_ID = 0x77736e64, /* "wsnd" */
    CHECKED_WHOLE = 16 << 20,    /* a larger file is only sampled, so that its size does not slow the start */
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
};

/* All that a start reads anyway, and both ends of the large tables. */
static const char sample[] = "SELECT count(value) FROM catalog; SELECT count(cursor) FROM queues;"
                             "SELECT count(cursor) FROM advances;"
                             "SELECT min(position) FROM journal; SELECT max(position) FROM journal;"
                             "SELECT min(position) FROM pins; SELECT max(position) FROM pins;"
                             "SELECT min(queue) FROM backlog; SELECT max(queue) FROM backlog;"
                             "SELECT min(topic) FROM currents; SELECT max(topic) FROM currents;"
                             "SELECT min(rowid) FROM notes; SELECT max(rowid) FROM notes;"
                             "SELECT min(key) FROM claims; SELECT max(key) FROM claims;";

/* Overwriting freed pages, which Debian makes the default, would write each message twice. */
static const char tuning[] =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
    "PRAGMA cache_size = -4096; PRAGMA temp_store = MEMORY;"
    "PRAGMA wal_autocheckpoint = 2048; PRAGMA journal_size_limit = 33554432;";

static bool execute(sqlite3 *connection, const char *path, const char *sql, struct error *error)
{
    return sqlite3_exec(connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
           sqlite_explain(connection, path, error);
}

static bool read_number(sqlite3 *connection, const char *path, const char *sql, int *number,
                        struct error *error)
{
    sqlite3_stmt *query = NULL;
    bool read = (sqlite3_prepare_v2(connection, sql, -1, &query, NULL) == SQLITE_OK &&
                 sqlite3_step(query) == SQLITE_ROW) ||
                sqlite_explain(connection, path, error);

    *number = read ? sqlite3_column_int(query, 0) : 0;
    sqlite3_finalize(query);
    return read;
}

/* Through a URI, so that no character of the path has a meaning. */
static bool open_file(const char *path, const char *options, sqlite3 **connection, struct error *error)
{
    struct buffer uri = {0};

    buffer_append_text(&uri, "file:");
    for (const char *byte = path; *byte; byte++)
        buffer_printf(&uri, "%%%02x", (unsigned char)*byte);
    buffer_printf(&uri, "?%s", options);
    int result = sqlite3_open_v2(uri.data, connection,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    buffer_fini(&uri);
    return result == SQLITE_OK || sqlite_explain(*connection, path, error);
}

static bool migrate(sqlite3 *connection, const char *path, struct error *error)
{
    int version = 0;
    bool migrated = read_number(connection, path, "PRAGMA user_version", &version, error);

    for (; migrated && version < (int)COUNT_OF(migrations); version++) {
        char *step = text_format("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                                 migrations[version], APPLICATION_ID, version + 1);
        migrated = execute(connection, path, step, error);
        if (migrated && version > 0)
            log_info("upgraded the store %s to format %d", path, version + 1);
        free(step);
    }
    return migrated;
}

bool sqlite_sync_folder_of(const char *path)
{
    char *copy = text_duplicate(path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = folder >= 0 && fsync(folder) == 0;

    if (folder >= 0)
        close(folder);
    free(copy);
    return synced;
}

/* Under another name until it is complete, so that an empty file is always a damaged one. */
static bool create(const char *path, struct error *error)
{
    char *draft = text_format("%s.new", path);
    sqlite3 *connection = NULL;
    int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool created = (file >= 0 && close(file) == 0) ||
                   error_set(error, ERROR_SYSTEM, "cannot create %s: %s", path, strerror(errno));

    created = created && open_file(draft, "", &connection, error) &&
              execute(connection, path, "PRAGMA page_size = 8192; PRAGMA journal_mode = MEMORY", error) &&
              migrate(connection, path, error);
    sqlite3_close(connection);
    if (created && (rename(draft, path) != 0 || !sqlite_sync_folder_of(path)))
        created = error_set(error, ERROR_SYSTEM, "cannot create %s: %s", path, strerror(errno));
    if (!created)
        unlink(draft);
    free(draft);
    return created;
}

static bool check_contents(sqlite3 *connection, const char *path, off_t size, struct error *error)
{
    int application = 0;
    int version = 0;
    int sound = 1;

    if (!read_number(connection, path, "PRAGMA application_id", &application, error) ||
        !read_number(connection, path, "PRAGMA user_version", &version, error))
        return false;
    if (application != APPLICATION_ID || version < 1)
        return error_set(error, ERROR_INVALID, "%s is not a wsnd store; give --data another folder", path);
    if (version > (int)COUNT_OF(migrations))
        return error_set(error, ERROR_UNSUPPORTED,
                         "the store %s has format %d, from a newer wsnd; this one reads up to format %zu",
                         path, version, COUNT_OF(migrations));
    if (size <= CHECKED_WHOLE &&
        !read_number(connection, path, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", &sound, error))
        return false;
    if (sound && !read_number(connection, path, "SELECT count(*) = 1 FROM head", &sound, error))
        return false;
    if (!sound)
        return error_set(error, ERROR_SYSTEM,
                         "the store %s is damaged (its integrity check fails); restore it from a backup",
                         path);
    return execute(connection, path, sample, error);
}

static bool create_or_check(const char *path, struct error *error)
{
    char *log_path = text_format("%s-wal", path);
    struct stat file;
    bool has_log = stat(log_path, &file) == 0 && file.st_size > 0;
    sqlite3 *connection = NULL;

    free(log_path);
    if (stat(path, &file) != 0) {
        if (errno != ENOENT)
            return error_set(error, ERROR_SYSTEM, "cannot use the store %s: %s", path, strerror(errno));
        if (!has_log)
            return create(path, error);
        file.st_size = 0;
    }
    if (file.st_size == 0)
        return error_set(error, ERROR_SYSTEM,
                         "the store %s is damaged (the file is empty or missing); restore it from a backup",
                         path);
    if (access(path, R_OK | W_OK) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot use the store %s: %s", path, strerror(errno));
    /* Even a reader creates a log, unless the file is declared immutable. */
    bool sound = open_file(path, has_log ? "mode=ro" : "mode=ro&immutable=1", &connection, error) &&
                 check_contents(connection, path, file.st_size, error);
    sqlite3_close(connection);
    return sound;
}

static bool make_folders(const char *folder)
{
    char *path = text_duplicate(folder);
    bool made = true;

    for (char *end = path + 1; made; end++) {
        char separator = *end;
        if (separator != '/' && separator != '\0')
            continue;
        *end = '\0';
        if (mkdir(path, 0700) == 0)
            (void)sqlite_sync_folder_of(path); /* the parent may be unreadable */
        else
            made = errno == EEXIST;
        *end = separator;
        if (separator == '\0')
            break;
    }
    free(path);
    return made;
}

static bool lock_folder(struct sqlite *sqlite, const char *folder, struct error *error)
{
    if (make_folders(folder))
        sqlite->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (sqlite->folder >= 0 && flock(sqlite->folder, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return error_set(error, ERROR_CONFLICT,
                         "the data folder %s is locked: it is in use by another wsnd; stop that one, or give"
                         " --data another folder",
                         folder);
    return error_set(error, ERROR_SYSTEM, "cannot use the data folder %s: %s", folder, strerror(errno));
}

static char *path_in(const char *folder)
{
    return text_format("%s/wsnd.db", folder);
}

bool sqlite_exists(const char *folder)
{
    char *path = folder ? path_in(folder) : NULL;
    bool exists = path && access(path, F_OK) == 0;

    free(path);
    return exists;
}

bool sqlite_connect(struct sqlite *sqlite, const char *folder, struct error *error)
{
    if (!folder)
        return error_set(error, ERROR_INVALID, "store.data is empty; name a folder for the store");
    sqlite->path = path_in(folder);
    return lock_folder(sqlite, folder, error) && create_or_check(sqlite->path, error) &&
           open_file(sqlite->path, "", &sqlite->connection, error) &&
           execute(sqlite->connection, sqlite->path, tuning, error) &&
           migrate(sqlite->connection, sqlite->path, error);
}
