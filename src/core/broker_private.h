/* The broker's own struct, for the files that implement its interface. The catalog, the queues and delivery
 * do not see it. */
#pragma once

#include "base/recent_ids.h"
#include "core/catalog/catalog.h"
#include "core/cluster/node_rpc.h"
#include "core/delivery/deferred_journal.h"
#include "core/delivery/shard_set.h"
#include "core/manage.h"
#include "core/publish.h"
#include "core/publish_documents.h"
#include "core/topic_quota.h"

struct broker {
    /* Fixed before the start. */
    struct broker_wiring wiring;
    char *identity;
    char origin[17]; /* of the ids of this run's messages; random, so that a restored backup repeats none */

    struct catalog catalog;
    struct shard_set shards;
    struct node_rpc rpc;

    /* The store's thread. */
    struct shard_inbox **inboxes; /* for each shard */
    struct evaluator *store_evaluator;
    struct replay_budget replay;
    bool started; /* the stored catalog has been loaded */

    /* Any thread. */
    _Atomic uint64_t last_serial;
    _Atomic int64_t unwritten_bytes; /* of best-effort messages that have been answered and not yet stored */
    _Atomic int64_t looked_up_bytes; /* of current messages that are on their way to a loop */
    atomic_bool stopping;
    struct document_budget documents;
    _Atomic(struct observer *) observers;
    struct recent_ids recent_requests; /* these two for best-effort messages: idempotency keys, and ids */
    struct recent_ids recent_messages;
    struct coming_topics coming_topics;

    pthread_mutex_t status_lock;
    struct map statuses;     /* kind to a map of name to JSON */
    struct map topic_counts; /* topic to uint64_t */
};

static inline int64_t broker_now(const struct broker *broker)
{
    return clock_wall(broker->wiring.clock);
}

/* broker.c. The slot and the lane that a name falls in, as the low bits of a queue's id. */
uint64_t broker_place_of(const char *name);

/* observers.c */
void observers_note(struct broker *broker, unsigned changes);
void observers_note_record(struct broker *broker, const struct store_record *record);
void observers_note_end(struct broker *broker, struct resource *resource, enum end_reason reason);

/* store_calls.c. The copies are of changes, in the store's terms. */
struct store_record record_copy(const struct record_change *change);
void records_free(struct store_record *records, size_t count);
void store_call_forget_current(struct broker *broker, const char *topic);

/* statuses.c */
void statuses_count_message(struct broker *broker, const char *topic);
void statuses_forget_count(struct broker *broker, const char *topic);

/* manage.c. Ends the resource, unless it has changed since. */
void manage_end_unchanged(struct broker *broker, struct resource *resource, enum end_reason reason);
void manage_end_replay(struct broker *broker, const struct resource *subscription); /* likewise */

/* broker_create_take() and broker_update_take(), on the calling thread. */
void manage_create_take(struct broker *broker, enum resource_kind kind, json_t *record,
                        struct resource_result *result);
void manage_update_take(struct broker *broker, enum resource_kind kind, const char *id, json_t *patch,
                        struct resource_result *result);

/* For catalog/declaration.c. `id` is NULL for a new one, and `version` is that of its RECORD_DECLARED. */
void manage_create_declared_take(struct broker *broker, const char *name, const char *id, uint64_t version,
                                 json_t *record, struct completion *completion);
void manage_update_declared_take(struct broker *broker, const struct resource *subscription, json_t *patch,
                                 struct completion *completion);
void manage_end_declared(struct broker *broker, struct resource *subscription, uint64_t version,
                         struct completion *completion);

/* history.c. Finds what a resource with this filter is to be given from `since` on, as
 * its record's "replay". `found` takes that, or gets NULL and the cause. After a success it runs on the
 * store's thread, between two commits. */
typedef void history_found(void *context, json_t *replay, const struct error *error);
void history_find_replay(struct broker *broker, const struct compiled_filter *filter, const char *since,
                         history_found *found, void *context);

/* manage_inspect.c */
node_rpc_handler manage_inspect_serve;

/* manage_skip.c */
node_rpc_handler manage_skip_serve;

/* topics_delete.c. Soon ends this node's local subscriptions that keep within the topic. Any thread. */
void topics_end_local_subscriptions(struct broker *broker, const char *topic);
