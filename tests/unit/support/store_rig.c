#include "store_rig.h"

#include "base/memory.h"
#include "base/text.h"
#include "unit.h"

#include <ftw.h>
#include <inttypes.h>
#ifdef HAVE_LIBPQ
#include <libpq-fe.h>
#endif
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int64_t skewed_wall(const struct clock *clock)
{
    return clock_wall(&system_clock) + ((const struct rig *)clock)->skew;
}

static int64_t skewed_steady(const struct clock *clock)
{
    return clock_steady(&system_clock) + ((const struct rig *)clock)->skew;
}

static void unlock_changed(struct rig *rig)
{
    pthread_cond_broadcast(&rig->changed);
    pthread_mutex_unlock(&rig->lock);
}

static void on_record(void *context, const struct store_record *record)
{
    struct rig *rig = context;

    pthread_mutex_lock(&rig->lock);
    buffer_printf(&rig->events, "%s/%s=%s@%" PRIu64 " ", record->kind, record->key,
                  record->value ? record->value : "-", record->version);
    unlock_changed(rig);
}

static void on_message(void *context, const struct store_message *message, const struct slot_set *replay)
{
    struct rig *rig = context;

    pthread_mutex_lock(&rig->lock);
    buffer_printf(&rig->events, "%s%.*s@%" PRIu64, replay ? "~" : "",
                  message->size < 20 ? (int)message->size : 20, (const char *)message->data,
                  message->position);
    for (size_t i = 0; i < message->target_count; i++)
        buffer_printf(&rig->events, "%c%" PRIx64, i ? ',' : '>', message->targets[i]);
    buffer_append_byte(&rig->events, ' ');
    unlock_changed(rig);
}

static void on_caught_up(void *context, uint64_t position)
{
    struct rig *rig = context;

    pthread_mutex_lock(&rig->lock);
    rig->position = position;
    unlock_changed(rig);
}

static void on_acquired(void *context, const struct slot_set *slots, uint64_t generation,
                        const struct store_queue *queues, size_t count)
{
    struct rig *rig = context;

    pthread_mutex_lock(&rig->lock);
    for (size_t i = 0; i < COUNT_OF(slots->bits); i++)
        rig->slots.bits[i] |= slots->bits[i];
    rig->generation = generation;
    free(rig->queues);
    rig->queues = memory_copy(queues, count * sizeof *queues);
    rig->queue_count = count;
    unlock_changed(rig);
}

static void on_rematch(void *context, struct store_op *write)
{
    static const uint64_t target = 0xaa;

    (void)context;
    write->write.messages[0].targets = &target;
    write->write.messages[0].target_count = 1;
}

static void on_releasing(void *context, const struct slot_set *slots)
{
    struct rig *rig = context;
    struct call *call = memory_new(sizeof *call);

    call->op = (struct store_op){.kind = STORE_RELEASE, .release = *slots};
    pthread_mutex_lock(&rig->lock);
    for (size_t i = 0; i < COUNT_OF(slots->bits); i++)
        rig->slots.bits[i] &= ~slots->bits[i];
    rig->releases[rig->release_count++] = call;
    unlock_changed(rig);
    rig_submit(rig, call);
}

static void on_lost(void *context, const struct slot_set *slots)
{
    struct rig *rig = context;

    pthread_mutex_lock(&rig->lock);
    for (size_t i = 0; i < COUNT_OF(slots->bits); i++)
        rig->slots.bits[i] &= ~slots->bits[i];
    rig->losses++;
    unlock_changed(rig);
}

static void on_mail(void *context, uint64_t sender, const void *data, size_t size)
{
    struct rig *rig = context;

    pthread_mutex_lock(&rig->lock);
    buffer_printf(&rig->events, "%.*s<%" PRIu64 " ", (int)size, (const char *)data, sender);
    unlock_changed(rig);
}

struct rig *rig_new_sqlite(void)
{
    struct rig *rig = memory_new(sizeof *rig);
    const char *temporary = getenv("TMPDIR");

