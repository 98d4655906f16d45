/* wsnd --check-store: prints what is damaged, and what is whole. */
#pragma once

#include "base/error.h"
#include "base/settings.h"

/* Fails if the store is damaged, unless it is salvaged. `salvage` may be NULL. */
bool check_store(const struct settings *settings, const char *salvage, struct error *error);
