/* An SQLite store's tables, for a check and a salvage.
 *
 * A query that meets a damaged page ends there, and SQLite does not say where the next whole page begins.
 * Where a table's key is made of numbers, that place is found by seeking: to keys ever further on until a
 * seek works, and then back by halves. Where the key is text, the rest is read from the far end. */
#include "store/tables.h"

#include "base/memory.h"
#include "base/text.h"
#include "store/sqlite/sqlite.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEY_PARTS = 3,
    STRIDE_SHARE = 64, /* a stride is this share of the way come, so that it seldom passes over whole pages */
};

static const struct layout {
    const char *name;
    const char *key;
    int key_parts; /* 0 for text */
    const char *columns;
    const char *format_1_columns; /* where they differ; empty if it had no such table */
    const char *insert;
} layouts[TABLE_COUNT] = {
    [TABLE_CATALOG] = {"catalog", "version", 1, "version, kind, key, value, checksum",
                       "version, kind, key, value, NULL",
                       "(version, kind, key, value, checksum) VALUES (?, ?, ?, ?, ?)"},
    [TABLE_NOTES] = {"notes", "rowid", 1, "kind, key, expires, data, checksum",
                     "kind, key, expires, data, NULL", "VALUES (?, ?, ?, ?, ?)"},
    [TABLE_CLAIMS] = {"claims", "key", 0, "key, expires", NULL, "VALUES (?, ?)"},
    [TABLE_JOURNAL] = {"journal", "position", 1,
                       "position, NULL, NULL, data, targets, checksum, targets_checksum",
                       "position, NULL, NULL, data, targets, NULL, NULL", "VALUES (?1, ?5, ?4, ?6, ?7)"},
    [TABLE_CURRENTS] = {"currents", "topic", 0, "topic, position", NULL, "VALUES (?, ?)"},
    [TABLE_NEW_CURRENTS] = {.columns = ""},
    [TABLE_HISTORY] = {"history", "position", 1, "position, history, time, size, topic_hash, id", "",
                       "VALUES (?, ?, ?, ?, ?, ?)"},
    [TABLE_QUEUES] = {"queues", "queue", 1, "queue, cursor, row_count, bytes, lanes, ended", NULL,
                      "VALUES (?, ?, ?, ?, ?, ?)"},
    [TABLE_ADVANCES] = {"advances", "rowid", 1, "queue, cursor, 0, 0, 0, 0", NULL, "VALUES (?, ?)"},
    [TABLE_RUNS] = {"runs", "queue, first", 2, "queue, first, highest, lowest, soonest, data", "",
                    "VALUES (?, ?, ?, ?, ?, ?)"},
    [TABLE_BACKLOG] =
        {"backlog", "queue, lane, position", 3,
         "queue, lane, position, topic_hash, starts, coalesce(expires, 9223372036854775807), size,"
         " urgency, unjudged",
         NULL, "VALUES (?, ?, ?, ?, ?, nullif(?, 9223372036854775807), ?, ?, ?)"},
    [TABLE_PINS] = {"pins", "position", 1, "position, count", NULL, "VALUES (?, ?)"},
};

struct sqlite_tables {
    struct tables tables;
    struct sqlite source;
    struct sqlite target;
    int64_t format;
    sqlite3_stmt *inserts[TABLE_COUNT];
};

/* No part is below 0. */
struct key {
    int64_t parts[KEY_PARTS];
};

struct reading {
    struct sqlite *source;
    enum table table;
    int key_parts;
    sqlite3_stmt *rows; /* from a key on, with each one's key after its columns */
    sqlite3_stmt *keys; /* only the first of those keys */
    struct key next;    /* all before it has been dealt with */
};

static bool prepare_take(const struct sqlite *sqlite, char *sql, sqlite3_stmt **query, struct error *error)
{
    bool prepared = sqlite3_prepare_v2(sqlite->connection, sql, -1, query, NULL) == SQLITE_OK ||
                    sqlite_explain(sqlite->connection, sqlite->path, error);

    free(sql);
    return prepared;
}

