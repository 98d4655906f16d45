/* Round trips: prepared statements in a pipeline, with binary values, under a deadline. */
#include "store/postgres/postgres.h"

#include "base/memory.h"
#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <endian.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    TYPE_BYTEA = 17,
    TYPE_BIGINT = 20,
    ARRAY_HEADER_WORDS = 5,
    SILENT_LEASES = 3, /* a database that is silent for so many leases is taken for gone */
};

static const struct {
    const char *name;
    const char *sql;
} queries[] = {
#define STATEMENT(name, sql) {#name, sql},
#include "store/postgres/statements.def"
#undef STATEMENT
};

struct parameters {
    const char *values[PARAMETER_LIMIT];
    int sizes[PARAMETER_LIMIT];
    uint64_t numbers[PARAMETER_LIMIT];
    char *arrays[PARAMETER_LIMIT]; /* owned */
    int count;
};

static void leave_room_for_header(struct column *column)
{
    static const uint32_t header[ARRAY_HEADER_WORDS];

    if (column->wire.size == 0)
        buffer_append(&column->wire, header, sizeof header);
}

void column_add_bytes(struct column *column, const void *data, size_t size)
{
    uint32_t length = htobe32(data ? (uint32_t)size : UINT32_MAX);

    leave_room_for_header(column);
    buffer_append(&column->wire, &length, sizeof length);
    if (data)
        buffer_append(&column->wire, data, size);
    column->count++;
}

void column_add_number(struct column *column, int64_t number)
{
    uint64_t wire = htobe64((uint64_t)number);

    column_add_bytes(column, &wire, sizeof wire);
}

void column_add_text(struct column *column, const char *text)
{
    column_add_bytes(column, text, text ? strlen(text) : 0);
}

static void add_value(struct parameters *parameters, const void *data, size_t size)
{
    assert(parameters->count < PARAMETER_LIMIT);
    parameters->values[parameters->count] = data;
    parameters->sizes[parameters->count++] = (int)size;
}

static void add_column(struct parameters *parameters, char type, struct column *column)
{
    /* One dimension, whether there may be NULLs, the element type, the length and the first index. */
    const uint32_t header[ARRAY_HEADER_WORDS] = {htobe32(1), htobe32(1),
                                                 htobe32(type == 'I' ? TYPE_BIGINT : TYPE_BYTEA),
                                                 htobe32(column->count), htobe32(1)};

    leave_room_for_header(column);
    memcpy(column->wire.data, header, sizeof header);
    add_value(parameters, column->wire.data, column->wire.size);
    parameters->arrays[parameters->count - 1] = buffer_take(&column->wire);
    column->count = 0;
}

/* A statement that cannot be queued leaves a broken connection or a result short, which the round trip sees.
 */
static size_t send_parameters(struct postgres *postgres, enum query query, struct parameters *parameters)
{
    static const int binary[PARAMETER_LIMIT] = {1, 1, 1, 1, 1, 1, 1, 1, 1};

    assert(postgres->sent < PIPELINE_LIMIT);
    if (postgres->connection &&
        !PQsendQueryPrepared(postgres->connection, queries[query].name, parameters->count, parameters->values,
                             parameters->sizes, binary, 1)) {
        postgres_note_failure(postgres, "lost the connection to the database",
                              PQerrorMessage(postgres->connection));
        postgres_disconnect(postgres);
    }
    for (int i = 0; i < parameters->count; i++)
        free(parameters->arrays[i]);
    return postgres->sent++;
}

size_t postgres_send(struct postgres *postgres, enum query query, const char *types, ...)
{
    struct parameters parameters = {0};
    va_list arguments;

    va_start(arguments, types);
    for (size_t i = 0; types[i]; i++) {
        if (types[i] == 'i') {
            parameters.numbers[i] = htobe64(va_arg(arguments, uint64_t));
            add_value(&parameters, &parameters.numbers[i], sizeof(uint64_t));
        } else if (types[i] == 't') {
            const char *text = va_arg(arguments, const char *);
            add_value(&parameters, text, text ? strlen(text) : 0);
        } else if (types[i] == 'b') {
            const void *data = va_arg(arguments, const void *);
            add_value(&parameters, data, va_arg(arguments, size_t));
        } else {
            add_column(&parameters, types[i], va_arg(arguments, struct column *));
        }
    }
    va_end(arguments);
    return send_parameters(postgres, query, &parameters);
}

size_t postgres_send_columns(struct postgres *postgres, enum query query, const char *types,
                             struct column *columns)
{
    struct parameters parameters = {0};

    for (size_t i = 0; types[i]; i++)
        add_column(&parameters, types[i], &columns[i]);
    return send_parameters(postgres, query, &parameters);
}

int64_t cell_number(const PGresult *result, int row, int column)
{
    uint64_t wire = 0;

    if (row < PQntuples(result) && PQgetlength(result, row, column) == sizeof wire)
        memcpy(&wire, PQgetvalue(result, row, column), sizeof wire);
    return (int64_t)be64toh(wire);
}

const char *cell_bytes(const PGresult *result, int row, int column, size_t *size)
{
    if (size)
        *size = (size_t)PQgetlength(result, row, column);
    return PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column);
}

struct stored_value cell_value(const PGresult *result, int row)
{
    struct stored_value value = {.number = cell_number(result, row, 0),
                                 .kind = cell_bytes(result, row, 1, NULL)};

    /* In place of a key, a message has its topic, which is not part of it. */
    value.key = value.kind ? cell_bytes(result, row, 2, NULL) : NULL;
    value.data = cell_bytes(result, row, 3, &value.size);
    return value;
}

