/* The broker's durable state, in the broker's own terms. One thread inside the store performs the operations,
 * in the order of submission, and commits together whatever arrived during the last commit. (STORE_CURRENT
 * and STORE_NOTES run after that commit, so they may also see writes that were submitted just after them.)
 * STORE_PROGRESS, STORE_AWAIT, STORE_SCAN, STORE_HISTORY and STORE_RELEASE keep their order among themselves,
 * but the rest may overtake them, so that thousands of scans do not keep a publisher waiting.
 *
 * What is kept:
 *   the catalog   keyed records that every node holds in memory and follows through the journal
 *   the journal   messages, each with the ids of the queues that it matched, in commit order
 *   queues        for each, a cursor and backlog rows. A journal message above both the cursor and the
 *                 journal's floor is still owed; any other is owed only if it has a row
 *   notes         keyed values that are read on demand, and claims, which are keys that can be taken once
 *   the history   which journal messages stay after delivery, by position, topic and id
 *
 * A queue lies in one of 256 slots, and only the node that owns the slot delivers and writes its progress.
 * A store that is not shared gives every slot to its one node at the start. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/metrics.h"
#include "base/settings.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct store;

enum {
    STORE_SLOTS = 256
};

struct slot_set {
    uint64_t bits[STORE_SLOTS / 64];
};

static inline bool slot_set_has(const struct slot_set *set, unsigned slot)
{
    return (set->bits[slot / 64] >> (slot % 64)) & 1U;
}

static inline void slot_set_add(struct slot_set *set, unsigned slot)
{
    set->bits[slot / 64] |= UINT64_C(1) << (slot % 64);
}

static inline void slot_set_remove(struct slot_set *set, unsigned slot)
{
    set->bits[slot / 64] &= ~(UINT64_C(1) << (slot % 64));
}

static inline unsigned slot_set_count(const struct slot_set *set)
{
    unsigned count = 0;

    for (size_t i = 0; i < STORE_SLOTS / 64; i++)
        count += (unsigned)__builtin_popcountll(set->bits[i]);
    return count;
}

/* A queue's id is below 2^63. A journal target is an id, whose top bit the core uses as a mark. */
static inline unsigned store_slot(uint64_t queue)
{
    return (unsigned)(queue % STORE_SLOTS);
}

/* How a message is filed in the history. */
struct store_filing {
    uint64_t history; /* the one whose limits apply; 0 if it is not kept */
    uint64_t topic_hash;
    int64_t published;
    const char *id;
};

struct store_message {
    const void *data; /* opaque */
    size_t size;
    const uint64_t *targets;
    size_t target_count;
    const char *topic; /* when set, the message becomes that topic's current one */
    const char *claim; /* when set and taken already, this message alone is skipped as `repeated` */
    int64_t claim_expires;
    bool transient; /* becomes current, but stays out of the journal and the `message` hook */
    void *local;    /* the submitter's own; NULL in messages that were read back or came from another node */
    struct store_filing filing;

    /* Results. Positions rise in commit order, start above 0, and are never used twice. */
    uint64_t position;
    bool repeated;
};

#define STORE_ANY_VERSION UINT64_MAX

/* A catalog record's version is the position of its last change; 0 stands for no record. */
struct store_record {
    const char *kind;
    const char *key;
    const char *value; /* UTF-8; NULL removes the record */
    uint64_t version;  /* submitted: the version that it must have now; in the hook: its new one */
};

struct store_note {
    const char *kind;
    const char *key;  /* UTF-8, ordered by bytes */
    const void *data; /* NULL removes the note */
    size_t size;
    int64_t expires; /* wall time, or TIME_NEVER; an expired note is not returned, and its space is reused */
};

/* One message that one queue still owes. */
struct store_row {
    uint64_t position;
    uint64_t topic_hash;
    int64_t starts;  /* 0 unless it is held until that wall time */
    int64_t expires; /* or TIME_NEVER */
    uint32_t size;
    int16_t priority;
    bool unjudged;
};

