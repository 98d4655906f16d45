/* The users file: a line NAME:ROLE,ROLE:HASH[:SECRET] for each user, and comments that start with "#".
 *
 * HASH is an scrypt hash, or empty for a user who logs in by certificate only. SECRET is the password itself
 * in base64, which digests need. */
#pragma once

#include "base/error.h"

enum {
    USER_MAX_NAME_SIZE = 256,
    USER_MAX_PASSWORD_SIZE = 1024
};

/* The fields of one line, trimmed. */
struct user_line {
    unsigned number;
    char *name;
    char *roles;
    char *hash;   /* NULL for none */
    char *secret; /* decoded; NULL for none */
};

/* Calls `visit` for each user in what textfile_read() gave. Errors, also its own, start with "PATH:LINE: ".
 */
bool users_parse(const char *path, const char *text,
                 bool (*visit)(const struct user_line *line, void *context, struct error *error),
                 void *context, struct error *error);

/* The next name in a list with commas or spaces between names, for free(); NULL at the end. */
char *users_next_name(const char **list);

struct user_change {
    const char *name;
    const char *roles;    /* with commas or spaces between them; NULL keeps the user's roles */
    const char *password; /* NULL keeps the user's password and secret; a new user then has none */
    bool digest;          /* with `password`: store the secret too */
    bool remove;
};

/* Whether the name, the roles and the password are such as a user can have. */
bool users_check_change(const struct user_change *change, struct error *error);

/* Adds, changes or removes one user, and keeps the other lines. The file is made if need be, and replaced
 * atomically, with mode 0600. Blocks; calls on one folder take turns. */
bool users_update(const char *path, const struct user_change *change, struct error *error);
