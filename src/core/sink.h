/* How the core reaches consumers: it hands a batch to a sink, and the sink says how that went. */
#pragma once

#include "base/loop.h"
#include "core/message.h"
#include "core/resource.h"

enum delivery_outcome {
    DELIVERY_ACCEPTED,
    DELIVERY_REFUSED, /* the consumer objects to the content: a sender fault, 400, 413 and the like */
    DELIVERY_FAILED,  /* worth trying again as it is: a time-out, a cut, 3xx, 401, 403, 404, 408, 429, 5xx */
    DELIVERY_UNREACHABLE, /* no connection could be made, so the whole destination is down */
};

/* Valid, with its messages, until delivery_finish() or the sink's `cancel`. Belongs to `loop`. */
struct delivery {
    struct loop *loop;
    struct resource *subscription;
    struct message **messages;
    size_t count;
    void **cache; /* the sink's, for this subscription's rendered envelope; NULL again when the subscription
                     changes */
    void *handle; /* the sink's, for this delivery */
};

/* Embed it in your own struct. `cache` may be used only inside `send`. */
struct sink {
    const char *name;
    void (*send)(struct sink *sink, struct delivery *delivery);   /* must not finish inside this call */
    void (*cancel)(struct sink *sink, struct delivery *delivery); /* must not finish it, now or later */

    /* Whether it has reached the consumer's host. One that has, and is slow, holds up no others. May be NULL.
     */
    bool (*connected)(struct sink *sink, struct delivery *delivery);
    void (*free_cache)(void *cache);
};

/* `retry_after` is the wait that the consumer asked for, or 0. `cause` is for the operator and the
 * subscriber, so it must not quote the consumer's reply; NULL when accepted. */
void delivery_finish(struct delivery *delivery, enum delivery_outcome outcome, int64_t retry_after,
                     const char *cause);
