/* How an endpoint serves WS-Notification: its leniency, its limits on leases and its base URL.
 * The broker's own, from wsn_shared_services(), outlive every module that builds on them. */
#pragma once

#include "frontend/module.h"
#include "soap/endpoint.h"
#include "soap/leniency.h"

struct wsn_services {
    const struct module_wiring *wiring;
    const struct settings *settings; /* the wiring's, or a copy with the limits of a camera's port */
    struct leniency leniency;
    bool for_onvif; /* on a camera's port: a lease that is too long is shortened, and terms are ONVIF's */

    /* Set only in the copy that a camera's port makes: Subscribe calls it in place of wsn_create_take(), and
     * reads a nil termination time as a wish for the default lease. */
    void (*subscribe_take)(struct call *call, json_t *record,
                           void (*answer)(struct call *call, const struct resource *subscription));
};

/* An endpoint with no services yet. */
struct endpoint wsn_endpoint(const struct wsn_services *services);

/* server.public_url, or else the broker's address as this request reached it; with no final "/". For free().
 */
char *wsn_base_url(const struct wsn_services *services, const struct http_request *request);
