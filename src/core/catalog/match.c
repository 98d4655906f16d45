#include "core/catalog/match.h"

#include "base/text.h"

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
    const struct broker_wiring *wiring = collector->matching->catalog->wiring;

    if (!wiring->may_read)
        return true;
    if (collector->last_owner != subscription->state->usage) {
        collector->last_owner = subscription->state->usage;
        collector->last_owner_may_read =
            wiring->may_read(wiring->context, subscription->owner, collector->match->message);
    }
    return collector->last_owner_may_read;
}

/* Takes room in a queue that rejects instead of discarding. */
static bool reserve_room(struct collector *collector, const struct resource *resource)
{
    const struct settings *settings = collector->matching->catalog->wiring->settings;
    struct match *match = collector->match;
    struct resource_state *state = resource->state;
    int64_t size = (int64_t)match->message->parts.payload_size;
    int64_t quota = settings->limits_max_stored_bytes_per_user;

    match->reserved =
        memory_resize(match->reserved, match->reserved_count + 1, sizeof(struct resource_state *));
    match->reserved[match->reserved_count++] = resource_state_ref(state);
    return atomic_fetch_add(&state->backlog, 1) < resource->policy.max_events &&
           state->backlog_bytes + size <= settings->qos_max_bytes_per_consumer &&
           (!quota || state->usage->bytes + size <= quota);
}

static void add_target(struct collector *collector, const struct resource *resource, bool unjudged)
{
    const struct catalog *catalog = collector->matching->catalog;
    uint64_t target = resource->queue | (unjudged || resource->suspended ? TARGET_UNJUDGED : 0);

    if (resource->policy.discard == DISCARD_REJECT && catalog_runs(catalog, resource->queue)) {
        target |= TARGET_RESERVED;
        if (!reserve_room(collector, resource))
            collector->full = resource;
    } else if (resource->policy.discard == DISCARD_REJECT &&
               catalog_queue_is_full(catalog, resource->queue)) {
        collector->full = resource;
    }
    if (unjudged)
        metrics_add(catalog->wiring->metrics, METRIC_SELECTORS_DEFERRED, 1);
    positions_append(resource->local ? &collector->match->local : &collector->match->targets, target);
}

static void visit(struct routing *routing, struct resource_state *state, bool unjudged)
{
    struct collector *collector = CONTAINER_OF(routing, struct collector, routing);
    const struct resource *subscription = state->current;

    if (subscription->expires > routing->event->now && may_read(collector, subscription))
        add_target(collector, subscription, unjudged);
}

static struct collector collector_for(struct match *match, const struct matching *matching)
{
    struct catalog *catalog = matching->catalog;

    return (struct collector){
        .routing = {catalog->definitions, &catalog->properties, matching->evaluator, match->message,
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
    enum filter_result result = router_judge(only->filter, &collector->routing);
    if (result != FILTER_FALSE)
        visit(&collector->routing, only->state, result == FILTER_OVERRAN);
}

bool match_all(struct match *match, const struct matching *matching, struct error *error)
{
    struct collector collector = collector_for(match, matching);

    if (matching->only) {
        match_one(&collector, matching->only);
    } else {
        router_match(&matching->catalog->stored, &collector.routing);
        router_match(&matching->catalog->local, &collector.routing);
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

    router_match(&matching->catalog->local, &collector.routing);
}

void match_reset(struct match *match, bool dispatched)
{
    for (size_t i = 0; i < match->reserved_count; i++) {
        if (!dispatched)
            atomic_fetch_sub(&match->reserved[i]->backlog, 1);
        resource_state_unref(match->reserved[i]);
    }
    free(match->reserved);
    free(match->targets.items);
    free(match->local.items);
    *match = (struct match){.message = match->message, .claim = match->claim};
}

void match_cancel_reservations(struct match *match, const struct catalog *catalog)
{
    for (size_t i = 0; i < match->targets.count; i++) {
        uint64_t *target = &match->targets.items[i];

        if (!(*target & TARGET_RESERVED) || catalog_runs(catalog, *target & QUEUE_ID_BITS))
            continue;
        *target &= ~TARGET_RESERVED;
        for (size_t held = 0; held < match->reserved_count; held++)
            if (match->reserved[held]->current &&
                match->reserved[held]->current->queue == (*target & QUEUE_ID_BITS))
                atomic_fetch_sub(&match->reserved[held]->backlog, 1);
    }
}
