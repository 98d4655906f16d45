/* The catalog in memory: resources, the routers that they are filed in, the topic set and the modules'
 * records.
 *
 * It changes only by applying committed records, or local ones. Matching holds the read lock. */
#pragma once

#include "core/catalog/broker_properties.h"
#include "core/catalog/catalog_snapshot.h"
#include "core/catalog/history_rules.h"
#include "core/catalog/registration_index.h"
#include "core/catalog/router.h"
#include "core/catalog/source_index.h"
#include "core/catalog/topic_definitions.h"
#include "core/handler/chain.h"

/* A topic that was made at run time. The value is empty, or RECORD_TOPIC_BY and the user who is charged. */
#define RECORD_TOPIC "topic"
#define RECORD_TOPIC_BY "by "

/* Only its owner can count a queue with RejectNewEvents. It keeps a record of this kind while the queue is
 * full, by which the other nodes refuse publishers too. */
#define RECORD_FULL_QUEUE "full_queue"

enum {
    CATALOG_LARGEST_DOCUMENT = 64 * 1024 /* the most XML that is parsed under the lock */
};

struct queue_key {
    char text[17];
};

struct queue_key catalog_queue_key(uint64_t queue);

struct catalog {
    const struct broker_wiring *wiring;
    pthread_rwlock_t lock;
    pthread_mutex_t reservations_lock; /* for a part of each usage; taken after `lock` */
    struct topic_definitions *definitions;
    struct topic_tree *next_tree;                /* during a reload */
    struct hash_table resources[RESOURCE_KINDS]; /* their states */
    size_t ended_count;                          /* subscriptions among those that only await a pull */
    struct map records;                          /* kind to a map of key to struct kept_record */
    struct map usage;                            /* owner to usage */
    struct router stored;
    struct router local;
    struct handler_chain handlers;
    struct registration_index registrations;
    struct broker_properties properties;
    struct source_index sources;
    atomic_size_t idle_timeout_count; /* resources that have one; may be read without the lock */
    struct snapshot_cache snapshots;
    struct history_rules histories;
    uint64_t position;     /* of the newest record */
    struct slot_set owned; /* whose queues are on this node */
};

struct kept_record {
    uint64_t version;
    int64_t steps; /* of a topic: how many it added to the tree */
    char value[];
};

void catalog_init(struct catalog *catalog, const struct broker_wiring *wiring,
                  struct topic_definitions *definitions);
void catalog_fini(struct catalog *catalog);

/* Not recursive: a waiting writer goes before new readers. */
void catalog_read(struct catalog *catalog);
void catalog_write(struct catalog *catalog);
void catalog_unlock(struct catalog *catalog);

/* Takes the lock itself. The result lasts as long as the catalog. */
struct usage *catalog_usage(struct catalog *catalog, const char *owner);

/* One step through the living resources of a kind, as hash_table_scan() makes it. Takes the read lock itself,
 * and calls `visit` under it. */
bool catalog_scan(struct catalog *catalog, enum resource_kind kind, size_t *cursor,
                  void (*visit)(struct resource *resource, void *context), void *context);

/* Blocks, and takes the write lock for one step at a time. One thread at a time. */
void catalog_replace_definitions(struct catalog *catalog, struct topic_definitions *definitions);

struct catalog_viewer {
    const struct catalog *catalog;
    const char *owner;
};

/* A topic_test whose context is a struct catalog_viewer. Needs no lock. */
bool catalog_may_see(void *viewer, const char *topic);

static inline struct resource *catalog_resource_at(const struct hash_link *link)
{
    return CONTAINER_OF(link, struct resource_state, by_id)->current;
}

/* The rest needs the lock. What is returned is borrowed, unless it is JSON. */
struct resource *catalog_get(const struct catalog *catalog, enum resource_kind kind, const char *id);
const struct kept_record *catalog_record(const struct catalog *catalog, const char *kind, const char *key);
const struct map *catalog_kind(const struct catalog *catalog, const char *kind); /* key to kept_record */
json_t *catalog_records(const struct catalog *catalog, const char *kind);
bool catalog_queue_is_full(const struct catalog *catalog, uint64_t queue);

/* Neither ended, nor expired, nor feeding a pull point that is gone. */
bool catalog_is_alive(const struct catalog *catalog, const struct resource *resource, int64_t now);
struct resource *catalog_find(const struct catalog *catalog, enum resource_kind kind, const char *id,
                              int64_t now, struct error *error);

static inline bool catalog_runs(const struct catalog *catalog, uint64_t queue)
{
    return (queue & QUEUE_LOCAL) || slot_set_has(&catalog->owned, store_slot(queue));
}

/* These need the write lock. */
void catalog_put_resource(struct catalog *catalog, struct resource *resource);
void catalog_remove_resource(struct catalog *catalog,
                             struct resource *resource); /* the caller holds a reference */
void catalog_put_record(struct catalog *catalog, const struct store_record *record);
void catalog_add_topic(struct topic_tree *tree, const char *topic); /* logs one that the tree forbids */
void catalog_report(const struct catalog *catalog, struct metrics *metrics);