    rig->clock = (struct clock){skewed_wall, skewed_steady};
    rig->folder = text_format("%s/wsnd store?%%41#XXXXXX", temporary ? temporary : "/tmp");
    REQUIRE(mkdtemp(rig->folder));
    rig->settings = settings_new();
    free(rig->settings->store_data);
    rig->settings->store_data = text_format("%s/data", rig->folder);
    pthread_mutex_init(&rig->lock, NULL);
    pthread_cond_init(&rig->changed, NULL);
    return rig;
}

struct rig *rig_new_node(void)
{
    if (!getenv("WSND_TEST_STORE"))
        return NULL;
    struct rig *rig = rig_new_sqlite();
    rig->settings->store_url = text_duplicate(getenv("WSND_TEST_STORE"));
    return rig;
}

struct rig *rig_new(void)
{
    struct rig *rig = rig_new_node();

    if (rig)
        rig_ask_postgres("DROP SCHEMA IF EXISTS wsnd CASCADE");
    else
        rig = rig_new_sqlite();
    rig_restart(rig);
    return rig;
}

bool rig_open(struct rig *rig, struct error *error)
{
    const struct store_hooks hooks = {.context = rig,
                                      .record = on_record,
                                      .message = on_message,
                                      .caught_up = on_caught_up,
                                      .acquired = on_acquired,
                                      .rematch = on_rematch,
                                      .releasing = on_releasing,
                                      .lost = on_lost,
                                      .mail = on_mail};

    buffer_truncate(&rig->events, 0);
    rig->slots = (struct slot_set){0};
    rig->store = store_open(rig->settings, &rig->clock, &rig->metrics, error);
    return rig->store && store_start(rig->store, &hooks, error);
}

void rig_close(struct rig *rig)
{
    store_free(rig->store);
    rig->store = NULL;
    while (rig->release_count > 0)
        free(rig->releases[--rig->release_count]);
}

