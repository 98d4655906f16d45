/* A pull point on its loop: the calls that wait on it, and the merge of its sources, which are its own queue
 * and those of the subscriptions that feed it. */
#pragma once

#include "core/delivery/active_queue.h"
#include "core/pull.h"

/* Shared by the caller's loop and the pull point's. */
struct pull_call {
    struct broker *broker;
    struct pull *pull; /* the pull point's loop writes the results, until it posts the completion */
    uint64_t queue;
    struct task begin;
    struct task cancel;
    bool cancelled; /* the caller's loop */
    atomic_uint references;

    /* The pull point's loop. */
    struct outlet *pull_point; /* NULL unless it waits there */
    struct list link;
    struct timer deadline;
    bool impatient;
    uint32_t ticket;
    size_t capacity;
    size_t bytes;
    size_t claimed;  /* of `limits.max_buffered_bytes`, until the call is freed */
    bool lacks_room; /* in that budget, for the next message */
};

/* pull.c. Pulls from a pull point that this node runs. */
void pull_here(struct broker *broker, uint64_t queue, struct pull *pull);
void pull_call_unref(struct pull_call *call);

/* For any outlet, when it is made and before it is freed. */
void reading_join(struct outlet *outlet);
void reading_leave(struct outlet *outlet);

/* Takes the call's reference. */
void reading_begin(struct shard *shard, struct pull_call *call);
void reading_hurry(struct pull_call *call);

bool reading_is_wanted(const struct outlet *pull_point);
void reading_serve(struct outlet *pull_point, int64_t now);
