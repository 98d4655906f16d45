/* A PostgreSQL store's tables, for a check and a salvage.
 *
 * They are read from one snapshot, a row at a time, and in the order of their pages, so no index is needed. A
 * query that meets damage ends there; the next begins after that row, or failing that after that page. */
#include "store/tables.h"

#include "base/memory.h"
#include "base/text.h"
#include "store/postgres/postgres.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_ROWS = 2000,
    BATCH_BYTES = 4 << 20
};

static const struct layout {
    const char *name; /* NULL if there is no such table */
    const char *columns;
    const char *format_1_columns; /* where they differ; empty if it had no such table */
    enum query insert;
} layouts[TABLE_COUNT] = {
    [TABLE_CATALOG] = {"catalog", "version, kind, key, data, checksum", "version, kind, key, data, NULL",
                       PG_PUT_RECORDS},
    [TABLE_NOTES] = {"notes", "kind, key, expires, data, checksum", "kind, key, expires, data, NULL",
                     PG_PUT_NOTES},
    [TABLE_CLAIMS] = {"claims", "digest, expires", NULL, PG_COPY_CLAIMS},
    [TABLE_JOURNAL] = {"journal", "position, kind, key, data, targets, checksum, targets_checksum",
                       "position, kind, key, data, targets, NULL, NULL", PG_PUT_JOURNAL},
    [TABLE_CURRENTS] = {"currents", "digest, position", NULL, PG_COPY_CURRENTS},
    [TABLE_NEW_CURRENTS] = {"new_currents", "sha256(unnest(topics)), unnest(positions)", "",
                            PG_COPY_CURRENTS},
    [TABLE_HISTORY] = {"history", "position, history, time, size, topic_hash, id", "", PG_COPY_HISTORY},
    [TABLE_QUEUES] = {"queues", "queue, cursor, row_count, bytes, lanes, ended::int::int8", NULL,
                      PG_PUT_QUEUES},
    [TABLE_RUNS] = {"runs", "queue, first, highest, lowest, soonest, data", "", PG_PUT_RUNS},
    [TABLE_BACKLOG] = {"backlog",
                       "queue, lane, position, topic_hash, starts, expires, size, urgency, unjudged", NULL,
                       PG_PUT_ROWS},
    [TABLE_PINS] = {"pins", "position, count", "", PG_CHANGE_PINS},
};

struct postgres_tables {
    struct tables tables;
    struct settings settings;
    struct metrics unused;
    struct postgres source; /* only its connection, with nothing prepared */
    size_t format;

    struct postgres *target;
    enum table batched;
    struct column batch[TABLE_COLUMNS];
    size_t batch_bytes;
};

/* A row's ctid. */
struct place {
    uint32_t page;
    uint16_t item;
};

enum outcome {
    READ,
    DAMAGED,
    FAILED
};

static struct place place_at(const PGresult *result)
{
    const char *wire = PQgetvalue(result, 0, PQnfields(result) - 1);
    struct place place;

    memcpy(&place.page, wire, sizeof place.page);
    memcpy(&place.item, wire + sizeof place.page, sizeof place.item);
    return (struct place){be32toh(place.page), be16toh(place.item)};
}

static bool take_row(const PGresult *result, enum table table, struct checker *checker, struct error *error)
{
    const char *types = table_types(table);
    struct cell row[TABLE_COLUMNS] = {0};

    for (int i = 0; types[i]; i++) {
        row[i].data = cell_bytes(result, 0, i, &row[i].size);
        row[i].number = types[i] == 'I' ? cell_number(result, 0, i) : 0;
    }
    return checker_take_row(checker, table, row, error);
}

static enum outcome outcome_of(struct postgres *source, const PGresult *result, struct error *error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return READ;
    if (state && text_starts(state, "XX"))
        return DAMAGED;
    postgres_note_failure(source, "cannot read the database", PQerrorMessage(source->connection));
    postgres_fail(source, error);
    return FAILED;
}

/* Moves `last` over the rows that follow it. With no `columns`, over one, unread. */
static enum outcome read_rows(struct postgres *source, enum table table, const char *columns,
                              struct place *last, struct checker *checker, struct error *error)
{
    char *sql =
        text_format("SELECT %s, ctid FROM %s WHERE ctid > '(%u,%u)' LIMIT %s", columns ? columns : "NULL",
                    layouts[table].name, last->page, last->item, columns ? "ALL" : "1");
    bool sent = PQsendQueryParams(source->connection, sql, 0, NULL, NULL, NULL, NULL, 1) &&
                PQsetSingleRowMode(source->connection);
    enum outcome outcome = sent ? READ : outcome_of(source, NULL, error);

    free(sql);
    for (PGresult *result; outcome != FAILED && (result = PQgetResult(source->connection)); PQclear(result)) {
        if (PQresultStatus(result) != PGRES_SINGLE_TUPLE)
            outcome = outcome_of(source, result, error);
        else if (!columns || take_row(result, table, checker, error))
            *last = place_at(result);
        else
            outcome = FAILED;
    }
    if (outcome == DAMAGED && !postgres_script(source, "ROLLBACK TO reading")) {
        postgres_fail(source, error);
        return FAILED;
    }
    return outcome;
}

