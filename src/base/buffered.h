/* `limits.max_buffered_bytes`: one budget for all requests and replies in memory. Its gauge is the count. */
#pragma once

#include "base/metrics.h"
#include "base/settings.h"

enum {
    BUFFERED_SMALL_SIZE = 64 * 1024
};

#define BUFFERED_REFUSAL                                                                                     \
    "too many large requests and replies are in progress (limits.max_buffered_bytes); try again shortly"

static inline bool buffered_is_full(const struct metrics *metrics, const struct settings *settings)
{
    return metrics_get(metrics, METRIC_HTTP_BUFFERED_BYTES) > settings->limits_max_buffered_bytes;
}

/* The last eighth is kept for what is small, so that large requests and replies cannot shut everybody out. */
static inline bool buffered_is_tight(const struct metrics *metrics, const struct settings *settings)
{
    int64_t budget = settings->limits_max_buffered_bytes;

    return metrics_get(metrics, METRIC_HTTP_BUFFERED_BYTES) > budget - budget / 8;
}
