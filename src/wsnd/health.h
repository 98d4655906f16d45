/* GET /healthz, which needs no login: 200 while the broker accepts messages, otherwise 503 with the cause.
 * The text of a 200 is "ok", or tells of damage in the store. */
#pragma once

#include "frontend/module.h"

extern const struct module health_module;
