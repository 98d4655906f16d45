/* The broker, without any protocol: its life, and what it is wired to.
 *
 * Its operations are in publish.h, manage.h, pull.h, topics.h, records.h, history.h and dead_letter.h. None
 * of them blocks. One that takes a completion is called on that completion's loop; the others on any thread.
 */
#pragma once

#include "base/completion.h"
#include "base/metrics.h"
#include "base/pool.h"
#include "base/settings.h"
#include "core/sink.h"

struct broker;
struct publication;
struct store;
struct topic_tree;
struct type_registry;

/* All of it must outlive the broker. */
struct broker_wiring {
    const struct settings *settings;
    const struct clock *clock;
    struct metrics *metrics;
    struct store *store;
    struct pool *pool;
    struct loop **loops; /* in the order of loop_index() */
    size_t loop_count;
    bool has_users; /* who then share limits.max_topics */

    /* Whether a subscription's owner (NULL: nobody) may read a message. NULL allows all. Any thread. */
    bool (*may_read)(void *context, const char *owner, const struct message *message);
    /* Whether TopicSet shows a topic to that user, and so what their filters may know of. Likewise. */
    bool (*may_see)(void *context, const char *owner, const char *topic);
    /* A message was accepted; a subscription's consumer took one, or a pull point handed one out. Likewise.
     */
    void (*published)(void *context, const struct publication *publication, const struct message *message);
    void (*received)(void *context, const struct resource *reader, const struct message *message);
    void *context;
};

/* What the topics folder defines. */
struct topic_definitions;
struct topic_definitions *topic_definitions_load(const struct settings *settings,
                                                 struct error *error); /* blocks */
void topic_definitions_free(struct topic_definitions *definitions);

struct broker *broker_new_take(const struct broker_wiring *wiring, struct topic_definitions *definitions);
void broker_add_sink(struct broker *broker, struct sink *sink); /* before broker_start() */

/* Starts the store, loads what it holds, and begins to deliver as soon as the loops turn. Blocks. */
bool broker_start(struct broker *broker, struct error *error);

/* Replaces the topic documents and event types. Topics that were made at run time stay. */
void broker_reload_take(struct broker *broker, struct topic_definitions *definitions);

/* The stages of a stop, in this order, from a thread that is no loop's:
 *   broker_drain()  answers waiting pulls and starts no more deliveries; returns at once
 *                   (then stop the listeners and the modules)
 *   broker_stop()   waits up to `timeout` for deliveries in flight, cancels the rest, stores the progress and
 *                   stops the store. The loops must be turning, and every completion has run when it returns
 *                   (then stop the pool, and then the loops)
 *   broker_free() */
void broker_drain(struct broker *broker);
bool broker_is_draining(const struct broker *broker);
void broker_stop(struct broker *broker, int64_t timeout);
void broker_free(struct broker *broker);

/* "name/0123456789abcdef": this broker in a message's path. Only the digits, which are the store's, identify
 * it. */
const char *broker_identity(const struct broker *broker);

/* False, with the cause, while publishers would be refused. */
bool broker_is_healthy(struct broker *broker, struct error *error);
bool broker_is_undamaged(struct broker *broker,
                         struct error *error); /* false after the store has met damage */

/* Whether other nodes share the store. If so, a front end calls broker_sync() before it looks anything up for
 * a request, so that it sees all that any node has answered. Publishing needs no such call. */
bool broker_is_shared(const struct broker *broker);
void broker_sync(struct broker *broker, struct completion *completion);

/* The nodes as of the last second; none while the database is away. The caller releases it.
 * {"store": "sqlite" | "postgresql", "unowned_slots", "nodes": [{"id", "name", "self", "slots", "lag",
 * "published", "delivered", "backlog"}]} */
json_t *broker_cluster(struct broker *broker);

/* Whether this node is the one to drive the link, camera or registration called `name`. */
bool broker_drives(struct broker *broker, const char *name);

/* The loop on which that node delivers the subscriptions that have this "driver". */
struct loop *broker_loop_for(const struct broker *broker, const char *name);

void broker_backup(struct broker *broker, const char *file, struct completion *completion);

enum end_reason {
    END_REQUESTED,
    END_EXPIRED,
    END_UNREACHABLE,
    END_TOPIC_DELETED,
    END_PULL_POINT_GONE,
    END_BY_OPERATOR
};
enum {
    CHANGED_SUBSCRIPTIONS = 1,
    CHANGED_REGISTRATIONS = 2, /* only those of demand-based publishers */
    CHANGED_RECORDS = 4,
    CHANGED_DRIVING = 8
};

/* Embed it in your own struct, which must live until broker_stop() returns. Either callback may be NULL, and
 * both run on `loop`. */
struct observer {
    struct loop *loop;
    /* Look again at what `changes` names. Changes close together make one call. */
    void (*changed)(struct observer *observer, unsigned changes);
    /* Only on the node that ended it. */
    void (*ended)(struct observer *observer, struct resource *resource, enum end_reason reason);

    /* For a module that keeps its own index of the records of one kind; both may be NULL. It is told of each
     * one that is loaded, changed or (with a NULL value) removed, on the store's thread, before the change's
     * completion. Observe before broker_start(). It must not call the broker. */
    const char *record_kind;
    void (*recorded)(struct observer *observer, const char *key, const char *value, uint64_t version);

    /* The core's own. */
    atomic_uint pending;
    struct task task;
    struct observer *next;
};

void broker_observe(struct broker *broker, struct observer *observer);
