#include "admin/admin.h"

#include "admin/backup.h"
#include "admin/console.h"
#include "admin/routes.h"
#include "base/memory.h"

#include <stdlib.h>

static void *create(const struct module_wiring *wiring, struct error *error)
{
    static const char *const prefixes[] = {"/api", "/metrics"};
    struct admin *admin = memory_new(sizeof *admin);

    (void)error;
    admin->started = clock_wall(wiring->clock);
    admin->backup = backup_new(wiring->settings);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        http_listener_route(wiring->listener, &(struct http_route){.prefix = prefixes[i],
                                                                   .handle = api_handle,
                                                                   .refuse = api_refuse_request,
                                                                   .context = (void *)wiring});
    console_route(wiring->listener);
    return admin;
}

static void destroy(void *module)
{
    struct admin *admin = module;

    backup_free(admin->backup);
    free(admin);
}

const struct module admin_module = {.create = create, .destroy = destroy, .routes = admin_routes};
