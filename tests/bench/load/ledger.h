/* Which messages are on their way, who has had them, and how long they took. */
#pragma once

#include "workload.h"

enum {
    LEDGER_CAPACITY = 1 << 17,
    LATENCY_BUCKETS = 2200
};

struct tally {
    uint64_t published;
    uint64_t completed; /* messages that reached all their receivers */
    uint64_t deliveries;
    uint64_t duplicates; /* not counted as deliveries */
    uint64_t latencies[LATENCY_BUCKETS];
};

struct ledger {
    const struct workload *workload;
    struct ledger_entry *entries;
    uint64_t next_id;
    struct tally tally; /* the caller zeroes it between runs */
};

void ledger_init(struct ledger *ledger, const struct workload *workload);
void ledger_fini(struct ledger *ledger);

bool ledger_has_room(const struct ledger *ledger);

/* Returns a new id. Latency counts from `intended`, so a broker that holds up its publishers pays for it. */
uint64_t ledger_publish(struct ledger *ledger, int64_t intended);

/* Ends the process if the message was never published, or is not meant for this endpoint. */
void ledger_deliver(struct ledger *ledger, uint64_t id, size_t endpoint, int64_t now);

/* The latency in seconds, to within 1%, that this fraction of the deliveries kept. */
double tally_latency(const struct tally *tally, double fraction);
