/* The broker's resource property document: its text, and the preconditions that can be evaluated on it at
 * once. Those that read the topics, or a large document, are left to catalog_snapshot.h. */
#pragma once

#include "filter/selector.h"
#include "topic/tree.h"

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>

struct catalog;

struct broker_properties {
    struct catalog *catalog;
    uint64_t changes; /* of the values; under the catalog's lock */

    /* The document without its topics. Made by the first reader of the catalog that needs it. */
    pthread_mutex_t lock;
    bool made;
    xmlDoc *document; /* NULL if it is large, or a stored property is not XML */
    size_t size;
};

/* The last result of one precondition. Zero-initialise it. */
struct precondition_cache {
    _Atomic uint64_t stamped_result;
};

void broker_properties_init(struct broker_properties *properties, struct catalog *catalog);
void broker_properties_fini(struct broker_properties *properties);

/* From `values`, which are RECORD_PROPERTY records. With no `tree`, it has no topics. Needs no lock. */
void broker_properties_render(const struct settings *settings, json_t *values, const struct topic_tree *tree,
                              struct buffer *document);

/* As broker_write_properties(). Takes the catalog's lock only to copy what it needs. */
void broker_properties_write(struct broker_properties *properties, topic_test *visible, void *context,
                             struct buffer *document);

/* Under the catalog's write lock. */
void broker_properties_note_change(struct broker_properties *properties);

bool precondition_reads_topics(const struct selector *precondition);

/* Under the catalog's read lock and the inline budget of `message`, which it charges. `cache` may be NULL. */
enum filter_result broker_properties_evaluate(struct broker_properties *properties,
                                              const struct selector *precondition,
                                              struct evaluator *evaluator, struct event *message,
                                              struct precondition_cache *cache);
