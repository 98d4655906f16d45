/* One page of the history, as one reader may see it: read on the store's thread, and filtered on the pool. */
#pragma once

#include "base/pool.h"
#include "core/catalog/history_rules.h"
#include "store/store.h"

struct shard_set;

enum {
    HISTORY_PAGE_ROWS = 1024,
    HISTORY_PAGE_BYTES = 1024 * 1024
};

enum history_verdict {
    HISTORY_DUE,
    HISTORY_HELD,    /* it matches, and its StartTime has not come */
    HISTORY_OVERRAN, /* the filter could not tell */
    HISTORY_LOST,    /* it is damaged, so there is no message */
};

struct history_item {
    struct message *message;
    uint64_t position;
    enum history_verdict verdict;
};

/* Embed it in your own struct, zeroed. What it points to must last until `done`. */
struct history_page {
    struct shard_set *shards;
    struct loop *loop;
    const char *reader;
    const struct compiled_filter *filter;
    uint64_t after;
    uint64_t until;
    size_t limit;                            /* of the messages that are looked at */
    void (*done)(struct history_page *page); /* on `loop` */

    /* Results, with the error in `op`. What has expired, does not match or may not be read is left out. */
    struct history_item *items;
    size_t count;
    uint64_t end; /* the page covers the positions up to it */
    struct store_op op;

    /* Its own. */
    struct history_scope scope;
    struct job job;
};

void history_page_read(struct history_page *page); /* any thread */
void history_page_fini(struct history_page *page); /* after which it can be read again */
