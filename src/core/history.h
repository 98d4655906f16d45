/* Messages that stay after delivery: which do, reading them, and sending them again. A new subscription asks
 * for them with its policy StartFrom.
 *
 * A place in the history is written as that policy is: "Earliest", a dateTime, or the id of a message. */
#pragma once

#include "core/manage.h"

/* A message belongs to the first history whose topics select it. */
struct history_rule {
    const char *name;
    struct topic_expression *topics;
    int64_t keep;      /* milliseconds; 0 for no limit */
    int64_t max_bytes; /* likewise */
};

/* Replaces the rules, which it copies. */
void broker_set_histories(struct broker *broker, const struct history_rule *rules, size_t count);

/* The caller keeps it, and all it points to, until the completion. */
struct history_listing {
    struct completion completion;
    const char *reader;   /* whose grants apply */
    const json_t *filter; /* as in resource.h */
    const char *since;    /* a place, or an earlier listing's `next`; NULL for the earliest */
    int64_t until;        /* it ends before the first message published then or later; or TIME_NEVER */
    size_t limit;

    /* Results, for history_listing_fini(). There may be a `next` although the limit was not reached. */
    struct message **messages;
    size_t count;
    char next[24]; /* empty at the end */
};

/* Fails with the code of a filter's part, or with ERROR_INVALID when there is no such history or place. */
void broker_list_history(struct broker *broker, struct history_listing *listing);
void history_listing_fini(struct history_listing *listing);

/* Gives a subscription the kept messages from `since` on, ahead of all else, except those that it has yet to
 * get anyway. It takes the place of a replay that is under way. Fails with ERROR_POLICY_UNSUPPORTED as
 * StartFrom does. */
void broker_rewind(struct broker *broker, const struct resource *subscription, const char *since,
                   struct resource_result *result);
