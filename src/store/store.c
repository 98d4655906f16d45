/* The store's life and its thread, which takes the operations in batches. */
#include "store/internal.h"

#include "base/memory.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    BATCH_OPERATIONS = 4096,
    BATCH_BYTES = 8 << 20,
    LONGEST_SLEEP = 500,
};

static void free_blobs(struct store_blob **blobs, size_t count)
{
    for (size_t i = 0; *blobs && i < count; i++)
        free((*blobs)[i].data);
    free(*blobs);
    *blobs = NULL;
}

void store_op_fini(struct store_op *op)
{
    if (op->kind == STORE_SCAN) {
        free_blobs(&op->scan.messages, op->scan.count);
        free(op->scan.rows);
        op->scan.rows = NULL;
        op->scan.count = 0;
    } else if (op->kind == STORE_CURRENT) {
        free(op->current.message.data);
        op->current.message = (struct store_blob){0};
    } else if (op->kind == STORE_NOTES) {
        free_blobs(&op->notes.values, op->notes.count);
        for (size_t i = 0; i < op->notes.count; i++)
            free(op->notes.keys[i]);
        free((void *)op->notes.keys);
        op->notes.keys = NULL;
        op->notes.count = 0;
    }
}

void store_pass_record(struct store *store, const struct store_record *record)
{
    store->hooks.record(store->hooks.context, record);
}

void store_pass_message(struct store *store, const struct store_message *message,
                        const struct slot_set *replay)
{
    store->hooks.message(store->hooks.context, message, replay);
}

void store_pass_position(struct store *store, uint64_t position)
{
    store->hooks.caught_up(store->hooks.context, position);
}

void store_pass_acquired(struct store *store, const struct slot_set *slots, const struct store_queue *queues,
                         size_t count)
{
    store->generation++;
    for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
        if (slot_set_has(slots, slot))
            store->acquired_in[slot] = store->generation;
    store->hooks.acquired(store->hooks.context, slots, store->generation, queues, count);
}

static void take_progress(struct store *store, const struct store_op *op)
{
    struct slot_set slots = {0};

    for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
        if (store->acquired_in[slot] != 0 && store->acquired_in[slot] <= op->progress.generation)
            slot_set_add(&slots, slot);
    progress_add(&store->progress, op, &slots);
}

/* What must see the batch's writes runs here, after their commit. */
static void finish(struct store *store, struct store_op *op)
{
    struct engine *engine = store->engine;

    if (op->kind == STORE_CURRENT)
        engine->calls->current(engine, op);
    else if (op->kind == STORE_NOTES)
        engine->calls->notes(engine, op);
    else if (op->kind == STORE_BACKUP && engine->calls->backup(engine, op))
        return;
    op->done(op);
}

static void update_health(struct store *store)
{
    struct error trouble;

    trouble.code = ERROR_NONE;
    if (store->engine->calls->has_room(store->engine, &trouble) && store->failure.code != ERROR_NONE)
        error_set(&trouble, ERROR_UNAVAILABLE, "%s", store->failure.text);
    /* Only this thread writes it, so it may read it without the lock. */
    if (trouble.code == ERROR_NONE && store->trouble.code == ERROR_NONE)
        return;
    if (trouble.code == ERROR_NONE)
        log_info("the store takes messages again");
    else if (store->trouble.code == ERROR_NONE)
        log_warning("publishers are refused: %s", trouble.text);
    pthread_mutex_lock(&store->lock);
    store->trouble = trouble;
    pthread_mutex_unlock(&store->lock);
}

/* Performs the first operations of the list, which may be empty, and returns the rest. */
static struct store_op *run_batch(struct store *store, struct store_op *first)
{
    struct store_op *writes[BATCH_OPERATIONS];
    struct store_op *end = first;
    size_t write_count = 0;
    size_t bytes = 0;

    for (size_t count = 0; end && count < BATCH_OPERATIONS && bytes < BATCH_BYTES; count++, end = end->next) {
        if (end->kind == STORE_PROGRESS) {
            take_progress(store, end);
        } else if (end->kind == STORE_SCAN) {
            scan_run(store, end);
        } else if (end->kind == STORE_WRITE) {
            writes[write_count++] = end;
            for (size_t i = 0; i < end->write.message_count; i++)
                bytes += end->write.messages[i].size;
        }
    }
    commit_writes(store, writes, write_count);
    update_health(store);
    while (first != end) {
        struct store_op *op = first;
        first = op->next;
        finish(store, op);
    }
    return end;
}

