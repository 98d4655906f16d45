/* The prefixes with which cameras spell their makers' topic namespaces. They join the daemon's prefixes, and
 * are stored, so that they hold on every node and after a restart. Like the topics, they outlast a camera. */
#pragma once

#include "frontend/module.h"

/* Any thread. */
void camera_prefixes_learn_one(const struct module_wiring *wiring, const char *prefix, const char *uri);
void camera_prefixes_learn(const struct module_wiring *wiring, const struct namespaces *used);

/* Takes up those that are stored. */
void camera_prefixes_load(const struct module_wiring *wiring);
