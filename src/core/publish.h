/* Taking messages in: all of a publication, or none of it. */
#pragma once

#include "core/broker.h"
#include "core/records.h"

/* The caller keeps it, and all it points to, until the completion. */
struct publication {
    struct completion completion;
    struct message **messages; /* fresh from message_new(); they stay the caller's to unref */
    size_t count;

    /* The rest is optional. */
    const char *publisher; /* who is charged for new topics: a user's name, or "" for a caller without one */
    const char *via;       /* for the audit log, where no user tells: "link east" */
    const char *idempotency_key;         /* user and MessageID: a repeat succeeds, and publishes nothing */
    const char *pull_point;              /* id: the messages go to it alone, whatever their topics */
    const char *subscription;            /* id: the messages go to it alone, if they pass its filter */
    bool system;                         /* the broker's own: may use the system topics */
    const struct record_change *changes; /* committed with the messages */
    size_t change_count;
    bool of_handler; /* the core's own: results, whose qualities are settled, and whose ids are no repeats */
    bool counts_own_refusals; /* the caller may try them again, and counts those that it gives up */
};

/* Succeeds once the messages are stored, or at once if all are best effort. Duplicates and messages that have
 * been here before count as published. Fails with ERROR_TOPIC_NOT_SUPPORTED, ERROR_PAYLOAD, ERROR_NOT_FOUND,
 * ERROR_POLICY_UNSUPPORTED, ERROR_TOO_LARGE, ERROR_QUEUE_FULL or ERROR_UNAVAILABLE.
 * The caller has checked the right to publish. */
void broker_publish(struct broker *broker, struct publication *publication);

/* Publishes <sys:NAME a="..." .../> on the system topic NAME. `attributes` is names and values in turn, then
 * NULL; a NULL value is left out. Any thread. */
void broker_announce(struct broker *broker, const char *name, const char *const *attributes);

/* Takes a key once, on whichever node, until it expires: ERROR_CONFLICT when it is taken. For nonces. */
void broker_claim(struct broker *broker, const char *key, int64_t expires, struct completion *completion);
