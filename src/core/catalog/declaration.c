/* A declared subscription has a random id like any other. A record of the kind RECORD_DECLARED leads from its
 * name to that id, and is written and removed in the same commit as the subscription. Both writes name the
 * version that they expect, so of the nodes that declare one name at the same moment only one succeeds. */
#include "core/broker_private.h"

#include "base/text.h"
#include "core/catalog/compiled_filter.h"
#include "core/handler/retirement.h"

#include <stdlib.h>

/* The members of `wanted` in which `stored`, which may be NULL, differs. Null stands for an absent one. */
static json_t *difference(json_t *wanted, const json_t *stored)
{
    json_t *members = json_object();
    const char *name;
    json_t *value;

    json_object_foreach (wanted, name, value) {
        const json_t *present = json_object_get(stored, name);

        if (!json_equal(value, present ? present : json_null()))
            json_object_set_new(members, name, json_deep_copy(value));
    }
    return members;
}

struct resource *broker_find_declared(struct broker *broker, const char *name)
{
    char *id = broker_record(broker, RECORD_DECLARED, name, NULL);
    struct resource *subscription = id ? broker_find(broker, RESOURCE_SUBSCRIPTION, id, NULL) : NULL;

    free(id);
    return subscription;
}

void broker_declare(struct broker *broker, const char *name, json_t *record, struct completion *completion)
{
    uint64_t version = 0;
    char *id = broker_record(broker, RECORD_DECLARED, name, &version);
    struct resource *subscription = id ? broker_find(broker, RESOURCE_SUBSCRIPTION, id, NULL) : NULL;
    json_t *stored = subscription ? resource_record(subscription) : NULL;
    json_t *members = difference(record, stored);

    if (!subscription) {
        json_object_set_new(members, "owner", json_sprintf(DECLARED_OWNER "%s", name));
        manage_create_declared_take(broker, name, id, id ? version : 0, members, completion);
    } else if (json_object_size(members)) {
        manage_update_declared_take(broker, subscription, members, completion);
    } else {
        json_decref(members);
        completion_post(completion, NULL);
    }
    json_decref(stored);
    resource_unref(subscription);
    free(id);
}

void broker_undeclare(struct broker *broker, const char *name, struct completion *completion)
{
    struct record_change removal = {.kind = RECORD_DECLARED, .key = name, .checked = true};
    char *id = broker_record(broker, RECORD_DECLARED, name, &removal.version);
    struct resource *subscription = id ? broker_find(broker, RESOURCE_SUBSCRIPTION, id, NULL) : NULL;

    if (subscription && subscription->handler.exists)
        handler_retire(broker, subscription, removal.version, completion);
    else if (subscription)
        manage_end_declared(broker, subscription, removal.version, completion);
    else
        broker_change_records(broker, &removal, 1, completion);
    resource_unref(subscription);
    free(id);
}

bool topic_definitions_check_filter(const struct topic_definitions *definitions, const json_t *filter,
                                    const struct settings *settings, struct error *error)
{
    struct compiled_filter *compiled = compiled_filter_new(filter, settings, error);

    /* A fixed set may also have topics that are in the store. */
    bool good = compiled && (compiled_filter_check(compiled, definitions->tree, definitions->types, error) ||
                             (settings->topics_fixed && error->code == ERROR_TOPIC_NOT_SUPPORTED));

    compiled_filter_unref(compiled);
    return good;
}
