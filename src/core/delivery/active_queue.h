/* A resource on the loop that runs it: its lease, its queue, and the way out of that queue, which is push.c
 * for a subscription with a sink and pull.c for a pull point and the subscriptions that feed it. */
#pragma once

#include "core/catalog/resource_state.h"
#include "core/delivery/backlog_reader.h"
#include "core/delivery/pull_merge.h"
#include "core/delivery/push.h"
#include "core/delivery/shard.h"

struct active_queue {
    struct shard *shard;
    struct resource *resource;
    uint64_t
        serial; /* tells it from a later active queue of the same queue, for results that come back late */
    struct queue queue;
    struct backlog_reader backlog;
    struct push *push;             /* made when there is first something to send */
    struct pull_state *pull_state; /* a pull point's */
    struct active_queue *reader;   /* a feeding subscription's pull point */
    struct list feeding;           /* in the reader's list */
    struct list lending;           /* in the reader's list of sources with messages taken */
    struct merge_member merging;
    struct history_replay *replay; /* while its resource has one */
    struct skip *skip;             /* an operator's, while it waits for the head of the queue */

    struct list touched;
    struct list unwritten;
    struct list holding;
    struct list unused;
    struct timer alarm;
    int64_t alarm_time;
    int64_t end_retry; /* when to try again to end it, once it should have ended */
    int64_t scan_not_before;

    struct amount reported; /* to the state */
    struct amount leftover; /* to its pull point's */
    int64_t reservations;   /* arrivals that the state has counted already */
    uint32_t unannounced[DROP_REASONS];
    bool moved;     /* something was sent, loaded or first held since the last sweep */
    bool judging;   /* an unjudged row, which only version 1.0 wrote, is being evaluated */
    bool said_full; /* to the other nodes */
    bool leaving;   /* its slot is being handed over: it takes nothing in, and starts nothing */
    bool lapsed;    /* a message came after its lease, so it ends whatever the clock does next */
};

struct active_queue *active_queue_new(struct shard *shard, struct resource *resource,
                                      const struct store_queue *state);
void active_queue_change(struct active_queue *active, struct resource *resource);

/* The part of a change that waits behind deferred messages. */
void active_queue_set_rules(struct active_queue *active, const struct resource *resource);

/* Frees it. active_queue_end() is for a resource that has ended, and counts what it still held as dropped. */
void active_queue_end(struct active_queue *active);
void active_queue_free(struct active_queue *active);

/* A match, at `position` and `tie` as queue_push() takes them. */
void active_queue_receive(struct active_queue *active, struct message *message, uint64_t position,
                          uint32_t tie, uint64_t target);

/* Marks it for active_queue_serve(), which does whatever can be done now. */
void active_queue_touch(struct active_queue *active);
void active_queue_serve(struct active_queue *active);

/* The first and last steps of serving, for a pull point, which serves all its sources together. */
void active_queue_prepare(struct active_queue *active, int64_t now);
void active_queue_conclude(struct active_queue *active, int64_t now);

/* As queue_peek(), but only what may be sent. */
const struct entry *active_queue_peek(struct active_queue *active, size_t index);

/* Its next message came during a pause. Those from before one count as being in the pull point already, so
 * once it has ended, this drops any that stand in their way. */
bool active_queue_is_stopped_by_pause(struct active_queue *active);

/* Sets how much of it shows in its pull point's backlog. */
void active_queue_set_leftover(struct active_queue *active, struct amount now);

/* Makes a dead letter of `message`, which is the only one under `ticket`. Returns what dead_letter_note_add()
 * does. */
char *active_queue_dead_letter(struct active_queue *active, const struct message *message, uint32_t ticket,
                               const char *cause, bool insists);

/* The same, for a caller that settles the ticket and then flushes the shard's store. */
char *active_queue_add_dead_letter(struct active_queue *active, const struct message *message,
                                   const char *cause, bool insists);

void active_queue_report_received(const struct active_queue *active, const struct message *message);
void active_queue_count_delivered(struct active_queue *active, size_t count);
void active_queue_count_drop(struct active_queue *active, enum drop_reason reason, uint64_t topic_hash);
void active_queue_announce_drops(struct active_queue *active);

/* `cause` is NULL for HEALTH_OK, which leaves the last error to be seen. */
void active_queue_set_health(struct active_queue *active, enum health health, const char *cause);
