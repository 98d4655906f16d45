/* Carries a pull from the caller's loop to the pull point's. */
#include "core/pull.h"

#include "core/broker_private.h"
#include "core/cluster/remote_pull.h"
#include "core/delivery/pull_point.h"

#include <stdlib.h>

void pull_call_unref(struct pull_call *call)
{
    if (!call || atomic_fetch_sub(&call->references, 1) != 1)
        return;
    if (call->claimed)
        metrics_add(call->broker->wiring.metrics, METRIC_HTTP_BUFFERED_BYTES, -(int64_t)call->claimed);
    free(call);
}

static void begin(struct task *task)
{
    struct pull_call *call = CONTAINER_OF(task, struct pull_call, begin);

    pull_point_begin(broker_shard(call->broker, call->queue), call);
}

static void cancel(struct task *task)
{
    struct pull_call *call = CONTAINER_OF(task, struct pull_call, cancel);

    pull_point_end_wait(call);
    pull_call_unref(call);
}

void pull_here(struct broker *broker, uint64_t queue, struct pull *pull)
{
    struct pull_call *call = memory_new(sizeof *call);

    *call = (struct pull_call){
        .broker = broker, .pull = pull, .queue = queue, .begin.run = begin, .cancel.run = cancel};
    atomic_init(&call->references, 2);
    pull->call = call;
    loop_post(broker_shard(broker, call->queue)->loop, &call->begin);
}

void broker_pull(struct broker *broker, const struct resource *pull_point, struct pull *pull)
{
    if (broker->shared && !pull_point->local)
        remote_pull_start(broker, pull_point, pull);
    else
        pull_here(broker, pull_point->queue, pull);
}

void pull_cancel(struct pull *pull)
{
    struct pull_call *call = pull->call;

    if (pull->remote)
        remote_pull_cancel(pull->remote);
    if (!call || call->cancelled)
        return;
    call->cancelled = true;
    atomic_fetch_add(&call->references, 1);
    loop_post(broker_shard(call->broker, call->queue)->loop, &call->cancel);
}

void pull_fini(struct pull *pull)
{
    for (size_t i = 0; i < pull->count; i++)
        message_unref(pull->items[i].message);
    free(pull->items);
    pull_call_unref(pull->call);
    pull->items = NULL;
    pull->count = 0;
    pull->batch[0] = '\0';
    pull->call = NULL;
}
