/* Publishing without Notify: a POST to /wsn/topics/PATH, of a one-way SOAP call or of a plain XML document.
 * The element is the payload, and the call's action goes with it. All else is as for Notify.
 * JSON and CloudEvents go on to json_events.h. */
#pragma once

#include "frontend/module.h"

extern const struct module bare_module;
