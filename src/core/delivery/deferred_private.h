/* Shared by deferred_filter.c (what waits), deferred_evaluation.c (the jobs on the pool) and
 * deferred_journal.c (what waits in the store). */
#pragma once

#include "core/catalog/compiled_filter.h"
#include "core/delivery/active_queue.h"
#include "core/delivery/shard_set.h"

enum hold_state {
    HOLD_LIVE,
    HOLD_ENDED,
    HOLD_MOVED
};

/* A subscription that something waits for; or a pull point with all that feed it, which share one order. */
struct hold {
    uint64_t queue;
    uint64_t serial;
    struct worklist *worklist;
    _Atomic enum hold_state state; /* only a live one is in the shard's map */
    size_t candidates;             /* in memory */
    uint64_t arrived;              /* counts of candidates, in memory or not */
    uint64_t released;
    struct list awaited;

    /* While it is in its worklist's `skipping`, its messages in these positions are in the journal alone. */
    struct list skipping;
    uint64_t skipped_after;
    uint64_t skipped_until;
    uint64_t replayed_until;
    struct list later; /* items that came meanwhile, and that the journal does not have */
};

enum outcome {
    OUTCOME_MATCHED,
    OUTCOME_UNMATCHED,
    OUTCOME_OVERRAN,
    OUTCOME_FORGOTTEN, /* its filter */
    OUTCOME_SUSPENDED,
    OUTCOME_LATE
};

struct candidate {
    uint64_t target;
    struct resource *resource; /* as it was when the message came */
    struct hold *hold;
    enum outcome outcome;
    struct queue_terms terms; /* of a match, if its filter has mappings */
};

/* One message and its candidates in one worklist. */
struct item {
    struct list link;
    struct message *message; /* NULL for a change of rules */
    struct message *mapped;  /* for queue_terms_apply() */
    uint64_t position;
    uint32_t tie;
    bool closed; /* a job may be reading it, so it takes no more candidates */
    struct candidate *candidates;
    size_t count;
    size_t capacity;
    size_t next; /* the first that has not been released */
};

/* What waits for one owner's filters. */
struct worklist {
    struct shard *shard;
    char *owner;
    struct list items;
    struct list skipping; /* holds */
    struct list startable;
    size_t bytes;
    size_t hold_count;
    bool evaluating;
    bool reading;
    bool read_failed; /* since the last sweep */

    /* The messages up to `mark` were there at `mark_time`. Those up to `late_until` have waited too long. */
    uint64_t mark;
    int64_t mark_time;
    uint64_t late_until;
};

/* deferred_filter.c */
struct hold *hold_find(struct shard *shard, const struct resource *resource);
struct hold *hold_open(struct shard *shard, const struct resource *resource);
void hold_close_if_empty(struct hold *hold);
void worklist_touch(struct worklist *worklist);

/* Appends to the worklist's items, or to the hold's `later`. Takes its own references. */
void hold_append(struct hold *hold, struct list *items, struct item place, struct resource *resource,
                 uint64_t target);

/* Gives the worklist's first candidate to its queue, or drops it, by its outcome. */
void worklist_release_first(struct worklist *worklist);

/* Gives back the room that a publisher had reserved for a message which does not reach its queue now. */
void target_cancel_reservation(uint64_t target, const struct resource *resource);

/* deferred_evaluation.c */
void worklist_evaluate(struct worklist *worklist);
void deferred_apply_outcome(struct active_queue *active, const struct resource *evaluated,
                            const struct message *message, enum outcome outcome);

/* deferred_journal.c */
void hold_skip(struct hold *hold, uint64_t after, uint64_t until, bool replayed);
void worklist_read(struct worklist *worklist);
