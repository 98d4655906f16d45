/* The values of the counters and gauges that metrics.def declares. Any thread. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum metric {
#define METRIC(identifier, kind, name, labels, help) METRIC_##identifier,
#include "base/metrics.def"
#undef METRIC
    METRIC_COUNT
};

/* Zero-initialise it. */
struct metrics {
    _Atomic int64_t values[METRIC_COUNT];
};

static inline void metrics_add(struct metrics *metrics, enum metric metric, int64_t amount)
{
    atomic_fetch_add_explicit(&metrics->values[metric], amount, memory_order_relaxed);
}

static inline void metrics_set(struct metrics *metrics, enum metric metric, int64_t value)
{
    atomic_store_explicit(&metrics->values[metric], value, memory_order_relaxed);
}

static inline int64_t metrics_get(const struct metrics *metrics, enum metric metric)
{
    return atomic_load_explicit(&metrics->values[metric], memory_order_relaxed);
}
