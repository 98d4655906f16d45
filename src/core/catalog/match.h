/* Turns a message into the targets that it is owed to. Under the catalog's read lock. */
#pragma once

#include "core/catalog/catalog.h"

/* A message and what it matched. */
struct match {
    struct message *message;
    struct message *held;     /* the copy of it to store and queue, if it stops at a handler; else NULL */
    bool is_private;          /* it is not for its topic's readers at large: neither current nor kept */
    bool is_counted;          /* as published, when its original was */
    struct positions targets; /* stored with the message */
    struct positions local;   /* this node's local queues */
    struct resource_state **reserved; /* the queues with RejectNewEvents that have promised it room */
    size_t reserved_count;
    struct resource **undecided; /* with RejectNewEvents, and a filter that was too costly for the router */
    size_t undecided_count;
    size_t undecided_capacity;
    char *claim;
};

static inline struct message *match_message(const struct match *match)
{
    return match->held ? match->held : match->message;
}

struct matching {
    struct catalog *catalog;
    struct evaluator *evaluator;
    struct event *event;
    struct resource *only; /* a pull point, or a subscription; NULL for whatever matches */
    bool unfiltered;       /* `only` takes it whatever its filter says */
    bool may_reject;
    bool will_retry; /* with the event's document, if that is wanted and forbidden */
};

/* Fails with ERROR_QUEUE_FULL. */
bool match_all(struct match *match, const struct matching *matching, struct error *error);
void match_local(struct match *match, const struct matching *matching);

/* Takes the last undecided subscription off, and makes it a target unless `result` is false. Fails likewise.
 */
bool match_decide(struct match *match, struct catalog *catalog, enum filter_result result,
                  struct error *error);

/* Forgets the targets; unless they have been `dispatched`, also gives back the room that was promised. */
void match_reset(struct match *match, bool dispatched);

/* Releases all that it holds, after a reset. */
void match_fini(struct match *match);

/* Gives back the room that was promised in queues that have gone to another node since. */
void match_cancel_reservations(struct match *match, const struct catalog *catalog);
