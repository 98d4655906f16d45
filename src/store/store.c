/* The store's life and its thread, which takes the operations in batches. */
#include "store/store_private.h"

#include "base/memory.h"
#include "base/text.h"
#include "store/tables.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

enum {
    BATCH_OPERATIONS = 4096,
    BATCH_BYTES = 8 << 20,
    BATCH_SCAN_TIME = 5,
    LONGEST_SLEEP = 500,
    MOST_WAITING_ROWS = 16 * STEP_COST,
    BUSY_WRITES = 4,
    PAUSE_PER_WRITE = 40000, /* nanoseconds */
    LONGEST_PAUSE = 1000000,
};

static const char stopping_cause[] = "the broker is stopping; try again";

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
    } else if (op->kind == STORE_HISTORY) {
        free_blobs(&op->history.messages, op->history.count);
        free(op->history.rows);
        op->history.rows = NULL;
        op->history.count = 0;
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
    } else if (op->kind == STORE_JOURNAL) {
        for (size_t i = 0; i < op->journal.count; i++) {
            free((void *)op->journal.messages[i].data);
            free((void *)op->journal.messages[i].targets);
        }
        free(op->journal.messages);
        op->journal.messages = NULL;
        op->journal.count = 0;
    }
}

static size_t inserts_in(const struct store_op *op)
{
    size_t rows = op->kind == STORE_PROGRESS ? op->progress.note_count * DATABASE_ROW_COST : 0;

    for (size_t i = 0; op->kind == STORE_PROGRESS && i < op->progress.queue_count; i++)
        rows += op->progress.queues[i].insert_count;
    return rows;
}

static size_t inserts_waiting(const struct progress *progress)
{
    return progress->insert_count + progress->note_count * DATABASE_ROW_COST;
}

static void take_progress(struct store *store, const struct store_op *op)
{
    struct slot_set slots = {0};

    for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
        if (store->acquired_in[slot] != 0 && store->acquired_in[slot] <= op->progress.generation)
            slot_set_add(&slots, slot);
    progress_add(&store->progress, op, &slots);
    store->unwritten_inserts = inserts_waiting(&store->progress);
    store->submitted_inserts -= inserts_in(op);
}

/* Neither the last commit nor the last try at progress has failed. */
static bool can_write(const struct store *store)
{
    return store->failure.code == ERROR_NONE && clock_steady(store->clock) >= store->retry_at;
}

static bool has_progress_to_write(const struct store *store)
{
    return !progress_is_empty(&store->progress) && can_write(store);
}

static bool flush_progress(struct store *store)
{
    store->retry_at = INT64_MIN;
    if (!progress_is_empty(&store->progress))
        commit_writes(store, NULL, 0);
    while (has_progress_to_write(store))
        commit_writes(store, NULL, 0);
    return progress_is_empty(&store->progress);
}

