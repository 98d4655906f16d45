#include "amqp/module.h"

#include "amqp/options.h"
#include "amqp/session.h"
#include "bridge/bridge_set.h"

static const struct bridge_protocol protocol = {
    .name = "amqp",
    .schemes = {{"amqp", 5672, false}, {"amqps", 5671, true}},
    .read = amqp_options_read,
    .free_options = amqp_options_free,
    .open = amqp_session_open,
    .received = amqp_session_received,
    .send = amqp_session_send,
    .acknowledge = amqp_session_acknowledge,
    .flush = amqp_session_flush,
    .close = amqp_session_close,
};

static bool check(const struct config *config, const struct roles *roles, struct error *error)
{
    (void)roles;
    return bridge_set_check(&protocol, config, error);
}

static bool declare(const struct config *config, struct declarations *declarations, struct error *error)
{
    return bridge_set_declare(&protocol, config, declarations, error);
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    return bridge_set_create(&protocol, wiring);
}

const struct module amqp_module = {
    .check = check,
    .declare = declare,
    .create = create,
    .start = bridge_set_start,
    .reload = bridge_set_reload,
    .stop = bridge_set_stop,
    .destroy = bridge_set_destroy,
};
