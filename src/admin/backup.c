#include "admin/backup.h"

#include "admin/routes.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/api_arguments.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DRAFT_PREFIX ".backup-in-progress-"

enum {
    PIECE_SIZE = 4 * 1024 * 1024,
    IDLE_TIMEOUT = 5 * 60 * 1000 /* then a backup that nobody reads gives its disk space back */
};

struct backup {
    pthread_mutex_t lock;
    char id[RANDOM_ID_SIZE]; /* empty when there is none */
    int file;
    int64_t last_used;
    struct loop *loop; /* the timer's; NULL while that is stopped */
    struct timer timer;
};

struct piece {
    int file;
    int64_t offset;
    ssize_t size;
    int failure;
    char data[PIECE_SIZE];
};

/* Under the lock. */
static void discard(struct backup *backup)
{
    if (*backup->id)
        close(backup->file);
    *backup->id = '\0';
}

static void check_idleness(struct timer *timer)
{
    struct backup *backup = CONTAINER_OF(timer, struct backup, timer);

    pthread_mutex_lock(&backup->lock);
    int64_t left = backup->last_used + IDLE_TIMEOUT - clock_steady(loop_clock(backup->loop));
    if (left > 0) {
        timer_start(backup->loop, timer, left);
    } else {
        discard(backup);
        backup->loop = NULL;
    }
    pthread_mutex_unlock(&backup->lock);
}

static void remove_drafts(const char *path)
{
    DIR *folder = opendir(path);

    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (text_starts(entry->d_name, DRAFT_PREFIX))
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

struct backup *backup_new(const struct settings *settings)
{
    struct backup *backup = memory_new(sizeof *backup);

    pthread_mutex_init(&backup->lock, NULL);
    backup->timer.fire = check_idleness;
    if (!settings->store_url && settings->store_data)
        remove_drafts(settings->store_data);
    return backup;
}

void backup_free(struct backup *backup)
{
    if (backup->loop)
        timer_stop(backup->loop, &backup->timer);
    discard(backup);
    pthread_mutex_destroy(&backup->lock);
    free(backup);
}

/* The call's object is the backup's id, and its state the file's name. */
static bool offer(struct api_call *call, struct error *error)
{
    struct backup *backup = admin_of(call)->backup;
    int file = open(call->state, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        error_set(error, ERROR_SYSTEM, "cannot open the backup: %s", strerror(errno));
    unlink(call->state);
    if (file < 0)
        return false;
    json_t *json = json_pack("{ss sI}", "id", call->object, "size", (json_int_t)lseek(file, 0, SEEK_END));
    pthread_mutex_lock(&backup->lock);
    discard(backup);
    text_copy(backup->id, sizeof backup->id, call->object);
    backup->file = file;
    backup->last_used = clock_steady(call->wiring->clock);
    if (!backup->loop) {
        backup->loop = call->request->loop;
        timer_start(backup->loop, &backup->timer, IDLE_TIMEOUT);
    }
    pthread_mutex_unlock(&backup->lock);
    return api_reply_take(call, 201, json);
}

bool backup_create(struct api_call *call, struct error *error)
{
    if (broker_is_shared(call->broker))
        return error_set(error, ERROR_UNSUPPORTED, "the store is in PostgreSQL; back it up with pg_dump");
    call->object = memory_new(RANDOM_ID_SIZE);
    random_id(call->object);
    call->state = text_format("%s/" DRAFT_PREFIX "%s", call->wiring->settings->store_data, call->object);
    api_await(call, offer);
    broker_backup(call->broker, call->state, &call->wait.completion);
    return true;
}

/* Takes the lock, if it succeeds. */
static bool lock_named(struct api_call *call, struct error *error)
{
    struct backup *backup = admin_of(call)->backup;

    pthread_mutex_lock(&backup->lock);
    if (text_equal(backup->id, call->id))
        return true;
    pthread_mutex_unlock(&backup->lock);
    return error_set(error, ERROR_NOT_FOUND,
                     "no such backup; it ends when a newer one is made, or %d minutes after it was last read",
                     IDLE_TIMEOUT / 60000);
}

static void read_piece(struct api_call *call)
{
    struct piece *piece = call->state;

    piece->size = pread(piece->file, piece->data, PIECE_SIZE, piece->offset);
    piece->failure = errno;
    close(piece->file);
}

static bool answer_piece(struct api_call *call, struct error *error)
{
    const struct piece *piece = call->state;

    if (piece->size < 0)
        return error_set(error, ERROR_SYSTEM, "cannot read the backup: %s", strerror(piece->failure));
    return api_reply_bytes(call, "application/octet-stream", piece->data, (size_t)piece->size);
}

bool backup_read(struct api_call *call, struct error *error)
{
    struct backup *backup = admin_of(call)->backup;
    struct piece *piece = memory_new(sizeof *piece);

    call->state = piece;
    if (!api_argument_number(call->arguments, "offset", INT64_MAX - PIECE_SIZE, &piece->offset, error) ||
        !lock_named(call, error))
        return false;
    backup->last_used = clock_steady(call->wiring->clock);
    piece->file = fcntl(backup->file, F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&backup->lock);
    if (piece->file < 0)
        return error_set(error, ERROR_UNAVAILABLE, "cannot read the backup: %s", strerror(errno));
    api_offload(call, read_piece, answer_piece);
    return true;
}

bool backup_remove(struct api_call *call, struct error *error)
{
    if (!lock_named(call, error))
        return false;
    discard(admin_of(call)->backup);
    pthread_mutex_unlock(&admin_of(call)->backup->lock);
    return api_reply_nothing(call, error);
}
