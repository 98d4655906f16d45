/* One publication on its way into the store. Shared by the publish_*.c files, apply.c and the dead letters.
 */
#pragma once

#include "core/broker_private.h"

struct pending_publication {
    struct store_op op;
    struct job job;
    struct task next_turn;
    struct broker *broker;
    struct publication *publication; /* NULL once answered */
    char only[RANDOM_ID_SIZE];       /* id of the one resource that it is for, or empty */
    enum resource_kind only_kind;
    bool unfiltered;
    bool synced;      /* with the other nodes, after a topic was not found */
    bool best_effort; /* all of it */
    int64_t bytes;
    size_t document_bytes; /* taken from the broker's budget */
    size_t decided;        /* of the matches */
    size_t prepared;       /* of the publication's messages */
    int64_t filter_work;   /* steps, in this turn */
    struct map new_topics; /* the keys are all that counts */
    struct topic_quota topic_quota;
    struct store_record *records; /* with copies of their strings */
    size_t record_count;
    struct store_message *messages;
    size_t target_count; /* of all its messages */
    size_t count;
    struct match matches[];
};

/* Publishes stored messages again as they are, to one subscription, and removes `notes` in the same write. */
void publish_again(struct broker *broker, struct publication *publication, struct store_note *notes,
                   size_t note_count);

/* The store's `rematch` hook. */
void publish_rematch(struct broker *broker, struct store_op *op);

/* Checks a message against its topic, and settles its qualities of service. An alias replaces `*message`.
 * Under the catalog's read lock, which it releases for a while if the payload is large. */
bool publish_admit(const struct matching *matching, struct message **message, bool system, bool *is_new_topic,
                   struct error *error);

/* publish_undecided.c. Evaluates, on the pool, some of the filters that the matches have left undecided, and
 * then runs `done` as that of the publication's job. False if there are none. */
bool publish_decide(struct pending_publication *pending, void (*done)(struct job *job));

/* publish_store.c. Once it is written, the publisher is answered and `pending` is freed. */
void publish_submit(struct pending_publication *pending, bool transient);
void publish_ask_if_repeated(struct pending_publication *pending); /* else it is refused with its error */
void publish_written(struct store_op *op);                         /* the `done` of such a write */
void publish_describe_matches(struct pending_publication *pending);
void publish_answer(struct pending_publication *pending); /* with the error in its `op`; at most once */
void publish_report(const struct pending_publication *pending,
                    const struct message *message); /* until answered */
void publish_count(const struct pending_publication *pending, const struct match *match, bool repeated);
void publish_count_lost(const struct pending_publication *pending);
void publish_free(struct pending_publication *pending);

/* publish_best_effort.c. Takes `pending`. */
void publish_best_effort(struct pending_publication *pending);
