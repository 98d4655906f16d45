#include "core/broker.h"

#include "base/text.h"
#include "core/broker_private.h"
#include "core/catalog/apply.h"
#include "core/cluster/remote_pull.h"
#include "core/cluster/slot_handover.h"
#include "core/manage.h"
#include "core/publish_private.h"

#include <assert.h>
#include <ctype.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A completion may start another step, and that one a third, before the stopped store refuses it. */
enum {
    SETTLING_ROUNDS = 8
};

struct barrier {
    struct task task;
    sem_t passed;
};

static struct broker *broker_of(struct shard_set *shards)
{
    return CONTAINER_OF(shards, struct broker, shards);
}

static void on_end(struct shard_set *shards, struct resource *resource, enum end_reason reason)
{
    manage_end_unchanged(broker_of(shards), resource, reason);
}

static void on_suspend(struct shard_set *shards, const struct resource *subscription)
{
    broker_update_take(broker_of(shards), RESOURCE_SUBSCRIPTION, subscription->id,
                       json_pack("{sb}", "suspended", true), NULL);
}

static void on_announce(struct shard_set *shards, const char *name, const char *const *attributes)
{
    broker_announce(broker_of(shards), name, attributes);
}

static void on_set_full(struct shard_set *shards, uint64_t queue, bool full)
{
    struct queue_key key = catalog_queue_key(queue);
    struct record_change change = {.kind = RECORD_FULL_QUEUE, .key = key.text, .value = full ? "" : NULL};

    broker_change_records(broker_of(shards), &change, 1, NULL);
}

static void on_end_replay(struct shard_set *shards, const struct resource *subscription)
{
    manage_end_replay(broker_of(shards), subscription);
}

static void on_publish(struct shard_set *shards, struct publication *publication)
{
    broker_publish(broker_of(shards), publication);
}

static void on_publish_again(struct shard_set *shards, struct publication *publication)
{
    publish_again(broker_of(shards), publication, NULL, 0);
}

static const struct shard_set_calls shard_calls = {on_end,        on_suspend, on_announce,     on_set_full,
                                                   on_end_replay, on_publish, on_publish_again};

static node_rpc_handler *const rpc_handlers[NODE_RPC_KINDS] = {
    [NODE_RPC_PULL] = remote_pull_serve,       [NODE_RPC_END_WAIT] = remote_pull_serve_end_wait,
    [NODE_RPC_INSPECT] = manage_inspect_serve, [NODE_RPC_SKIP] = manage_skip_serve,
    [NODE_RPC_HEAD] = manage_skip_serve,
};

static char *make_identity(const struct broker_wiring *wiring)
{
    char name[65] = "wsnd";

    if (wiring->settings->server_name)
        text_copy(name, sizeof name, wiring->settings->server_name);
    else
        gethostname(name, sizeof name - 1);
    for (char *letter = name; *letter; letter++)
        if (isspace((unsigned char)*letter) || iscntrl((unsigned char)*letter))
            *letter = '_';
    return text_format("%s/%s", name, store_identity(wiring->store));
}

struct broker *broker_new_take(const struct broker_wiring *wiring, struct topic_definitions *definitions)
{
    struct broker *broker = memory_new(sizeof *broker);
    uint64_t origin = random_number();

    broker->wiring = *wiring;
    broker->wiring.loops = memory_copy(wiring->loops, wiring->loop_count * sizeof(struct loop *));
    broker->identity = make_identity(wiring);
    text_hex(broker->origin, &origin, sizeof origin);
    broker->store_evaluator = evaluator_new(wiring->settings);
    broker->inboxes = memory_array(wiring->loop_count, sizeof(struct shard_inbox *));
    catalog_init(&broker->catalog, &broker->wiring, definitions);
    shard_set_init(&broker->shards, &broker->catalog, &shard_calls);
    catalog_report(&broker->catalog, wiring->metrics);
    document_budget_init(&broker->documents);
    recent_ids_init(&broker->recent_requests);
    recent_ids_init(&broker->recent_messages);
    pthread_mutex_init(&broker->coming_topics.lock, NULL);
    node_rpc_init(&broker->rpc, &broker->shards, rpc_handlers);
    pthread_mutex_init(&broker->status_lock, NULL);
    return broker;
}

void broker_add_sink(struct broker *broker, struct sink *sink)
{
    assert(broker->shards.sink_count < SHARD_SET_MAX_SINKS);
    broker->shards.sinks[broker->shards.sink_count++] = sink;
}

