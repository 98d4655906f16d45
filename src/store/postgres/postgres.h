/* What the files of the PostgreSQL engine share. docs/storage.md describes the tables.
 *
 * A node has one connection, and its lease keeper a second when needed. Every transaction that writes
 * messages, records, progress or slots first locks the head row, so they form one sequence, and costs two
 * round trips: lock and read, then write and commit.
 *
 * Each connection joins the cluster under a new epoch, which holds the lease on all of the node's slots and
 * fences its writes. A node that loses its connection has lost its slots. */
#pragma once

#include "base/buffer.h"
#include "base/log.h"
#include "store/engine.h"

#include <libpq-fe.h>

enum query {
#define STATEMENT(name, sql) PG_##name,
#include "store/postgres/statements.def"
#undef STATEMENT
    QUERY_COUNT
};

enum {
    PIPELINE_LIMIT = 24,
    PARAMETER_LIMIT = 9
};

/* What a notification asks for, as bits. Each is also done now and then unasked. */
enum {
    WAKE_JOURNAL = 1,
    WAKE_MAIL = 2,
    WAKE_SLOTS = 4
};

struct postgres {
    struct engine engine;
    struct metrics *metrics;
    char *url;
    int64_t lease;

    /* The connection. */
    PGconn *connection;  /* NULL while the database is away */
    char durability[32]; /* the synchronous_commit of a durable transaction */
    PGresult *results[PIPELINE_LIMIT];
    size_t result_count;
    size_t sent;          /* statements since the last round trip */
    struct error failure; /* of the last round trip, or of connecting */
    bool lock_timed_out;
    bool met_damage; /* the last round trip failed on data that the server cannot read */
    unsigned wakes;

    /* The journal. */
    uint64_t position;          /* all up to it has been passed on */
    bool needs_catalog;         /* the journal cannot lead from `position` to the present */
    bool catalog_is_unverified; /* it has not been compared with the database's since this node came back */
    struct map versions;        /* record_name() -> struct known_record */
    uint64_t last_commit;       /* numbers this node's commits */

    /* The cluster. */
    uint64_t epoch;
    struct lease_keeper *keeper; /* from the start on */
    bool alone;
    struct slot_set owned;
    struct slot_set releasing;
    uint64_t floors[STORE_SLOTS]; /* those to write with the next renewal; otherwise 0 */

    /* When each chore is next due, in steady time. */
    int64_t connect_at;
    int64_t poll_at;
    int64_t renew_at;
    int64_t collect_at;
    int64_t fold_at;
    unsigned connect_failures;
    struct log_gate connect_gate;
    struct log_gate fold_gate;
};

static inline struct postgres *postgres_of(struct engine *engine)
{
    return (struct postgres *)engine;
}

static inline int64_t postgres_renewal_interval(const struct postgres *postgres)
{
    return postgres->lease / 5;
}

/* wire.c. An array parameter of bigint or bytea. Zero-initialise it. */
struct column {
    struct buffer wire;
    uint32_t count;
};

void column_add_number(struct column *column, int64_t number);
void column_add_bytes(struct column *column, const void *data, size_t size); /* NULL adds NULL */
void column_add_text(struct column *column, const char *text);               /* likewise */

/* Queues a statement for the next round trip, and returns its number. `types` has a letter for each
 * parameter: i for an int64_t or uint64_t, t for a string, b for a pointer and a size_t, and I or B for a
 * struct column of numbers or bytes, which is left empty. */
size_t postgres_send(struct postgres *postgres, enum query query, const char *types, ...);
size_t postgres_send_columns(struct postgres *postgres, enum query query, const char *types,
                             struct column *columns); /* only I and B, from an array */

/* One round trip. After a failure no transaction is open, and a broken connection has been dropped.
 * The results last until the next one. */
bool postgres_run(struct postgres *postgres);
bool postgres_script(struct postgres *postgres,
                     const char *sql); /* before postgres_prepare(); text results */
bool postgres_prepare(struct postgres *postgres);
bool postgres_fail(const struct postgres *postgres,
                   struct error *error); /* copies `failure`; returns false */
bool postgres_note_failure(struct postgres *postgres, const char *what,
                           const char *cause);   /* returns false */
void postgres_listen(struct postgres *postgres); /* turns notifications into `wakes` */
void postgres_disconnect(struct postgres *postgres);

int64_t cell_number(const PGresult *result, int row, int column); /* 0 for NULL, or for no such row */
const char *cell_bytes(const PGresult *result, int row, int column, size_t *size); /* NULL for NULL */

