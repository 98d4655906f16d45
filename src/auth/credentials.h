/* Inside src/auth: a caller's credentials in one form, whichever way they came. Pure functions. */
#pragma once

#include "auth/login.h"
#include "auth/secret.h"

#define AUTH_REALM "wsnd"

enum credentials_kind {
    CREDENTIALS_NONE,
    CREDENTIALS_CERTIFICATE,
    CREDENTIALS_PASSWORD,
    CREDENTIALS_TOKEN_DIGEST,
    CREDENTIALS_HTTP_DIGEST
};

/* The strings are its own; those that its kind does not use are NULL. */
struct credentials {
    enum credentials_kind kind;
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

/* Fails as ERROR_UNAUTHENTICATED on credentials that cannot be read. Finish them in either case. */
bool credentials_read(struct credentials *credentials, const struct login_request *given,
                      struct error *error);
void credentials_fini(struct credentials *credentials);

/* Whether a digest of either kind was made with `secret`. */
bool credentials_digest_matches(const struct credentials *credentials, const char *secret);

/* The nonce of an HTTP Digest challenge holds its time, signed with `key`, so no node has to remember it. */
char *credentials_make_nonce(const char *key, int64_t time);
bool credentials_read_nonce(const char *nonce, const char *key, int64_t *time);
