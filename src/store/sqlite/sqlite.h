/* What the files of the SQLite engine share. One connection reads, writes and checkpoints; only a backup has
 * another. docs/storage.md describes the tables. */
#pragma once

#include "store/engine.h"

#include <sqlite3.h>

enum statement {
#define STATEMENT(name, sql) SQL_##name,
#include "store/sqlite/statements.def"
#undef STATEMENT
    STATEMENT_COUNT
};

enum {
    APPLICATION_ID = 0x77736e64, /* "wsnd" */
    FILE_PAGE_SIZE = 8192,       /* of every store that wsnd makes */
};

#define DAMAGED_PAGE "a page of wsnd.db"

struct sqlite_head {
    uint64_t position; /* the last one used */
    uint64_t floor;
    uint64_t trimmed; /* at or below it, only pinned messages are left */
};

/* The journal's positions above `after`, up to `last`. */
struct position_range {
    uint64_t after;
    uint64_t last;
};

struct sqlite {
    struct engine engine;
    char *path;
    int folder; /* holds the lock */
    int64_t min_free_space;
    sqlite3 *connection;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    bool syncing;
    struct sqlite_head head;

    /* The first failure since sqlite_outcome(). After one, statements do nothing and give no rows. */
    struct error failure;

    struct sqlite_head committed; /* what `head` returns to when the transaction fails */
    struct pin_list pins;         /* of the transaction; rows, runs and topics all count */

    int64_t collect_at;    /* when to look for garbage next */
    uint64_t collected_at; /* the position at which the journal was last collected */
    int64_t collect_from;  /* the ended queues before it have been tried, and met damage */
    int64_t room;
    int64_t room_measured_at;
    bool has_messages; /* the transaction */
    struct backup *backup;
    int64_t rows_to_index_turn; /* see history.c */

    bool damaged;                    /* a page is; see removal.c */
    struct position_range *removals; /* that wait for the end of the transaction */
    size_t removal_count;
    size_t removal_capacity;
};

static inline struct sqlite *sqlite_of(struct engine *engine)
{
    return (struct sqlite *)engine;
}

/* sqlite.c. `types` has a letter for each parameter: i for an int64_t or uint64_t, t for a string, and b for
 * a pointer and a size_t, where NULL gives NULL. Values are borrowed until the statement ends.
 * A query ends when sqlite_next() returns false, or with sqlite3_reset(). */
sqlite3_stmt *sqlite_query(struct sqlite *sqlite, enum statement statement, const char *types, ...);
bool sqlite_next(struct sqlite *sqlite, sqlite3_stmt *query);
int64_t sqlite_change(struct sqlite *sqlite, sqlite3_stmt *query); /* the number of rows changed */
int64_t sqlite_number(struct sqlite *sqlite, sqlite3_stmt *query); /* of the first row; 0 without one */
bool sqlite_outcome(struct sqlite *sqlite, struct error *error);   /* takes the failure, if any */

bool sqlite_take_damage(struct sqlite *sqlite); /* takes the failure, and is true, only if it is damage */

/* Before a commit: fails it unless the file has room for all its pages. */
void sqlite_allocate_pages(struct sqlite *sqlite, bool for_messages);

/* Returns false. `path` is NULL for an error that callers of the broker may get to see. */
bool sqlite_explain(sqlite3 *connection, const char *path, struct error *error);

/* For SQL that is not prepared. */
bool sqlite_execute(sqlite3 *connection, const char *path, const char *sql, struct error *error);
bool sqlite_read_number(sqlite3 *connection, const char *path, const char *sql, int64_t *number,
                        struct error *error);

/* removal.c: takes the messages of a range that are not pinned out of the journal. */
void sqlite_remove_messages(struct sqlite *sqlite, struct position_range range);
void sqlite_finish_removals(struct sqlite *sqlite, bool committed); /* after each transaction */

/* schema.c */
bool sqlite_define_checksum(sqlite3 *connection); /* the SQL function checksum(number, kind, key, data) */
bool sqlite_check_format(sqlite3 *connection, const char *path, struct error *error);
bool sqlite_migrate(sqlite3 *connection, const char *path, struct error *error);

/* file.c: locks the folder, and creates, checks and migrates the database. */
bool sqlite_connect(struct sqlite *sqlite, const char *folder, struct error *error);
bool sqlite_connect_to_read(struct sqlite *sqlite, const char *folder, int64_t *missing_bytes,
                            struct error *error); /* damaged or not */
void sqlite_disconnect(struct sqlite *sqlite);
bool sqlite_open_draft(struct sqlite *sqlite, const char *folder, struct error *error); /* of a new store */
bool sqlite_close_draft(struct sqlite *sqlite, bool complete,
                        struct error *error); /* true if it became the store */
bool sqlite_exists(const char *folder);
bool sqlite_sync_folder_of(const char *path);

/* write.c */
bool sqlite_begin(struct engine *engine, bool durable, struct claim *claims, size_t claim_count,
                  uint64_t *head, struct error *error);
bool sqlite_runs_at(struct engine *engine, const struct run_span *spans, size_t count, struct run_list *list,
                    struct error *error);
bool sqlite_commit(struct engine *engine, const struct changes *changes, struct error *error);
void sqlite_promote(struct engine *engine, const struct row_range *range);
bool sqlite_collect(struct sqlite *sqlite); /* one step; true when more garbage may be left */

/* read.c */
bool sqlite_start(struct engine *engine, struct error *error);
bool sqlite_record_version(struct engine *engine, const struct store_record *record, uint64_t *version,
                           struct error *error);
void sqlite_read_runs(struct sqlite *sqlite, sqlite3_stmt *query, uint64_t queue, struct run_list *list);
bool sqlite_runs(struct engine *engine, uint64_t queue, enum store_order order, uint64_t from, size_t limit,
                 struct run_list *list, struct error *error);
bool sqlite_row_classes(struct engine *engine, uint64_t queue, unsigned *row_classes, struct error *error);
bool sqlite_rows(struct engine *engine, const struct row_range *range, struct row_list *list,
                 struct error *error);
bool sqlite_messages(struct engine *engine, const struct store_row *rows, size_t count,
                     struct store_blob *messages, struct error *error);
void sqlite_current(struct engine *engine, struct store_op *op);
void sqlite_notes(struct engine *engine, struct store_op *op);
void sqlite_journal(struct engine *engine, struct store_op *op);

/* history.c */
void sqlite_write_history(struct sqlite *sqlite, const struct changes *changes);
bool sqlite_history_rows(struct engine *engine, const struct history_range *range, struct history_row *rows,
                         size_t *count, struct error *error);
bool sqlite_history_position(struct engine *engine, const char *id, uint64_t *position, struct error *error);

/* backup.c */
bool sqlite_backup(struct engine *engine, struct store_op *op);
void sqlite_finish_backup(struct sqlite *sqlite, bool cancel);
