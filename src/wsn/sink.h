/* Delivers to the consumers of WS-Notification subscriptions, each in the form that wsn/form.h recorded. */
#pragma once

#include "wsn/module.h"

extern const struct module wsn_sink_module;
