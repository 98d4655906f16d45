/* The PostgreSQL engine's transactions: commits, and the removal of garbage. Each statement takes all its
 * rows at once, as arrays. */
#include "store/postgres/postgres.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    COLLECT_STEP = 2000,
    COLLECT_RUNS = 32,
    FOLD_COMMITS = 5000, /* more than fit between two folds */
    DOUBT_LIMIT = 60000, /* how long a publisher waits to learn the outcome of an interrupted commit */
    DOUBT_INTERVAL = 100,
    LOG_INTERVAL = 30000,
};

bool postgres_begin(struct engine *engine, bool durable, struct claim *claims, size_t claim_count,
                    uint64_t *head, struct error *error)
{
    struct postgres *postgres = postgres_of(engine);

    if (!postgres_lock(postgres, durable, claims, claim_count))
        return postgres_fail(postgres, error);
    *head = postgres->position;
    return true;
}

static void send_any(struct postgres *postgres, enum query query, const char *types, struct column *columns)
{
    if (columns[0].count > 0)
        postgres_send_columns(postgres, query, types, columns);
}

static void add_record(struct column *columns, const struct store_record *record)
{
    column_add_number(&columns[0], (int64_t)record->version);
    column_add_text(&columns[1], record->kind);
    column_add_text(&columns[2], record->key);
    column_add_text(&columns[3], record->value);
}

static void add_checksum(struct column *column, uint64_t position, const void *data, size_t size)
{
    column_add_number(
        column, checksum_of(&(struct stored_value){.number = (int64_t)position, .data = data, .size = size}));
}

/* Records are in the journal too, for the other nodes to follow. */
static void send_entries(struct postgres *postgres, const struct changes *changes)
{
    struct column catalog[5] = {0};
    struct column journal[7] = {0};

    for (size_t i = 0; i < changes->record_count; i++) {
        const struct store_record *record = &changes->records[i];
        int64_t checksum =
            checksum_of(&(struct stored_value){(int64_t)record->version, record->kind, record->key,
                                               record->value, record->value ? strlen(record->value) : 0});
        add_record(catalog, record);
        column_add_number(&catalog[4], checksum);
        add_record(journal, record);
        column_add_text(&journal[4], NULL);
        column_add_number(&journal[5], checksum);
        add_checksum(&journal[6], record->version, NULL, 0);
    }
    for (size_t i = 0; i < changes->message_count; i++) {
        const struct store_message *message = &changes->messages[i];
        struct store_blob targets = targets_encode(message);
        column_add_number(&journal[0], (int64_t)message->position);
        column_add_text(&journal[1], NULL);
        column_add_text(&journal[2], message->topic);
        column_add_bytes(&journal[3], message->size ? message->data : "", message->size);
        column_add_bytes(&journal[4], targets.data, targets.size);
        add_checksum(&journal[5], message->position, message->data, message->size);
        add_checksum(&journal[6], message->position, targets.data, targets.size);
        free(targets.data);
    }
    send_any(postgres, PG_PUT_RECORDS, "IBBBI", catalog);
    send_any(postgres, PG_PUT_JOURNAL, "IBBBBII", journal);
}

static void send_currents(struct postgres *postgres, const struct changes *changes)
{
    struct column added[2] = {0};
    struct column removed = {0};

    for (const struct current *each = changes->currents; each < changes->currents + changes->current_count;
         each++) {
        column_add_text(each->position ? &added[0] : &removed, each->topic);
        if (each->position)
            column_add_number(&added[1], (int64_t)each->position);
    }
    if (removed.count > 0) {
        postgres_send(postgres, PG_FOLD_CURRENTS, "i", INT64_MAX);
        postgres_send(postgres, PG_REMOVE_CURRENTS, "B", &removed);
    }
    if (added[0].count > 0)
        postgres_send(postgres, PG_ADD_CURRENTS, "iBI", postgres->position + 1, &added[0], &added[1]);
}

static void send_keyed(struct postgres *postgres, const struct changes *changes)
{
    struct column columns[5] = {0};

    for (size_t i = 0; i < changes->claim_count; i++) {
        column_add_text(&columns[0], changes->claims[i].key);
        column_add_number(&columns[1], changes->claims[i].expires);
    }
    send_any(postgres, PG_PUT_CLAIMS, "BI", columns);
    for (size_t i = 0; i < changes->note_count; i++) {
        const struct store_note *note = &changes->notes[i];
        column_add_text(&columns[0], note->kind);
        column_add_text(&columns[1], note->key);
        column_add_number(&columns[2], note->expires);
        column_add_bytes(&columns[3], note->data, note->size);
        column_add_number(&columns[4],
                          checksum_of(&(struct stored_value){note->expires, note->kind, note->key, note->data,
                                                             note->data ? note->size : 0}));
    }
    send_any(postgres, PG_PUT_NOTES, "BBIBI", columns);
}

