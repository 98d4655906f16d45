/* The management API for the bridges of every protocol. The protocols' modules are listed after it. */
#pragma once

#include "bridge/bridge.h"

extern const struct module bridge_module;

/* From a protocol's `create`: lets bridges of that protocol be added. */
void bridge_module_offer(const struct module_wiring *wiring, const struct bridge_protocol *protocol);