/* Of a row that starts with a number, a kind, a key and data. */
struct stored_value cell_value(const PGresult *result, int row);

/* schema.c: creates or migrates the tables; then, once the statements are prepared, their rows. */
bool postgres_read_format(struct postgres *postgres, size_t *format); /* 0 without a store */
bool postgres_migrate(struct postgres *postgres);
bool postgres_upgrade_rows(struct postgres *postgres);

/* connect.c */
const char *postgres_last_value(const struct postgres *postgres, int column); /* of a script; "" for no row */
bool postgres_check_url(const char *url, struct error *error);
bool postgres_dial(struct postgres *postgres); /* only the connection */
bool postgres_connect(struct postgres *postgres);

/* import.c: begins the transaction that fills an empty database. */
bool postgres_begin_import(struct postgres *target, const char *identity, uint64_t position, uint64_t floor,
                           uint64_t trimmed, struct error *error);

/* postgres.c */
void postgres_drop(struct postgres *postgres); /* closes the connection and gives up the slots */

/* journal.c */
bool postgres_catch_up(struct postgres *postgres);
/* Starts a transaction, takes the head lock, catches up, and marks the claims that are taken. */
bool postgres_lock(struct postgres *postgres, bool durable, struct claim *claims, size_t claim_count);
bool postgres_replay(struct postgres *postgres, const struct slot_set *slots, const uint64_t *floors);
void postgres_note_lost_commits(struct postgres *postgres);
void postgres_remember(struct postgres *postgres, const struct store_record *record);
bool postgres_record_version(struct engine *engine, const struct store_record *record, uint64_t *version,
                             struct error *error);

/* cluster.c. Connects and takes a new epoch. `last_commit` gets the last that the former one made.
 */
bool postgres_join(struct postgres *postgres, uint64_t *last_commit);
bool postgres_renew(struct postgres *postgres);   /* if it is due */
bool postgres_unblock(struct postgres *postgres); /* after a lock timed out */
bool postgres_balance(struct postgres *postgres);
void postgres_release(struct engine *engine, const struct slot_set *slots, bool settled);
void postgres_leave(struct engine *engine);
void postgres_send_mail(struct engine *engine, struct store_op *op);
bool postgres_fetch_mail(struct postgres *postgres);

/* write.c */
bool postgres_begin(struct engine *engine, bool durable, struct claim *claims, size_t claim_count,
                    uint64_t *head, struct error *error);
bool postgres_runs_at(struct engine *engine, const struct run_span *spans, size_t count,
                      struct run_list *list, struct error *error);
bool postgres_commit(struct engine *engine, const struct changes *changes, struct error *error);
void postgres_promote(struct engine *engine, const struct row_range *range);
bool postgres_collect(struct postgres *postgres); /* one step; true when more garbage is left */
void postgres_fold_currents(struct postgres *postgres);

/* read.c */
void postgres_read_runs(const PGresult *result, struct run_list *list);
bool postgres_runs(struct engine *engine, uint64_t queue, enum store_order order, uint64_t from, size_t limit,
                   struct run_list *list, struct error *error);
bool postgres_row_classes(struct engine *engine, uint64_t queue, unsigned *row_classes, struct error *error);
bool postgres_rows(struct engine *engine, const struct row_range *range, struct row_list *list,
                   struct error *error);
bool postgres_messages(struct engine *engine, const struct store_row *rows, size_t count,
                       struct store_blob *messages, struct error *error);
void postgres_current(struct engine *engine, struct store_op *op);
void postgres_notes(struct engine *engine, struct store_op *op);
void postgres_journal(struct engine *engine, struct store_op *op);

/* history.c. The first only queues its statements. */
void postgres_send_history(struct postgres *postgres, const struct changes *changes);
bool postgres_history_rows(struct engine *engine, const struct history_range *range, struct history_row *rows,
                           size_t *count, struct error *error);
bool postgres_history_position(struct engine *engine, const char *id, uint64_t *position,
                               struct error *error);

/* lease_keeper.c. It alone sets the engine's `lease_end`. The last two accept NULL. */
struct lease_keeper *lease_keeper_new(struct postgres *node, struct error *error);
void lease_keeper_note_renewal(struct lease_keeper *keeper, uint64_t epoch, int64_t asked_at);
void lease_keeper_give_up(struct lease_keeper *keeper);
void lease_keeper_free(struct lease_keeper *keeper);
