/* What push.c, which starts attempts, shares with push_outcome.c, which ends them. */
#pragma once

#include "core/delivery/active_queue.h"
#include "core/delivery/poison_message.h"
#include "core/delivery/shard_set.h"

/* One request, from asking for its turn until its outcome. */
struct attempt {
    struct turn turn;
    struct permit permit; /* asked for with the turn in hand, so a host that is down holds one at most */
    struct delivery delivery;
    struct push *push;
    struct list link;
    uint32_t ticket;
    struct results *results; /* a handler's, once its sink is done */
};

struct push {
    struct active_queue *active;
    struct sink *sink; /* NULL if this build has none of that name; the messages then wait */
    struct destination *destination;
    struct permit_flow *flow;
    void *cache;
    struct receipts *receipts; /* a handler's */
    struct attempt *next;      /* has, or waits for, a turn */
    struct list attempts;      /* sent */
    size_t attempt_count;

    struct timer retry;
    struct timer pacing;
    bool batch_is_due;
    unsigned failures;
    unsigned waits; /* since the last success; requests that fail together share one */
    int64_t failing_since;
    bool ending;

    struct poison_message poison;
    size_t waiting_when_refused; /* one more can be the trial, without waiting for the retry */
    char *refusal_cause;
};

static inline const struct settings *settings_of(const struct push *push)
{
    return push->active->shard->set->wiring->settings;
}

/* push.c */
void push_wake(struct push *push);
void push_attempt_free(struct attempt *attempt);

/* push_outcome.c */
void push_back_off(struct push *push, int64_t retry_after);
void push_dead_letter_if_poison(struct push *push);
void push_forget_failures(struct push *push);
void push_give_up_if_due(struct push *push, int64_t failing_for);
