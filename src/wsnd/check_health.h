/* wsnd --check-health: asks the broker that runs here with these settings for /healthz. */
#pragma once

#include "base/error.h"
#include "base/settings.h"

/* Prints a healthy broker's answer. Blocks, for a few seconds at most. */
bool check_health(const struct settings *settings, struct error *error);
