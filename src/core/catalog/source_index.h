/* The subscriptions that feed each pull point. Zero-initialise it. It is under the catalog's lock. */
#pragma once

#include "base/map.h"
#include "core/resource.h"

struct source_index {
    struct map by_pull_point; /* id to a map of subscription id to struct resource_state */
};

/* Both pass over a resource that feeds no pull point. */
void source_index_add(struct source_index *index, const struct resource *resource);
void source_index_remove(struct source_index *index, const struct resource *resource);
void source_index_fini(struct source_index *index);

/* Subscription id to struct resource_state; never NULL. */
const struct map *source_index_get(const struct source_index *index, const char *pull_point);
