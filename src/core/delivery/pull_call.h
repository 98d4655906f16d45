/* Carries a pull from the caller's loop to that of a pull point which this node runs. */
#pragma once

#include "core/pull.h"

struct shard_set;

/* The call is `pull->call` until pull_fini(). */
void pull_call_start(struct shard_set *shards, uint64_t queue, struct pull *pull);
void pull_call_cancel(struct pull_call *call); /* accepts NULL */
