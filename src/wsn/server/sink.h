/* Delivers to the consumers of WS-Notification subscriptions, each in the form that wsn/consumer_form.h
 * recorded. */
#pragma once

#include "frontend/module.h"

extern const struct module wsn_sink_module;
