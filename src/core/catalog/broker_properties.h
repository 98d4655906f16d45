/* The broker's resource property document, parsed and kept for preconditions until it changes. */
#pragma once

#include "filter/selector.h"

#include <pthread.h>
#include <stdatomic.h>

struct broker;
struct snapshot;

struct properties {
    struct broker *broker;

    /* Under the catalog's lock. */
    uint64_t values_changed; /* each is the value of `changes` when that part last changed */
    uint64_t topics_changed;
    uint64_t changes;

    pthread_mutex_t lock;
    struct snapshot *snapshots[2]; /* without and with the topic set, which is large and changes often */
};

/* The last verdict of one precondition. Zero-initialise it. */
struct precondition_cache {
    _Atomic uint64_t stamped_verdict;
};

void properties_init(struct properties *properties, struct broker *broker);
void properties_fini(struct properties *properties);

/* Under the catalog's write lock. */
void properties_note_values(struct properties *properties);
void properties_note_topics(struct properties *properties);

/* Under the inline budget and the catalog's read lock. `cache` may be NULL. */
enum verdict properties_judge(struct properties *properties, const struct selector *precondition,
                              struct evaluator *evaluator, struct precondition_cache *cache);

/* Under the pool's budget; takes the catalog's lock only for a moment. */
enum verdict properties_judge_slowly(struct properties *properties, const struct selector *precondition,
                                     struct evaluator *evaluator);
