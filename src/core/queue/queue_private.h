/* Shared by the files that make up the queue: queue.c (its memory), queue_backlog.c (its rows and scans),
 * queue_discard.c (what a full one drops) and queue_prune.c (what a pause drops). */
#pragma once

#include "core/queue/queue.h"

/* The rows of a scan that are cold. When `more`, there may be others that sort after `last`. */
struct cold_rows {
    const struct store_row *rows;
    size_t count;
    bool more;
    struct sort_key last;
};

/* Counts an entry in or out of the waiting messages in memory. */
void queue_count_in(struct queue *queue, const struct entry *entry);
void queue_count_out(struct queue *queue, const struct entry *entry);

/* Drops a waiting entry and leaves a gap, for entries_compact(). */
void queue_drop_entry(struct queue *queue, struct entry *entry, enum drop_reason reason);
void queue_drop_row(struct queue *queue, const struct store_row *row, enum drop_reason reason);

/* Drops the waiting messages in memory that have expired. */
void queue_expire(struct queue *queue, int64_t now);

/* Records that an entry is no longer owed. */
void queue_note_done(struct queue *queue, const struct entry *entry);

/* If the window holds more than that, sends held messages and its back to the backlog until half is left. */
void queue_shrink(struct queue *queue, size_t count, size_t bytes);

/* For each entry that begins to wait in memory; and for when the orders change. */
void queue_note_victim(struct queue *queue, const struct entry *entry);
void queue_forget_victims(struct queue *queue);

bool queue_is_over(const struct queue *queue);
bool queue_has_too_many_transient(const struct queue *queue);
enum store_order queue_discard_order(const struct queue *queue);

/* `cold` has the first cold rows in the discard order. */
void queue_trim(struct queue *queue, const struct cold_rows *cold);
void queue_trim_transient(struct queue *queue);

bool queue_needs_prune(const struct queue *queue);

/* `page` has the oldest cold rows after queue_prune_position(). */
uint64_t queue_prune_position(const struct queue *queue);
void queue_prune(struct queue *queue, const struct cold_rows *page);
void queue_end_prune(struct queue *queue); /* gives up the pass, if one is under way */

/* queue_replay.c. Whether more is to be added; and whether the front, now or later, is a replayed message. */
bool queue_replay_has_more(const struct queue *queue);
bool queue_is_replaying(const struct queue *queue);

const struct entry *queue_peek_replayed(struct queue *queue, size_t index);
struct entry queue_remove_replayed(struct queue *queue, size_t index);
void queue_return_replayed(struct queue *queue, struct entry entry); /* takes its reference */
void queue_expire_replayed(struct queue *queue, int64_t now);
