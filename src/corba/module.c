/* A node that does not listen still delivers to consumers and asks suppliers, since it may own their slots.
 */
#include "corba/module.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "corba/api.h"
#include "corba/callbacks.h"
#include "corba/operations/call.h"
#include "corba/sink.h"
#include "corba/upkeep.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STOP_POLL_MICROSECONDS = 2000
};

struct corba {
    struct corba_service service; /* first, for the API */
    struct corba_sink sink;
    struct corba_upkeep *upkeep;
    struct giop_server *server;
    struct egress *egress;
    atomic_size_t busy;
    char host[ADDRESS_HOST_SIZE];
};

/* `port` is left as it is if the text has none. */
static bool read_public_address(const char *text, char host[ADDRESS_HOST_SIZE], uint16_t *port,
                                struct error *error)
{
    bool has_port = strrchr(text, ':') && !text_ends(text, "]");
    char *whole = text_format(has_port ? "%s" : "%s:0", text);
    uint16_t given = 0;
    bool sound = !strchr(text, '/') && address_split(whole, host, &given, NULL) && *host;

    free(whole);
    if (given)
        *port = given;
    return sound || error_set(error, ERROR_INVALID, "\"%.100s\" is not HOST or HOST:PORT", text);
}

static bool check_listener(const struct config *config, struct error *error)
{
    const struct settings *settings = config->settings;
    char host[ADDRESS_HOST_SIZE];
    struct address address;
    uint16_t port = 0;

    if (!address_split(settings->corba_listen, host, &port, error))
        return config_blame(config, "corba.listen", error);
    bool is_loopback =
        text_equal(host, "localhost") || (address_parse(&address, host) && address_is_loopback(&address));
    if (!is_loopback && !settings->auth_anonymous &&
        !(settings->corba_tls && settings->tls_require_client_certificate)) {
        error_set(error, ERROR_FORBIDDEN,
                  "%s can be reached from other machines, and IIOP has no login; set corba.tls and "
                  "tls.require_client_certificate, or auth.anonymous = yes to let anybody in",
                  settings->corba_listen);
        return config_blame(config, "corba.listen", error);
    }
    if (settings->corba_tls && !settings->tls_certificate) {
        error_set(error, ERROR_INVALID, "it needs tls.certificate");
        return config_blame(config, "corba.tls", error);
    }
    return !settings->corba_public_address ||
           read_public_address(settings->corba_public_address, host, &port, error) ||
           config_blame(config, "corba.public_address", error);
}

static bool check(const struct config *config, const struct roles *roles, struct error *error)
{
    const struct section *first = config_next(config, "channel", NULL);
    json_t *channels = corba_channels_read(config, error);

    (void)roles;
    json_decref(channels);
    if (!channels)
        return false;
    if (config->settings->corba_listen)
        return check_listener(config, error);
    if (!first)
        return true;
    error_set(error, ERROR_INVALID, "nobody could reach it; set listen in [corba]");
    return section_blame(first, NULL, error);
}

static bool listen_for_calls(struct corba *corba, struct error *error)
{
    const struct module_wiring *wiring = corba->service.wiring;
    const struct settings *settings = wiring->settings;
    struct ior_address *own = &corba->service.address;
    struct address address;

    corba->server =
        giop_server_new(wiring->reactor, settings, wiring->metrics,
                        &(struct giop_server_options){.address = settings->corba_listen,
                                                      .tls = settings->corba_tls ? wiring->tls : NULL,
                                                      .handle = corba_call_begin,
                                                      .context = &corba->service,
                                                      .listeners = http_server_listeners(wiring->server)},
                        error);
    if (!corba->server)
        return config_blame(wiring->config, "corba.listen", error);
    address_split(settings->corba_listen, corba->host, &own->port, NULL);
    *own = (struct ior_address){corba->host, listener_port(giop_server_listener(corba->server)),
                                settings->corba_tls};
    if (settings->corba_public_address)
        return read_public_address(settings->corba_public_address, corba->host, &own->port, error);
    bool is_any =
        !*corba->host || text_equal(corba->host, "0.0.0.0") ||
        (address_parse(&address, corba->host) && memcmp(&address, &(struct address){0}, sizeof address) == 0);
    return !is_any || gethostname(corba->host, sizeof corba->host - 1) == 0 ||
           error_set(error, ERROR_SYSTEM, "this machine has no name; set corba.public_address");
}

static void destroy(void *module)
{
    struct corba *corba = module;

    giop_server_free(corba->server);
    giop_client_free(corba->service.client);
    corba_upkeep_free(corba->upkeep);
    corba_callbacks_free(corba->service.callbacks);
    corba_directory_free(corba->service.directory);
    egress_free(corba->egress);
    free(corba);
}

/* The gate is the module's own, since callers from other machines may come by this port alone. */
static void *create(const struct module_wiring *wiring, struct error *error)
{
    struct corba *corba = memory_new(sizeof *corba);
    struct corba_service *service = &corba->service;

    *service = (struct corba_service){.wiring = wiring,
                                      .settings = wiring->settings,
                                      .broker = wiring->broker,
                                      .loop = reactor_loop(wiring->reactor, 0),
                                      .busy = &corba->busy};
    if (!wiring->settings->corba_listen || listen_for_calls(corba, error))
        corba->egress =
            egress_new(wiring->settings->egress_allow,
                       http_listener_is_loopback(wiring->listener) &&
                           (!corba->server || listener_is_loopback(giop_server_listener(corba->server))),
                       error);
    if (!corba->egress) {
        destroy(corba);
        return NULL;
    }
    service->client = giop_client_new(wiring->reactor, wiring->settings, corba->egress, wiring->client_tls);
    service->directory = corba_directory_new(wiring->broker, wiring->metrics);
    service->callbacks = corba_callbacks_new(service);
    corba->upkeep = corba_upkeep_new(service);
    corba_sink_init(&corba->sink, service);
    return corba;
}

static void reload(void *module, const struct config *config)
{
    corba_upkeep_apply_take(((struct corba *)module)->upkeep, corba_channels_read(config, NULL));
}

static void start(void *module)
{
    struct corba *corba = module;
    const struct ior_address *own = &corba->service.address;

    reload(corba, corba->service.wiring->config);
    if (!corba->server)
        return;
    giop_server_start(corba->server);
    log_info(strchr(own->host, ':') ? "CORBA at corbaloc:%s[%s]:%u/%s" : "CORBA at corbaloc:%s%s:%u/%s",
             own->secure ? "ssliop:1.2@" : ":", own->host, (unsigned)own->port, CORBA_FACTORY_KEY);
}

static void stop(void *module, int64_t timeout)
{
    struct corba *corba = module;
    const struct clock *clock = corba->service.wiring->clock;
    int64_t deadline = clock_steady(clock) + timeout;

    corba_upkeep_stop(corba->upkeep);
    if (corba->server)
        giop_server_stop(corba->server, timeout);
    while (corba->busy && clock_steady(clock) < deadline)
        usleep(STOP_POLL_MICROSECONDS);
}

const struct module corba_module = {.check = check,
                                    .create = create,
                                    .start = start,
                                    .reload = reload,
                                    .stop = stop,
                                    .destroy = destroy,
                                    .routes = corba_api_routes};
