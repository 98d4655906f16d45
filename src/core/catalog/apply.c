/* Applies what the store has committed, whichever node wrote it: records go into the catalog, and messages
 * and resources are sorted into inboxes for the shards. */
#include "core/catalog/apply.h"

#include "base/log.h"
#include "base/text.h"
#include "core/cluster/node_status.h"
#include "core/cluster/slot_handover.h"
#include "core/delivery/shard_store.h"
#include "core/publish_private.h"

#include <inttypes.h>
#include <stdlib.h>

/* The node that deletes a topic cannot end the others' local subscriptions. The topmost removal comes first
 * and takes the whole branch, so it alone counts. Under the lock. */
static bool may_end_local_subscriptions(const struct broker *broker, const struct store_record *record)
{
    return broker->shards.shared && !record->value && broker->catalog.local.groups.count &&
           text_equal(record->kind, RECORD_TOPIC) &&
           topic_tree_kind(broker->catalog.definitions->tree, record->key) != TOPIC_ABSENT;
}

static void on_record(void *context, const struct store_record *record)
{
    struct broker *broker = context;
    enum resource_kind kind = resource_kind_of(record->kind);

    if (kind != RESOURCE_KINDS) {
        apply_resource(broker, kind, record);
        return;
    }
    catalog_write(&broker->catalog);
    bool ends_local = may_end_local_subscriptions(broker, record);
    catalog_put_record(&broker->catalog, record);
    if (record->version > broker->catalog.position)
        broker->catalog.position = record->version;
    catalog_report(&broker->catalog, broker->wiring.metrics);
    catalog_unlock(&broker->catalog);
    observers_note_record(broker, record);
    if (!text_equal(record->kind, RECORD_TOPIC))
        observers_note(broker, CHANGED_RECORDS);
    else if (!record->value)
        statuses_forget_count(broker, record->key);
    if (ends_local)
        topics_end_local_subscriptions(broker, record->key);
}

static bool decode_message(struct match *match, const struct store_message *stored)
{
    if (!match->message)
        match->message = message_decode(stored->data, stored->size);
    if (!match->message)
        log_error("the stored message at position %" PRIu64 " is damaged, and is skipped", stored->position);
    return match->message != NULL;
}

/* Local subscriptions are unknown to the node that published the message, so they are matched here. */
static void match_here(struct broker *broker, struct match *match, const struct store_message *stored)
{
    struct event event;

    catalog_read(&broker->catalog);
    if (broker->catalog.local.groups.count && stored->topic && decode_message(match, stored)) {
        event_init_message(&event, match->message, match->message->published, broker->wiring.metrics);
        event.document_forbidden = event.size > CATALOG_LARGEST_DOCUMENT;
        match_local(match, &(struct matching){.catalog = &broker->catalog,
                                              .evaluator = broker->store_evaluator,
                                              .event = &event});
        event_fini(&event);
    }
    catalog_unlock(&broker->catalog);
    shard_set_dispatch(&broker->shards, broker->inboxes, match, stored->position);
    match_reset(match, true);
}

static void on_message(void *context, const struct store_message *stored, const struct slot_set *replay)
{
    struct broker *broker = context;
    struct match match = {0};

    if (stored->local && !replay) {
        if (broker->shards.shared && ((struct match *)stored->local)->reserved_count) {
            catalog_read(&broker->catalog);
            match_cancel_reservations(stored->local, &broker->catalog);
            catalog_unlock(&broker->catalog);
        }
        shard_set_dispatch(&broker->shards, broker->inboxes, stored->local, stored->position);
        match_reset(stored->local, true);
        return;
    }
    if (replay && !replay_budget_admit(&broker->replay, &broker->shards, stored, replay))
        return;
    /* Only this thread changes the owned slots, so it reads them without the lock. */
    for (size_t i = 0; i < stored->target_count; i++) {
        uint64_t target = stored->targets[i] & ~TARGET_RESERVED;

        if (!slot_set_has(replay ? replay : &broker->catalog.owned, store_slot(target)))
            continue;
        if (!decode_message(&match, stored))
            return;
        if (!(replay && match.message->best_effort))
            shard_inbox_add_target(shard_set_inbox(&broker->shards, broker->inboxes, target), match.message,
                                   stored->position, replay ? target | TARGET_REPLAYED : target);
    }
    if (!replay)
        match_here(broker, &match, stored);
    message_unref(match.message);
}

