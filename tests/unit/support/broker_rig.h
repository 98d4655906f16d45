/* The core under test, with no sockets and no sleeps: one loop that the test turns, a clock that moves only
 * when told, a sink that keeps each delivery until the test finishes it, and a scripted store.
 *
 * A message is named by a word: "a" is the payload <a/>, and "a b" stands for two messages. Every call
 * returns once the broker has nothing left to do. */
#pragma once

#include "base/buffer.h"
#include "core/manage.h"
#include "core/publish.h"
#include "core/pull.h"
#include "scripted_engine.h"

enum {
    RIG_MOST_MESSAGES = 16,
    RIG_MOST_DELIVERIES = 16
};

struct broker_rig {
    struct clock clock;
    _Atomic int64_t elapsed;
    _Atomic int64_t wall_error; /* how far the wall clock is ahead */
    struct settings *settings;  /* may be changed before broker_rig_start() */
    struct metrics metrics;
    struct scripted_engine script;
    struct store *store;
    struct pool *pool;
    struct loop *loop;
    struct broker *broker;
    char *folder;

    struct sink sink;
    struct delivery *deliveries[RIG_MOST_DELIVERIES]; /* in flight, the oldest first */
    size_t delivery_count;
    unsigned cancelled;
    struct buffer text;
};

struct broker_rig *broker_rig_new(void); /* not started */
void broker_rig_start(struct broker_rig *rig, bool shared);
void broker_rig_restart(struct broker_rig *rig); /* also stands for the node that takes the slots over */
void broker_rig_free(struct broker_rig *rig);

void broker_rig_settle(struct broker_rig *rig);
void broker_rig_advance(struct broker_rig *rig, int64_t milliseconds);

/* `members` is a JSON object, added to the record. The rig's sink is used unless they name a "pull_point".
 * The caller unrefs the results. */
struct resource *broker_rig_subscribe(struct broker_rig *rig, const char *topic, const char *members);
struct resource *broker_rig_create_pull_point(struct broker_rig *rig);
void broker_rig_update(struct broker_rig *rig, const struct resource *subscription, const char *patch);

struct test_publication {
    struct publication publication;
    struct message *messages[RIG_MOST_MESSAGES];
    bool answered;
};

/* `qos` may be NULL. Beginning does not wait, so that the store can be held meanwhile. */
void test_publication_init(struct test_publication *call, const char *topic, const char *names,
                           const struct message_qos *qos);
void broker_rig_begin_publishing(struct broker_rig *rig, struct test_publication *call);
enum error_code broker_rig_end_publishing(struct broker_rig *rig, struct test_publication *call);
enum error_code broker_rig_publish(struct broker_rig *rig, const char *topic, const char *names);

/* The deliveries in flight, such as "a b|c". This and broker_rig_pulled() share one buffer. */
const char *broker_rig_in_flight(struct broker_rig *rig);

/* Finishes the oldest of them. */
void broker_rig_finish(struct broker_rig *rig, enum delivery_outcome outcome, int64_t retry_after);

struct test_pull {
    struct pull pull;
    bool answered;
};

void broker_rig_pull(struct broker_rig *rig, const struct resource *pull_point, struct test_pull *call);

/* The names that it got, or NULL while it waits. Finishes one that has been answered. */
const char *broker_rig_pulled(struct broker_rig *rig, struct test_pull *call);
