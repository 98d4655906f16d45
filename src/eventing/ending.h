/* Sends SubscriptionEnd to EndTo when the broker ends a subscription early. A notice is not stored: it is
 * tried a few times, and then logged and given up. */
#pragma once

#include "base/list.h"
#include "frontend/module.h"

/* Its members belong to the observer's loop. */
struct endings {
    struct observer observer;
    const struct module_wiring *wiring;
    struct list waiting;
    struct list busy; /* in flight, or resting before another attempt */
    size_t waiting_count;
    size_t busy_count;
};

void endings_init(struct endings *endings, const struct module_wiring *wiring);

/* When the loops stand still. */
void endings_fini(struct endings *endings);
