#include "bayeux/bayeux.h"

#include "bayeux/http.h"
#include "bayeux/subscribe.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

enum {
    SHORTEST_STOP = 1000 /* ending the sessions takes a few turns of the loops, even when time is up */
};

static void on_ended(struct observer *observer, struct resource *resource, enum end_reason reason)
{
    const struct bayeux_site *site = CONTAINER_OF(observer, struct bayeux_site, observer);
    const char *pull_point = resource->pull_point ? resource->pull_point : resource->id;
    struct session *session = resource->local ? map_get_text(&site->by_pull_point, pull_point) : NULL;

    if (session && resource->kind == RESOURCE_PULL_POINT)
        session_end(session);
    else if (session)
        subscribe_ended(session, resource, reason);
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    struct bayeux *bayeux = memory_new(sizeof *bayeux);
    struct http_route route = bayeux_route(bayeux);

    (void)error;
    bayeux->wiring = wiring;
    bayeux->settings = wiring->settings;
    bayeux->site_count = reactor_loop_count(wiring->reactor);
    bayeux->sites = memory_array(bayeux->site_count, sizeof *bayeux->sites);
    for (size_t i = 0; i < bayeux->site_count; i++) {
        struct bayeux_site *site = &bayeux->sites[i];

        site->bayeux = bayeux;
        site->loop = site->observer.loop = reactor_loop(wiring->reactor, i);
        site->observer.ended = on_ended;
        list_init(&site->unconnected);
        broker_observe(wiring->broker, &site->observer);
    }
    http_listener_route(wiring->listener, &route);
    return bayeux;
}

static void end_sessions(struct loop *loop, void *module)
{
    struct bayeux_site *site = &((struct bayeux *)module)->sites[loop_index(loop)];

    site->stopping = true;
    MAP_EACH (entry, &site->by_client)
        session_end(entry->value);
}

static void stop(void *module, int64_t timeout)
{
    struct bayeux *bayeux = module;
    const struct clock *clock = bayeux->wiring->clock;
    int64_t deadline = clock_steady(clock) + MAX(timeout, SHORTEST_STOP);

    reactor_call_each(bayeux->wiring->reactor, end_sessions, bayeux);
    while ((bayeux->sessions || bayeux->exchanges) && clock_steady(clock) < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void destroy(void *module)
{
    struct bayeux *bayeux = module;

    for (size_t i = 0; i < bayeux->site_count; i++) {
        namespaces_unref(bayeux->sites[i].prefixes);
        map_fini(&bayeux->sites[i].by_client, NULL);
        map_fini(&bayeux->sites[i].by_pull_point, NULL);
    }
    free(bayeux->sites);
    free(bayeux);
}

const struct module bayeux_module = {.create = create, .stop = stop, .destroy = destroy};
