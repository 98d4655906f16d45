/* A pull point on its loop: the calls that wait on it, and the merge of its sources, which are its own queue
 * and those of the subscriptions that feed it. */
#pragma once

#include "core/delivery/active_queue.h"
#include "core/pull.h"

/* Shared by the caller's loop and the pull point's. */
struct pull_call {
    struct shard_set *shards;
    struct pull *pull; /* the pull point's loop writes the results, until it posts the completion */
    uint64_t queue;
    struct shard_task begin;
    struct shard_task cancel;
    bool cancelled; /* the caller's loop */
    atomic_uint references;

    /* The pull point's loop. */
    struct active_queue *pull_point; /* NULL unless it waits there */
    struct list link;
    struct timer deadline;
    bool wait_is_over;
    struct deferred_wait deferred;
    uint32_t ticket;
    size_t capacity;
    size_t bytes;
    size_t claimed;  /* of `limits.max_buffered_bytes`, until the call is freed */
    bool lacks_room; /* in that budget, for the next message */
};

void pull_call_unref(struct pull_call *call);

/* For any active queue, when it is made and before it is freed. */
void pull_point_join(struct active_queue *active);
void pull_point_leave(struct active_queue *active);

/* For any active queue, when it is touched. */
void pull_point_note_change(struct active_queue *active);

/* For any active queue, while memory is short. A batch that has gone unacknowledged for `delivery.timeout`
 * goes back to its queues, and will be given again. */
void pull_point_take_back_old_batch(struct active_queue *active);

/* For `dropped` in the results of its pulls. */
void pull_point_count_drops(struct active_queue *pull_point, int64_t count);

/* Takes the call's reference. */
void pull_point_begin(struct shard *shard, struct pull_call *call);
void pull_point_end_wait(struct pull_call *call);

bool pull_point_is_wanted(const struct active_queue *pull_point);
void pull_point_serve(struct active_queue *pull_point, int64_t now);
