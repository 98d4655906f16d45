/* What the broker is, and how its nodes stand. */
#include "admin/routes.h"
#include "base/memory.h"
#include "frontend/api_values.h"

#include <stdlib.h>
#include <string.h>

bool status_show(struct api_call *call, struct error *error)
{
    const char *identity = broker_identity(call->broker);
    bool healthy = broker_is_healthy(call->broker, error);
    struct error damage;
    bool undamaged = broker_is_undamaged(call->broker, &damage);

    return api_reply_take(
        call, 200,
        json_pack("{ss% ss ss so so sb so? ss? sb ss? so}", "name", identity,
                  (size_t)(strrchr(identity, '/') - identity), "identity", identity, "version",
                  PACKAGE_VERSION, "started", api_value_time(admin_of(call)->started), "time",
                  api_value_time(clock_wall(call->wiring->clock)), "healthy", healthy, "problem",
                  healthy ? NULL : json_string(error->text), "damage", undamaged ? NULL : damage.text,
                  "shared", broker_is_shared(call->broker), "user", identity_name(call->caller), "metrics",
                  metrics_to_json(call->wiring->metrics)));
}

bool status_namespaces(struct api_call *call, struct error *error)
{
    struct namespaces *prefixes = prefixes_get(call->wiring->prefixes);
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

bool status_cluster(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, broker_cluster(call->broker));
}
