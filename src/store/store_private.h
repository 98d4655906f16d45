/* What the store's files above the engines share. */
#pragma once

#include "base/log.h"
#include "store/engine.h"

#include <pthread.h>

/* Operations, linked by `next`. Zero-initialise it. */
struct op_list {
    struct store_op *first;
    struct store_op *last;
};

struct damage {
    struct map met;             /* names; the store's thread */
    struct map unwritable_runs; /* by queue; likewise */
    struct log_gate gate;
    int64_t retention;
    struct error report; /* these two are under the store's lock */
    int64_t reported_until;
};

struct retention {
    _Atomic int64_t due_at; /* steady time; any thread may bring it forward */
    size_t new_rows;        /* that this node has kept since the last step */
    size_t new_bytes;
};

struct store {
    struct engine *engine;
    const struct clock *clock;
    struct metrics *metrics;
    char *node_name;
    struct store_hooks hooks;
    pthread_t thread;
    bool running;
    int wake; /* an eventfd */
    _Atomic bool draining;
    _Atomic size_t submitted_inserts; /* in progress operations that have not been looked at */
    _Atomic size_t unwritten_inserts; /* in `progress` */
    _Atomic bool failing;
    _Atomic uint64_t joins;

    /* Under `lock`. */
    pthread_mutex_t lock;
    struct store_op *waiting;
    struct store_op **waiting_end;
    bool sleeping;
    size_t awaited_writes; /* how many more end the sleep; 0 if any operation does */
    bool stopping;
    bool stopped;
    struct error trouble; /* why publishers are refused */
    json_t *cluster;
    struct store_history_limits *history_limits;
    size_t history_limit_count;
    struct damage damage;

    /* The store's thread. */
    struct op_list queue_work; /* scans, and what must keep its order with them, waiting for their turn */
    struct progress progress;
    struct store_op *awaiting;
    size_t write_count;      /* of the last commit */
    unsigned step_halvings;  /* steps are small after a failure, since a full disk may take only those */
    int64_t retry_at;        /* after a failed commit: when progress, or a probe, is next tried */
    struct error failure;    /* of the last commit */
    uint64_t foreign_change; /* the position of the last record that this node did not write */
    uint64_t generation;
    uint64_t acquired_in[STORE_SLOTS]; /* the generation; 0 for a slot of another node */
    struct log_gate failure_gate;
    struct retention retention;
};

/* Commits the writes, with a step of the progress that waits, sets their results and calls the hooks. */
void commit_writes(struct store *store, struct store_op **writes, size_t count);

/* Within the transaction. The changes start zeroed. */
bool backlog_changes_make(struct backlog_changes *changes, struct engine *engine,
                          const struct progress_step *step, struct error *error);
void backlog_changes_fini(struct backlog_changes *changes);

/* await.c. The second completes those that it can; with `is_last`, it fails all. */
void await_add(struct store *store, struct store_op *op);
void await_serve(struct store *store, bool is_last);

void scan_run(struct store *store, struct store_op *op);

/* Reads what damage an earlier run has met. Before the thread starts. */
void damage_recall(struct store *store);

/* unwritable_runs.c. `runs` may be NULL in unwritable_runs_lack(). */
struct unwritable_runs *unwritable_runs_of(const struct store *store, uint64_t queue); /* or NULL */
bool unwritable_runs_add(struct store *store, const struct queue_progress *queue); /* false if it is there */
void unwritable_runs_note_removes(struct unwritable_runs *runs, const struct queue_step *step);
bool unwritable_runs_lack(const struct unwritable_runs *runs, uint64_t position);
void unwritable_runs_free(void *item);

/* history.c */
void history_read(struct store *store, struct store_op *op);
void history_seek(struct store *store, struct store_op *op);

/* retention.c. The first takes a step if one is due, and returns how long the thread may sleep. */
int64_t retention_maintain(struct store *store);
void retention_find_overtaking(struct store *store, struct store_op *op);
