/* Inside src/auth: limits the guessing of passwords. Any thread.
 *
 * An address (for IPv6, its /64) may fail `limit` times a minute for one name, and ten times that in all.
 * Nothing is counted against a name alone, so a stranger elsewhere cannot lock a user out. For a stranger at
 * the same address, a user who has logged in from there gets a hundred times `limit` of checks that cost
 * nothing; without that last bound the password cache would answer guesses as fast as they come. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

struct throttle;

enum throttle_verdict {
    THROTTLE_OPEN,
    THROTTLE_CHEAP_ONLY, /* compare with the cache or a digest, but hash nothing */
    THROTTLE_CLOSED
};

struct throttle_subject {
    const char *peer; /* may be NULL */
    const char *user;
    int64_t limit;

    /* No password would pass, as with a Digest for a user who has no secret. A client that prefers Digest
     * sends one before each Basic, so it is free where the user has logged in from. Elsewhere it counts, so
     * that a stranger cannot tell such a user from any other name. */
    bool cannot_succeed;
};

struct throttle *throttle_new(const struct clock *clock);
void throttle_free(struct throttle *throttle);

enum throttle_verdict throttle_ask(struct throttle *throttle, const struct throttle_subject *subject);

/* A guess that must wait for its answer is charged at once, and refunded if it was right. */
void throttle_charge(struct throttle *throttle, const struct throttle_subject *subject,
                     enum throttle_verdict verdict);
void throttle_refund(struct throttle *throttle, const struct throttle_subject *subject);

void throttle_note_success(struct throttle *throttle, const struct throttle_subject *subject);
