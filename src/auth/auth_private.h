/* Inside src/auth: what outlasts a reload. */
#pragma once

#include "auth/roles.h"

#include <pthread.h>

struct auth {
    struct auth_wiring wiring;
    struct throttle *throttle;
    struct verifier *verifier;
    struct audit *audit;

    pthread_rwlock_t lock; /* over `roles`; never take it twice */
    struct roles *roles;
};

/* The current roles: until auth_leave(), or as a reference of the caller's own. */
struct roles *auth_enter(struct auth *auth);
void auth_leave(struct auth *auth);
struct roles *auth_current_roles(struct auth *auth);
