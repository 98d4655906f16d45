/* The load generator: subscribes the sink's endpoints, and publishes to them. Times are in microseconds. */
#pragma once

#include "sink.h"

enum {
    MAX_NODES = 8
};

/* The paths of subscriptions, oldest first. */
struct references {
    char **paths;
    size_t count;
    size_t capacity;
};

struct load {
    /* Set by the caller. */
    struct workload workload;
    uint16_t ports[MAX_NODES];
    size_t port_count;
    size_t connections;
    size_t hosts;
    size_t churn;   /* bystanders made, and as many ended, each second of a run */
    bool no_broker; /* the peer only answers requests, and nothing is awaited at the sink */

    int poller;
    struct ledger ledger;
    struct sink *sink;
    struct buffer body;
    struct references lasting;
    struct references passing;
    size_t subscribed; /* ever */
    uint64_t window;   /* of undelivered messages; carried from one run to the next */
};

void load_init(struct load *load);
void load_fini(struct load *load);

void load_subscribe(struct load *load);
void load_unsubscribe(struct load *load);

/* Publishes for `duration`, waits for the last delivery, and returns the time that both took. The counts are
 * in ledger.tally. With a `rate`, in messages a second, they go out on schedule whatever the broker does.
 * With 0 they go as fast as they are delivered: at most a fifth of a second's work is ever outstanding. */
int64_t load_run(struct load *load, int64_t duration, double rate);
