#include "core/delivery/pull_call.h"

#include "base/memory.h"
#include "core/delivery/pull_point.h"
#include "core/delivery/shard_set.h"

#include <stdlib.h>

static void begin(struct shard_task *task, struct shard *shard)
{
    struct pull_call *call = CONTAINER_OF(task, struct pull_call, begin);

    pull_point_begin(shard, call);
}

static void cancel(struct shard_task *task, struct shard *shard)
{
    struct pull_call *call = CONTAINER_OF(task, struct pull_call, cancel);

    (void)shard;
    pull_point_end_wait(call);
    pull_call_unref(call);
}

void pull_call_start(struct shard_set *shards, uint64_t queue, struct pull *pull)
{
    struct pull_call *call = memory_new(sizeof *call);

    *call = (struct pull_call){
        .shards = shards, .pull = pull, .queue = queue, .begin.run = begin, .cancel.run = cancel};
    atomic_init(&call->references, 2);
    pull->call = call;
    shard_post_task(shard_set_find(shards, call->queue), &call->begin);
}

void pull_call_cancel(struct pull_call *call)
{
    if (!call || call->cancelled)
        return;
    call->cancelled = true;
    atomic_fetch_add(&call->references, 1);
    shard_post_task(shard_set_find(call->shards, call->queue), &call->cancel);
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
