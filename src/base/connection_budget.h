/* Permits for requests to addresses that callers gave, shared out so that hosts which hang cannot take all.
 *
 * The budget is for any thread. Each loop that draws on it has a permit_queue of its own, which belongs to
 * that loop with its permits. */
#pragma once

#include "base/list.h"
#include "base/loop.h"
#include "base/map.h"
#include "base/metrics.h"

#include <pthread.h>
#include <stdatomic.h>

struct connection_budget {
    /* Set before connection_budget_init(). */
    const char *purpose; /* for the log: "deliveries" */
    int64_t size;
    struct metrics *metrics;
    enum metric used; /* these gauges are the budget's own counts */
    enum metric waiting;

    pthread_mutex_t lock;
    struct map by_owner; /* to its count of permits, over all loops */
};

struct permit_queue {
    struct connection_budget *budget;
    struct loop *loop;
    struct map owners;
    struct map hosts;
    struct list blocked; /* owners that have permits waiting */
    struct timer poll;
};

struct permit;

struct permit_calls {
    void (*granted)(struct permit *permit); /* must neither ask for a permit nor end one */
    void (*resume)(struct permit *permit);  /* the last call in a round that a timer began; may be NULL */
};

/* One owner's requests to one host. */
struct permit_flow;

/* Zero-initialise it. */
struct permit {
    struct permit_flow *flow; /* NULL until it is asked for, and once it has ended */
    const struct permit_calls *calls;
    struct list link;
    bool granted;
};

void connection_budget_init(struct connection_budget *budget);
void connection_budget_fini(struct connection_budget *budget);

void permit_queue_init(struct permit_queue *queue, struct connection_budget *budget, struct loop *loop);
void permit_queue_fini(struct permit_queue *queue); /* once every flow has been released */

/* `owner` is NULL for callers without a name. A host's requests should all be made on one loop. */
struct permit_flow *permit_flow_acquire(struct permit_queue *queue, const char *owner, const char *host);
void permit_flow_release(struct permit_flow *flow); /* once the holder's permits have ended; accepts NULL */

/* Whether the permit is granted. If not, it waits its turn; asking again does no harm. */
bool permit_ask(struct permit *permit, struct permit_flow *flow, const struct permit_calls *calls);

/* Ends one that is granted or waits, and does nothing to any other. */
void permit_end(struct permit *permit);
