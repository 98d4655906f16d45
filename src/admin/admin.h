/* The operator's side of the daemon: the management API at /api/v1/, /metrics, and the console at /console/.
 */
#pragma once

#include "frontend/module.h"

extern const struct module admin_module;

/* The [history] sections, and the route that reads a history. */
extern const struct module history_module;