void rig_restart(struct rig *rig)
{
    struct error error = {0};

    rig_close(rig);
    bool opened = rig_open(rig, &error);
    CHECK_TEXT(error.text, "");
    REQUIRE(opened);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void rig_free(struct rig *rig)
{
    rig_close(rig);
    CU_ASSERT_EQUAL(nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    settings_free(rig->settings);
    buffer_fini(&rig->events);
    pthread_mutex_destroy(&rig->lock);
    pthread_cond_destroy(&rig->changed);
    free(rig->queues);
    free(rig->folder);
    free(rig);
}

char *rig_take_events(struct rig *rig)
{
    pthread_mutex_lock(&rig->lock);
    char *events = buffer_take(&rig->events);
    pthread_mutex_unlock(&rig->lock);
    return events;
}

void rig_check_events(struct rig *rig, const char *expected, const char *file, unsigned line)
{
    char *events = rig_take_events(rig);

    unit_check_text(events, expected, file, line);
    free(events);
}

static void on_done(struct store_op *op)
{
    struct call *call = CONTAINER_OF(op, struct call, op);
    struct rig *rig = call->rig;

    pthread_mutex_lock(&rig->lock);
    call->finished = true;
    pthread_cond_broadcast(&rig->changed);
    while (rig->held)
        pthread_cond_wait(&rig->changed, &rig->lock);
    pthread_mutex_unlock(&rig->lock);
}

void rig_submit(struct rig *rig, struct call *call)
{
    call->rig = rig;
    call->finished = false;
    call->op.done = on_done;
    store_submit(rig->store, &call->op);
}

enum error_code rig_wait(struct call *call)
{
    pthread_mutex_lock(&call->rig->lock);
    while (!call->finished)
        pthread_cond_wait(&call->rig->changed, &call->rig->lock);
    pthread_mutex_unlock(&call->rig->lock);
    return call->op.error.code;
}

enum error_code rig_run(struct rig *rig, struct store_op *op)
{
    struct call call = {.op = *op};

    rig_submit(rig, &call);
    rig_wait(&call);
    *op = call.op;
    return op->error.code;
}

void rig_hold(struct rig *rig, struct call *call)
{
    *call = (struct call){.op.kind = STORE_SYNC};
    pthread_mutex_lock(&rig->lock);
    rig->held = true;
    pthread_mutex_unlock(&rig->lock);
    rig_submit(rig, call);
    rig_wait(call);
}

void rig_release(struct call *call)
{
    pthread_mutex_lock(&call->rig->lock);
    call->rig->held = false;
    unlock_changed(call->rig);
}

struct store_op write_of(struct store_message *message, const char *text)
{
    message->data = text;
    message->size = strlen(text);
    return (struct store_op){.kind = STORE_WRITE, .write = {.messages = message, .message_count = 1}};
}

uint64_t rig_publish(struct rig *rig, const char *text, const char *topic)
{
    struct store_message message = {.topic = topic};
    struct store_op op = write_of(&message, text);

    rig_run(rig, &op);
    return message.position;
}

enum error_code rig_put(struct rig *rig, const char *key, const char *value, uint64_t version)
{
    struct store_record record = {"k", key, value, version};

    return rig_run(rig,
                   &(struct store_op){.kind = STORE_WRITE, .write = {.records = &record, .record_count = 1}});
}

void rig_progress(struct rig *rig, struct store_progress *progress, uint64_t floor)
{
    pthread_mutex_lock(&rig->lock);
    struct store_op op = {
        .kind = STORE_PROGRESS,
        .progress = {
            .generation = rig->generation, .queues = progress, .queue_count = !!progress, .floor = floor}};
    pthread_mutex_unlock(&rig->lock);
    CU_ASSERT_EQUAL(rig_run(rig, &op), ERROR_NONE);
}

bool rig_current_is(struct rig *rig, const char *topic, const char *text)
{
    struct store_op op = {.kind = STORE_CURRENT, .current.topic = topic};
    bool same = rig_run(rig, &op) == (text ? ERROR_NONE : ERROR_NOT_FOUND) &&
                text_equal(op.current.message.data, text);

    store_op_fini(&op);
    return same;
}

struct store_op scan_of(uint64_t queue, enum store_order order, size_t limit)
{
    return (struct store_op){
        .kind = STORE_SCAN, .scan = {.queue = queue, .order = order, .ready_at = TIME_NEVER, .limit = limit}};
}

static int keep_count(void *count, int columns, char **values, char **names)
{
    (void)columns;
    (void)names;
    *(int64_t *)count = strtoll(values[0], NULL, 10);
    return 0;
}

int64_t rig_ask_postgres(const char *sql)
{
    int64_t value = -1;
#ifdef HAVE_LIBPQ
    PGconn *connection = PQconnectdb(getenv("WSND_TEST_STORE"));
    PQclear(PQexec(connection, "SET search_path = wsnd; SET client_min_messages = error"));
    PGresult *result = PQexec(connection, sql);
    if (PQntuples(result) > 0)
        value = strtoll(PQgetvalue(result, 0, 0), NULL, 10);
    PQclear(result);
    PQfinish(connection);
#else
    (void)sql;
#endif
    return value;
}

static int64_t ask_sqlite(const struct rig *rig, const char *sql)
{
    char *path = text_format("%s/wsnd.db", rig->settings->store_data);
    sqlite3 *connection = NULL;
    int64_t value = -1;

    sqlite3_open_v2(path, &connection, SQLITE_OPEN_READONLY, NULL);
    sqlite3_exec(connection, sql, keep_count, &value, NULL);
    sqlite3_close(connection);
    free(path);
    return value;
}

int64_t rig_count(struct rig *rig, const char *table)
{
    char *sql = text_format("SELECT count(*) FROM %s", table);
    int64_t count = rig->settings->store_url ? rig_ask_postgres(sql) : ask_sqlite(rig, sql);

    free(sql);
    return count;
}

bool rig_await_count(struct rig *rig, const char *table, int64_t count)
{
    for (int i = 0; i < 600 && rig_count(rig, table) != count; i++)
        usleep(50000);
    return rig_count(rig, table) == count;
}
