/* GET /healthz, which needs no login: 200 while the broker accepts messages, otherwise 503 with the cause. */
#pragma once

#include "wsn/module.h"

extern const struct module health_module;
