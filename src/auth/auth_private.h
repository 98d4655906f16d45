/* Inside src/auth: what outlasts a reload. */
#pragma once

#include "auth/roles.h"

#include <pthread.h>

struct auth {
    struct auth_wiring wiring;
    struct throttle *throttle;
    struct verifier *verifier;
    struct audit *audit;

    pthread_rwlock_t lock; /* over `policy`; never take it twice */
    struct roles *policy;
};

/* The current policy: until auth_leave(), or as a reference of the caller's own. */
struct roles *auth_enter(struct auth *auth);
void auth_leave(struct auth *auth);
struct roles *auth_current_policy(struct auth *auth);
