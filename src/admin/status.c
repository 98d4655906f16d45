/* What the broker is, and how its links, cameras and nodes stand. */
#include "admin/routes.h"
#include "base/memory.h"
#include "frontend/api_values.h"

#include <stdlib.h>
#include <string.h>

bool status_show(struct api_call *call, struct error *error)
{
    const struct wsn_services *services = call->admin->services;
    const char *identity = broker_identity(call->broker);
    bool healthy = broker_is_healthy(call->broker, error);

    return api_reply_take(
        call, 200,
        json_pack("{ss% ss ss so so sb so? sb ss? so}", "name", identity,
                  (size_t)(strrchr(identity, '/') - identity), "identity", identity, "version",
                  PACKAGE_VERSION, "started", api_value_time(call->admin->started), "time",
                  api_value_time(clock_wall(services->clock)), "healthy", healthy, "problem",
                  healthy ? NULL : json_string(error->text), "shared", broker_is_shared(call->broker), "user",
                  identity_name(call->caller), "metrics", exposition_to_json(services->metrics)));
}

bool status_namespaces(struct api_call *call, struct error *error)
{
    struct namespaces *prefixes = api_value_prefixes(call->admin);
    json_t *json = namespaces_to_json(prefixes);

    (void)error;
    namespaces_unref(prefixes);
    return api_reply_take(call, 200, json_pack("{so}", "namespaces", json));
}

bool status_types(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, json_pack("{so}", "types", broker_types(call->broker)));
}

bool status_properties(struct api_call *call, struct error *error)
{
    json_t *records = broker_records(call->broker, RECORD_PROPERTY);
    json_t *properties = json_array();
    const char *name;
    json_t *xml;

    (void)error;
    json_object_foreach (records, name, xml)
        json_array_append_new(properties, json_pack("{ss sO}", "name", name, "xml", xml));
    json_decref(records);
    return api_reply_take(call, 200, json_pack("{so}", "properties", properties));
}

/* The statuses of one kind as an array, each with its "name". */
static json_t *list_statuses(struct broker *broker, const char *kind)
{
    json_t *statuses = broker_statuses(broker, kind);
    json_t *list = json_array();
    const char *name;
    json_t *status;

    json_object_foreach (statuses, name, status) {
        json_t *item = json_pack("{ss}", "name", name);

        json_object_update_missing_new(item, api_value_status(status));
        json_array_append_new(list, item);
    }
    json_decref(statuses);
    return list;
}

bool status_links(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, json_pack("{so}", "links", list_statuses(call->broker, "link")));
}

bool status_cameras(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, json_pack("{so}", "cameras", list_statuses(call->broker, "camera")));
}

bool status_cluster(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, broker_cluster(call->broker));
}
