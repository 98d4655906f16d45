/* The feeds that exist, and how each source fares: its status, its lines in the log, and LinkUp and LinkDown.
 * Any thread. */
#pragma once

#include "base/map.h"
#include "link/source.h"

struct board;

/* In rising order of concern: a source is in the highest condition of its feeds. */
enum condition {
    CONDITION_NONE, /* this node does not drive it */
    CONDITION_IDLE,
    CONDITION_UP,
    CONDITION_CONNECTING,
    CONDITION_DOWN
};

struct board *board_new(const struct module_wiring *wiring);
void board_free(struct board *board);

/* Replaces the feeds with those of a map from keys to feeds. A source that has none left is forgotten. */
void board_set_feeds(struct board *board, const struct map *feeds);

/* NULL, or a feed whose source the caller must unref. */
const struct feed *board_find(struct board *board, const char *key);

/* `cause` goes with CONDITION_DOWN. A repeated report is not logged again. */
void board_report(struct board *board, const char *key, enum condition condition, const struct error *cause);

void board_count_received(struct board *board, const struct source *source, size_t count);

/* A message that this broker will never take. */
void board_count_refused(struct board *board, const struct source *source, const struct error *cause);
