/* The OMG Notification Service over IIOP. service.h says how its parts fit together. */
#pragma once

#include "frontend/module.h"

extern const struct module corba_module;
