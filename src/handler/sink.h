/* The sink of all handlers: it runs the stylesheet or calls the service, and gives the core the results. */
#pragma once

#include "base/map.h"
#include "frontend/module.h"

#define HANDLER_SINK "handler"

struct handler_sink;

struct handler_sink *handler_sink_new(const struct module_wiring *wiring);
const struct module_wiring *handler_sink_wiring(const struct handler_sink *sink);

/* Takes the map of names to struct handler_definition. Deliveries wait until the first call. */
void handler_sink_define_take(struct handler_sink *sink, struct map definitions);

/* Once the broker is draining. Gives the stylesheets that are running `timeout`, and then ends them. Blocks.
 */
void handler_sink_stop(struct handler_sink *sink, int64_t timeout);
void handler_sink_free(struct handler_sink *sink);
