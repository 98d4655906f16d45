/* The users file: a line NAME:ROLE,ROLE:HASH[:SECRET] for each user, and comments that start with "#".
 *
 * HASH is an scrypt hash, or empty for a user who logs in by certificate only. SECRET is the password itself
 * in base64, which digests need. */
#pragma once

#include "base/error.h"

struct user_change {
    const char *name;
    const char *roles;    /* with commas or spaces between them; NULL keeps the user's roles */
    const char *password; /* NULL keeps the user's password and secret; a new user then has none */
    bool digest;          /* with `password`: store the secret too */
    bool remove;
};

/* Adds, changes or removes one user, and keeps the other lines. The file is made if need be, and replaced
 * atomically, with mode 0600. Blocks; calls on one folder take turns. */
bool users_update(const char *path, const struct user_change *change, struct error *error);