static void add_numbers(struct column *columns, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        column_add_number(&columns[i], numbers[i]);
}

/* Returns the row classes that the rows are in. */
static unsigned add_inserts(struct column *columns, const struct queue_change *queue)
{
    unsigned row_classes = 0;

    for (size_t i = 0; i < queue->inserts.count; i++) {
        const struct store_row *row = &queue->inserts.rows[i];
        add_numbers(columns,
                    (int64_t[]){(int64_t)queue->queue, row_class_of(row), (int64_t)row->position,
                                (int64_t)row->topic_hash, row->starts, row->expires, row->size,
                                -row->priority, row->unjudged},
                    9);
        row_classes |= row_classes_of(row);
    }
    return row_classes;
}

static void send_runs(struct postgres *postgres, const struct run_list *list)
{
    struct column columns[6] = {0};

    for (size_t i = 0; i < list->count; i++) {
        const struct run *run = &list->runs[i];
        add_numbers(columns,
                    (int64_t[]){(int64_t)run->queue, (int64_t)run->first, run->highest_priority,
                                run->lowest_priority, run->soonest_expiry},
                    5);
        column_add_bytes(&columns[5], run->data.data, run->data.size);
    }
    send_any(postgres, PG_PUT_RUNS, "IIIIIB", columns);
}

/* Adds to `freed` the messages that may no longer be named. */
static void send_pins(struct postgres *postgres, const struct pin_list *list, struct column *freed)
{
    struct column changes[2] = {0};
    struct column lowered = {0};

    for (size_t i = 0; i < list->count; i++) {
        add_numbers(changes, (int64_t[]){(int64_t)list->pins[i].position, list->pins[i].change}, 2);
        if (list->pins[i].change < 0) {
            column_add_number(&lowered, (int64_t)list->pins[i].position);
            column_add_number(freed, (int64_t)list->pins[i].position);
        }
    }
    send_any(postgres, PG_CHANGE_PINS, "II", changes);
    send_any(postgres, PG_REMOVE_PINS, "I", &lowered);
}

static void send_backlog(struct postgres *postgres, const struct backlog_changes *changes)
{
    struct column removes[2] = {0};
    struct column queues[6] = {0};
    struct column inserts[9] = {0};
    struct column freed = {0};

    for (size_t q = 0; q < changes->queue_count; q++) {
        const struct queue_change *queue = &changes->queues[q];
        for (size_t i = 0; i < queue->remove_count; i++) {
            add_numbers(removes, (int64_t[]){(int64_t)queue->queue, (int64_t)queue->removes[i]}, 2);
            column_add_number(&freed, (int64_t)queue->removes[i]);
        }
        unsigned row_classes = add_inserts(inserts, queue);
        add_numbers(queues,
                    (int64_t[]){(int64_t)queue->queue, (int64_t)queue->cursor, queue->packed_rows,
                                queue->packed_bytes, row_classes, queue->ended},
                    6);
    }
    send_any(postgres, PG_REMOVE_ROWS, "II", removes);
    send_any(postgres, PG_PUT_QUEUES, "IIIIII", queues);
    send_any(postgres, PG_PUT_ROWS, "IIIIIIIII", inserts);
    send_runs(postgres, &changes->runs);
    send_pins(postgres, &changes->pins, &freed);
    send_any(postgres, PG_FREE_MESSAGES, "I", &freed);
}

/* The connection broke with a commit under way. Until the database can tell, nothing else may be written. */
static bool learn_outcome(struct postgres *postgres)
{
    int64_t deadline = clock_steady(postgres->engine.clock) + DOUBT_LIMIT;
    struct error cause = postgres->failure;
    uint64_t last_commit = 0;

    while (!postgres_join(postgres, &last_commit)) {
        if (!store_refuse_waiting(postgres->engine.store, &postgres->failure) ||
            clock_steady(postgres->engine.clock) > deadline) {
            postgres->engine.in_doubt = true;
            return error_set(&postgres->failure, ERROR_UNAVAILABLE, "the database went away during a commit");
        }
        (void)poll(NULL, 0, DOUBT_INTERVAL);
    }
    postgres->failure = cause;
    return last_commit == postgres->last_commit;
}