static void start_at(const struct reading *reading, sqlite3_stmt *query, const struct key *key)
{
    sqlite3_reset(query);
    for (int i = 0; i < reading->key_parts; i++)
        sqlite3_bind_int64(query, i + 1, key->parts[i]);
}

/* Moves `next` past the key of the query's row, unless damage has put that out of order. */
static bool pass_key(struct reading *reading, sqlite3_stmt *query)
{
    struct key key = {0};
    int first = sqlite3_column_count(query) - reading->key_parts;
    int order = 0;

    for (int i = 0; i < reading->key_parts; i++) {
        key.parts[i] = sqlite3_column_int64(query, first + i);
        if (order == 0)
            order = (key.parts[i] > reading->next.parts[i]) - (key.parts[i] < reading->next.parts[i]);
    }
    if (reading->key_parts == 0 || order < 0 || key.parts[reading->key_parts - 1] == INT64_MAX)
        return false;
    key.parts[reading->key_parts - 1]++;
    reading->next = key;
    return true;
}

/* `next` with one part replaced, and those after it at 0. */
static struct key key_with(const struct reading *reading, int part, int64_t value)
{
    struct key key = reading->next;

    for (int i = part; i < KEY_PARTS; i++)
        key.parts[i] = i == part ? value : 0;
    return key;
}

static bool can_seek(const struct reading *reading, struct key key)
{
    start_at(reading, reading->keys, &key);
    int result = sqlite3_step(reading->keys);
    return result == SQLITE_ROW || result == SQLITE_DONE;
}

static bool seek_by_part(struct reading *reading, int part)
{
    int64_t start = reading->next.parts[part] > 0 ? reading->next.parts[part] : 0;
    int64_t bad = start;
    int64_t good = start;

    do {
        if (good == INT64_MAX)
            return false;
        bad = good;
        int64_t stride = 1 + (bad - start) / STRIDE_SHARE;
        good = stride < INT64_MAX - bad ? bad + stride : INT64_MAX;
    } while (!can_seek(reading, key_with(reading, part, good)));
    while (good - bad > 1) {
        int64_t middle = bad + (good - bad) / 2;
        *(can_seek(reading, key_with(reading, part, middle)) ? &good : &bad) = middle;
    }
    reading->next = key_with(reading, part, good);
    return true;
}

/* False when nothing after it can be read. */
static bool pass_damage(struct reading *reading)
{
    /* A row whose key can be read has lost a page of its own. */
    start_at(reading, reading->keys, &reading->next);
    if (sqlite3_step(reading->keys) == SQLITE_ROW && pass_key(reading, reading->keys))
        return true;
    for (int part = reading->key_parts; part-- > 0;)
        if (seek_by_part(reading, part))
            return true;
    return false;
}

static struct cell cell_at(sqlite3_stmt *query, int column, char type)
{
    if (sqlite3_column_type(query, column) == SQLITE_NULL)
        return (struct cell){0};
    if (type == 'I')
        return (struct cell){.number = sqlite3_column_int64(query, column), .data = ""};
    const char *data =
        type == 'T' ? (const char *)sqlite3_column_text(query, column) : sqlite3_column_blob(query, column);
    return (struct cell){.data = data ? data : "", .size = (size_t)sqlite3_column_bytes(query, column)};
}

/* Up to the table's end, or to damage. */
static bool read_rows(struct reading *reading, struct checker *checker, bool *damaged, struct error *error)
{
    const char *types = table_types(reading->table);
    int result = SQLITE_OK;

    start_at(reading, reading->rows, &reading->next);
    while ((result = sqlite3_step(reading->rows)) == SQLITE_ROW) {
        struct cell row[TABLE_COLUMNS] = {0};

        for (int i = 0; types[i]; i++)
            row[i] = cell_at(reading->rows, i, types[i]);
        if (!checker_take_row(checker, reading->table, row, error))
            return false;
        pass_key(reading, reading->rows);
    }
    *damaged = result == SQLITE_CORRUPT || result == SQLITE_TOOBIG;
    return *damaged || result == SQLITE_DONE ||
           sqlite_explain(reading->source->connection, reading->source->path, error);
}

