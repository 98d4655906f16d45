/* How a protocol, or another part with routes of its own, joins the daemon: it defines one `struct module`,
 * which src/wsnd/modules.c lists. Every callback runs on the main thread, which is no loop's. */
#pragma once

#include "auth/auth.h"
#include "base/config.h"
#include "core/broker.h"
#include "frontend/declared.h"
#include "frontend/prefixes.h"
#include "net/http/client.h"
#include "net/http/server.h"

struct api_route;

struct module_instance {
    const struct module *module;
    void *state;
};

/* The running daemon. It, and all that it points to, outlives every module. */
struct module_wiring {
    const struct config *config; /* as it was at the start */
    const struct settings *settings;
    const struct clock *clock;
    struct metrics *metrics;
    struct pool *pool;
    struct reactor *reactor;
    struct tls *tls; /* of the main port; NULL for plain HTTP */
    struct tls *client_tls;
    struct egress *egress;
    struct http_client *client;
    struct http_server *server;
    struct http_listener *listener; /* the main port */
    struct auth *auth;
    struct broker *broker;
    struct prefixes *prefixes;
    struct module_instance *modules; /* those created so far, in their order */
    size_t module_count;
};

/* The stages in their order. All but `create` may be NULL. */
struct module {
    /* Refuses a bad configuration, and changes nothing: at the start, for --check-config and for a reload. */
    bool (*check)(const struct config *config, const struct roles *roles, struct error *error);

    /* Follows every `check`, and likewise changes nothing: adds the subscriptions that its sections ask for.
     */
    bool (*declare)(const struct config *config, struct declarations *declarations, struct error *error);

    /* Adds routes, sinks and observers, and binds ports. The loops stand still, and the store is not read. */
    void *(*create)(const struct module_wiring *wiring, struct error *error);

    /* The broker is loaded and the loops turn; the main port opens next. */
    void (*start)(void *module);

    /* SIGHUP, once every check has passed. `config` is valid only during the call. */
    void (*reload)(void *module, const struct config *config);

    /* No more requests come, and the broker and the loops still run. May block for up to `timeout`. */
    void (*stop)(void *module, int64_t timeout);

    /* The broker has stopped and the loops stand still. If the daemon failed to start, neither `start` nor
     * `stop` has been called. */
    void (*destroy)(void *module);

    /* Its part of the management API, ending with a NULL method: see frontend/api.h. May be NULL. */
    const struct api_route *routes;
};

/* For `check`: refuses a bad "HOST:PORT", or one beyond loopback that `roles` leave open to anybody. */
bool module_check_listener(const char *address, const struct roles *roles, struct error *error);

/* What `create` returned, for a module that builds on `module` and so is listed after it. */
void *module_state(const struct module_wiring *wiring, const struct module *module);
