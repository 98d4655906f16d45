/* The router finds the subscriptions; this adds what depends on each one: its owner's grants, and room in a
 * queue with RejectNewEvents. Such a queue must say before the commit whether it takes the message, and only
 * a match may count against its limit, so its filter is not deferred: it is left undecided for the publisher.
 */
#include "core/catalog/match.h"

#include "base/text.h"

#include <stdlib.h>

struct collector {
    struct routing routing;
    struct handler_routing handlers;
    struct match *match;
    const struct matching *matching;
    const struct resource *full;
    int64_t deferred_count;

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
    int64_t size = (int64_t)message_size(match->message);
    int64_t quota = settings->limits_max_stored_bytes_per_user;

    match->reserved =
        memory_resize(match->reserved, match->reserved_count + 1, sizeof(struct resource_state *));
    match->reserved[match->reserved_count++] = resource_state_ref(state);
    return atomic_fetch_add(&state->backlog, 1) < resource->policy->max_events &&
           state->backlog_bytes + size <= settings->qos_max_bytes_per_consumer &&
           (!quota || state->usage->bytes + size <= quota);
}

static void add_target(struct collector *collector, const struct resource *resource, bool deferred)
{
    const struct catalog *catalog = collector->matching->catalog;
    uint64_t target = resource->queue | (deferred || resource->suspended ? TARGET_DEFERRED : 0);
    bool rejects = resource->policy->discard == DISCARD_REJECT && !(target & TARGET_DEFERRED);

    if (rejects && catalog_runs(catalog, resource->queue)) {
        target |= TARGET_RESERVED;
        if (!reserve_room(collector, resource))
            collector->full = resource;
    } else if (rejects && catalog_queue_is_full(catalog, resource->queue)) {
        collector->full = resource;
    }
    positions_append(resource->local ? &collector->match->local : &collector->match->targets, target);
}

static void leave_undecided(struct match *match, struct resource *subscription)
{
    match->undecided = memory_reserve(match->undecided, &match->undecided_capacity,
                                      match->undecided_count + 1, sizeof(struct resource *));
    match->undecided[match->undecided_count++] = resource_ref(subscription);
}

static void add_match(struct collector *collector, struct resource *subscription, bool deferred)
{
    collector->deferred_count += deferred;
    if (deferred && subscription->policy->discard == DISCARD_REJECT && !subscription->suspended &&
        collector->matching->may_reject)
        leave_undecided(collector->match, subscription);
    else
        add_target(collector, subscription, deferred);
}

static void visit(struct routing *routing, struct resource_state *state, bool deferred)
{
    struct collector *collector = CONTAINER_OF(routing, struct collector, routing);
    struct resource *subscription = state->current;

    if (may_read(collector, subscription))
        add_match(collector, subscription, deferred);
}

static struct collector collector_for(struct match *match, const struct matching *matching)
{
    return (struct collector){
        .routing = {matching->catalog, matching->evaluator, match->message, matching->event, visit},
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
    if (!only->state->current) /* it ended while the lock was released */
        return;
    enum filter_result result = router_evaluate(only->state->current, &collector->routing);
    if (result != FILTER_FALSE)
        visit(&collector->routing, only->state, result == FILTER_OVERRAN);
}

static void visit_handler(struct handler_routing *routing, const struct resource *handler)
{
    add_target(CONTAINER_OF(routing, struct collector, handlers), handler, false);
}

/* Whether it stops at a handler. One that is sent again, or put into a pull point, is not on its topic. */
static bool match_handlers(struct collector *collector, const char *recipient)
{
    const struct matching *matching = collector->matching;
    const struct catalog *catalog = matching->catalog;
    struct match *match = collector->match;

    message_unref(match->held);
    match->held = NULL;
    if (!catalog->handlers.count || matching->unfiltered ||
        (matching->only && matching->only->kind == RESOURCE_PULL_POINT))
        return false;
    collector->handlers =
        (struct handler_routing){catalog->definitions->tree, match->message, recipient, visit_handler};
    match->held = handler_chain_route(&catalog->handlers, &collector->handlers);
    return match->held != NULL;
}

static void match_readers(struct collector *collector, const char *recipient)
{
    const struct matching *matching = collector->matching;
    struct resource *only = matching->only || !recipient
                                ? matching->only
                                : catalog_get(matching->catalog, RESOURCE_SUBSCRIPTION, recipient);

    if (!recipient) {
        router_match(&matching->catalog->stored, &collector->routing);
        router_match(&matching->catalog->local, &collector->routing);
    } else if (only && (matching->only || !only->ended)) {
        match_one(collector, only);
    }
}

static bool check_room(const struct collector *collector, struct error *error)
{
    if (collector->full && collector->matching->may_reject)
        return error_set(error, ERROR_QUEUE_FULL,
                         "a %s with RejectNewEvents is full, so nothing was published; try again when its "
                         "consumer has caught up",
                         resource_noun(collector->full->kind));
    return true;
}

static void count_deferred(const struct collector *collector)
{
    if (collector->deferred_count)
        metrics_add(collector->matching->catalog->wiring->metrics, METRIC_SELECTORS_DEFERRED,
                    collector->deferred_count);
}

bool match_all(struct match *match, const struct matching *matching, struct error *error)
{
    struct collector collector = collector_for(match, matching);
    const char *recipient =
        matching->only ? matching->only->id : message_own_text(&match->message->parts, HEADER_RECIPIENT);

    if (!match_handlers(&collector, recipient))
        match_readers(&collector, recipient);
    match->is_private = match->held || recipient;
    if (!matching->will_retry || !event_lacks_document(matching->event))
        count_deferred(&collector);
    return check_room(&collector, error);
}

bool match_decide(struct match *match, struct catalog *catalog, enum filter_result result,
                  struct error *error)
{
    struct resource *subscription = match->undecided[--match->undecided_count];
    const struct matching matching = {.catalog = catalog, .may_reject = true};
    struct collector collector = collector_for(match, &matching);

    if (result != FILTER_FALSE && subscription->state->current)
        add_target(&collector, subscription->state->current, result == FILTER_OVERRAN);
    resource_unref(subscription);
    return check_room(&collector, error);
}

void match_local(struct match *match, const struct matching *matching)
{
    struct collector collector = collector_for(match, matching);

    router_match(&matching->catalog->local, &collector.routing);
    count_deferred(&collector);
}

void match_reset(struct match *match, bool dispatched)
{
    for (size_t i = 0; i < match->reserved_count; i++) {
        if (!dispatched)
            atomic_fetch_sub(&match->reserved[i]->backlog, 1);
        resource_state_unref(match->reserved[i]);
    }
    for (size_t i = 0; i < match->undecided_count; i++)
        resource_unref(match->undecided[i]);
    free(match->undecided);
    free(match->reserved);
    free(match->targets.items);
    free(match->local.items);
    *match = (struct match){.message = match->message,
                            .held = match->held,
                            .is_private = match->is_private,
                            .is_counted = match->is_counted,
                            .claim = match->claim};
}

void match_fini(struct match *match)
{
    message_unref(match->message);
    message_unref(match->held);
    free(match->claim);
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
