/* What to do about a form that breaks a standard but has one clear meaning: accept it and say so once,
 * or refuse it under server.strict. Any thread; no lock is taken. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

/* Zero-initialise it and set `strict`. */
struct leniency {
    bool strict;
    _Atomic(const char *) logged[64];
};

/* `form` is a constant phrase such as "an Address outside WS-Addressing", or NULL for a sound form.
 * Fails as ERROR_INVALID. A NULL `leniency` accepts silently. */
bool leniency_allow(struct leniency *leniency, const char *form, struct error *error);
