/* What a database must do for the store. The thread, the order of operations, the checks of a write and the
 * merging of scans are written once, above this interface.
 *
 * Every call blocks, and comes from one thread at a time. */
#pragma once

#include "store/checksum.h"
#include "store/progress.h"
#include "store/store.h"

enum {
    STORE_IDENTITY_SIZE = 17
};

struct claim {
    const char *key;
    int64_t expires;
    bool taken;
};

struct current {
    const char *topic;
    uint64_t position; /* 0 forgets it */
};

/* To be applied in this order: removes, inserts, cursor; or, with `ended`, everything of the queue goes. */
struct queue_change {
    uint64_t queue;
    uint64_t cursor;
    bool ended;
    bool has_rows;       /* more than the cursor changes */
    int64_t packed_rows; /* how the queue's counts change by its runs */
    int64_t packed_bytes;
    uint64_t *removes; /* these two are of the rows that are in no run */
    size_t remove_count;
    struct row_list inserts;
};

/* One step of progress. */
struct backlog_changes {
    struct queue_change *queues;
    size_t queue_count;
    struct run_list runs;   /* each once */
    struct pin_list pins;   /* of the runs, merged */
    const uint64_t *floors; /* for each slot, where 0 says nothing; or NULL */
};

/* One transaction, already checked. Of two records or notes with one key, the later wins. */
struct changes {
    uint64_t head; /* the last position that it uses */
    bool durable;
    struct store_record *records; /* with their new versions */
    size_t record_count;
    struct store_message *messages; /* transient ones too: they are kept, and never passed on */
    size_t message_count;
    struct current *currents; /* each topic once */
    size_t current_count;
    struct store_note *notes;
    size_t note_count;
    struct claim *claims; /* each key once */
    size_t claim_count;
    struct backlog_changes backlog;
    const uint64_t *history_removals; /* positions */
    size_t history_removal_count;
};

/* The rows that are in no run are filed by row class, which says what they use. A plain row is in no index,
 * and yet the rows that lack a priority or an expiry are found without passing those that have one. */
enum {
    ROW_CLASS_PRIORITY = 1,
    ROW_CLASS_EXPIRY = 2,
    ROW_CLASS_HELD = 4, /* it has a start time, and has not been seen to reach it */
    ROW_CLASS_COUNT = 8,
};

static inline unsigned row_class_of(const struct store_row *row)
{
    return (row->priority != 0 ? ROW_CLASS_PRIORITY : 0) |
           (row->expires != TIME_NEVER ? ROW_CLASS_EXPIRY : 0) | (row->starts != 0 ? ROW_CLASS_HELD : 0);
}

/* The row classes, as bits, in which the row can be found now or later. */
static inline unsigned row_classes_of(const struct store_row *row)
{
    return 1U << row_class_of(row) | 1U << (row_class_of(row) & ~(unsigned)ROW_CLASS_HELD);
}

/* Each key but the position is followed by the position, and holds only the rows that use it. */
enum row_key {
    BY_POSITION,
    BY_POSITION_REVERSED,
    BY_URGENCY, /* the priority, negated */
    BY_URGENCY_REVERSED,
    BY_EXPIRY,
    BY_START,
    ROW_KEY_COUNT
};

struct row_range {
    uint64_t queue;
    unsigned row_class;
    enum row_key key;
    int64_t after_key; /* reversed keys have no such bound */
    uint64_t after_position;
    int64_t ready_at;
    size_t limit;
};

/* Stands for the runs whose ranges meet these positions. */
struct run_span {
    uint64_t queue;
    uint64_t first;
    uint64_t last;
};

#define NOTE_HISTORIES "histories" /* their sizes, which can be counted again: see retention.c */

/* The time is the latest at which this message or an earlier kept one was published, so it never falls. */
struct history_row {
    uint64_t position;
    uint64_t history;
    int64_t time;
    int64_t size;
};

struct history_range {
    uint64_t topic_hash; /* 0 for all topics */
    uint64_t after;
    size_t limit;
};

/* Adds a result to a STORE_NOTES operation; false, with `more` set, once there was no room for it. */
struct note_list {
    struct store_op *op;
    size_t key_capacity;
    size_t value_capacity;
    size_t bytes;
};

bool note_list_add(struct note_list *list, const char *key, const void *data, size_t size);

/* Adds a copy to the results of a STORE_JOURNAL operation; false once there is no room for another. */
bool journal_page_add(struct store_op *op, const struct store_message *message);

/* Fails a STORE_CURRENT operation that has no message to give. */
void current_explain(struct store_op *op, bool damaged);

/* One string for the kind and the key, for the caller to free. */
char *record_name(const struct store_record *record);

/* Targets as they are stored: 8 bytes each, little-endian, or NULL for a transient message. The caller frees
 * both results. */
struct store_blob targets_encode(const struct store_message *message);
uint64_t *targets_decode(const void *data, size_t size, size_t *count);

struct engine;

struct engine_calls {
    /* Passes on the catalog and this node's slots, through the store_pass calls below. */
    bool (*start)(struct engine *engine, struct error *error);
    /* Ends what runs in the background. */
    void (*stop)(struct engine *engine);
    void (*free)(struct engine *engine);

    /* Garbage and other upkeep, in a bounded step. Returns how long the thread may sleep. */
    int64_t (*maintain)(struct engine *engine);
    /* Fails while new messages should be refused. */
    bool (*has_room)(struct engine *engine, struct error *error);

