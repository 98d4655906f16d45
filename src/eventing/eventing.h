/* WS-Eventing, 2004/08 and W3C 2011, at the addresses of WS-Notification and on the same subscriptions. */
#pragma once

#include "frontend/module.h"

extern const struct module eventing_module;
