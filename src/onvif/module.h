/* ONVIF cameras. camera_set.h keeps a runner for each:
 *
 *   the camera -> driver -> ledger -> the core -> port -> its clients
 *
 * The driver holds the one subscription, the ledger publishes and keeps the state of properties, and the port
 * looks to clients like the camera. The core knows only a message's `camera` and the filter of that name. */
#pragma once

#include "frontend/module.h"

extern const struct module onvif_module;
