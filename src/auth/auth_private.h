/* Inside src/auth: what outlasts a reload. */
#pragma once

#include "auth/roles.h"

#include <pthread.h>

/* Before a camera's name: the caller who gave that camera's own login. No user's name has a colon. */
#define CAMERA_CALLER "camera:"

struct auth {
    struct auth_wiring wiring;
    struct throttle *throttle;
    struct verifier *verifier;
    struct audit *audit;
    atomic_bool audits_messages;

    pthread_rwlock_t lock; /* over `roles`; never take it twice */
    struct roles *roles;
};

/* The current roles, until auth_leave(). */
struct roles *auth_enter(struct auth *auth);
void auth_leave(struct auth *auth);
