/* Delivers to the sinks of WS-Eventing subscriptions, one event in each request. */
#pragma once

#include "frontend/module.h"

struct eventing_sink {
    struct sink sink;
    const struct module_wiring *wiring;
};

/* Adds it to the broker. It needs no clean-up. */
void eventing_sink_init(struct eventing_sink *sink, const struct module_wiring *wiring);
