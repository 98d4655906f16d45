/* The bridges of one protocol, kept in step with the configuration, the added bridges and what this node
 * drives. These are the members of a protocol's `struct module`; its `check`, `declare` and `create` pass the
 * protocol on. */
#pragma once

#include "bridge/bridge.h"

bool bridge_set_check(const struct bridge_protocol *protocol, const struct config *config,
                      struct error *error);
bool bridge_set_declare(const struct bridge_protocol *protocol, const struct config *config,
                        struct declarations *declarations, struct error *error);
bool bridge_set_declare_section(const struct bridge_protocol *protocol, const struct section *section,
                                struct declarations *declarations, struct error *error);
void *bridge_set_create(const struct bridge_protocol *protocol, const struct module_wiring *wiring);
void bridge_set_start(void *set);
void bridge_set_reload(void *set, const struct config *config);
void bridge_set_stop(void *module, int64_t timeout);
void bridge_set_destroy(void *module);
