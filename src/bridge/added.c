#include "bridge/added.h"

#include "base/json.h"
#include "base/text.h"
#include "core/records.h"

#include <stdlib.h>

json_t *added_bridges(struct broker *broker, const char *protocol)
{
    json_t *stored = broker_records(broker, RECORD_BRIDGE);
    json_t *records = json_object();
    const char *name;
    json_t *text;

    json_object_foreach (stored, name, text) {
        json_t *record = json_loads(json_string_value(text), 0, NULL);

        if (!protocol || text_equal(json_member_text(record, "protocol"), protocol))
            json_object_set(records, name, record);
        json_decref(record);
    }
    json_decref(stored);
    return records;
}

struct section *added_bridge_section(const char *name, const json_t *record, struct error *error)
{
    struct section *section = section_new(json_member_text(record, "protocol"), name);
    const char *key;
    json_t *value;

    json_object_foreach (json_object_get(record, "keys"), key, value) {
        if ((json_is_string(value) || error_set(error, ERROR_INVALID, "%.60s must be a string", key)) &&
            section_set(section, key, json_string_value(value), error))
            continue;
        section_free(section);
        return NULL;
    }
    return section;
}

struct bridge_definition *added_bridge_definition(const struct bridge_protocol *protocol, const char *name,
                                                  const json_t *record, struct error *error)
{
    struct namespaces *prefixes = namespaces_from_json(json_object_get(record, "namespaces"), error);
    struct section *section = prefixes ? added_bridge_section(name, record, error) : NULL;
    struct bridge_definition *definition =
        section
            ? bridge_definition_read(protocol, section, json_member_text(record, "password"), prefixes, error)
            : NULL;

    if (definition) {
        /* It must differ from a section with the same keys, or the one would never take the other's place. */
        char *summary = text_format("added\n%s", definition->summary);

        free(definition->summary);
        definition->summary = summary;
        json_object_set_new(definition->details, "configured", json_false());
    }
    section_free(section);
    namespaces_unref(prefixes);
    return definition;
}
