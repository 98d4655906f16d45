/* Keeps one feed's subscription at the far side as it should be: made, renewed, paused while nobody wants it,
 * made again if it is forgotten, and ended once the feed is no more. It belongs to one loop.
 *
 * It takes one step at a time, and stores what it learns before the next. Each attempt to subscribe has a
 * consumer of its own, stored beforehand, and asks for a short lease. So a subscription whose answer was
 * lost, to a crash or a cut connection, finds its consumer gone, delivers nothing twice, and soon lapses. */
#pragma once

#include "base/connection_budget.h"
#include "link/feed_table.h"

struct upstream;

/* It must outlive the upstreams. */
struct upstream_wiring {
    const struct module_wiring *daemon;
    struct feed_table *feed_table;
    struct loop *loop;

    /* The upstream has nothing left to do, or what it knows is out of date. It must be stopped. */
    void (*finished)(struct upstream_wiring *wiring, const char *key);

    /* For calls to demand-based publishers, whose addresses come from callers. */
    struct connection_budget budget;
    struct permit_queue permits;
};

/* Carries on from what is stored under `key`. With no `feed`, it only ends what that left at the far side. */
struct upstream *upstream_start(struct upstream_wiring *wiring, const char *key, const struct feed *feed);

/* The feed of its key as it now is, perhaps with new credentials; or NULL. */
void upstream_set_feed(struct upstream *upstream, const struct feed *feed);

/* The subscriptions here have changed. */
void upstream_review_demand(struct upstream *upstream);

/* Leaves the far side as it is. It frees itself once the store has answered. */
void upstream_stop(struct upstream *upstream);
