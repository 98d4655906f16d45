/* A dead letter is a note. Its key is the subscription's id, "-", and a number that rises with time; its
 * value is the time in decimal, a space, the cause, a NUL, and the stored form of the message. */
#pragma once

#include "core/dead_letter.h"
#include "core/delivery/shard.h"

#define NOTE_DEAD_LETTER "dead_letter"

/* The caller frees the note's key and data. */
struct store_note dead_letter_note(struct shard *shard, const struct resource *subscription,
                                   const struct message *message, const char *cause);

/* False when the note is damaged. */
bool dead_letter_note_decode(struct dead_letter *letter, const char *key, const struct store_blob *value);
