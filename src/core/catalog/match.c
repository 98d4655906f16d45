#include "core/catalog/match.h"

#include "base/text.h"
#include "core/cluster/node_status.h"

#include <stdlib.h>

struct collector {
    struct routing routing;
    struct match *match;
    const struct matching *matching;
    const struct resource *full;

    /* Most matches of one message have the same owner. */
    const struct usage *last_owner;
    bool last_owner_may_read;
};

static bool may_read(struct collector *collector, const struct resource *subscription)
{
    const struct broker_wiring *wiring = &collector->matching->broker->wiring;

    if (!wiring->may_read)
        return true;
    if (collector->last_owner != subscription->tally->usage) {
        collector->last_owner = subscription->tally->usage;
        collector->last_owner_may_read =
            wiring->may_read(wiring->context, subscription->owner, collector->match->message);
    }
    return collector->last_owner_may_read;
}

/* Takes room in a queue that rejects instead of discarding. */
static bool pledge(struct collector *collector, const struct resource *resource)
{
    const struct settings *settings = collector->matching->broker->wiring.settings;
    struct match *match = collector->match;
    struct tally *tally = resource->tally;
    int64_t size = (int64_t)match->message->parts.payload_size;
    int64_t quota = settings->limits_max_stored_bytes_per_user;

    match->pledged = memory_resize(match->pledged, match->pledged_count + 1, sizeof(struct tally *));
    match->pledged[match->pledged_count++] = tally_ref(tally);
    return atomic_fetch_add(&tally->backlog, 1) < resource->policy.max_events &&
           tally->backlog_bytes + size <= settings->qos_max_bytes_per_consumer &&
           (!quota || tally->usage->bytes + size <= quota);
}

static void add_target(struct collector *collector, const struct resource *resource, bool unjudged)
{
    struct broker *broker = collector->matching->broker;
    uint64_t target = resource->queue | (unjudged || resource->suspended ? TARGET_UNJUDGED : 0);

    if (resource->policy.discard == DISCARD_REJECT && catalog_runs(&broker->catalog, resource->queue)) {
        target |= TARGET_PLEDGED;
        if (!pledge(collector, resource))
            collector->full = resource;
    } else if (resource->policy.discard == DISCARD_REJECT && cluster_is_full(broker, resource->queue)) {
        collector->full = resource;
    }
    if (unjudged)
        metrics_add(broker->wiring.metrics, METRIC_SELECTORS_DEFERRED, 1);
    positions_append(resource->local ? &collector->match->local : &collector->match->targets, target);
}

static void visit(struct routing *routing, struct tally *tally, bool unjudged)
{
    struct collector *collector = CONTAINER_OF(routing, struct collector, routing);
    const struct resource *subscription = tally->current;

    if (subscription->expires > routing->event->now && may_read(collector, subscription))
        add_target(collector, subscription, unjudged);
}

static struct collector collector_for(struct match *match, const struct matching *matching)
{
    struct catalog *catalog = &matching->broker->catalog;

    return (struct collector){
        .routing = {catalog->vocabulary, &catalog->properties, matching->evaluator, match->message,
                    matching->event, visit},
        .match = match,
        .matching = matching,
    };
}

static void match_one(struct collector *collector, struct resource *only)
{
    if (only->kind == RESOURCE_PULL_POINT || collector->matching->unfiltered) {
        add_target(collector, only, false);
        return;
    }
    enum verdict verdict = router_judge(only->criteria, &collector->routing);
    if (verdict != VERDICT_FALSE)
        visit(&collector->routing, only->tally, verdict == VERDICT_OVERRAN);
}

bool match_all(struct match *match, const struct matching *matching, struct error *error)
{
    struct collector collector = collector_for(match, matching);

    if (matching->only) {
        match_one(&collector, matching->only);
    } else {
        router_match(&matching->broker->catalog.stored, &collector.routing);
        router_match(&matching->broker->catalog.local, &collector.routing);
    }
    if (collector.full && matching->may_reject)
        return error_set(error, ERROR_QUEUE_FULL,
                         "a %s with RejectNewEvents is full, so nothing was published; try again when its "
                         "consumer has caught up",
                         resource_noun(collector.full->kind));
    return true;
}

void match_local(struct match *match, const struct matching *matching)
{
    struct collector collector = collector_for(match, matching);

    router_match(&matching->broker->catalog.local, &collector.routing);
}

void match_reset(struct match *match, bool dispatched)
{
    for (size_t i = 0; i < match->pledged_count; i++) {
        if (!dispatched)
            atomic_fetch_sub(&match->pledged[i]->backlog, 1);
        tally_unref(match->pledged[i]);
    }
    free(match->pledged);
    free(match->targets.items);
    free(match->local.items);
    *match = (struct match){.message = match->message, .claim = match->claim};
}

void match_withdraw_pledges(struct match *match, const struct catalog *catalog)
{
    for (size_t i = 0; i < match->targets.count; i++) {
        uint64_t *target = &match->targets.items[i];

        if (!(*target & TARGET_PLEDGED) || catalog_runs(catalog, *target & QUEUE_ID_BITS))
            continue;
        *target &= ~TARGET_PLEDGED;
        for (size_t pledge = 0; pledge < match->pledged_count; pledge++)
            if (match->pledged[pledge]->current &&
                match->pledged[pledge]->current->queue == (*target & QUEUE_ID_BITS))
                atomic_fetch_sub(&match->pledged[pledge]->backlog, 1);
    }
}

void match_dispatch(const struct match *match, struct broker *broker, uint64_t position,
                    struct parcel **parcels)
{
    const struct positions *const lists[] = {&match->targets, &match->local};

    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            uint64_t target = lists[list]->items[i];

            parcel_add_target(&parcels[broker_shard(broker, target) - broker->shards], match->message,
                              position, target);
        }
    }
}