/* Waits up to `timeout` for operations. False when there are none, and none will be taken any more. */
static bool take_waiting(struct store *store, int64_t timeout, struct store_op **ops)
{
    pthread_mutex_lock(&store->lock);
    if (!store->waiting && !store->stopping && timeout > 0) {
        struct pollfd source = {.fd = store->wake, .events = POLLIN};
        eventfd_t ignored;

        store->sleeping = true;
        pthread_mutex_unlock(&store->lock);
        if (poll(&source, 1, timeout < LONGEST_SLEEP ? (int)timeout : LONGEST_SLEEP) > 0)
            (void)eventfd_read(store->wake, &ignored);
        pthread_mutex_lock(&store->lock);
        store->sleeping = false;
    }
    *ops = store->waiting;
    store->waiting = NULL;
    store->waiting_end = &store->waiting;
    store->stopped = store->stopping && !*ops;
    bool going_on = !store->stopped;
    pthread_mutex_unlock(&store->lock);
    return going_on;
}

static void *run(void *argument)
{
    struct store *store = argument;
    struct store_op *ops = NULL;
    int64_t timeout = 0;

    while (ops || take_waiting(store, timeout, &ops)) {
        ops = run_batch(store, ops);
        timeout = store->engine->calls->maintain(store->engine);
    }
    store->retry_at = INT64_MIN;
    if (!progress_is_empty(&store->progress))
        commit_writes(store, NULL, 0);
    if (!progress_is_empty(&store->progress))
        log_warning("the last deliveries could not be recorded, and will be repeated: %s",
                    store->failure.text);
    store->engine->calls->stop(store->engine);
    return NULL;
}

static struct engine *open_engine(const struct settings *settings, const struct clock *clock,
                                  struct error *error)
{
    if (!settings->store_url)
        return sqlite_open(settings, clock, error);
    error_set(error, ERROR_UNSUPPORTED,
              "this wsnd was built without PostgreSQL; install libpq-dev and build it again");
    return NULL;
}

struct store *store_open(const struct settings *settings, const struct clock *clock, struct metrics *metrics,
                         struct error *error)
{
    struct engine *engine = open_engine(settings, clock, error);

    if (!engine)
        return NULL;
    struct store *store = memory_new(sizeof *store);
    engine->store = store;
    store->engine = engine;
    store->clock = clock;
    store->metrics = metrics;
    store->waiting_end = &store->waiting;
    store->retry_at = INT64_MIN;
    pthread_mutex_init(&store->lock, NULL);
    store->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (store->wake < 0) {
        error_set(error, ERROR_SYSTEM, "cannot open the store: %s", strerror(errno));
        store_free(store);
        return NULL;
    }
    return store;
}

bool store_start(struct store *store, const struct store_hooks *hooks, struct error *error)
{
    store->hooks = *hooks;
    if (!store->engine->calls->start(store->engine, error))
        return false;
    update_health(store);
    int failure = pthread_create(&store->thread, NULL, run, store);
    if (failure)
        return error_set(error, ERROR_SYSTEM, "cannot start the store's thread: %s", strerror(failure));
    pthread_setname_np(store->thread, "store");
    store->running = true;
    return true;
}

static void refuse(struct store_op *op)
{
    if (op->kind != STORE_PROGRESS)
        error_set(&op->error, ERROR_UNAVAILABLE, "the broker is stopping; try again");
    op->done(op);
}

void store_stop(struct store *store)
{
    struct store_op *ops = NULL;

    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    pthread_mutex_unlock(&store->lock);
    if (store->running) {
        store_wake(store);
        pthread_join(store->thread, NULL);
        store->running = false;
    }
    /* Only a store that never started has any left. */
    while (ops || take_waiting(store, 0, &ops)) {
        struct store_op *op = ops;
        if (op) {
            ops = op->next;
            refuse(op);
        }
    }
}

void store_free(struct store *store)
{
    if (!store)
        return;
    store_stop(store);
    store->engine->calls->free(store->engine);
    progress_clear(&store->progress);
    if (store->wake >= 0)
        close(store->wake);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

void store_wake(struct store *store)
{
    (void)eventfd_write(store->wake, 1);
}

void store_submit(struct store *store, struct store_op *op)
{
    op->error.code = ERROR_NONE;
    op->error.text[0] = '\0';
    op->next = NULL;
    pthread_mutex_lock(&store->lock);
    bool stopped = store->stopped;
    bool sleeping = store->sleeping;
    if (!stopped) {
        *store->waiting_end = op;
        store->waiting_end = &op->next;
        store->sleeping = false;
    }
    pthread_mutex_unlock(&store->lock);
    if (stopped)
        refuse(op);
    else if (sleeping)
        store_wake(store);
}

const char *store_identity(const struct store *store)
{
    return store->engine->identity;
}

bool store_is_shared(const struct store *store)
{
    return store->engine->shared;
}

bool store_leases_hold(const struct store *store)
{
    return !store->engine->shared;
}

bool store_is_healthy(struct store *store, struct error *error)
{
    pthread_mutex_lock(&store->lock);
    bool healthy = store->trouble.code == ERROR_NONE;
    if (!healthy && error)
        *error = store->trouble;
    pthread_mutex_unlock(&store->lock);
    return healthy;
}
