/* The [handler] sections: stylesheets and HTTP services that change, drop or reroute messages. */
#pragma once

#include "frontend/module.h"

extern const struct module handler_module;