    /* Starts a transaction, in which no other node writes: gives the last position used, and marks the
     * claims that are taken. One that fails, here, in `runs_at` or in `commit`, has been rolled back. */
    bool (*begin)(struct engine *engine, bool durable, struct claim *claims, size_t claim_count,
                  uint64_t *head, struct error *error);
    bool (*record_version)(struct engine *engine, const struct store_record *record, uint64_t *version,
                           struct error *error);
    /* In any order, and perhaps some twice. A run's range reaches to where the next begins. */
    bool (*runs_at)(struct engine *engine, const struct run_span *spans, size_t count, struct run_list *list,
                    struct error *error);
    bool (*commit)(struct engine *engine, const struct changes *changes, struct error *error);

    /* The first runs of a queue that has not ended, by the best of their rows in `order`. For STORE_OLDEST
     * they begin with the one whose range has the position `from`. */
    bool (*runs)(struct engine *engine, uint64_t queue, enum store_order order, uint64_t from, size_t limit,
                 struct run_list *list, struct error *error);
    /* The row classes, as bits, in which a queue may have rows. */
    bool (*row_classes)(struct engine *engine, uint64_t queue, unsigned *row_classes, struct error *error);
    bool (*rows)(struct engine *engine, const struct row_range *range, struct row_list *list,
                 struct error *error);
    /* Takes up to `limit` rows whose start is at or before `ready_at` out of the held row class, if it can.
     */
    void (*promote)(struct engine *engine, const struct row_range *range);
    bool (*messages)(struct engine *engine, const struct store_row *rows, size_t count,
                     struct store_blob *messages, struct error *error);

    /* `rows` has room for the range's limit. */
    bool (*history_rows)(struct engine *engine, const struct history_range *range, struct history_row *rows,
                         size_t *count, struct error *error);
    /* Of the last kept message with that id; or 0. */
    bool (*history_position)(struct engine *engine, const char *id, uint64_t *position, struct error *error);

    /* These set the operation's results or its error. */
    void (*current)(struct engine *engine, struct store_op *op);
    void (*notes)(struct engine *engine, struct store_op *op);
    void (*journal)(struct engine *engine, struct store_op *op);
    /* True when it goes on in the background: the engine calls `done` later, from `maintain` or `stop`. */
    bool (*backup)(struct engine *engine, struct store_op *op);

    /* Only shared engines have these. All progress has been written before `release`, unless not `settled`.
     */
    bool (*sync)(struct engine *engine, struct error *error);
    void (*release)(struct engine *engine, const struct slot_set *slots, bool settled);
    void (*send)(struct engine *engine, struct store_op *op);
};

/* The first member of each engine's own struct. */
struct engine {
    const struct engine_calls *calls;
    struct store *store;
    const struct clock *clock;
    char identity[STORE_IDENTITY_SIZE];
    bool shared;
    bool reads_history;        /* so a message may be gone: another node can remove it at any moment */
    bool in_doubt;             /* set by a `commit` that failed, and may have been stored all the same */
    int descriptor;            /* input on it ends the thread's sleep; -1 for none */
    _Atomic int64_t lease_end; /* steady time */
};

struct engine *sqlite_open(const struct settings *settings, const struct clock *clock, struct error *error);
struct engine *postgres_open(const struct settings *settings, const struct clock *clock,
                             struct metrics *metrics, struct error *error);
bool postgres_import(const struct settings *settings, struct error *error);

/* What an engine calls in the store, on the store's thread. */
void store_pass_record(struct store *store, const struct store_record *record);
void store_pass_message(struct store *store, const struct store_message *message,
                        const struct slot_set *replay);
void store_pass_position(struct store *store, uint64_t position);
void store_pass_acquired(struct store *store, const struct slot_set *slots, const struct store_queue *queues,
                         size_t count);
void store_pass_releasing(struct store *store, const struct slot_set *slots);
void store_pass_released(struct store *store, const struct slot_set *slots);
void store_pass_lost(struct store *store); /* all slots, and with them the progress that waits */
void store_pass_mail(struct store *store, uint64_t sender, const void *data, size_t size);
void store_pass_cluster_take(struct store *store, json_t *cluster);
char *store_report(struct store *store); /* as JSON text, for the caller to free */

/* damage.c. The words name the damaged thing, the same each time. `data` is what is left of it, or NULL. */
void store_pass_damage(struct store *store, const void *data, size_t size, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void store_pass_missing_message(struct store *store, uint64_t position);

/* False, with the damage passed on, unless the checksums are right. */
bool store_verify(struct store *store, const struct stored_value *value, int64_t checksum);
bool store_verify_entry(struct store *store, const struct stored_value *message, int64_t checksum,
                        const struct stored_value *targets, int64_t targets_checksum);
bool store_unpack_run(struct store *store, const struct run *run, struct row_list *list);

#define NOTE_DAMAGE "damage"
#define NOTE_SET_ASIDE "set_aside"
#define DAMAGE_ADVICE "restore it from a backup, or save what is whole with wsnd --check-store --salvage"

/* For an engine that has to keep the thread: fails the operations that wait. False once the store is
 * stopping. */
bool store_refuse_waiting(struct store *store, const struct error *cause);

/* Has `maintain` called soon. Any thread. */
void store_wake(struct store *store);
