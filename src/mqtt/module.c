#include "mqtt/module.h"

#include "bridge/bridge_set.h"
#include "mqtt/options.h"
#include "mqtt/session.h"

static bool declare_cameras(struct declarations *declarations, const struct declaration *common,
                            struct error *error)
{
    json_t *cameras = mqtt_options_list(common->section, "cameras");
    struct declaration declaration = *common;
    struct buffer names = {0};

    for (size_t i = 0; !mqtt_list_has(cameras, "*") && i < json_array_size(cameras); i++)
        buffer_printf(&names, "%s%s", i ? "\n" : "", json_string_value(json_array_get(cameras, i)));
    declaration.suffix = "cameras";
    declaration.own_filter = true;
    declaration.leaves_out_own = false;
    json_t *record = json_array_size(cameras) ? declarations_add(declarations, &declaration, error) : NULL;
    if (record)
        json_object_set_new(record, "filter",
                            json_pack("[{ss ss}]", "kind", "camera", "text", buffer_text(&names)));
    bool sound = record || !json_array_size(cameras);
    buffer_fini(&names);
    json_decref(cameras);
    return sound;
}

static const struct bridge_protocol protocol = {
    .name = "mqtt",
    .schemes = {{"mqtt", 1883, false}, {"mqtts", 8883, true}},
    .read = mqtt_options_read,
    .free_options = mqtt_options_free,
    .declare = declare_cameras,
    .open = mqtt_session_open,
    .received = mqtt_session_received,
    .send = mqtt_session_send,
    .acknowledge = mqtt_session_acknowledge,
    .close = mqtt_session_close,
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

const struct module mqtt_module = {
    .check = check,
    .declare = declare,
    .create = create,
    .start = bridge_set_start,
    .reload = bridge_set_reload,
    .stop = bridge_set_stop,
    .destroy = bridge_set_destroy,
};