/* Applied in this order: inserts, removes, cursor; or, with `ended`, everything of the queue goes. */
struct store_progress {
    uint64_t queue;
    uint64_t cursor;
    struct store_row *inserts; /* each names a journal message above the floor, and has no row yet */
    size_t insert_count;
    uint64_t *removes; /* positions of rows that exist */
    size_t remove_count;
    bool ended;
};

struct store_queue {
    uint64_t queue;
    uint64_t cursor;
    uint64_t rows;
    uint64_t bytes; /* the sum of the rows' sizes */
};

/* Rows sort by store_rank() and then by position; the two orders that say so reverse the positions. */
enum store_order {
    STORE_OLDEST,
    STORE_NEWEST, /* positions reversed */
    STORE_HIGHEST_PRIORITY,
    STORE_LOWEST_PRIORITY, /* positions reversed */
    STORE_SOONEST_EXPIRY,
};

static inline int64_t store_rank(enum store_order order, const struct store_row *row)
{
    if (order == STORE_HIGHEST_PRIORITY)
        return -row->priority;
    if (order == STORE_LOWEST_PRIORITY)
        return row->priority;
    return order == STORE_SOONEST_EXPIRY ? row->expires : 0;
}

struct store_blob {
    void *data;
    size_t size;
};

enum store_kind {
    /* Records, notes and messages: all or none, and durable before `done`. Fails with ERROR_CONFLICT when a
     * version differs, and with ERROR_UNAVAILABLE when the write fails or, if it has messages, when the disk
     * is nearly full. A failure changes nothing, unless it says that it "may have been stored", and does not
     * fail the others in its commit for its own fault. */
    STORE_WRITE,
    /* Deliveries that are done or that lag. It never fails: the store keeps it and writes a step with each
     * commit. Later scans see it meanwhile, so delivery goes on when the disk is full. It needs no sync. */
    STORE_PROGRESS,
    /* Done once the database has all earlier STORE_PROGRESS that ends messages of one queue up to a position.
     * Fails with ERROR_UNAVAILABLE if this node gives up the queue first. */
    STORE_AWAIT,
    STORE_SCAN,    /* rows of one queue; sees every earlier STORE_PROGRESS */
    STORE_CURRENT, /* a topic's current message; ERROR_NOT_FOUND when there is none */
    STORE_NOTES,   /* the notes whose keys start with a prefix, in order */
    STORE_JOURNAL, /* a page of the messages above the floor, with their targets, in order */
    STORE_HISTORY, /* a page of the kept messages, in order */
    STORE_SEEK,    /* the position in the history of an id or a time; ERROR_NOT_FOUND for an unknown id */
    STORE_SYNC,    /* done once everything that any node committed before it has been through the hooks */
    STORE_RELEASE, /* gives up slots that the `releasing` hook named; a stop gives up all by itself */
    STORE_BACKUP,  /* a consistent copy in a new file, while other operations go on */
    /* Bytes for another node's `mail` hook: at most once, and after all that this node has passed on. Fails
     * with ERROR_UNAVAILABLE when there is no such node, or the slot has no owner. */
    STORE_SEND,
};

/* The submitter owns an operation and all it points to, and leaves them alone until `done`.
 * The store allocates the results; store_op_fini() frees them. */
struct store_op {
    enum store_kind kind;
    void (*done)(struct store_op *op); /* once, on the store's thread, after the hooks for what it wrote */
    struct error error;
    struct store_op *next; /* the store's */

