/* Stands in for module.c in a build without Proton. */
#include "amqp/module.h"

static bool check(const struct config *config, const struct roles *roles, struct error *error)
{
    const struct section *section = config_next(config, "amqp", NULL);

    (void)roles;
    if (!section)
        return true;
    error_set(
        error, ERROR_UNSUPPORTED,
        "this wsnd was built without AMQP; install libqpid-proton11-dev, and configure it with --with-amqp");
    return section_blame(section, NULL, error);
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    return wiring->broker;
}

const struct module amqp_module = {.check = check, .create = create};
