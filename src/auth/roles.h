/* Inside src/auth: the users and roles of one load. Read-only, but for the publishing rates. */
#pragma once

#include "auth/access.h"
#include "auth/secret.h"
#include "base/map.h"

struct role {
    struct topic_expression *topics[GRANT_COUNT]; /* NULL where nothing is granted */
    bool all_topics[GRANT_COUNT];                 /* which also grants messages without one */
    struct map cameras;                           /* a set of names; "*" is all */
    struct map control;                           /* the same */
    const char *own_camera;                       /* only in the role of a camera's own login */
    bool federate;
    bool admin;
};

struct account {
    char *hash;   /* NULL for a user without a password */
    char *secret; /* NULL for a user who cannot use digests */
    const struct role **roles;
    size_t role_count;
    bool has_subject; /* so a common name does not suffice */

    /* The steady times, in nanoseconds, up to which its publishing rates are spent. */
    _Atomic int64_t messages_paid_until;
    _Atomic int64_t bytes_paid_until;
};

enum digest_offer {
    DIGEST_LAST,
    DIGEST_FIRST,
    DIGEST_NEVER
};

struct roles {
    atomic_size_t references;
    struct map by_name;
    struct map accounts;
    struct map names_by_subject;
    struct account anonymous;
    struct account corba;   /* CORBA_CALLER's; without a role there is no such user */
    struct role everything; /* the anonymous caller's where nothing is configured */
    bool has_users;
    bool allows_anonymous;
    bool has_secrets;
    enum digest_offer digest_offer;
    const char *decoy_hash; /* hashed in place of an unknown user's, so that both take as long */
    char
        nonce_key[SECRET_HEX_SIZE]; /* from the users' salted hashes: the same on nodes that share the file */
    int64_t clock_window;
    int64_t max_failures;
    int64_t max_publish_rate;
    int64_t max_publish_byte_rate;
    char *audit_log;
    bool audit_messages;
};

const char *grant_name(enum grant grant); /* its key in a [role] */

struct roles *roles_ref(struct roles *roles); /* roles_free() is its opposite */

/* NULL for an unknown name. NULL and "" give the anonymous account. */
struct account *roles_account(struct roles *roles, const char *user);
