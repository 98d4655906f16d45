#include "core/pull.h"

#include "core/broker_private.h"
#include "core/cluster/remote_pull.h"
#include "core/delivery/pull_call.h"

void broker_pull(struct broker *broker, const struct resource *pull_point, struct pull *pull)
{
    if (broker->shards.shared && !pull_point->local)
        remote_pull_start(&broker->rpc, pull_point, pull);
    else
        pull_call_start(&broker->shards, pull_point->queue, pull);
}

void pull_cancel(struct pull *pull)
{
    if (pull->remote)
        remote_pull_cancel(pull->remote);
    pull_call_cancel(pull->call);
}
