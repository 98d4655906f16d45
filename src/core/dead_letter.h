/* Messages that a consumer kept refusing while it took others. They are kept for the operator to look at. */
#pragma once

#include "core/broker.h"

#define NOTE_DEAD_LETTER "dead_letter" /* their kind in the store */

struct dead_letter {
    char *id; /* "SUBSCRIPTION-NUMBER" */
    char subscription[RANDOM_ID_SIZE];
    int64_t time;
    char *cause;
    struct message *message;
};

struct dead_letters {
    struct completion completion;
    struct dead_letter *items; /* from a listing */
    size_t count;              /* listed, retried or purged */
    bool more;                 /* a listing was cut short: ask again, after the last id */
};

/* `which` is a dead letter's id, a subscription's id, or "" for all. Arguments are copied. */
void broker_list_dead_letters(struct broker *broker, const char *which, const char *after, size_t limit,
                              struct dead_letters *result);

/* Puts them at the end of their subscriptions' queues again. Those whose subscription has ended stay. */
void broker_retry_dead_letters(struct broker *broker, const char *which, struct dead_letters *result);
void broker_purge_dead_letters(struct broker *broker, const char *which, struct dead_letters *result);

/* Keeps a message that came in and cannot be published, fresh from message_new(), as a dead letter. `holder`
 * has the form of a subscription's id and is none, so a retry leaves the letter. It is charged to callers
 * without a name, and only counted when they have no room. */
void broker_set_aside(struct broker *broker, const char *holder, const struct message *message,
                      const char *cause, struct completion *completion);

/* Makes a message that has been pulled, and cannot be handed on, a dead letter of its subscription. On any
 * node, from the completion's loop. It is only counted when the owner has no room. */
void broker_refuse_pulled(struct broker *broker, const struct resource *subscription,
                          const struct message *message, const char *cause, struct completion *completion);

void dead_letters_fini(struct dead_letters *result);
