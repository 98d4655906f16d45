/* How the core reaches consumers: it hands a batch to a sink, and the sink says how that went. */
#pragma once

#include "base/loop.h"
#include "core/message.h"
#include "core/resource.h"

enum delivery_outcome {
    DELIVERY_ACCEPTED,
    DELIVERY_REFUSED,     /* the consumer objects to the content: a sender fault, 400, 413 and the like */
    DELIVERY_ERROR,       /* it answered with a failure that may pass: 3xx, 401, 403, 404, 408, 429, 5xx */
    DELIVERY_FAILED,      /* it gave no answer: a time-out, a cut */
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

/* In a cause, what follows this is the consumer's own text. That is for operators alone: a subscriber could
 * otherwise read the replies of any service that the broker can reach. */
#define DELIVERY_QUOTE ", saying: "

/* `retry_after` is the wait that the consumer asked for, or 0. `cause` is NULL when accepted. */
void delivery_finish(struct delivery *delivery, enum delivery_outcome outcome, int64_t retry_after,
                     const char *cause);

/* What became of one message, for a consumer that answers for each. Zeroed, it was accepted. */
struct message_outcome {
    char *refusal; /* why it can never be sent: it becomes a dead letter at once */
    bool expired;  /* while the sink held it */
};

/* In place of delivery_finish(), with an outcome for each message. None of them is tried again. */
void delivery_finish_each(struct delivery *delivery, const struct message_outcome *outcomes);
