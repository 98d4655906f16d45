/* The feeds that exist, and the status of each source, which is in the state of most concern among its feeds.
 * Any thread. */
#pragma once

#include "base/map.h"
#include "frontend/peer_status.h"
#include "link/source.h"

struct feed_table;

struct feed_table *feed_table_new(const struct module_wiring *wiring);
void feed_table_free(struct feed_table *table);

/* Replaces the feeds with those of a map from keys to feeds. A source that has none left is forgotten. */
void feed_table_set_feeds(struct feed_table *table, const struct map *feeds);

/* NULL, or a feed whose source the caller must unref. */
const struct feed *feed_table_find(struct feed_table *table, const char *key);

/* `cause` goes with PEER_DOWN. A repeated report is not logged again. */
void feed_table_report(struct feed_table *table, const char *key, enum peer_state state,
                       const struct error *cause);

void feed_table_count_received(struct feed_table *table, const struct source *source, size_t count);

/* A message that this broker will never take. */
void feed_table_count_refused(struct feed_table *table, const struct source *source,
                              const struct error *cause);
