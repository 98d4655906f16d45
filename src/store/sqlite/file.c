/* The data folder and the database file in it: the lock, creation, and the checks before anything is written.
 */
#include "store/sqlite/sqlite.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

#include <endian.h>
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
    CHECKED_WHOLE = 16 << 20, /* a larger file is only sampled, so that its size does not slow the start */

    /* From SQLite's file format. */
    PAGE_SIZE_OFFSET = 16,
    PAGE_COUNT_OFFSET = 28,
    APPLICATION_ID_OFFSET = 68,
    LOG_HEADER_SIZE = 32,
    FRAME_HEADER_SIZE = 24,
};

/* All that a start reads anyway, and the ends of the large tables: of the journal, the one that is written.
 */
static const char sample[] = "SELECT count(value) FROM catalog; SELECT count(cursor) FROM queues;"
                             "SELECT count(cursor) FROM advances;"
                             "SELECT max(position) FROM journal;"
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

/* Before SQLite's first use. Its statistics take a lock for each allocation. */
__attribute__((constructor)) static void configure_library(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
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
    return (result == SQLITE_OK && sqlite_define_checksum(*connection)) ||
           sqlite_explain(*connection, path, error);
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

/* A store has another name until it is complete, so that an empty file is always a damaged one. */
static bool open_draft(struct sqlite *sqlite, struct error *error)
{
    char *draft = text_format("%s.new", sqlite->path);
    int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool opened = (file >= 0 && close(file) == 0) ||
                  error_set(error, ERROR_SYSTEM, "cannot create %s: %s", sqlite->path, strerror(errno));

    opened = opened && open_file(draft, "", &sqlite->connection, error) &&
             sqlite_execute(sqlite->connection, sqlite->path,
                            "PRAGMA page_size = 8192; PRAGMA journal_mode = MEMORY", error) &&
             sqlite_migrate(sqlite->connection, sqlite->path, error);
    free(draft);
    return opened || sqlite_close_draft(sqlite, false, error);
}

bool sqlite_close_draft(struct sqlite *sqlite, bool complete, struct error *error)
{
    char *draft = text_format("%s.new", sqlite->path);

    sqlite3_close(sqlite->connection);
    sqlite->connection = NULL;
    if (complete && (rename(draft, sqlite->path) != 0 || !sqlite_sync_folder_of(sqlite->path)))
        complete = error_set(error, ERROR_SYSTEM, "cannot create %s: %s", sqlite->path, strerror(errno));
    if (!complete)
        unlink(draft);
    free(draft);
    return complete;
}

/* The broker can go around damaged pages of the journal, and of no other table. */
static bool check_contents(struct sqlite *sqlite, sqlite3 *connection, off_t size, struct error *error)
{
    const char *path = sqlite->path;
    int64_t sound = 1;

    if (!sqlite_check_format(connection, path, error) || !sqlite_execute(connection, path, sample, error))
        return false;
    if (size <= CHECKED_WHOLE)
        sqlite_read_number(connection, path, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", &sound,
                           NULL);
    sqlite->damaged = !sound;
    if (!sound &&
        !sqlite_read_number(connection, path,
                            "SELECT min(quick_check = 'ok') FROM sqlite_schema, pragma_quick_check(name)"
                            " WHERE type = 'table' AND name <> 'journal'",
                            &sound, error))
        return false;
    if (sound && !sqlite_read_number(connection, path, "SELECT count(*) = 1 FROM head", &sound, error))
        return false;
    return sound || error_set(error, ERROR_SYSTEM,
                              "the store %s is damaged (its integrity check fails); " DAMAGE_ADVICE, path);
}

/* A number in one of SQLite's headers; 0 beyond the end of the file. */
static uint32_t number_at(int file, off_t offset)
{
    uint32_t number = 0;

    return pread(file, &number, sizeof number, offset) == sizeof number ? be32toh(number) : 0;
}

static bool log_has_page(const char *path, uint32_t page, off_t page_size)
{
    char *log_path = text_format("%s-wal", path);
    int log = open(log_path, O_RDONLY | O_CLOEXEC);
    uint32_t found = 0;

    for (off_t frame = LOG_HEADER_SIZE; log >= 0 && (found = number_at(log, frame)) != 0 && found != page;)
        frame += FRAME_HEADER_SIZE + page_size;
    if (log >= 0)
        close(log);
    free(log_path);
    return found == page;
}

/* SQLite itself reads the missing end of a page as zeros. After a crash in the middle of a checkpoint the
 * file may rightly be short, and the log then has its last page. */
static int64_t count_missing_bytes(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return 0;
    bool is_store = number_at(file, APPLICATION_ID_OFFSET) == APPLICATION_ID;
    off_t page_size = number_at(file, PAGE_SIZE_OFFSET) >> 16;
    uint32_t pages = number_at(file, PAGE_COUNT_OFFSET);
    off_t missing = pages * page_size - lseek(file, 0, SEEK_END);
    close(file);
    return is_store && missing > 0 && !log_has_page(path, pages, page_size) ? missing : 0;
}

static bool has_log(const char *path)
{
    char *log_path = text_format("%s-wal", path);
    struct stat file;
    bool found = stat(log_path, &file) == 0 && file.st_size > 0;

    free(log_path);
    return found;
}

/* Even a reader creates a log, unless the file is declared immutable. */
static bool open_to_read(const char *path, sqlite3 **connection, struct error *error)
{
    return open_file(path, has_log(path) ? "mode=ro" : "mode=ro&immutable=1", connection, error);
}

static bool create_or_check(struct sqlite *sqlite, struct error *error)
{
    const char *path = sqlite->path;
    struct stat file;
    sqlite3 *connection = NULL;

    if (stat(path, &file) != 0) {
        if (errno != ENOENT)
            return error_set(error, ERROR_SYSTEM, "cannot use the store %s: %s", path, strerror(errno));
        if (!has_log(path))
            return open_draft(sqlite, error) && sqlite_close_draft(sqlite, true, error);
        file.st_size = 0;
    }
    if (file.st_size == 0)
        return error_set(error, ERROR_SYSTEM,
                         "the store %s is damaged (the file is empty or missing); restore it from a backup",
                         path);
    if (access(path, R_OK | W_OK) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot use the store %s: %s", path, strerror(errno));
    int64_t missing = count_missing_bytes(path);
    if (missing > 0)
        return error_set(error, ERROR_SYSTEM,
                         "the store %s is damaged (the file is cut short by %jd bytes); " DAMAGE_ADVICE, path,
                         (intmax_t)missing);
    bool sound =
        open_to_read(path, &connection, error) && check_contents(sqlite, connection, file.st_size, error);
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
    return lock_folder(sqlite, folder, error) && create_or_check(sqlite, error) &&
           open_file(sqlite->path, "", &sqlite->connection, error) &&
           sqlite_execute(sqlite->connection, sqlite->path, tuning, error) &&
           sqlite_migrate(sqlite->connection, sqlite->path, error);
}

bool sqlite_connect_to_read(struct sqlite *sqlite, const char *folder, int64_t *missing_bytes,
                            struct error *error)
{
    if (!sqlite_exists(folder))
        return error_set(error, ERROR_NOT_FOUND, "there is no store in %s; name its folder with --data",
                         folder);
    sqlite->path = path_in(folder);
    if (!lock_folder(sqlite, folder, error))
        return false;
    *missing_bytes = count_missing_bytes(sqlite->path);
    /* With that pragma, SQLite reads what is left of a file that is cut short. */
    return open_to_read(sqlite->path, &sqlite->connection, error) &&
           sqlite_execute(sqlite->connection, sqlite->path, "PRAGMA writable_schema = ON", error) &&
           sqlite_check_format(sqlite->connection, sqlite->path, error);
}

bool sqlite_open_draft(struct sqlite *sqlite, const char *folder, struct error *error)
{
    sqlite->path = path_in(folder);
    if (sqlite_exists(folder) || has_log(sqlite->path))
        return error_set(error, ERROR_CONFLICT, "%s holds a store already; name a new folder", folder);
    return lock_folder(sqlite, folder, error) && open_draft(sqlite, error);
}

void sqlite_disconnect(struct sqlite *sqlite)
{
    sqlite3_close(sqlite->connection);
    if (sqlite->folder >= 0)
        close(sqlite->folder);
    free(sqlite->path);
}
