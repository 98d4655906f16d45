/* The messages that one subscription has yet to receive, in delivery order.
 *
 * Only a window is held in memory; the rest waits as rows in the store. The queue does no input or output:
 * its user collects the progress to write and the scan to run, and hands back the scan's result. The progress
 * must be submitted before the scan. A queue belongs to one loop, and no other thread may touch it. */
#pragma once

#include "core/queue/key_heap.h"

enum drop_reason {
    DROP_EXPIRED,
    DROP_QUEUE_FULL,
    DROP_BEST_EFFORT,
    DROP_PAUSED,
    DROP_DEAD_LETTER,
    DROP_FILTER_SUSPENDED,
    DROP_ENDED,
    DROP_DAMAGED,
    DROP_REASONS
};

struct queue_rules {
    enum order_policy order;
    enum discard_policy discard;
    enum on_resume on_resume;
    bool best_effort; /* nothing is stored */
    bool paused;
    uint64_t paused_at; /* the last position before the pause */
    uint64_t version;   /* the position at which these rules were made */
    uint64_t max_count; /* of the messages that wait; those that are taken are not counted */
    uint64_t max_bytes;
    uint64_t max_transient_count;
    uint64_t max_transient_bytes;
    size_t window_count; /* of stored messages in memory; a scan reads a part of the window */
    size_t window_bytes;
};

enum queue_scan {
    SCAN_NONE,
    SCAN_REFILL,
    SCAN_TRIM,
    SCAN_EXPIRE,
    SCAN_PRUNE
};

struct positions {
    uint64_t *items;
    size_t count;
    size_t capacity;
};

void positions_append(struct positions *positions, uint64_t position);

struct amount {
    uint64_t count;
    uint64_t bytes;
};

/* Messages from the history. They go before all others, in the order of their positions, and count against no
 * limit. The store has no rows for them: the queue's user keeps track of how far they have come. */
struct queue_replay {
    struct entries entries;
    size_t bytes;
    uint32_t number;
    uint64_t added;   /* every message up to this position has been added */
    uint64_t until;   /* the replay's last position */
    uint64_t settled; /* the highest position that has been */
    bool wanted;      /* a reader is near the end of the entries; for the user to clear */
};

struct queue {
    struct queue_rules rules;
    void (*dropped)(struct queue *queue, enum drop_reason reason, uint64_t topic_hash);

    struct entries ready; /* in delivery order */
    struct entries held;  /* waiting for their StartTime; the oldest first */
    struct entries taken; /* on their way to the consumer */
    struct queue_replay replay;
    struct amount waiting;   /* all but the taken, in memory or not */
    struct amount away;      /* the taken */
    struct amount window;    /* the waiting in memory that outlive a crash */
    struct amount transient; /* the waiting that do not */
    int64_t next_start;      /* of those in memory; may be too early */
    int64_t next_expiry;

    /* Cold messages have a row and are not in memory. None that may be sent sorts at or before `loaded`. */
    uint64_t cold_count;
    struct sort_key loaded;
    bool knows_first_cold; /* then `loaded` lies just before it */
    struct store_row first_cold;
    int64_t cold_start;
    int64_t cold_expiry;
    size_t last_expired; /* how many the last scan for them found, which sizes the next */
    bool released;       /* a cold message's StartTime has come, so `loaded` no longer holds */
    bool has_lost_rows;  /* a run was damaged, so `cold_count` may count rows that no scan will find */

    /* Progress that the store has yet to be given. */
    uint64_t cursor;
    bool cursor_moved;
    struct store_row *inserts;
    size_t insert_count;
    size_t insert_capacity;
    struct positions removes;

    /* Nothing goes cold while a scan is out, so its result and the memory together are the whole queue. */
    enum queue_scan scan;
    struct positions gone; /* rows removed since it began */
    bool scan_is_stale;
    bool just_scanned;
    size_t wanted; /* how many from the front the last queue_peek() needed */
    bool wants_refill;

    /* queue_discard.c: the waiting messages in memory, and those of them that are transient, by which goes
     * first. Each is made when it is first needed. */
    struct key_heap victims;
    struct key_heap transient_victims;

