/* The broker's resource property document, parsed and kept for preconditions until it changes. */
#pragma once

#include "filter/selector.h"

#include <pthread.h>
#include <stdatomic.h>

struct buffer;
struct catalog;
struct snapshot;

struct broker_properties {
    struct catalog *catalog;

    /* Under the catalog's lock. */
    uint64_t values_changed; /* each is the value of `changes` when that part last changed */
    uint64_t topics_changed;
    uint64_t changes;

    pthread_mutex_t lock;
    struct snapshot *snapshots[2]; /* without and with the topic set, which is large and changes often */
};

/* The last result of one precondition. Zero-initialise it. */
struct precondition_cache {
    _Atomic uint64_t stamped_result;
};

void broker_properties_init(struct broker_properties *properties, struct catalog *catalog);
void broker_properties_fini(struct broker_properties *properties);

/* As broker_write_properties(); takes the catalog's lock itself. */
void broker_properties_write(struct broker_properties *properties,
                             bool (*visible)(void *context, const char *topic), void *context,
                             struct buffer *document);

/* Under the catalog's write lock. */
void broker_properties_note_values(struct broker_properties *properties);
void broker_properties_note_topics(struct broker_properties *properties);

/* Under the inline budget and the catalog's read lock. `cache` may be NULL. */
enum filter_result broker_properties_judge(struct broker_properties *properties,
                                           const struct selector *precondition, struct evaluator *evaluator,
                                           struct precondition_cache *cache);

/* Under the pool's budget; takes the catalog's lock only for a moment. */
enum filter_result broker_properties_judge_slowly(struct broker_properties *properties,
                                                  const struct selector *precondition,
                                                  struct evaluator *evaluator);
