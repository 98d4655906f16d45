/* Runs the scans that a shard's queues need, and brings the messages through the message cache. */
#pragma once

#include "core/delivery/message_cache.h"

struct active_queue;
struct shard;

/* What an active queue has of it. */
struct backlog_reader {
    enum {
        READER_IDLE,
        READER_WAITING, /* for memory */
        READER_GRANTED
    } state;
    struct cache_request request;
    struct list link; /* while waiting: in the shard's list for the request's share */
    bool responsive;  /* its consumer took the last delivery */
};

void backlog_reader_init_shard(struct shard *shard);

/* After serving: submits the scan that the queue needs, if any, or asks for the memory that it needs first.
 */
void backlog_reader_serve(struct active_queue *active, int64_t now);

/* After a delivery failed: while memory is short, the queue gives up its window, and has to ask anew. */
void backlog_reader_note_failure(struct active_queue *active);

void backlog_reader_cancel(struct active_queue *active);
