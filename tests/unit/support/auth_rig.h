/* An auth on a loop that the test turns, with a clock that the test sets, and its files in a new folder. */
#pragma once

#include "auth/login.h"
#include "base/map.h"

struct auth_rig {
    struct clock clock;
    int64_t now;
    struct loop *loop;
    struct pool *pool;
    struct metrics metrics;
    struct map nonces;
    bool nonces_down;
    char folder[32];
    char *users_path;
    char *audit_path;
    struct auth *auth;
    struct login_outcome outcome; /* the last; the rig holds its identity */
    size_t answers;
    size_t successes;
};

/* `users` has lines "NAME ROLES PASSWORD", with " digest" after some, or is NULL for a broker without users.
 * `roles` is more of the config file, which goes on in [auth]. The prefix m is bound to urn:m. */
void auth_rig_init(struct auth_rig *rig, size_t threads, const char *users, const char *roles);
void auth_rig_fini(struct auth_rig *rig);

void auth_rig_write(const char *path, const void *data, size_t size);
void auth_rig_write_users(struct auth_rig *rig, const char *users);
struct roles *auth_rig_load(struct auth_rig *rig, bool with_users, const char *roles, struct error *error);

void auth_rig_start_login(struct auth_rig *rig, const struct login_request *credentials);
void auth_rig_await(struct auth_rig *rig, size_t answers);
enum error_code auth_rig_login(struct auth_rig *rig, const struct login_request *credentials);

/* Logs in with the password "pw", or anonymously for NULL. Valid until the next login. */
const struct identity *auth_rig_identity(struct auth_rig *rig, const char *user);
