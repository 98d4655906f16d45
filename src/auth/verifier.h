/* Inside src/auth: checks passwords against their hashes, and remembers those that were right. Any loop.
 *
 * One hash runs at a time, so logins take one pool thread and one scrypt's memory at most. Equal guesses that
 * wait together share one hash, so a client that opens many connections pays once. */
#pragma once

#include "auth/secret.h"
#include "base/metrics.h"
#include "base/pool.h"

struct verifier;

struct guess {
    const char *user;
    const char *password;
    const char *hash;
    bool decoy; /* `hash` is somebody else's: spend the time, then fail */
    char fingerprint[SECRET_HEX_SIZE];
};

/* Embed it in your own struct. `task` is posted to `loop` once `right` is known. */
struct verdict {
    struct loop *loop;
    struct task task;
    bool right;
    bool skipped; /* the verifier was stopped first, so `right` says nothing */
    struct verdict *next;
};

enum verifier_answer {
    VERIFIER_QUEUED,
    VERIFIER_JOINED, /* the same guess was waiting already */
    VERIFIER_FULL    /* no verdict will come */
};

struct verifier *verifier_new(struct pool *pool, struct metrics *metrics);
void verifier_free(struct verifier *verifier);

/* Starts no more hashes, and blocks until every verdict has been posted. Not from a loop. */
void verifier_stop(struct verifier *verifier);

/* Whether this password was found right for this hash before. Fills in the fingerprint, so call it first. */
bool verifier_remembers(struct verifier *verifier, struct guess *guess);

/* Copies the guess. */
enum verifier_answer verifier_submit(struct verifier *verifier, const struct guess *guess,
                                     struct verdict *verdict);