static void on_caught_up(void *context, uint64_t position)
{
    struct broker *broker = context;

    replay_budget_finish(&broker->replay, &broker->shards, broker->inboxes);
    shard_set_post(&broker->shards, broker->inboxes);
    atomic_store(&broker->shards.dispatched, position);
    shard_store_follow_deliveries(&broker->shards);
}

static void hand_out(struct broker *broker, enum resource_kind kind, const struct slot_set *slots,
                     struct map *states)
{
    HASH_EACH (link, &broker->catalog.resources[kind]) {
        struct resource *resource = catalog_resource_at(link);

        if (resource->local || !slot_set_has(slots, store_slot(resource->queue)))
            continue;
        const struct store_queue *state = map_remove(states, &resource->queue, sizeof resource->queue);
        shard_inbox_add(shard_set_inbox(&broker->shards, broker->inboxes, resource->queue),
                        (struct shard_update){.kind = UPDATE_RESOURCE,
                                              .resource = resource_ref(resource),
                                              .state = state ? *state : (struct store_queue){0}});
    }
}

static void on_acquired(void *context, const struct slot_set *slots, uint64_t generation,
                        const struct store_queue *queues, size_t count)
{
    struct broker *broker = context;
    struct map states = {0};

    broker->started = true;
    for (size_t i = 0; i < count; i++)
        map_put(&states, &queues[i].queue, sizeof queues[i].queue, (void *)&queues[i]);
    for (size_t i = 0; i < broker->wiring.loop_count; i++)
        shard_inbox_add(&broker->inboxes[i],
                        (struct shard_update){.kind = UPDATE_GENERATION, .generation = generation});

    catalog_write(&broker->catalog);
    for (size_t i = 0; i < COUNT_OF(slots->bits); i++)
        broker->catalog.owned.bits[i] |= slots->bits[i];
    catalog_unlock(&broker->catalog);

    /* Publishers go on meanwhile. Only this thread changes stored resources. */
    catalog_read(&broker->catalog);
    hand_out(broker, RESOURCE_PULL_POINT, slots, &states);
    hand_out(broker, RESOURCE_SUBSCRIPTION, slots, &states);
    hand_out(broker, RESOURCE_REGISTRATION, slots, &states);
    catalog_unlock(&broker->catalog);

    /* What is left belonged to resources that ended just before their node did. */
    MAP_EACH (entry, &states) {
        uint64_t queue = ((const struct store_queue *)entry->value)->queue;

        shard_inbox_add(shard_set_inbox(&broker->shards, broker->inboxes, queue),
                        (struct shard_update){.kind = UPDATE_ENDED, .queue = queue});
    }
    map_fini(&states, NULL);
    observers_note(broker, CHANGED_DRIVING);
}

static void on_rematch(void *context, struct store_op *write)
{
    publish_rematch(context, write);
}

static void on_releasing(void *context, const struct slot_set *slots)
{
    struct broker *broker = context;

    slot_handover_release(&broker->shards, broker->inboxes, slots);
    observers_note(broker, CHANGED_DRIVING);
}

static void on_lost(void *context, const struct slot_set *slots)
{
    struct broker *broker = context;

    replay_budget_finish(&broker->replay, &broker->shards, broker->inboxes); /* it may have been cut short */
    slot_handover_lose(&broker->shards, broker->inboxes, slots);
    observers_note(broker, CHANGED_DRIVING);
}

static void on_mail(void *context, uint64_t sender, const void *data, size_t size)
{
    node_rpc_on_mail(&((struct broker *)context)->rpc, sender, data, size);
}

static void on_survey(void *context)
{
    node_rpc_on_survey(&((struct broker *)context)->rpc);
}

struct store_hooks apply_hooks(struct broker *broker)
{
    return (struct store_hooks){
        .context = broker,
        .record = on_record,
        .message = on_message,
        .caught_up = on_caught_up,
        .acquired = on_acquired,
        .rematch = on_rematch,
        .releasing = on_releasing,
        .lost = on_lost,
        .mail = on_mail,
        .report = node_status_report,
        .surveyed = on_survey,
    };
}