static bool read_by_numbers(struct reading *reading, const char *columns, struct checker *checker,
                            struct error *error)
{
    static const char *const marks[] = {"", "?", "?, ?", "?, ?, ?"};
    const struct layout *layout = &layouts[reading->table];
    char *rest = text_format("%s FROM %s NOT INDEXED WHERE (%s) >= (%s) ORDER BY %s", layout->key,
                             layout->name, layout->key, marks[layout->key_parts], layout->key);
    bool read =
        prepare_take(reading->source, text_format("SELECT %s, %s", columns, rest), &reading->rows, error) &&
        prepare_take(reading->source, text_format("SELECT %s LIMIT 1", rest), &reading->keys, error);
    bool damaged = false;

    free(rest);
    while (read && (read = read_rows(reading, checker, &damaged, error)) && damaged) {
        checker_report(checker, "a part of the table %s cannot be read", layout->name);
        if (!pass_damage(reading))
            break;
    }
    return read;
}

static bool read_from_both_ends(struct reading *reading, const char *columns, struct checker *checker,
                                struct error *error)
{
    const struct layout *layout = &layouts[reading->table];
    bool damaged = true;

    for (int backward = 0; backward < 2 && damaged; backward++) {
        char *sql = text_format("SELECT %s FROM %s NOT INDEXED ORDER BY %s %s", columns, layout->name,
                                layout->key, backward ? "DESC" : "");
        sqlite3_finalize(reading->rows);
        if (!prepare_take(reading->source, sql, &reading->rows, error) ||
            !read_rows(reading, checker, &damaged, error))
            return false;
        if (damaged && !backward)
            checker_report(checker, "a part of the table %s cannot be read", layout->name);
    }
    return true;
}

static bool read_table(struct tables *tables, enum table table, struct checker *checker, struct error *error)
{
    struct sqlite_tables *self = (struct sqlite_tables *)tables;
    const struct layout *layout = &layouts[table];
    const char *columns =
        self->format == 1 && layout->format_1_columns ? layout->format_1_columns : layout->columns;
    struct reading reading = {.source = &self->source, .table = table, .key_parts = layout->key_parts};

    bool read = !*columns || (layout->key_parts ? read_by_numbers : read_from_both_ends)(&reading, columns,
                                                                                         checker, error);
    sqlite3_finalize(reading.rows);
    sqlite3_finalize(reading.keys);
    return read;
}

static void inspect(struct tables *tables, struct checker *checker)
{
    const struct sqlite *source = &((struct sqlite_tables *)tables)->source;
    int64_t sound = 0;

    sqlite_read_number(source->connection, NULL,
                       "SELECT integrity_check = 'ok' FROM pragma_integrity_check(1)", &sound, NULL);
    if (!sound)
        checker_report(checker, "SQLite's integrity_check fails, on an index or on the list of free pages");
}

static bool create(struct tables *tables, const char *place, struct error *error)
{
    struct sqlite_tables *self = (struct sqlite_tables *)tables;

    if (strstr(place, "://"))
        return error_set(
            error, ERROR_INVALID,
            "an SQLite store is salvaged into a folder; --move-store can then take that to PostgreSQL");
    if (!sqlite_open_draft(&self->target, place, error))
        return false;
    for (enum table table = 0; table < TABLE_COUNT; table++)
        if (layouts[table].name && !prepare_take(&self->target,
                                                 text_format("INSERT OR IGNORE INTO %s %s",
                                                             layouts[table].name, layouts[table].insert),
                                                 &self->inserts[table], error))
            return false;
    return sqlite_execute(self->target.connection, self->target.path, "BEGIN", error);
}

static bool write_row(struct tables *tables, enum table table, const struct cell *row, struct error *error)
{
    struct sqlite_tables *self = (struct sqlite_tables *)tables;
    sqlite3_stmt *insert = self->inserts[table];
    const char *types = table_types(table);

    sqlite3_reset(insert);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'I')
            sqlite3_bind_int64(insert, i + 1, row[i].number);
        else if (types[i] == 'T')
            sqlite3_bind_text64(insert, i + 1, row[i].data, row[i].size, SQLITE_STATIC, SQLITE_UTF8);
        else
            sqlite3_bind_blob64(insert, i + 1, row[i].data, row[i].size, SQLITE_STATIC);
    }
    return sqlite3_step(insert) == SQLITE_DONE ||
           sqlite_explain(self->target.connection, self->target.path, error);
}

