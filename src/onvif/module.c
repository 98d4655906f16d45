#include "onvif/module.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "onvif/api.h"
#include "onvif/camera_login.h"
#include "onvif/camera_prefixes.h"
#include "onvif/camera_subscription.h"
#include "onvif/event_publisher.h"
#include "onvif/port.h"
#include "onvif/status.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

struct unit {
    struct camera *camera;
    struct camera_subscription *driver;
    struct port *port; /* NULL without `listen` */
};

struct onvif {
    const struct module_wiring *wiring;
    struct namespaces *assumed;
    struct unit *units;
    size_t count;
    sem_t left;
    struct observer observer;
    void (*visit)(struct onvif *onvif, struct unit *unit);
};

/* Port 0 stands for a port that the system picks. */
static bool check_own_port(const struct config *config, const struct section *section, struct error *error)
{
    const char *listen = section_text(section, "listen");
    for (const struct section *other = NULL; (other = config_next(config, "camera", other)) != section;)
        if (text_equal(listen, section_text(other, "listen")) && !text_ends(listen, ":0"))
            return error_set(error, ERROR_INVALID, "[camera %s] has that port; each camera needs its own",
                             section_name(other));
    return true;
}

static bool check(const struct config *config, const struct roles *policy, struct error *error)
{
    for (const struct section *section = NULL; (section = config_next(config, "camera", section));) {
        struct camera *camera = camera_read(section, config->settings, error);
        bool sound = camera && (!camera->listen ||
                                (module_check_listener(camera->listen, policy, error) &&
                                 check_own_port(config, section, error)) ||
                                section_blame(section, "listen", error));
        camera_free(camera);
        if (!sound)
            return false;
    }
    return true;
}

static void destroy(void *module)
{
    struct onvif *onvif = module;
    for (size_t i = 0; i < onvif->count; i++) {
        struct unit *unit = &onvif->units[i];
        port_free(unit->port);
        camera_subscription_free(unit->driver);
        event_publisher_free(unit->camera->ledger);
        status_free(unit->camera->status);
        camera_login_free(unit->camera->signer);
        tls_free(unit->camera->trust);
        camera_free(unit->camera);
    }
    sem_destroy(&onvif->left);
    namespaces_unref(onvif->assumed);
    free(onvif->units);
    free(onvif);
}

static bool add_camera(struct onvif *onvif, const struct section *section, struct error *error)
{
    const struct module_wiring *wiring = onvif->wiring;
    struct camera *camera = camera_read(section, wiring->settings, error);
    if (!camera)
        return false;
    camera->wiring = wiring;
    camera->loop = reactor_loop(wiring->reactor, onvif->count % reactor_loop_count(wiring->reactor));
    camera->assumed = onvif->assumed;
    camera->trust = tls_peer_new(http_client_tls(wiring->client), camera->pin);
    camera->signer = camera_login_new(camera->user, camera->password, wiring->clock, camera->login_pause);
    camera->status = status_new(camera);
    camera->ledger = event_publisher_new(camera);

    struct unit *unit = &onvif->units[onvif->count++];
    unit->camera = camera;
    unit->driver = camera_subscription_new(camera);
    if (!camera->listen)
        return true;
    unit->port = port_new(camera, error);
    if (!unit->port)
        return section_blame(section, "listen", error);
    camera->port_url = camera->public_url ? camera->public_url : http_listener_url(unit->port->listener);
    return true;
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    struct onvif *onvif = memory_new(sizeof *onvif);
    onvif->wiring = wiring;
    onvif->assumed = onvif_assumed_namespaces();
    onvif->units = memory_array(wiring->config->section_count, sizeof *onvif->units);
    sem_init(&onvif->left, 0, 0);
    for (const struct section *section = NULL; (section = config_next(wiring->config, "camera", section));) {
        if (!add_camera(onvif, section, error)) {
            destroy(onvif);
            return NULL;
        }
    }
    return onvif;
}

