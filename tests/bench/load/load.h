/* The load generator: decides when each message is published. Times are in microseconds. */
#pragma once

#include "ledger.h"

enum {
    MAX_NODES = 8
};

struct load {
    /* Set by the caller. */
    struct workload workload;
    uint16_t ports[MAX_NODES];
    size_t port_count;
    size_t connections;
    size_t hosts;
    size_t churn;          /* bystanders made, and as many ended, each second of a run */
    bool acknowledge_each; /* a NATS subscriber does, as by default, and not once for many */
    bool no_broker;        /* the peer only answers requests, and nothing is awaited at the sink */

    int poller;
    struct ledger ledger;
    struct session *session;
    uint64_t window; /* of undelivered messages; carried from one run to the next */
};

void load_init(struct load *load);
void load_fini(struct load *load);

/* Runs the poller once. Ends the process if the caller has waited too long for the broker. */
void load_wait(struct load *load, int64_t since);

/* Publishes for `duration`, waits for the last delivery, and returns the time that both took. The counts are
 * in ledger.tally. With a `rate`, in messages a second, they go out on schedule whatever the broker does.
 * With 0 they go as fast as they are delivered: at most a fifth of a second's work is ever outstanding. */
int64_t load_run(struct load *load, int64_t duration, double rate);
