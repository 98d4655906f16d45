#include "admin/admin.h"

#include "admin/backup.h"
#include "admin/console.h"
#include "base/memory.h"
#include "frontend/api.h"
#include "wsn/server/module.h"

#include <stdlib.h>

static void *create(const struct module_wiring *wiring, struct error *error)
{
    static const char *const prefixes[] = {"/api", "/metrics"};
    struct admin *admin = memory_new(sizeof *admin);

    (void)error;
    *admin = (struct admin){
        .services = wsn_shared_services(wiring->wsn),
        .wiring = wiring,
        .started = clock_wall(wiring->clock),
        .backup = backup_new(wiring->settings),
        .namespaces = namespaces_ref(wiring->namespaces),
    };
    pthread_mutex_init(&admin->lock, NULL);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        http_listener_route(wiring->listener, &(struct http_route){.prefix = prefixes[i],
                                                                   .handle = api_handle,
                                                                   .refuse = api_refuse_request,
                                                                   .context = admin});
    console_route(wiring->listener);
    return admin;
}

static void reload(void *module, const struct config *config)
{
    struct admin *admin = module;
    struct namespaces *fresh = module_namespaces(config);

    pthread_mutex_lock(&admin->lock);
    namespaces_unref(admin->namespaces);
    admin->namespaces = fresh;
    pthread_mutex_unlock(&admin->lock);
}

static void destroy(void *module)
{
    struct admin *admin = module;

    backup_free(admin->backup);
    namespaces_unref(admin->namespaces);
    pthread_mutex_destroy(&admin->lock);
    free(admin);
}

const struct module admin_module = {.create = create, .reload = reload, .destroy = destroy};
