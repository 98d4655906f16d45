#include "onvif/camera_prefixes.h"

#include "core/records.h"
#include "frontend/prefixes.h"

/* The key is a prefix, and the value its namespace. */
#define RECORD_PREFIX "topic_prefix"

void camera_prefixes_learn_one(const struct module_wiring *wiring, const char *prefix, const char *uri)
{
    const struct record_change change = {RECORD_PREFIX, prefix, uri, .checked = true};
    if (prefixes_offer(wiring->prefixes, prefix, uri))
        broker_change_records(wiring->broker, &change, 1, NULL);
}

void camera_prefixes_learn(const struct module_wiring *wiring, const struct namespaces *used)
{
    for (size_t i = 0; i < namespaces_count(used); i++)
        camera_prefixes_learn_one(wiring, namespaces_at(used, i)->prefix, namespaces_at(used, i)->uri);
}

void camera_prefixes_load(const struct module_wiring *wiring)
{
    json_t *stored = broker_records(wiring->broker, RECORD_PREFIX);
    const char *prefix;
    json_t *uri;
    json_object_foreach (stored, prefix, uri)
        prefixes_offer(wiring->prefixes, prefix, json_string_value(uri));
    json_decref(stored);
}
