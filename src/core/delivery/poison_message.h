/* Finds out whether a consumer that refuses a batch objects to one message in it, or to everything.
 *
 * A refused batch is halved until one message is refused alone. After three such refusals a later message is
 * tried as a trial. Only when the consumer accepts that is the first a dead letter, so a consumer that is
 * broken for a while loses nothing.
 *
 * With MaxAttempts there are no trials. A batch is halved after any failure that the consumer answers, and a
 * message that has failed so often alone is a dead letter, whatever the consumer makes of the others. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero-initialise it. */
struct poison_message {
    size_t limit; /* of a batch, while `limited` more messages have yet to be settled */
    size_t limited;
    uint64_t suspect; /* the front message that is being refused alone */
    unsigned refusals;
    size_t trial;     /* how far from the front the next message to send is */
    size_t rounds;    /* of trials, all refused */
    size_t overtaken; /* messages at the front that a later one has overtaken */

    /* With MaxAttempts. The count outlasts the delivery of messages that overtake the suspect. */
    int64_t attempts;
    bool alone; /* the last request held only the suspect, and failed */
};

enum poison_message_step {
    POISON_SEND_NOW,
    POISON_WAIT,
    POISON_DEAD_LETTER
};

/* The most that the next batch may hold, at most `limit`. */
size_t poison_message_batch_limit(const struct poison_message *poison, size_t limit);

/* `first` identifies the batch's first message. */
enum poison_message_step poison_message_refused(struct poison_message *poison, size_t count, uint64_t first);

/* In its place when there is a MaxAttempts. After POISON_DEAD_LETTER the caller must remove the message. */
enum poison_message_step poison_message_failed(struct poison_message *poison, size_t count, uint64_t first,
                                               int64_t max_attempts);
void poison_message_accepted(struct poison_message *poison, size_t count);

/* There is no message at `trial`, or the attempt failed for another reason. */
void poison_message_end_round(struct poison_message *poison);

/* Whether only a trial is lacking for a verdict on the front message. */
bool poison_message_needs_trial(const struct poison_message *poison);

/* Whether `front` is a dead letter now. If so, the caller must remove it. */
bool poison_message_confirm(struct poison_message *poison, uint64_t front);
