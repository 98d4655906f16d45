/* The messages that have been read back from the store: one copy of each, for as long as any queue holds it,
 * and one budget for all of them, `delivery.backlog_memory`. Any thread. */
#pragma once

#include "base/list.h"
#include "base/metrics.h"
#include "base/settings.h"
#include "core/message.h"
#include "store/store.h"

struct message_cache;

/* Each has half of the budget, and a line of its own. */
enum cache_share {
    SHARE_UNPROVEN,   /* for queues whose consumer failed last time, or has yet to answer */
    SHARE_RESPONSIVE, /* for the others */
    CACHE_SHARES
};

/* Room that has been promised for one message. */
struct cache_grant {
    enum cache_share share;
    size_t bytes; /* 0 for none */
};

/* One queue's place in a line. It is the cache's until message_cache_withdraw(). */
struct cache_request {
    struct list link;
    uint64_t position;
    struct cache_grant grant;
    bool granted;
};

struct message_cache *message_cache_new(const struct settings *settings, struct metrics *metrics);
void message_cache_release(struct message_cache *cache); /* it goes with the last of its messages */

/* Asks for room for the message of `row`. False if the request has to wait. */
bool message_cache_request(struct message_cache *cache, struct cache_request *request,
                           const struct store_row *row, enum cache_share share);
bool message_cache_is_granted(struct message_cache *cache, const struct cache_request *request);

/* Ends the request. What it returns must be given to message_cache_return(). */
struct cache_grant message_cache_withdraw(struct message_cache *cache, struct cache_request *request);
void message_cache_return(struct message_cache *cache, struct cache_grant grant);

/* Whether some request waits, so that queues should let go of what they can. */
bool message_cache_is_short(const struct message_cache *cache);

/* Returns how many of the leading rows there is room for. Of those, it sets `found` to a reference to each
 * message that is in memory; the caller reads the others and adds them, before anybody chooses again. */
size_t message_cache_choose(struct message_cache *cache, struct cache_grant grant,
                            const struct store_row *rows, size_t count, struct message **found,
                            bool *charged);

/* The message must be new, with one reference, which stays the caller's. */
void message_cache_add(struct message_cache *cache, struct message *message, uint64_t position,
                       enum cache_share share, bool charged);