static void visit_on_loop(struct loop *loop, void *context)
{
    struct onvif *onvif = context;
    for (size_t i = 0; i < onvif->count; i++)
        if (onvif->units[i].camera->loop == loop)
            onvif->visit(onvif, &onvif->units[i]);
}

/* Each on its own loop. Waits for all. */
static void visit_each(struct onvif *onvif, void (*visit)(struct onvif *, struct unit *))
{
    onvif->visit = visit;
    reactor_call_each(onvif->wiring->reactor, visit_on_loop, onvif);
}

static void start_unit(struct onvif *onvif, struct unit *unit)
{
    (void)onvif;
    camera_subscription_start(unit->driver);
    event_publisher_start(unit->camera->ledger);
}

static void on_changed(struct observer *observer, unsigned changes)
{
    if (changes & CHANGED_RECORDS)
        camera_prefixes_load(CONTAINER_OF(observer, struct onvif, observer)->wiring);
}

/* The drivers first, so that no client is given the state of the last run before that is put in doubt. */
static void start(void *module)
{
    struct onvif *onvif = module;
    onvif->observer =
        (struct observer){.loop = reactor_loop(onvif->wiring->reactor, 0), .changed = on_changed};
    broker_observe(onvif->wiring->broker, &onvif->observer);
    camera_prefixes_load(onvif->wiring);
    visit_each(onvif, start_unit);
    for (size_t i = 0; i < onvif->count; i++) {
        const struct unit *unit = &onvif->units[i];
        if (!unit->port)
            continue;
        port_start(unit->port);
        log_info("camera %s is served at %s", unit->camera->name, http_listener_url(unit->port->listener));
    }
}

static void retry_unit(struct onvif *onvif, struct unit *unit)
{
    (void)onvif;
    camera_login_reset(unit->camera->signer, NULL);
    status_forgive(unit->camera->status);
    camera_subscription_retry(unit->driver);
}

/* Only if it is meant for the same address and user. */
static void take_password(const struct onvif *onvif, const struct camera *fresh)
{
    for (size_t i = 0; i < onvif->count; i++) {
        const struct camera *camera = onvif->units[i].camera;
        if (text_equal(camera->name, fresh->name) && text_equal(camera->address, fresh->address) &&
            text_equal(camera->user, fresh->user))
            camera_login_reset(camera->signer, fresh->password);
    }
}

static void reload(void *module, const struct config *config)
{
    struct onvif *onvif = module;
    size_t count = 0;
    bool same = true;
    for (const struct section *section = NULL; (section = config_next(config, "camera", section)); count++) {
        struct error error;
        struct camera *camera = camera_read(section, config->settings, &error);
        same = same && camera && count < onvif->count && camera_equal(camera, onvif->units[count].camera);
        if (camera)
            take_password(onvif, camera);
        camera_free(camera);
    }
    visit_each(onvif, retry_unit);
    if (!same || count != onvif->count)
        log_warning("the cameras have changed, which takes a restart");
}

static void leave_unit(struct onvif *onvif, struct unit *unit)
{
    camera_subscription_leave(unit->driver, &onvif->left);
}

static void stop_unit(struct onvif *onvif, struct unit *unit)
{
    (void)onvif;
    camera_subscription_stop(unit->driver);
    event_publisher_stop(unit->camera->ledger);
}

/* Half of the time is left for the deliveries in flight. */
static void stop(void *module, int64_t timeout)
{
    struct onvif *onvif = module;
    int64_t end = clock_wall(&system_clock) + timeout / 2;
    const struct timespec deadline = {.tv_sec = end / 1000, .tv_nsec = end % 1000 * 1000000};
    visit_each(onvif, leave_unit);
    for (size_t left = 0; left < onvif->count;) {
        if (sem_timedwait(&onvif->left, &deadline) == 0)
            left++;
        else if (errno != EINTR)
            break;
    }
    visit_each(onvif, stop_unit);
}

const struct module onvif_module = {.check = check,
                                    .create = create,
                                    .start = start,
                                    .reload = reload,
                                    .stop = stop,
                                    .destroy = destroy,
                                    .routes = onvif_api_routes};