    union {
        struct {
            struct store_record *records; /* applied before the messages */
            size_t record_count;
            struct store_note *notes;
            size_t note_count;
            struct store_message *messages;
            size_t message_count;
            const char *forget_topic; /* removes that topic's current message */
            const char *claim;     /* when set and taken already, nothing is written and `repeated` is set */
            int64_t claim_expires; /* 0 only asks, and leaves the claim free */
            uint64_t matched_at;   /* the last catalog position that matching saw: see the `rematch` hook */
            uint64_t joins;        /* store_joins() as matching saw it */
            bool is_join;          /* it is placed after all the messages of its commit */
            bool repeated;
        } write;
        struct {
            /* From the newest `acquired` hook that the sender had seen. What concerns a slot that this node
             * does not own, or acquired later than that, is ignored. */
            uint64_t generation;
            struct store_progress *queues;
            size_t queue_count;
            struct store_note *notes; /* dead letters, written with the progress that ends their delivery */
            size_t note_count;
            /* No queue of this node owes a message at or below it without a row; 0 says nothing. Below every
             * slot's floor, a message is kept only while a row names it. */
            uint64_t floor;
        } progress;
        struct {
            uint64_t generation; /* as for progress */
            uint64_t queue;
            uint64_t position;
        } await;
        struct {
            uint64_t queue;
            enum store_order order;
            int64_t
                after_rank; /* with `after_position`: only rows that sort later; not for reversed orders */
            uint64_t after_position;
            int64_t ready_at; /* leaves out the rows that start later; TIME_NEVER takes all */
            size_t limit;
            size_t byte_limit; /* 0: no messages. Otherwise stops after the message that reaches it */

            /* May be NULL. Called on the store's thread once the rows are known, and before any message is
             * read. It may set `unread` for each message that it does not need. */
            void (*choose_messages)(struct store_op *op, bool *unread);

            /* Results. */
            struct store_row *rows;
            struct store_blob *messages; /* one for each row, when asked for; NULL data if lost or unread */
            size_t count;
            bool more;          /* a limit may have cut it short */
            bool lost_rows;     /* it met a damaged run, whose rows are still in the queue's stored counts */
            int64_t next_start; /* the soonest start after `ready_at`, or TIME_NEVER */
        } scan;
        struct {
            const char *topic;
            struct store_blob message; /* result */
        } current;
        struct {
            const char *kind;
            const char *prefix;
            const char *after; /* only later keys; may be NULL */
            size_t limit;
            size_t byte_limit; /* stops after the note that reaches it */

            /* Results. */
            char **keys;
            struct store_blob *values;
            size_t count;
            bool more;
        } notes;
        struct {
            uint64_t after; /* a position */
            size_t limit;
            size_t byte_limit; /* stops after the message that reaches it */

            /* Results. */
            struct store_message *messages;
            size_t count;
            size_t bytes;
            uint64_t end; /* no message up to this position was left out; UINT64_MAX after the last */
        } journal;
        struct {
            uint64_t topic_hash; /* 0 for all topics */
            uint64_t after;
            uint64_t until; /* the last position that is wanted */
            size_t limit;
            size_t byte_limit;       /* stops after the message that reaches it */
            const uint64_t *watched; /* histories, for `overtaken_at` */
            size_t watched_count;

            /* Results. */
            struct store_row *rows;      /* only their positions and sizes */
            struct store_blob *messages; /* NULL data for one that is damaged, or has just been removed */
            size_t count;
            uint64_t end;         /* no message up to this position was left out */
            int64_t overtaken_at; /* when a watched history last removed a message above `after`; or 0 */
        } history;
        struct {
            const char *id;
            int64_t time; /* without an id: finds what precedes the first message published then or later */
            uint64_t position; /* result */
        } seek;
        struct {
            uint64_t node; /* 0 stands for the owner of `slot`, and is replaced by it */
            unsigned slot;
            const void *data;
            size_t size;
        } send;
        struct slot_set release;
        const char *backup_file;
    };
};

void store_op_fini(struct store_op *op);

/* How committed changes reach the core: in commit order, on the store's thread, and from store_start().
 * A hook may submit operations. Arguments are borrowed. */
struct store_hooks {
    void *context;
    void (*record)(void *context, const struct store_record *record);

    /* `replay` is NULL for a new message. After `acquired` come the journal's messages from those slots'
     * floors up to the last one passed on, each with the slots for which it is being replayed. */
    void (*message)(void *context, const struct store_message *message, const struct slot_set *replay);