/* What must see the batch's writes runs here, after their commit. */
static void finish(struct store *store, struct store_op *op)
{
    struct engine *engine = store->engine;

    if (op->kind == STORE_CURRENT)
        engine->calls->current(engine, op);
    else if (op->kind == STORE_NOTES)
        engine->calls->notes(engine, op);
    else if (op->kind == STORE_JOURNAL)
        engine->calls->journal(engine, op);
    else if (op->kind == STORE_SEEK && op->error.code == ERROR_NONE)
        history_seek(store, op);
    else if (op->kind == STORE_RELEASE && engine->shared)
        engine->calls->release(engine, &op->release, flush_progress(store));
    else if (op->kind == STORE_SEND && engine->shared)
        engine->calls->send(engine, op);
    else if (op->kind == STORE_SEND)
        error_set(&op->error, ERROR_UNAVAILABLE, "there is no other node");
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

/* One look at the journal serves every STORE_SYNC of a batch, and every STORE_SEEK: a reader who starts after
 * a message that this node has yet to follow would get it as a live one. */
static void sync_batch(struct store *store, struct store_op *first)
{
    const struct store_op *synced = NULL;

    for (struct store_op *op = first; store->engine->shared && op; op = op->next) {
        if (op->kind != STORE_SYNC && op->kind != STORE_SEEK)
            continue;
        if (synced)
            op->error = synced->error;
        else
            store->engine->calls->sync(store->engine, &op->error);
        synced = op;
    }
}

static struct store_op *take_first(struct store_op **first)
{
    struct store_op *op = *first;

    *first = op->next;
    op->next = NULL;
    return op;
}

static void append(struct op_list *list, struct store_op *op)
{
    *(list->first ? &list->last->next : &list->first) = op;
    list->last = op;
}

/* Performs no more scans than make a short wait. A release waits, with all behind it, while the progress
 * before it is written step by step; it is returned once its turn has come. */
static struct store_op *run_queue_work(struct store *store)
{
    int64_t deadline = store->queue_work.first ? clock_steady(store->clock) + BATCH_SCAN_TIME : 0;

    while (store->queue_work.first) {
        if (store->queue_work.first->kind == STORE_RELEASE)
            return has_progress_to_write(store) ? NULL : take_first(&store->queue_work.first);
        struct store_op *op = take_first(&store->queue_work.first);
        bool is_scan = op->kind != STORE_PROGRESS;

        if (op->kind == STORE_AWAIT) {
            await_add(store, op);
            continue;
        }
        if (op->kind == STORE_SCAN)
            scan_run(store, op);
        else if (op->kind == STORE_HISTORY)
            history_read(store, op);
        else
            take_progress(store, op);
        op->done(op);
        /* What a scan brings is soon removed, so scans must not outrun the writing of removes. */
        if (is_scan && (clock_steady(store->clock) >= deadline ||
                        (store->progress.remove_count > MOST_WAITING_ROWS && has_progress_to_write(store))))
            break;
    }
    return NULL;
}

/* Performs the first operations of the list, which may be empty, and returns the rest. */
static struct store_op *run_batch(struct store *store, struct store_op *rest)
{
    struct store_op *writes[BATCH_OPERATIONS];
    struct op_list batch = {0};
    size_t write_count = 0;
    size_t bytes = 0;

    while (rest && write_count < BATCH_OPERATIONS && bytes < BATCH_BYTES) {
        struct store_op *op = take_first(&rest);
        bool of_queues = op->kind == STORE_PROGRESS || op->kind == STORE_SCAN || op->kind == STORE_HISTORY ||
                         op->kind == STORE_RELEASE || op->kind == STORE_AWAIT;

        append(of_queues ? &store->queue_work : &batch, op);
        if (op->kind != STORE_WRITE)
            continue;
        writes[write_count++] = op;
        for (size_t i = 0; i < op->write.message_count; i++)
            bytes += op->write.messages[i].size + op->write.messages[i].target_count * sizeof(uint64_t);
    }
    struct store_op *release = run_queue_work(store);

    store->write_count = write_count;
    commit_writes(store, writes, write_count);
    sync_batch(store, batch.first);
    await_serve(store, false);
    update_health(store);
    store->unwritten_inserts = inserts_waiting(&store->progress);
    store->failing = !can_write(store);
    if (release)
        finish(store, release);
    while (batch.first)
        finish(store, take_first(&batch.first));
    return rest;
}

/* Under the lock, which it releases meanwhile. True if store_wake() ended it. */
static bool sleep_for(struct store *store, long nanoseconds, int also_until_readable)
{
    struct pollfd sources[] = {{.fd = store->wake, .events = POLLIN},
                               {.fd = also_until_readable, .events = POLLIN}};
    eventfd_t ignored;

    store->sleeping = true;
    pthread_mutex_unlock(&store->lock);
    bool woken = ppoll(sources, COUNT_OF(sources), &(struct timespec){.tv_nsec = nanoseconds}, NULL) > 0 &&
                 sources[0].revents && eventfd_read(store->wake, &ignored) == 0;
    pthread_mutex_lock(&store->lock);
    store->sleeping = false;
    return woken;
}

/* Under the lock. A commit costs much the same for one write as for dozens. So after one that several
 * publishers shared, the next waits until as many have come back, for about as long as that should take.
 * PostgreSQL does better if the loops work while it commits, so it is never kept waiting. True if woken. */
static bool await_publishers(struct store *store)
{
    if (store->write_count < BUSY_WRITES || store->stopping || store->engine->shared)
        return false;
    long pause = (long)store->write_count * PAUSE_PER_WRITE;

    store->awaited_writes = store->write_count;
    bool woken = sleep_for(store, pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE, -1);
    store->awaited_writes = 0;
    return woken;
}

/* Waits up to `timeout` for operations. False when there are none, and none will be taken any more. */
static bool take_waiting(struct store *store, int64_t timeout, struct store_op **ops)
{
    pthread_mutex_lock(&store->lock);
    if (timeout > 0 && !await_publishers(store) && !store->waiting && !store->stopping)
        sleep_for(store, (long)(timeout < LONGEST_SLEEP ? timeout : LONGEST_SLEEP) * 1000000,
                  store->engine->descriptor);
    *ops = store->waiting;
    store->waiting = NULL;
    store->waiting_end = &store->waiting;
    store->stopped = store->stopping && !*ops && !store->queue_work.first;
    bool going_on = !store->stopped;
    pthread_mutex_unlock(&store->lock);
    return going_on;
}

static void *run(void *argument)
{
    struct store *store = argument;
    struct store_op *ops = NULL;
    int64_t timeout = 0;

    while (ops ||
           take_waiting(store, store->queue_work.first || has_progress_to_write(store) ? 0 : timeout, &ops)) {
        ops = run_batch(store, ops);
        int64_t retention = retention_maintain(store);
        timeout = store->engine->calls->maintain(store->engine);
        timeout = retention < timeout ? retention : timeout;
    }
    if (!flush_progress(store))
        log_warning("the last deliveries could not be recorded, and will be repeated: %s",
                    store->failure.text);
    await_serve(store, true);
    store->engine->calls->stop(store->engine);
    return NULL;
}

#ifdef HAVE_LIBPQ
bool store_has_postgres(struct error *error)
{
    (void)error;
    return true;
}
#else
bool store_has_postgres(struct error *error)
{
    return error_set(
        error, ERROR_UNSUPPORTED,
        "this wsnd was built without PostgreSQL; install libpq-dev, and configure it --with-postgresql");
}

struct engine *postgres_open(const struct settings *settings, const struct clock *clock,
                             struct metrics *metrics, struct error *error)
{
    (void)settings;
    (void)clock;
    (void)metrics;
    store_has_postgres(error);
    return NULL;
}

struct tables *postgres_open_tables(const struct settings *settings, struct error *error)
{
    (void)settings;
    store_has_postgres(error);
    return NULL;
}

bool postgres_import(const struct settings *settings, struct error *error)
{
    (void)settings;
    return store_has_postgres(error);
}
#endif

bool store_move(const struct settings *settings, struct error *error)
{
    if (!settings->store_url)
        return error_set(error, ERROR_INVALID, "name the database to move to, with --store postgresql://...");
    return postgres_import(settings, error);
}

static char *node_name(const struct settings *settings)
{
    const char *port = settings->server_listen ? strrchr(settings->server_listen, ':') : NULL;
    char host[HOST_NAME_MAX + 1] = "";

    (void)gethostname(host, sizeof host - 1);
    return text_format("%s%s", host, port ? port : "");
}

static json_t *lone_node(const char *name)
{
    return json_pack("{s:s, s:i, s:[{s:i, s:o?, s:b, s:i, s:i, s:{}}]}", "store", "sqlite", "unowned_slots",
                     0, "nodes", "id", 1, "name", json_string(name), "self", true, "slots", STORE_SLOTS,
                     "lag", 0, "report");
}

struct store *store_open(const struct settings *settings, const struct clock *clock, struct metrics *metrics,
                         struct error *error)
{
    struct engine *engine = settings->store_url ? postgres_open(settings, clock, metrics, error)
                                                : sqlite_open(settings, clock, error);

    if (!engine)
        return NULL;
    struct store *store = memory_new(sizeof *store);
    engine->store = store;
    store->engine = engine;
    store->clock = clock;
    store->metrics = metrics;
    store->waiting_end = &store->waiting;
    store->retry_at = INT64_MIN;
    store->damage.retention = settings->delivery_dead_letter_retention;
    store->node_name = node_name(settings);
    store->cluster = engine->shared ? json_object() : lone_node(store->node_name);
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
    damage_recall(store);
    update_health(store);
    int failure = pthread_create(&store->thread, NULL, run, store);
    if (failure)
        return error_set(error, ERROR_SYSTEM, "cannot start the store's thread: %s", strerror(failure));
    pthread_setname_np(store->thread, "store");
    store->running = true;
    return true;
}

static void refuse(struct store *store, struct store_op *op, const char *cause)
{
    store->submitted_inserts -= inserts_in(op);
    if (op->kind != STORE_PROGRESS)
        error_set(&op->error, ERROR_UNAVAILABLE, "%s", cause);
    op->done(op);
}

/* False once the store is stopping. */
static bool refuse_waiting(struct store *store, const char *cause)
{
    pthread_mutex_lock(&store->lock);
    struct store_op *ops = store->waiting;
    bool stopping = store->stopping;
    store->waiting = NULL;
    store->waiting_end = &store->waiting;
    pthread_mutex_unlock(&store->lock);
    while (ops) {
        struct store_op *op = ops;
        ops = op->next;
        refuse(store, op, cause);
    }
    return !stopping;
}

bool store_refuse_waiting(struct store *store, const struct error *cause)
{
    update_health(store);
    return refuse_waiting(store, cause->text) && !store->draining;
}

void store_drain(struct store *store)
{
    store->draining = true;
}

void store_stop(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    store->stopped |= !store->running;
    pthread_mutex_unlock(&store->lock);
    if (store->running) {
        store_wake(store);
        pthread_join(store->thread, NULL);
        store->running = false;
    }
    /* Only a store that never started has any left. */
    refuse_waiting(store, stopping_cause);
}

void store_free(struct store *store)
{
    if (!store)
        return;
    store_stop(store);
    store->engine->calls->free(store->engine);
    progress_clear(&store->progress);
    map_fini(&store->damage.met, NULL);
    map_fini(&store->damage.unwritable_runs, unwritable_runs_free);
    free(store->history_limits);
    free(store->node_name);
    json_decref(store->cluster);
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
    store->submitted_inserts += inserts_in(op);
    pthread_mutex_lock(&store->lock);
    bool stopped = store->stopped;
    store->awaited_writes -= op->kind == STORE_WRITE && store->awaited_writes > 0;
    bool can_wait = store->awaited_writes > 0 && (op->kind == STORE_WRITE || op->kind == STORE_PROGRESS);
    bool wakes = store->sleeping && !can_wait;
    if (!stopped) {
        *store->waiting_end = op;
        store->waiting_end = &op->next;
        store->sleeping &= !wakes;
    }
    pthread_mutex_unlock(&store->lock);
    if (stopped)
        refuse(store, op, stopping_cause);
    else if (wakes)
        store_wake(store);
}

const char *store_identity(const struct store *store)
{
    return store->engine->identity;
}

const char *store_node_name(const struct store *store)
{
    return store->node_name;
}

bool store_is_shared(const struct store *store)
{
    return store->engine->shared;
}

bool store_leases_hold(const struct store *store)
{
    return !store->engine->shared || clock_steady(store->clock) < store->engine->lease_end;
}

bool store_is_behind(const struct store *store)
{
    return !store->failing && store->submitted_inserts + store->unwritten_inserts > MOST_WAITING_ROWS;
}

bool store_is_healthy(struct store *store, struct error *error)
{
    pthread_mutex_lock(&store->lock);
    bool healthy = store->trouble.code == ERROR_NONE;
    if (!healthy && error)
        *error = store->trouble;
    pthread_mutex_unlock(&store->lock);
    return healthy && (store_leases_hold(store) ||
                       error_set(error, ERROR_UNAVAILABLE, "the database does not answer; try again"));
}
