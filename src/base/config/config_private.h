/* What config.c offers to file.c and environment.c. */
#pragma once

#include "base/config.h"

/* Where a value was written: a line of a file, or a flag or a variable, which has line 0. */
struct place {
    const char *source;
    int line;
};

/* Checks a heading, and notes a named section even if no key follows. `name` may be NULL. */
bool config_open(struct config *config, const char *kind, const char *name, struct place place,
                 struct error *error);

bool config_assign(struct config *config, const char *kind, const char *name, const char *key,
                   const char *text, struct place place, struct error *error);
