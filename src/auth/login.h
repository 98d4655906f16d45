/* Finds out who a caller is. Any loop. */
#pragma once

#include "auth/access.h"
#include "xml/tree.h"

#define WSSE_NAMESPACE "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"

/* The login that wsnd has at a camera. Whoever gives it is the caller "camera:NAME", who may read and control
 * that camera, and nothing else. */
struct camera_account {
    const char *camera;
    const char *user;
    const char *password;
};

/* What a request offers; any of it may be NULL. The first kind that is present decides alone. */
struct login_request {
    const struct xml_element *security; /* the wsse:Security header; counts if it holds a UsernameToken */
    const char *user;                   /* with `password`, as a Bayeux handshake or a form gives them */
    const char *password;
    const char *authorization; /* the HTTP header: Basic, or Digest, which needs the next three */
    const char *method;
    const char *path; /* still percent-encoded */
    const char *query;
    const char *certificate_name; /* of a verified client certificate or signer; it must be a user's name */
    const char *certificate_subject; /* its whole subject, which goes first if a user is tied to it */

    const struct camera_account *camera_account; /* on a camera's port: good beside the users' logins */
    const char *peer; /* the IP address, for the limit on failures and the audit log */
};

struct login_outcome {
    struct identity *identity; /* NULL on failure; take a reference to keep it beyond the callback */
    struct error error;        /* ERROR_UNAUTHENTICATED (401), ERROR_QUOTA (429) or ERROR_UNAVAILABLE (503) */
    bool missing;              /* it failed because no credentials were given */
    bool stale;                /* the HTTP Digest was right, and its nonce is not */
    bool wrong_digest;         /* it was not right, perhaps because the user has no secret for one */
};

/* Calls `done` exactly once, on `loop`: inside this call, unless a password must be hashed or a nonce
 * claimed. The credentials are needed only until it returns. */
void auth_login(struct auth *auth, struct loop *loop, const struct login_request *given,
                void (*done)(const struct login_outcome *outcome, void *context), void *context);

enum {
    CHALLENGE_BASIC = 1,
    CHALLENGE_DIGEST = 2, /* a browser prefers it, and it works only for users who have a digest secret */
    CHALLENGE_CAMERA = 4  /* Digest, whatever the users have: for a camera_account */
};

/* Calls `add` with the value of each WWW-Authenticate header of a 401. Digest is left out, and Basic offered
 * instead, while no user has a secret for it. */
void auth_challenge(struct auth *auth, unsigned schemes, bool stale,
                    void (*add)(void *context, const char *value), void *context);
