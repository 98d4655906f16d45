/* The [consumer] sections, and delivery to every subscription whose format is XML or JSON. */
#pragma once

#include "frontend/module.h"

extern const struct module webhook_module;