bool postgres_commit(struct engine *engine, const struct changes *changes, struct error *error)
{
    struct postgres *postgres = postgres_of(engine);
    bool awaited = changes->durable || changes->head != postgres->position;

    send_backlog(postgres, &changes->backlog);
    send_entries(postgres, changes);
    postgres_send_history(postgres, changes);
    send_currents(postgres, changes);
    send_keyed(postgres, changes);
    if (awaited)
        postgres_send(postgres, PG_SET_HEAD, "iii", changes->head, postgres->epoch, ++postgres->last_commit);
    if (changes->head != postgres->position && !postgres->alone)
        postgres_send(postgres, PG_WAKE, "i", (int64_t)WAKE_JOURNAL);
    postgres_send(postgres, PG_COMMIT, "");
    if (postgres_run(postgres)) {
        for (unsigned slot = 0; changes->backlog.floors && slot < STORE_SLOTS; slot++)
            if (changes->backlog.floors[slot] > postgres->floors[slot])
                postgres->floors[slot] = changes->backlog.floors[slot];
    } else if (postgres->connection || !awaited || !learn_outcome(postgres)) {
        return postgres_fail(postgres, error);
    }
    for (size_t i = 0; i < changes->record_count; i++)
        postgres_remember(postgres, &changes->records[i]);
    postgres->position = changes->head;
    return true;
}

void postgres_promote(struct engine *engine, const struct row_range *range)
{
    struct postgres *postgres = postgres_of(engine);

    if (!postgres_lock(postgres, false, NULL, 0))
        return;
    postgres_send(postgres, PG_PROMOTE, "iiii", range->queue, (int64_t)range->row_class, range->ready_at,
                  (int64_t)range->limit);
    postgres_send(postgres, PG_COMMIT, "");
    postgres_run(postgres);
}

/* Leaves its last statements queued. */
static bool collect_ended_queues(struct postgres *postgres)
{
    struct column freed = {0};
    struct run_list runs = {0};
    struct pin_list pins = {0};

    postgres_send(postgres, PG_REMOVE_ENDED_ROWS, "i", (int64_t)COLLECT_STEP);
    postgres_send(postgres, PG_REMOVE_ENDED_RUNS, "ii", (int64_t)COLLECT_STEP, (int64_t)COLLECT_RUNS);
    if (!postgres_run(postgres))
        return false;
    for (int row = 0; row < PQntuples(postgres->results[0]); row++)
        column_add_number(&freed, cell_number(postgres->results[0], row, 0));
    postgres_read_runs(postgres->results[1], &runs);
    for (size_t i = 0; i < runs.count; i++)
        pin_list_release_run(&pins, &runs.runs[i]);
    pin_list_merge(&pins);
    send_pins(postgres, &pins, &freed);
    run_list_fini(&runs);
    free(pins.pins);
    send_any(postgres, PG_FREE_MESSAGES, "I", &freed);
    postgres_send(postgres, PG_REMOVE_ENDED_QUEUES, "i", (int64_t)COLLECT_STEP);
    return true;
}

void postgres_fold_currents(struct postgres *postgres)
{
    postgres_send(postgres, PG_HAS_NEW_CURRENTS, "");
    if (!postgres_run(postgres) || !cell_number(postgres->results[0], 0, 0) ||
        !postgres_lock(postgres, false, NULL, 0))
        return;
    postgres_send(postgres, PG_FOLD_CURRENTS, "i", (int64_t)FOLD_COMMITS);
    postgres_send(postgres, PG_COMMIT, "");
    if (!postgres_run(postgres) && postgres->connection && log_gate_pass(&postgres->fold_gate, LOG_INTERVAL))
        log_warning("the journal cannot be trimmed until the current messages are recorded: %s",
                    postgres->failure.text);
}

bool postgres_collect(struct postgres *postgres)
{
    int64_t now = clock_wall(postgres->engine.clock);

    postgres_send(postgres, PG_GARBAGE, "i", now);
    if (!postgres_run(postgres))
        return false;
    bool trimmable = cell_number(postgres->results[0], 0, 0);
    bool expired = cell_number(postgres->results[0], 0, 1);
    bool ended = cell_number(postgres->results[0], 0, 2);
    if (!(trimmable || expired || ended) || !postgres_lock(postgres, false, NULL, 0) ||
        (ended && !collect_ended_queues(postgres)))
        return false;
    if (trimmable)
        postgres_send(postgres, PG_TRIM, "i", (int64_t)COLLECT_STEP);
    size_t expiry = postgres_send(postgres, PG_EXPIRE, "ii", now, (int64_t)COLLECT_STEP);
    postgres_send(postgres, PG_COMMIT, "");
    /* Under load something has always just expired, so only a full step calls for another at once. */
    return postgres_run(postgres) &&
           (trimmable || ended || strtol(PQcmdTuples(postgres->results[expiry]), NULL, 10) == COLLECT_STEP);
}
