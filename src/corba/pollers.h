/* Makes the calls that a proxy consumer repeats, on the one node that drives it: asks a pull supplier for its
 * events, and sees that a chain is still connected. All on the service's loop. */
#pragma once

#include "base/map.h"
#include "corba/service.h"

/* The kind of the statuses, {"last_error", "last_error_time"}, of those that are failing. By the proxy's id.
 */
#define CORBA_POLLER_STATUS "corba"

/* Set `service`, and zero the rest. */
struct corba_pollers {
    const struct corba_service *service;
    struct map running; /* by the proxy's key */
    bool stopped;
};

/* Starts those that are missing. One that is no longer wanted ends by itself. */
void corba_pollers_review(struct corba_pollers *pollers);

/* Those with a call or a publication in hand count as the service's work until they have finished it. A call
 * has a second more at most. */
void corba_pollers_stop(struct corba_pollers *pollers);

/* When the reactor has no threads. */
void corba_pollers_fini(struct corba_pollers *pollers);
