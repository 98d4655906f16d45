/* The broker's properties, and the topics that one user may see, as they were at a position in the journal.
 * Filters run on a snapshot without the catalog's lock. Counted, and for any thread. */
#pragma once

#include "base/list.h"
#include "filter/selector.h"
#include "topic/tree.h"

#include <pthread.h>

#define SNAPSHOT_NOW (UINT64_MAX - 1) /* as a position */

struct catalog;
struct catalog_snapshot;

struct snapshot_cache {
    pthread_mutex_t lock;
    struct list snapshots; /* the one that was used last is last */
    size_t size;

    /* Under the catalog's lock. */
    uint64_t topic_additions;
    uint64_t resets; /* changes that have no history: reloads, and deletions of topics */
};

void snapshot_cache_init(struct snapshot_cache *cache);
void snapshot_cache_fini(struct snapshot_cache *cache);

/* Takes the catalog's lock only to copy what it needs. `owner` matters only `with_topics`. */
struct catalog_snapshot *catalog_snapshot_take(struct catalog *catalog, uint64_t position, const char *owner,
                                               bool with_topics);
void catalog_snapshot_unref(struct catalog_snapshot *snapshot);

const struct topic_tree *catalog_snapshot_topics(const struct catalog_snapshot *snapshot);

/* Under the pool's budget. `now` is the value of $curtime. */
enum filter_result catalog_snapshot_evaluate(struct catalog_snapshot *snapshot,
                                             const struct selector *precondition, struct evaluator *evaluator,
                                             int64_t now);