/* libpq's messages run over several lines. */
bool postgres_note_failure(struct postgres *postgres, const char *what, const char *cause)
{
    struct buffer line = {0};

    for (const char *at = cause; *at; at++) {
        if (!isspace((unsigned char)*at))
            buffer_append_byte(&line, *at);
        else if (at[1] && !isspace((unsigned char)at[1]))
            buffer_append_byte(&line, ' ');
    }
    error_set(&postgres->failure, ERROR_UNAVAILABLE, "%s: %s", what, buffer_text(&line));
    buffer_fini(&line);
    return false;
}

bool postgres_fail(const struct postgres *postgres, struct error *error)
{
    return error_set(error, postgres->failure.code, "%s", postgres->failure.text);
}

static void clear_results(struct postgres *postgres)
{
    while (postgres->result_count > 0)
        PQclear(postgres->results[--postgres->result_count]);
}

void postgres_disconnect(struct postgres *postgres)
{
    clear_results(postgres);
    PQfinish(postgres->connection);
    postgres->connection = NULL;
    postgres->engine.descriptor = -1;
}

static bool lose_connection(struct postgres *postgres, const char *cause)
{
    postgres_note_failure(postgres, "lost the connection to the database", cause);
    postgres_disconnect(postgres);
    return false;
}

/* Until a result can be taken without blocking. */
static bool await_result(struct postgres *postgres, int timeout)
{
    PGconn *connection = postgres->connection;

    while (PQisBusy(connection)) {
        int unsent = PQflush(connection);
        if (unsent < 0)
            return lose_connection(postgres, PQerrorMessage(connection));
        struct pollfd source = {.fd = PQsocket(connection), .events = unsent ? POLLIN | POLLOUT : POLLIN};
        int ready = PQisBusy(connection) ? poll(&source, 1, timeout) : 1;
        if (ready == 0)
            return lose_connection(postgres, "it does not answer");
        if (!PQconsumeInput(connection))
            return lose_connection(postgres, PQerrorMessage(connection));
    }
    return PQstatus(connection) == CONNECTION_OK || lose_connection(postgres, PQerrorMessage(connection));
}

static void note_refusal(struct postgres *postgres, const PGresult *result)
{
    const char *cause = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

    postgres->lock_timed_out = text_equal(state, "55P03");
    postgres->met_damage = text_equal(state, "XX001") || text_equal(state, "XX002");
    if (postgres->met_damage)
        store_pass_damage(postgres->engine.store, NULL, 0, "a page of the database");
    postgres_note_failure(postgres, "the database refused a request",
                          cause ? cause : PQresultErrorMessage(result));
}

/* Up to the pipeline's end, or outside a pipeline the script's. What exceeds `results` is dropped. */
static bool gather(struct postgres *postgres, int timeout)
{
    bool pipelined = PQpipelineStatus(postgres->connection) != PQ_PIPELINE_OFF;
    bool accepted = true;

    clear_results(postgres);
    while (await_result(postgres, timeout)) {
        PGresult *result = PQgetResult(postgres->connection);
        if (!result && pipelined)
            continue;
        if (!result || PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            return accepted;
        }
        if (accepted && PQresultStatus(result) == PGRES_FATAL_ERROR) {
            note_refusal(postgres, result);
            accepted = false;
        }
        if (postgres->result_count < PIPELINE_LIMIT)
            postgres->results[postgres->result_count++] = result;
        else
            PQclear(result);
    }
    return false;
}

static bool exchange(struct postgres *postgres)
{
    postgres->sent = 0;
    if (!postgres->connection)
        return false;
    if (!PQpipelineSync(postgres->connection))
        return lose_connection(postgres, PQerrorMessage(postgres->connection));
    return gather(postgres, (int)(SILENT_LEASES * postgres->lease));
}

static void take_notifications(struct postgres *postgres)
{
    for (PGnotify *notice; (notice = PQnotifies(postgres->connection)); PQfreemem(notice)) {
        unsigned wakes = (unsigned)strtoul(notice->extra, NULL, 10);
        postgres->wakes |= notice->be_pid == PQbackendPID(postgres->connection) ? wakes & WAKE_MAIL : wakes;
    }
}

bool postgres_run(struct postgres *postgres)
{
    postgres->lock_timed_out = postgres->met_damage = false;
    bool accepted = exchange(postgres);
    if (!accepted && postgres->connection && PQtransactionStatus(postgres->connection) != PQTRANS_IDLE) {
        postgres_send(postgres, PG_ROLLBACK, "");
        if (!exchange(postgres))
            postgres_disconnect(postgres);
    }
    if (postgres->connection)
        take_notifications(postgres);
    else
        postgres_drop(postgres);
    return accepted;
}

void postgres_listen(struct postgres *postgres)
{
    if (PQconsumeInput(postgres->connection)) {
        take_notifications(postgres);
        return;
    }
    lose_connection(postgres, PQerrorMessage(postgres->connection));
    postgres_drop(postgres);
}

bool postgres_script(struct postgres *postgres, const char *sql)
{
    if (!PQsendQuery(postgres->connection, sql))
        return lose_connection(postgres, PQerrorMessage(postgres->connection));
    return gather(postgres, (int)(SILENT_LEASES * postgres->lease));
}

bool postgres_prepare(struct postgres *postgres)
{
    bool queued = PQenterPipelineMode(postgres->connection);

    for (size_t i = 0; queued && i < QUERY_COUNT; i++)
        queued = PQsendPrepare(postgres->connection, queries[i].name, queries[i].sql, 0, NULL);
    return queued ? exchange(postgres) : lose_connection(postgres, PQerrorMessage(postgres->connection));
}
