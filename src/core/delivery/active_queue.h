/* A resource on the loop that runs it: its lease, its queue, and the way out of that queue, which is push.c
 * for a subscription with a sink and pull.c for a pull point and the subscriptions that feed it. */
#pragma once

#include "core/catalog/resource_state.h"
#include "core/delivery/push.h"
#include "core/delivery/shard.h"

struct outlet {
    struct shard *shard;
    struct resource *resource;
    uint64_t serial; /* tells it from a later outlet of the same queue, for results that come back late */
    struct queue queue;
    struct push *push;       /* made when there is first something to send */
    struct reading *reading; /* a pull point's */
    struct outlet *reader;   /* a feeding subscription's pull point */
    struct list feeding;     /* in the reader's list */

    struct list touched;
    struct list unwritten;
    struct list holding;
    struct list idle;
    struct timer alarm;
    int64_t alarm_time;
    int64_t end_retry; /* when to try again to end it, once it should have ended */
    int64_t scan_not_before;

    struct amount reported;   /* to the tally */
    struct amount bequeathed; /* to its pull point's */
    int64_t pledges;          /* arrivals that the tally has counted already */
    uint32_t unannounced[DROP_REASONS];
    bool moved; /* something was sent, loaded or first held since the last sweep */
    bool judging;
    bool said_full;  /* to the other nodes */
    bool suspending; /* its filter overran, and the record does not say so yet */
    bool leaving;    /* its slot is being handed over: it takes nothing in, and starts nothing */
};

struct outlet *outlet_new(struct shard *shard, struct resource *resource, const struct store_queue *state);
void outlet_change(struct outlet *outlet, struct resource *resource);

/* Frees it. outlet_end() is for a resource that has ended, and counts what it still held as dropped. */
void outlet_end(struct outlet *outlet);
void outlet_free(struct outlet *outlet);

/* The message stands at the shard's `position` and `tie`. */
void outlet_receive(struct outlet *outlet, struct message *message, uint64_t target);

/* Marks it for outlet_serve(), which does whatever can be done now. */
void outlet_touch(struct outlet *outlet);
void outlet_serve(struct outlet *outlet);

/* The first and last steps of serving, for a pull point, which serves all its sources together. */
void outlet_prepare(struct outlet *outlet, int64_t now);
void outlet_conclude(struct outlet *outlet, int64_t now);

/* As queue_peek(), but only what has been judged. */
const struct entry *outlet_peek(struct outlet *outlet, size_t index);

/* Its next message came during a pause. Those from before one count as being in the pull point already, so
 * once it has ended, this drops any that stand in their way. */
bool outlet_is_stopped_by_pause(struct outlet *outlet);

/* Sets how much of it shows in its pull point's backlog. */
void outlet_bequeath(struct outlet *outlet, struct amount now);

void outlet_count_delivered(struct outlet *outlet, size_t count);
void outlet_count_drop(struct outlet *outlet, enum drop_reason reason, uint64_t topic_hash);
void outlet_announce_drops(struct outlet *outlet);

/* `cause` is NULL for HEALTH_OK, which leaves the last error to be seen. */
void outlet_set_health(struct outlet *outlet, enum health health, const char *cause);

static inline bool outlet_is_suspended(const struct outlet *outlet)
{
    return outlet->resource->suspended || outlet->suspending;
}