bool broker_start(struct broker *broker, struct error *error)
{
    struct store_hooks hooks = apply_hooks(broker);

    if (!store_start(broker->wiring.store, &hooks, error))
        return false;
    dead_letter_ledger_count(&broker->shards.dead_letters);
    return true;
}

void broker_reload_take(struct broker *broker, struct topic_definitions *definitions)
{
    catalog_replace_definitions(&broker->catalog, definitions);
    observers_note(broker, CHANGED_SUBSCRIPTIONS);
}

void broker_drain(struct broker *broker)
{
    broker->shards.draining = true;
    store_drain(broker->wiring.store);
    node_rpc_end_wait_all(&broker->rpc);
    for (size_t i = 0; i < broker->wiring.loop_count; i++) {
        struct shard_inbox *inbox = NULL;

        shard_inbox_add(&inbox, (struct shard_update){.kind = UPDATE_DRAIN});
        shard_post(&broker->shards.items[i], inbox);
    }
}

static void pass(struct task *task)
{
    sem_post(&CONTAINER_OF(task, struct barrier, task)->passed);
}

/* Returns when every background task is done, and each loop has run what was posted to it before. */
static void settle(struct broker *broker)
{
    struct barrier barrier = {.task.run = pass};

    while (broker->shards.background_tasks)
        usleep(1000);
    sem_init(&barrier.passed, 0, 0);
    for (size_t i = 0; i < broker->wiring.loop_count; i++) {
        loop_post(broker->wiring.loops[i], &barrier.task);
        while (sem_wait(&barrier.passed) != 0)
            ;
    }
    sem_destroy(&barrier.passed);
}

void broker_stop(struct broker *broker, int64_t timeout)
{
    broker->shards.draining = true;
    broker->stopping = true;
    node_rpc_stop(&broker->rpc);
    settle(broker);
    slot_handover_everything(&broker->shards, timeout);
    while (broker->shards.handovers)
        usleep(1000);
    settle(broker);
    store_stop(broker->wiring.store);
    for (int round = 0; round < SETTLING_ROUNDS; round++)
        settle(broker);
}

static void free_statuses(void *statuses)
{
    map_fini(statuses, free);
    free(statuses);
}

void broker_free(struct broker *broker)
{
    if (!broker)
        return;
    for (size_t i = 0; i < broker->wiring.loop_count; i++)
        shard_inbox_free(broker->inboxes[i]);
    shard_set_fini(&broker->shards);
    catalog_fini(&broker->catalog);
    document_budget_fini(&broker->documents);
    recent_ids_fini(&broker->recent_requests);
    recent_ids_fini(&broker->recent_messages);
    map_fini(&broker->coming_topics.steps, NULL);
    pthread_mutex_destroy(&broker->coming_topics.lock);
    node_rpc_fini(&broker->rpc);
    map_fini(&broker->statuses, free_statuses);
    map_fini(&broker->topic_counts, free);
    pthread_mutex_destroy(&broker->status_lock);
    evaluator_free(broker->store_evaluator);
    free(broker->wiring.loops);
    free(broker->inboxes);
    free(broker->identity);
    free(broker);
}

const char *broker_identity(const struct broker *broker)
{
    return broker->identity;
}

bool broker_is_undamaged(struct broker *broker, struct error *error)
{
    return store_is_undamaged(broker->wiring.store, error);
}

bool broker_is_healthy(struct broker *broker, struct error *error)
{
    return store_is_healthy(broker->wiring.store, error);
}

bool broker_is_draining(const struct broker *broker)
{
    return broker->shards.draining;
}

bool broker_is_shared(const struct broker *broker)
{
    return broker->shards.shared;
}

uint64_t broker_place_of(const char *name)
{
    uint64_t hash = stable_hash(name, strlen(name));

    return (hash ^ hash >> 32) & QUEUE_PLACE_BITS;
}

struct loop *broker_loop_for(const struct broker *broker, const char *name)
{
    return broker->wiring.loops[queue_id_lane(broker_place_of(name)) % broker->wiring.loop_count];
}

bool broker_drives(struct broker *broker, const char *name)
{
    catalog_read(&broker->catalog);
    bool owned = slot_set_has(&broker->catalog.owned, store_slot(broker_place_of(name)));
    catalog_unlock(&broker->catalog);
    return owned;
}
