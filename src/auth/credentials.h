/* Inside src/auth: a caller's credentials in one form, whichever way they came. Pure functions. */
#pragma once

#include "auth/login.h"
#include "auth/secret.h"

#define AUTH_REALM "wsnd"

enum proof_kind {
    PROOF_NONE,
    PROOF_CERTIFICATE,
    PROOF_PASSWORD,
    PROOF_TOKEN_DIGEST,
    PROOF_HTTP_DIGEST
};

/* The strings are its own; those that its kind does not use are NULL. */
struct proof {
    enum proof_kind kind;
    char *user;
    char *password;
    char *response; /* the digest, as it was sent */
    char *nonce;    /* a token's is in plain base64 */

    char *created; /* of a token */
    int64_t created_time;

    char *algorithm; /* of an HTTP Digest */
    char *method;
    char *uri;
    char *qop;
    char *count;
    char *client_nonce;
};

/* Fails as ERROR_UNAUTHENTICATED on credentials that cannot be read. Finish the proof in either case. */
bool proof_read(struct proof *proof, const struct credentials *credentials, struct error *error);
void proof_fini(struct proof *proof);

/* Whether a digest of either kind was made with `secret`. */
bool proof_digest_matches(const struct proof *proof, const char *secret);

/* The nonce of an HTTP Digest challenge holds its time, signed with `key`, so no node has to remember it. */
char *proof_make_nonce(const char *key, int64_t time);
bool proof_read_nonce(const char *nonce, const char *key, int64_t *time);
