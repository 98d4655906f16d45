#include "auth/audit.h"
#include "auth/auth_private.h"
#include "auth/throttle.h"
#include "auth/verifier.h"
#include "base/memory.h"

#include <stdlib.h>

struct auth *auth_new_take(const struct auth_wiring *wiring, struct roles *roles, struct error *error)
{
    struct auth *auth = memory_new(sizeof *auth);
    pthread_rwlockattr_t attributes;

    auth->wiring = *wiring;
    auth->throttle = throttle_new(wiring->clock);
    auth->verifier = verifier_new(wiring->pool, wiring->metrics);
    auth->audit = audit_new(wiring->clock, wiring->metrics);

    /* Busy loops would otherwise keep a reload waiting for ever. */
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&auth->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    if (auth_reload_take(auth, roles, error))
        return auth;
    auth_free(auth);
    return NULL;
}

bool auth_reload_take(struct auth *auth, struct roles *roles, struct error *error)
{
    if (!audit_open(auth->audit, roles->audit_log, roles->has_users || roles->audit_messages, error)) {
        roles_free(roles);
        return false;
    }
    pthread_rwlock_wrlock(&auth->lock);

    struct roles *old = auth->roles;

    auth->roles = roles;
    auth->audits_messages = roles->audit_messages;
    pthread_rwlock_unlock(&auth->lock);
    roles_free(old);
    return true;
}

void auth_stop(struct auth *auth)
{
    verifier_stop(auth->verifier);
}

void auth_free(struct auth *auth)
{
    if (!auth)
        return;
    roles_free(auth->roles);
    audit_free(auth->audit);
    verifier_free(auth->verifier);
    throttle_free(auth->throttle);
    pthread_rwlock_destroy(&auth->lock);
    free(auth);
}

struct roles *auth_enter(struct auth *auth)
{
    pthread_rwlock_rdlock(&auth->lock);
    return auth->roles;
}

void auth_leave(struct auth *auth)
{
    pthread_rwlock_unlock(&auth->lock);
}

struct roles *auth_current_roles(struct auth *auth)
{
    struct roles *roles = roles_ref(auth_enter(auth));

    auth_leave(auth);
    return roles;
}

bool auth_has_users(struct auth *auth)
{
    bool has_users = auth_enter(auth)->has_users;

    auth_leave(auth);
    return has_users;
}