    /* OnResume Latest: of the messages in these positions, only the last of each topic is owed. */
    uint64_t missed_after;
    uint64_t missed_until;
    uint64_t missed_since_prune;
    bool must_prune;
    struct prune_pass *prune; /* between two of its pages */
};

/* `state` is what the store has of it, or NULL. */
void queue_init(struct queue *queue, const struct queue_rules *rules, const struct store_queue *state,
                void (*dropped)(struct queue *queue, enum drop_reason reason, uint64_t topic_hash));
void queue_fini(struct queue *queue);
void queue_set_rules(struct queue *queue, const struct queue_rules *rules);

/* Takes a reference. Positions rise; a message that bypassed the journal gives the last position before it,
 * and a rising `tie`, which is 0 for all others. A journaled one that the cursor has passed is ignored. */
void queue_push(struct queue *queue, struct message *message, uint64_t position, uint32_t tie, bool unjudged);

/* Begins a replay of the positions above `after`, in place of any other. */
void queue_begin_replay(struct queue *queue, uint64_t after, uint64_t until);

/* Takes a reference. Positions rise; set `added` after the last of a page. */
void queue_add_replayed(struct queue *queue, struct message *message, uint64_t position);

/* Gives up the replayed messages that can simply be added again, and lowers `added`. */
void queue_shrink_replay(struct queue *queue);

/* The position up to which the replay owes nothing. */
uint64_t queue_replay_progress(const struct queue *queue);

/* How many messages in memory queue_peek() may come to. */
static inline size_t queue_ready_count(const struct queue *queue)
{
    return queue->ready.count + queue->replay.entries.count;
}

/* Releases, expires, discards and shrinks the window. Call it after any change, and before queue_peek(). */
void queue_maintain(struct queue *queue, int64_t now);

/* When queue_maintain() next has work that time alone brings. */
int64_t queue_next_event(const struct queue *queue);

/* The message that is `index` places from the front, or NULL. Valid until the queue next changes. */
const struct entry *queue_peek(struct queue *queue, size_t index);

/* The row of the message at the front, which need not be in memory. False if there is none, or if it takes a
 * scan to tell. */
bool queue_front_row(const struct queue *queue, struct store_row *row, uint32_t *tie);

/* After queue_peek() gave NULL: whether a scan may yet bring one. */
bool queue_is_loading(const struct queue *queue);

/* After queue_peek() gave the front: true if no waiting message can have come before it. */
bool queue_front_is_oldest(const struct queue *queue);
void queue_drop_front(struct queue *queue, enum drop_reason reason);

/* Moves a peeked message out of the way, under a ticket of the caller's choice. */
void queue_take(struct queue *queue, size_t index, uint32_t ticket);

/* Moves the `count` messages that were taken first, at least one, to another ticket. Returns the first. */
const struct message *queue_retake(struct queue *queue, size_t count, uint32_t ticket);

/* Ends the messages of a ticket, and returns how many they were; or puts them back in their places. */
size_t queue_settle(struct queue *queue, uint32_t ticket);
void queue_return(struct queue *queue, uint32_t ticket);

/* Gives the verdict on an unjudged message, if it is still in memory. One that fails leaves uncounted. */
void queue_judge(struct queue *queue, const struct message *message, bool passed);

/* Gives a row to each message up to `position` that has none; with `evict`, also forgets the window. */
void queue_sweep(struct queue *queue, uint64_t position, bool evict);

/* The highest position, up to `position`, at which queue_sweep() would give no rows. */
uint64_t queue_stored_up_to(const struct queue *queue, uint64_t position);

static inline bool queue_has_progress(const struct queue *queue)
{
    return queue->cursor_moved || queue->insert_count || queue->removes.count;
}

/* Fills all but the queue's id. The caller frees the two arrays. */
void queue_collect(struct queue *queue, struct store_progress *progress);

/* Fills in `op->scan`, all but the queue's id, if a scan is needed and none is out.
 * Call it last in each round of changes and peeks. */
bool queue_begin_scan(struct queue *queue, int64_t now, bool may_refill, struct store_op *op);

/* A refill brings the messages of its first `message_count` rows, with NULL for one that is damaged. The
 * queue takes references. The other rows stay cold. */
void queue_end_scan(struct queue *queue, int64_t now, const struct store_op *op,
                    struct message *const *messages, size_t message_count);
