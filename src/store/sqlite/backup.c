/* A backup: a thread with a connection of its own copies one snapshot, while the store goes on writing. */
#include "store/sqlite/sqlite.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PAGES_PER_STEP = 512
};

struct backup {
    struct store *store;
    struct store_op *op;
    char *source;
    char *draft; /* gets the asked name once it is whole */
    pthread_t thread;
    atomic_bool cancelled;
    atomic_bool finished;
};

static bool fail(struct store_op *op, enum error_code code, const char *cause)
{
    return error_set(&op->error, code, "cannot write the backup %s: %s", op->backup_file, cause);
}

static int copy_pages(struct backup *backup, sqlite3 *source, sqlite3 *target)
{
    /* Without the open transaction, each commit of the store would start the copy again. */
    int result = sqlite3_exec(source, "BEGIN; SELECT position FROM head", NULL, NULL, NULL);

    if (result == SQLITE_OK)
        result = sqlite3_exec(target, "PRAGMA journal_mode = OFF", NULL, NULL, NULL);
    if (result != SQLITE_OK)
        return result;
    sqlite3_backup *copy = sqlite3_backup_init(target, "main", source, "main");
    if (!copy)
        return sqlite3_errcode(target);
    while (result == SQLITE_OK)
        result = backup->cancelled ? SQLITE_INTERRUPT : sqlite3_backup_step(copy, PAGES_PER_STEP);
    int ending = sqlite3_backup_finish(copy);
    return result == SQLITE_DONE ? ending : result;
}

/* Not every file system has the rename that refuses to replace. */
static bool publish(const char *draft, const char *file)
{
    return (renameat2(AT_FDCWD, draft, AT_FDCWD, file, RENAME_NOREPLACE) == 0 || link(draft, file) == 0) &&
           sqlite_sync_folder_of(file);
}

static void *run(void *argument)
{
    struct backup *backup = argument;
    sqlite3 *source = NULL;
    sqlite3 *target = NULL;
    int result = sqlite3_open_v2(backup->source, &source, SQLITE_OPEN_READONLY, NULL);

    if (result == SQLITE_OK)
        result = sqlite3_open_v2(backup->draft, &target, SQLITE_OPEN_READWRITE, NULL);
    if (result == SQLITE_OK)
        result = copy_pages(backup, source, target);
    sqlite3_close(source);
    sqlite3_close(target);
    if (result != SQLITE_OK)
        fail(backup->op, ERROR_UNAVAILABLE,
             result == SQLITE_INTERRUPT ? "the broker is stopping" : sqlite3_errstr(result));
    else if (!publish(backup->draft, backup->op->backup_file))
        fail(backup->op, ERROR_SYSTEM, strerror(errno));
    unlink(backup->draft);
    backup->finished = true;
    store_wake(backup->store);
    return NULL;
}

static void backup_free(struct backup *backup)
{
    free(backup->source);
    free(backup->draft);
    free(backup);
}

bool sqlite_backup(struct engine *engine, struct store_op *op)
{
    struct sqlite *sqlite = sqlite_of(engine);

    if (sqlite->backup)
        return fail(op, ERROR_CONFLICT, "another backup is running");
    if (access(op->backup_file, F_OK) == 0)
        return fail(op, ERROR_CONFLICT, "it exists already; choose a new name");
    struct backup *backup = memory_new(sizeof *backup);
    backup->store = engine->store;
    backup->op = op;
    backup->source = text_duplicate(sqlite3_db_filename(sqlite->connection, "main"));
    backup->draft = text_format("%s%s.XXXXXX", op->backup_file[0] == '/' ? "" : "./", op->backup_file);
    int file = mkostemp(backup->draft, O_CLOEXEC);
    int failure = file < 0 || close(file) != 0 ? errno : pthread_create(&backup->thread, NULL, run, backup);
    if (failure) {
        if (file >= 0)
            unlink(backup->draft);
        backup_free(backup);
        return fail(op, ERROR_INVALID, strerror(failure));
    }
    sqlite->backup = backup;
    return true;
}

void sqlite_finish_backup(struct sqlite *sqlite, bool cancel)
{
    struct backup *backup = sqlite->backup;

    if (!backup || (!cancel && !backup->finished))
        return;
    backup->cancelled = true;
    pthread_join(backup->thread, NULL);
    sqlite->backup = NULL;
    backup->op->done(backup->op);
    backup_free(backup);
}
