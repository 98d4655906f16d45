/* How dead letters are stored.
 *
 * A letter is a note. Its key is the subscription's id, "-", and a number that rises with time. Its value has
 * four fields, each ended by a NUL: the time in decimal, a space and the cause; "#" and the message's size;
 * the owner; and the key of its body. Without a body, the stored form of the message follows. A letter of
 * wsnd 1.0 has only the first field before its message, and is charged to nobody.
 *
 * A large message is a note of its own, the body, which the letters of one period share. Its key starts with
 * the end of that period. Whoever removes a letter leaves a note that the body may be unused, and the ledger
 * removes it once the period is over and no letter names it. */
#pragma once

#include "core/dead_letter.h"
#include "core/delivery/shard.h"

#define NOTE_DEAD_BODY "dead_letter_body"
#define NOTE_RELEASED_BODY "dead_letter_released"

/* The texts and the message point into the note's value. */
struct dead_letter_note {
    int64_t time;
    const char *cause;
    int64_t size;        /* of the message */
    int64_t own_size;    /* of the note */
    const char *owner;   /* "" for callers without a name; NULL in a letter of wsnd 1.0 */
    const char *body;    /* or NULL, and then: */
    const char *message; /* its stored form */
};

struct dead_letter_terms {
    const char *holder; /* a subscription's id, or one like it */
    const char *owner;
    struct usage *usage; /* that owner's */
    const char *cause;
    const char *body; /* the key of its body, or NULL to hold the message itself */
    bool insists;
};

/* Charges a letter to its owner, and makes its note, whose key and data are for free(). False, unless the
 * terms insist, when the owner has no room for it. */
bool dead_letter_note_make(struct store_note *made, struct shard *shard,
                           const struct dead_letter_terms *terms, const struct message *message);

/* Adds a letter to the shard's next write, and returns its id, for free(). Returns NULL instead when its
 * owner has no room for it, unless an operator `insists`. */
char *dead_letter_note_add(struct shard *shard, const struct resource *subscription,
                           const struct message *message, const char *cause, bool insists);

/* False when the note is damaged. */
bool dead_letter_note_read(struct dead_letter_note *note, const struct store_blob *value);

/* The time after which no new letter names that body. */
int64_t dead_letter_body_closes(const char *body);