    /* Ends a run of the calls above: all up to `position` has been passed on. Not in the middle of a replay.
     */
    void (*caught_up)(void *context, uint64_t position);

    /* `generation` rises with each call. Queues that have never made progress are not listed. */
    void (*acquired)(void *context, const struct slot_set *slots, uint64_t generation,
                     const struct store_queue *queues, size_t count);

    /* Gives a write new targets, just before it is committed, after a join or when another node changed the
     * catalog after its `matched_at`; those changes have been through `record`. */
    void (*rematch)(void *context, struct store_op *write);

    /* The rest is for shared stores. */
    void (*releasing)(void *context, const struct slot_set *slots); /* finish, then submit STORE_RELEASE */
    void (*lost)(void *context, const struct slot_set *slots);      /* always all that this node has */
    void (*mail)(void *context, uint64_t sender, const void *data, size_t size);
    json_t *(*report)(void *context); /* this node's "report" in the others' store_cluster() */
    void (*surveyed)(void *context);  /* store_cluster() has been refreshed */
};

/* Opens settings->store_url, or else the folder settings->store_data. Blocks. `metrics` must outlive it. */
struct store *store_open(const struct settings *settings, const struct clock *clock, struct metrics *metrics,
                         struct error *error);

/* False in a build without that engine. */
bool store_has_postgres(struct error *error);

/* Passes on the whole catalog and the slots that this node has, then starts the thread. Blocks. */
bool store_start(struct store *store, const struct store_hooks *hooks, struct error *error);

/* A stop is near: an operation that waits for the database to return fails now, while it can be answered. */
void store_drain(struct store *store);

/* Completes every submitted operation and ends the thread; later ones fail inside store_submit(). Blocks. */
void store_stop(struct store *store);
void store_free(struct store *store);

/* Copies the whole SQLite store in settings->store_data, with its identity, into the empty database at
 * settings->store_url, in one transaction. No broker may be running on either. Blocks. */
bool store_move(const struct settings *settings, struct error *error);

/* The rest is for any thread, and never blocks. */
void store_submit(struct store *store, struct store_op *op);
const char *store_identity(const struct store *store);  /* 16 hexadecimal digits, drawn when it was created */
const char *store_node_name(const struct store *store); /* the host's name, and the port that it listens on */
bool store_is_shared(const struct store *store);

/* A join is a new subscription that takes all earlier messages from the history, and so must miss no later
 * one; or a change to a handler, which no later one may slip past. Note it on the store's thread: each write
 * that was matched before is then matched again. */
void store_note_join(struct store *store);
uint64_t store_joins(const struct store *store);

struct store_history_limits {
    uint64_t history;
    int64_t keep;      /* milliseconds; 0 for no limit */
    int64_t max_bytes; /* likewise */
};

/* Copies them. A history that is not among them keeps its last limits for a day, and is then removed. */
void store_limit_histories(struct store *store, const struct store_history_limits *limits, size_t count);

/* False once this node's leases may have run out, as after a freeze: nothing may be sent until they are
 * renewed. */
bool store_leases_hold(const struct store *store);

/* True while so many new rows wait, and are being written, that whoever can should hold back more. */
bool store_is_behind(const struct store *store);

/* False, with the cause, while publishers would be refused. */
bool store_is_healthy(struct store *store, struct error *error);

/* False, with the latest, for delivery.dead_letter_retention after damage was met. All else goes on. */
bool store_is_undamaged(struct store *store, struct error *error);

/* The nodes, as last surveyed: one if the store is not shared, none while the database is away.
 * The caller releases it.
 * {"store": "postgresql", "position": 9, "unowned_slots": 0,
 *  "nodes": [{"id": 1, "name": "a:8420", "self": true, "slots": 256, "lag": 0, "report": {}}]}
 * A node's id is its epoch: it gets a new one whenever it connects. Its lag is the number of journal
 * positions that it has yet to read. */
json_t *store_cluster(struct store *store);
