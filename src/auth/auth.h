/* Users, roles and the audit log: their life and their reload.
 * Logging in is in login.h, and what a user may do in access.h. No secret reaches a log or an error.
 *
 * Without `auth.users` credentials are ignored, and every caller is anonymous and may do everything, unless
 * [role anonymous] says less. With users, a caller without credentials is refused, unless `auth.anonymous`
 * gives it that role. */
#pragma once

#include "base/config.h"
#include "base/metrics.h"
#include "base/pool.h"

struct auth;

/* Remembers the nonces of digests, on all nodes and across restarts, so that none is accepted twice. */
struct auth_nonces {
    /* Records `key` (64 hexadecimal digits) until the wall time `expires`. Called on `loop`; calls `done`
     * once on it, then or later: with NULL if the key was new, ERROR_CONFLICT if not, or another failure. */
    void (*claim)(void *context, struct loop *loop, const char *key, int64_t expires,
                  void (*done)(void *argument, const struct error *error), void *argument);
    void *context;
};

/* All of it must outlive the auth. */
struct auth_wiring {
    const struct clock *clock;
    struct metrics *metrics;
    struct pool *pool;
    struct auth_nonces nonces;
};

/* The users, the roles and the [auth] settings as read at one moment. It keeps nothing of the config. */
struct roles;

/* Blocks, and changes nothing, so --check-config can use it. Errors name the file and line. */
struct roles *roles_load(const struct config *config, struct error *error);
void roles_free(struct roles *roles);

/* Refuses a listener that is not on loopback until there are users or `auth.anonymous`; and a reload that
 * would take the last of the two away. `address` is for the sentence. */
bool roles_check_listener(const struct roles *roles, const char *address, bool loopback, struct error *error);

/* Both take the roles, even when they fail, which they do if the audit log cannot be opened. A reload takes
 * effect at once for identities and subscriptions that exist; a failed one changes nothing. */
struct auth *auth_new_take(const struct auth_wiring *wiring, struct roles *roles, struct error *error);
bool auth_reload_take(struct auth *auth, struct roles *roles, struct error *error);

/* Refuses the logins that wait for a password hash, and all later ones that need one. Waits for the hash that
 * is running; the loops must be turning. */
void auth_stop(struct auth *auth);

/* After the last login has been answered. */
void auth_free(struct auth *auth);

/* The roles that are in force, for roles_free(). Any thread. */
struct roles *auth_current_roles(struct auth *auth);

/* Whether `auth.users` is set, or a section makes a user. Any thread. */
bool auth_has_users(struct auth *auth);
