#include "ledger.h"

#include "base/memory.h"
#include "wire.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define BUCKETS_PER_E_FOLD 100.0

struct ledger_entry {
    uint64_t id;
    int64_t intended;
    size_t awaited;
    uint64_t seen[MAX_FANOUT / 64];
};

void ledger_init(struct ledger *ledger, const struct workload *workload)
{
    *ledger = (struct ledger){.workload = workload,
                              .entries = memory_array(LEDGER_CAPACITY, sizeof(struct ledger_entry))};
}

void ledger_fini(struct ledger *ledger)
{
    free(ledger->entries);
}

bool ledger_has_room(const struct ledger *ledger)
{
    return ledger->entries[ledger->next_id % LEDGER_CAPACITY].awaited == 0;
}

uint64_t ledger_publish(struct ledger *ledger, int64_t intended)
{
    uint64_t id = ledger->next_id++;
    ledger->entries[id % LEDGER_CAPACITY] = (struct ledger_entry){
        .id = id, .intended = intended, .awaited = workload_receivers(ledger->workload)};
    ledger->tally.published++;
    return id;
}

void ledger_deliver(struct ledger *ledger, uint64_t id, size_t endpoint, int64_t now)
{
    const struct workload *workload = ledger->workload;
    if (id >= ledger->next_id || workload_group(workload, id) != endpoint / workload->fanout)
        fail("endpoint %zu got message %" PRIu64 ", which was not meant for it", endpoint, id);

    struct ledger_entry *entry = &ledger->entries[id % LEDGER_CAPACITY];
    size_t member = endpoint % workload->fanout;
    uint64_t bit = UINT64_C(1) << member % 64;
    if (entry->id != id || entry->seen[member / 64] & bit) {
        ledger->tally.duplicates++;
        return;
    }
    entry->seen[member / 64] |= bit;
    ledger->tally.deliveries++;
    if (--entry->awaited == 0)
        ledger->tally.completed++;

    double bucket = ceil(log(fmax(1, (double)(now - entry->intended))) * BUCKETS_PER_E_FOLD);
    ledger->tally.latencies[(size_t)fmin(bucket, LATENCY_BUCKETS - 1)]++;
}

double tally_latency(const struct tally *tally, double fraction)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        count += tally->latencies[bucket];
        if (count && (double)count >= fraction * (double)tally->deliveries)
            return exp((double)bucket / BUCKETS_PER_E_FOLD) / MICROSECONDS;
    }
    return 0;
}
