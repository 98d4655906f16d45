/* A store under test, with a record of what its hooks were given. It is SQLite in a temporary folder, or the
 * PostgreSQL database that WSND_TEST_STORE names, which is emptied first. */
#pragma once

#include "base/buffer.h"
#include "store/store.h"

#include <pthread.h>

struct rig {
    struct clock clock; /* the system's, with `skew` added */
    _Atomic int64_t skew;
    struct settings *settings;
    struct metrics metrics;
    struct store *store;
    char *folder;

    /* Written by the hooks, under `lock`. A test may read them after an operation's end. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer events; /* "kind/key=value@version ", "data@position>target,target ", "~" before a replay */
    uint64_t position;
    uint64_t generation;
    struct slot_set slots;
    struct store_queue *queues;
    size_t queue_count;
    unsigned losses;
    struct call *releases[64]; /* the answers to the `releasing` hook */
    size_t release_count;
    bool held; /* keeps the store's thread inside rig_hold()'s operation */
};

struct call {
    struct store_op op;
    struct rig *rig;
    bool finished;
};

struct rig *rig_new(void);        /* started */
struct rig *rig_new_sqlite(void); /* not opened yet */
struct rig *rig_new_node(void);   /* not opened yet, and on the database as it is; NULL without one */
void rig_free(struct rig *rig);
bool rig_open(struct rig *rig, struct error *error);
void rig_close(struct rig *rig);
void rig_restart(struct rig *rig);
char *rig_take_events(struct rig *rig);
void rig_check_events(struct rig *rig, const char *expected, const char *file, unsigned line);
#define CHECK_EVENTS(rig, expected) rig_check_events(rig, expected, __FILE__, __LINE__)

void rig_submit(struct rig *rig, struct call *call);
enum error_code rig_wait(struct call *call);
enum error_code rig_run(struct rig *rig, struct store_op *op); /* both, with the results in `op` */

/* What is submitted between these two forms one batch. */
void rig_hold(struct rig *rig, struct call *call);
void rig_release(struct call *call);

/* A write of one message, whose data is `text`. */
struct store_op write_of(struct store_message *message, const char *text);
uint64_t rig_publish(struct rig *rig, const char *text, const char *topic); /* 0 when refused */
enum error_code rig_put(struct rig *rig, const char *key, const char *value, uint64_t version);
void rig_progress(struct rig *rig, struct store_progress *progress, uint64_t floor); /* may be NULL */
bool rig_current_is(struct rig *rig, const char *topic, const char *text);           /* NULL: none */
struct store_op scan_of(uint64_t queue, enum store_order order, size_t limit);

/* Asks the database itself. rig_await_count() polls until a deadline. */
int64_t rig_count(struct rig *rig, const char *table);
bool rig_await_count(struct rig *rig, const char *table, int64_t count);
int64_t rig_ask_postgres(const char *sql); /* the first value, or -1 */
