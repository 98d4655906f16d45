/* What every front end works with. There is one, from wsn_shared_services(), which outlives them all. */
#pragma once

#include "auth/auth.h"
#include "core/broker.h"
#include "net/egress.h"
#include "net/http/server.h"
#include "soap/endpoint.h"
#include "soap/leniency.h"

struct wsn_services {
    const struct settings *settings;
    const struct clock *clock;
    struct metrics *metrics;
    struct pool *pool;
    struct broker *broker;
    struct auth *auth;
    const struct egress *egress;
    struct leniency leniency;
    const char *lease_limit_cause; /* for a refusal: where the longest lease in `settings` comes from */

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
