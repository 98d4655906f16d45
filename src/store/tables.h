/* A store as rows of tables, which is how a check reads it and a salvage writes it. Both engines give a table
 * these columns, whatever their own. */
#pragma once

#include "store/engine.h"

/* In the order of reading. */
enum table {
    TABLE_CATALOG,      /* version, kind, key, value, checksum */
    TABLE_NOTES,        /* kind, key, expires, data, checksum */
    TABLE_CLAIMS,       /* key or digest, expires */
    TABLE_JOURNAL,      /* position, kind, key, data, targets, checksum, targets' checksum */
    TABLE_CURRENTS,     /* topic or digest, position */
    TABLE_NEW_CURRENTS, /* the same, of which each topic's highest counts; never written */
    TABLE_HISTORY,      /* position, history, time, size, topic hash, id */
    TABLE_QUEUES,       /* queue, cursor, rows, bytes, row classes, ended */
    TABLE_ADVANCES,     /* the same, with nothing but a cursor; never written */
    TABLE_RUNS,         /* queue, first, highest, lowest, soonest, data */
    TABLE_BACKLOG,      /* queue, row class, position, topic hash, starts, expires, size, urgency, unjudged */
    TABLE_PINS,         /* position, count */
    TABLE_COUNT
};

enum {
    TABLE_COLUMNS = 9
};

/* A letter for each column: I for a number, and B or T for bytes or text. */
const char *table_types(enum table table);

struct cell {
    int64_t number;
    const char *data; /* NULL for NULL, also in a column of numbers. Text has a NUL after it */
    size_t size;
};

struct checker;

/* The first member of each engine's own struct. */
struct tables {
    /* Passes on every row that can be read. Fails only for another cause than damage. */
    bool (*read)(struct tables *tables, enum table table, struct checker *checker, struct error *error);
    /* What the engine can tell of its own pages and indexes. May be NULL. */
    void (*inspect)(struct tables *tables, struct checker *checker);

    /* The new store. Nothing is in it until `finish`, which also removes the messages that nothing needs. */
    bool (*create)(struct tables *tables, const char *place, struct error *error);
    bool (*write)(struct tables *tables, enum table table, const struct cell *row, struct error *error);
    bool (*finish)(struct tables *tables, struct error *error);
    void (*free)(struct tables *tables);

    char identity[STORE_IDENTITY_SIZE]; /* empty when the head cannot be read; the numbers are then 0 */
    uint64_t position;
    uint64_t floor;
    uint64_t trimmed;
    bool unsummed;
    bool pins_count_all; /* single rows and current messages too, and not only runs */
};

struct tables *sqlite_open_tables(const struct settings *settings, struct checker *checker,
                                  struct error *error);
struct tables *postgres_open_tables(const struct settings *settings, struct error *error);

/* What an engine calls. The first fails when the salvage does. */
bool checker_take_row(struct checker *checker, enum table table, struct cell *row, struct error *error);
void checker_report(struct checker *checker, const char *format, ...) __attribute__((format(printf, 2, 3)));