static void finalize_inserts(struct sqlite_tables *self)
{
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        sqlite3_finalize(self->inserts[table]);
        self->inserts[table] = NULL;
    }
}

static bool finish(struct tables *tables, struct error *error)
{
    struct sqlite_tables *self = (struct sqlite_tables *)tables;
    char *sql = sqlite3_mprintf("UPDATE head SET identity = coalesce(nullif(%Q, ''), identity), position = "
                                "%llu, floor = %llu, trimmed = %llu;"
                                "UPDATE spare_floor SET floor = (SELECT floor FROM head);"
                                "DELETE FROM journal WHERE position <= (SELECT trimmed FROM head) AND "
                                "position NOT IN (SELECT position FROM pins) AND "
                                "position NOT IN (SELECT position FROM history);"
                                "INSERT INTO history_topics SELECT topic_hash, position FROM history;"
                                "INSERT INTO history_ids SELECT id, position FROM history;"
                                "UPDATE history_groups SET indexed_to = (SELECT position FROM head);"
                                "COMMIT",
                                tables->identity, (sqlite3_uint64)tables->position,
                                (sqlite3_uint64)tables->floor, (sqlite3_uint64)tables->trimmed);

    finalize_inserts(self);
    bool finished = sqlite_execute(self->target.connection, self->target.path, sql, error);
    sqlite3_free(sql);
    return sqlite_close_draft(&self->target, finished, error);
}

static void free_tables(struct tables *tables)
{
    struct sqlite_tables *self = (struct sqlite_tables *)tables;

    finalize_inserts(self);
    if (self->target.connection)
        sqlite_close_draft(&self->target, false, NULL);
    sqlite_disconnect(&self->target);
    sqlite_disconnect(&self->source);
    free(self);
}

static void read_head(struct sqlite_tables *self, struct checker *checker)
{
    struct tables *tables = &self->tables;
    sqlite3_stmt *head = NULL;
    char *sql = text_format("SELECT identity, position, floor, trimmed, %s FROM head",
                            self->format == 1 ? "1" : "upgrading");

    tables->unsummed = self->format == 1;
    if (prepare_take(&self->source, sql, &head, NULL) && sqlite3_step(head) == SQLITE_ROW) {
        sqlite3_snprintf(STORE_IDENTITY_SIZE, tables->identity, "%s", sqlite3_column_text(head, 0));
        tables->position = (uint64_t)sqlite3_column_int64(head, 1);
        tables->floor = (uint64_t)sqlite3_column_int64(head, 2);
        tables->trimmed = (uint64_t)sqlite3_column_int64(head, 3);
        tables->unsummed = sqlite3_column_int(head, 4);
    } else {
        checker_report(checker, "the table head cannot be read; a salvage gives the broker a new identity");
        int64_t floor = 0;
        sqlite_read_number(self->source.connection, NULL, "SELECT floor FROM spare_floor", &floor, NULL);
        tables->position = tables->floor = (uint64_t)floor;
    }
    sqlite3_finalize(head);
}

struct tables *sqlite_open_tables(const struct settings *settings, struct checker *checker,
                                  struct error *error)
{
    struct sqlite_tables *self = memory_new(sizeof *self);
    struct sqlite *source = &self->source;
    int64_t missing = 0;

    self->tables =
        (struct tables){read_table, inspect, create, write_row, finish, free_tables, .pins_count_all = true};
    self->source.folder = self->target.folder = -1;
    if (!sqlite_connect_to_read(source, settings->store_data, &missing, error) ||
        !sqlite_read_number(source->connection, source->path, "PRAGMA user_version", &self->format, error)) {
        free_tables(&self->tables);
        return NULL;
    }
    if (missing > 0)
        checker_report(checker, "the file is cut short by %jd bytes", (intmax_t)missing);
    read_head(self, checker);
    return &self->tables;
}