static bool read_table(struct tables *tables, enum table table, struct checker *checker, struct error *error)
{
    struct postgres_tables *self = (struct postgres_tables *)tables;
    const struct layout *layout = &layouts[table];
    const char *columns =
        self->format == 1 && layout->format_1_columns ? layout->format_1_columns : layout->columns;
    struct place last = {0};
    enum outcome outcome = READ;

    while (layout->name && *columns &&
           (outcome = read_rows(&self->source, table, columns, &last, checker, error)) == DAMAGED) {
        /* Unless it has only come to the page's end, and the damage is on the next. */
        bool at_start = last.item == 0;

        outcome = read_rows(&self->source, table, NULL, &last, checker, error);
        if (outcome == FAILED)
            break;
        if (outcome == READ || at_start)
            checker_report(checker, "a part of the table %s cannot be read, on its page %u", layout->name,
                           last.page);
        if (outcome == DAMAGED)
            last = (struct place){last.page + 1, 0};
    }
    return outcome != FAILED;
}

static bool create(struct tables *tables, const char *place, struct error *error)
{
    struct postgres_tables *self = (struct postgres_tables *)tables;

    if (!strstr(place, "://"))
        return error_set(error, ERROR_INVALID,
                         "a PostgreSQL store is salvaged into another database; give its postgresql:// URL");
    self->settings.store_url = (char *)place;
    self->target = postgres_of(postgres_open(&self->settings, &system_clock, &self->unused, error));
    return self->target && postgres_begin_import(self->target, tables->identity, tables->position,
                                                 tables->floor, tables->trimmed, error);
}

static bool flush(struct postgres_tables *self, struct error *error)
{
    if (self->batch[0].count == 0)
        return true;
    self->batch_bytes = 0;
    postgres_send_columns(self->target, layouts[self->batched].insert, table_types(self->batched),
                          self->batch);
    return postgres_run(self->target) || postgres_fail(self->target, error);
}

static bool write_row(struct tables *tables, enum table table, const struct cell *row, struct error *error)
{
    struct postgres_tables *self = (struct postgres_tables *)tables;
    const char *types = table_types(table);

    if ((table != self->batched || self->batch[0].count >= BATCH_ROWS || self->batch_bytes >= BATCH_BYTES) &&
        !flush(self, error))
        return false;
    self->batched = table;
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'I')
            column_add_number(&self->batch[i], row[i].number);
        else
            column_add_bytes(&self->batch[i], row[i].data, row[i].size);
        self->batch_bytes += row[i].size;
    }
    return true;
}

static bool finish(struct tables *tables, struct error *error)
{
    struct postgres_tables *self = (struct postgres_tables *)tables;

    if (!flush(self, error))
        return false;
    postgres_send(self->target, PG_SET_HEAD, "iii", tables->position, (int64_t)0, (int64_t)0);
    postgres_send(self->target, PG_FREE_ALL_MESSAGES, "");
    postgres_send(self->target, PG_COMMIT, "");
    return postgres_run(self->target) || postgres_fail(self->target, error);
}

static void free_tables(struct tables *tables)
{
    struct postgres_tables *self = (struct postgres_tables *)tables;

    for (size_t i = 0; i < TABLE_COLUMNS; i++)
        buffer_fini(&self->batch[i].wire);
    if (self->target)
        self->target->engine.calls->free(&self->target->engine);
    postgres_disconnect(&self->source);
    free(self);
}

static uint64_t last_number(const struct postgres *source, int column)
{
    return strtoull(postgres_last_value(source, column), NULL, 10);
}

static bool read_head(struct postgres_tables *self)
{
    struct postgres *source = &self->source;
    struct tables *tables = &self->tables;

    if (!postgres_script(
            source, "SET search_path = wsnd; SET statement_timeout = 0; SET synchronize_seqscans = off;"
                    "SET idle_in_transaction_session_timeout = 0; SET max_parallel_workers_per_gather = 0;"
                    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SAVEPOINT reading") ||
        !postgres_read_format(source, &self->format))
        return false;
    if (self->format == 0)
        return error_set(&source->failure, ERROR_NOT_FOUND, "the database holds no store");
    if (!postgres_script(source, "SELECT identity, position, (SELECT min(floor) FROM slots), trimmed,"
                                 " coalesce(to_jsonb(head) ->> 'upgrading', '1') FROM head"))
        return false;
    text_copy(tables->identity, sizeof tables->identity, postgres_last_value(source, 0));
    tables->position = last_number(source, 1);
    tables->floor = last_number(source, 2);
    tables->trimmed = last_number(source, 3);
    tables->unsummed = last_number(source, 4);
    return true;
}

struct tables *postgres_open_tables(const struct settings *settings, struct error *error)
{
    if (!postgres_check_url(settings->store_url, error))
        return NULL;
    struct postgres_tables *self = memory_new(sizeof *self);

    self->tables = (struct tables){
        .read = read_table, .create = create, .write = write_row, .finish = finish, .free = free_tables};
    self->settings = *settings;
    self->source.url = settings->store_url;
    self->source.lease = settings->store_lease;
    if (postgres_dial(&self->source) && read_head(self))
        return &self->tables;
    postgres_fail(&self->source, error);
    free_tables(&self->tables);
    return NULL;
}
