/* Finds out whether a consumer that refuses a batch objects to one message in it, or to everything.
 *
 * A refused batch is halved until one message is refused alone. After three such refusals a later message is
 * tried as a witness. Only when the consumer accepts that is the first a dead letter, so a consumer that is
 * broken for a while loses nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero-initialise it. */
struct refusal {
    size_t limit; /* of a batch, while `limited` more messages have yet to be settled */
    size_t limited;
    uint64_t suspect; /* the front message that is being refused alone */
    unsigned strikes;
    size_t witness; /* how far from the front the next message to send is */
    size_t rounds;  /* of witnesses, all refused */
    size_t vouched; /* messages at the front that a later one has overtaken */
};

enum refusal_step {
    REFUSAL_SEND_NOW,
    REFUSAL_WAIT
};

/* The most that the next batch may hold, at most `limit`. */
size_t refusal_batch_limit(const struct refusal *refusal, size_t limit);

/* `first` identifies the batch's first message. */
enum refusal_step refusal_refused(struct refusal *refusal, size_t count, uint64_t first);
void refusal_accepted(struct refusal *refusal, size_t count);

/* There is no message at `witness`, or the attempt failed for another reason. */
void refusal_end_round(struct refusal *refusal);

/* Whether only a witness is lacking for a verdict on the front message. */
bool refusal_needs_witness(const struct refusal *refusal);

/* Whether `front` is a dead letter now. If so, the caller must remove it. */
bool refusal_condemns(struct refusal *refusal, uint64_t front);
