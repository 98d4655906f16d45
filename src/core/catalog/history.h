/* What the catalog remembers of its past, so that a filter which is evaluated late, perhaps by another run or
 * another node, still sees the moment of publishing. A moment is a position in the journal. */
#pragma once

#include "core/catalog/catalog.h"
#include "core/records.h"

#define RECORD_PROPERTY_CHANGE "property_change"

/* What may be forgotten: whatever is both at or before this position, and before this wall time. */
struct history_horizon {
    uint64_t position;
    int64_t time;
};

/* The positions from `from` up to, and not including, `until`. */
struct history_span {
    uint64_t from;
    uint64_t until;
};

/* Narrows a span around `position`, so that a change at `version` does not fall inside it. */
void history_span_exclude(struct history_span *span, uint64_t position, uint64_t version);

/* The records to write ahead of `changes`, in the same commit; for records_free().
 * Takes the lock itself. */
struct store_record *history_log_properties(struct catalog *catalog, const struct record_change *changes,
                                            size_t change_count, struct history_horizon horizon,
                                            size_t *count);

/* The RECORD_PROPERTY records as they were, and narrows `span` to when they were so. Under the read lock. */
json_t *history_properties(const struct catalog *catalog, uint64_t position, struct history_span *span);

/* Notes in `record`, which is the subscription's next, that its present filter is being replaced. */
void history_log_filter(json_t *record, const struct resource *subscription, int64_t now,
                        struct history_horizon horizon);

/* A new reference to the filter that the subscription had, or NULL if that has been forgotten. */
struct compiled_filter *history_filter(const struct resource *subscription, uint64_t position);
