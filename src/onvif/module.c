#include "onvif/module.h"

#include "base/text.h"
#include "onvif/api.h"
#include "onvif/camera_set.h"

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

static bool check_port(const struct config *config, const struct section *section, const struct roles *roles,
                       struct error *error)
{
    const char *listen = section_text(section, "listen");
    if (section_flag(section, "tls") && !config->settings->tls_certificate) {
        error_set(error, ERROR_INVALID, "it needs a certificate in [tls]");
        return section_blame(section, "tls", error);
    }
    return !listen ||
           (module_check_listener(listen, roles, error) && check_own_port(config, section, error)) ||
           section_blame(section, "listen", error);
}

static bool check(const struct config *config, const struct roles *roles, struct error *error)
{
    for (const struct section *section = NULL; (section = config_next(config, "camera", section));) {
        struct camera *camera = camera_read(section, error);
        bool sound = camera && check_port(config, section, roles, error);
        camera_free(camera);
        if (!sound)
            return false;
    }
    return true;
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    return camera_set_new(wiring, error);
}

static void start(void *set)
{
    camera_set_start(set);
}

static void reload(void *set, const struct config *config)
{
    camera_set_reload(set, config);
}

/* Half of the time is left for the deliveries in flight. */
static void stop(void *set, int64_t timeout)
{
    camera_set_stop(set, timeout / 2);
}

static void destroy(void *set)
{
    camera_set_free(set);
}

const struct module onvif_module = {.check = check,
                                    .create = create,
                                    .start = start,
                                    .reload = reload,
                                    .stop = stop,
                                    .destroy = destroy,
                                    .routes = onvif_api_routes};
