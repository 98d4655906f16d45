#include "bayeux/bayeux.h"

#include "bayeux/http.h"
#include "bayeux/stored.h"
#include "bayeux/subscribe.h"
#include "core/manage.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

enum {
    SHORTEST_STOP = 1000 /* ending the sessions takes a few turns of the loops, even when time is up */
};

static void on_ended(struct observer *observer, struct resource *resource, enum end_reason reason)
{
    struct bayeux_loop *per_loop = CONTAINER_OF(observer, struct bayeux_loop, observer);
    const char *pull_point = resource->pull_point ? resource->pull_point : resource->id;
    struct session *session = resource->local ? map_get_text(&per_loop->by_pull_point, pull_point) : NULL;

    if (!resource->local)
        stored_ended(per_loop, resource, reason);
    else if (session && resource->kind == RESOURCE_PULL_POINT)
        session_end(session);
    else if (session)
        subscribe_ended(session, resource, reason);
}

static void on_changed(struct observer *observer, unsigned changes)
{
    const struct module_wiring *wiring = CONTAINER_OF(observer, struct bayeux_loop, observer)->bayeux->wiring;

    (void)changes;
    metrics_set(wiring->metrics, METRIC_BAYEUX_STORED_SESSIONS,
                (int64_t)broker_count_idle_timeouts(wiring->broker));
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    struct bayeux *bayeux = memory_new(sizeof *bayeux);
    struct http_route route = bayeux_route(bayeux);

    (void)error;
    bayeux->wiring = wiring;
    bayeux->settings = wiring->settings;
    bayeux->loop_count = reactor_loop_count(wiring->reactor);
    bayeux->loops = memory_array(bayeux->loop_count, sizeof *bayeux->loops);
    for (size_t i = 0; i < bayeux->loop_count; i++) {
        struct bayeux_loop *per_loop = &bayeux->loops[i];

        per_loop->bayeux = bayeux;
        per_loop->loop = per_loop->observer.loop = reactor_loop(wiring->reactor, i);
        per_loop->observer.ended = on_ended;
        per_loop->observer.changed = i == 0 ? on_changed : NULL;
        list_init(&per_loop->unconnected);
        broker_observe(wiring->broker, &per_loop->observer);
    }
    http_listener_route(wiring->listener, &route);
    return bayeux;
}

static void end_sessions(struct loop *loop, void *module)
{
    struct bayeux_loop *per_loop = &((struct bayeux *)module)->loops[loop_index(loop)];

    per_loop->stopping = true;
    MAP_EACH (entry, &per_loop->by_client)
        session_end(entry->value);
}

static void stop(void *module, int64_t timeout)
{
    struct bayeux *bayeux = module;
    const struct clock *clock = bayeux->wiring->clock;
    int64_t deadline = clock_steady(clock) + MAX(timeout, SHORTEST_STOP);

    reactor_call_each(bayeux->wiring->reactor, end_sessions, bayeux);
    while ((bayeux->sessions || bayeux->copies || bayeux->exchanges) && clock_steady(clock) < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void destroy(void *module)
{
    struct bayeux *bayeux = module;

    for (size_t i = 0; i < bayeux->loop_count; i++) {
        namespaces_unref(bayeux->loops[i].prefixes);
        map_fini(&bayeux->loops[i].by_client, NULL);
        map_fini(&bayeux->loops[i].by_pull_point, NULL);
        map_fini(&bayeux->loops[i].cancelled, NULL);
    }
    free(bayeux->loops);
    free(bayeux);
}

const struct module bayeux_module = {.create = create, .stop = stop, .destroy = destroy};
