/* The properties that an administrator gives the broker: one record for each name. */
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/records.h"
#include "topic/tree.h"
#include "wsn/server/property_edit.h"
#include "xml/capture.h"

#include <stdlib.h>

struct value {
    struct buffer elements;
    uint64_t version;
    bool builds_on_stored; /* so it may be stored only over the version that was read */
};

struct broker_edit {
    struct property_edit edit;
    struct broker *broker;
    struct map values; /* by record key */
    size_t size;
};

struct commit {
    struct completion completion;
    struct call *call;
    wsn_answer *answer;
};

static struct broker_edit *own(struct property_edit *edit)
{
    return CONTAINER_OF(edit, struct broker_edit, edit);
}

static bool is_standard(const char *uri)
{
    return wsn_version_of(uri, NULL) || text_equal(uri, TOPIC_SET_NAMESPACE);
}

static struct value *value_at(struct broker_edit *edit, const char *key)
{
    struct value *value = map_get_text(&edit->values, key);
    if (value)
        return value;
    value = memory_new(sizeof *value);
    char *stored = broker_record(edit->broker, RECORD_PROPERTY, key, &value->version);
    buffer_append_text(&value->elements, stored ? stored : "");
    value->builds_on_stored = true;
    map_put_text(&edit->values, key, value);
    free(stored);
    return value;
}

static struct value *writable_value(struct property_edit *edit, const char *uri, const char *name)
{
    if (is_standard(uri)) {
        property_edit_fail(edit, WSN_FAULT_READ_ONLY,
                           "belongs to the standards, and cannot be set; use a namespace of your own", uri,
                           name);
        return NULL;
    }
    char *key = text_format("{%s}%s", uri, name);
    struct value *value = value_at(own(edit), key);
    free(key);
    return value;
}

static void empty(struct value *value)
{
    buffer_truncate(&value->elements, 0);
    value->builds_on_stored = false;
}

static bool remove_property(struct property_edit *edit, const char *uri, const char *name)
{
    struct value *value = writable_value(edit, uri, name);
    if (value)
        empty(value);
    return value != NULL;
}

static bool add_property(struct property_edit *edit, const struct xml_element *element)
{
    struct value *value = writable_value(edit, element->uri, element->name);
    if (!value)
        return false;
    xml_capture(&value->elements, element);
    size_t limit = (size_t)wsn_target(edit->call)->services->settings->limits_max_body_size;
    own(edit)->size += element->outer.size + xml_capture_overhead(element);
    return (own(edit)->size <= limit && value->elements.size <= limit) ||
           property_edit_fail(edit, WSN_FAULT_MODIFICATION, "would pass limits.max_body_size", element->uri,
                              element->name);
}

static void clear_properties(struct property_edit *edit)
{
    json_t *records = broker_records(own(edit)->broker, RECORD_PROPERTY);
    const char *key;
    json_t *stored;
    json_object_foreach (records, key, stored)
        empty(value_at(own(edit), key));
    json_decref(records);
}

static bool is_read_only(struct property_edit *edit, const struct xml_element *element)
{
    (void)edit;
    return is_standard(element->uri);
}

static void finish_commit(struct completion *completion)
{
    struct commit *commit = CONTAINER_OF(completion, struct commit, completion);
    struct call *call = commit->call;
    const struct error *failure = completion_failed(completion) ? &completion->error : NULL;
    identity_audit(call->caller, wsn_target(call)->operation->name, "broker", failure);
    if (failure)
        wsn_refuse(call, failure, NULL);
    else
        commit->answer(call, NULL);
    free(commit);
}

static void commit_values(const struct broker_edit *edit, wsn_answer *answer)
{
    struct record_change *changes = memory_array(edit->values.count, sizeof *changes);
    size_t count = 0;
    MAP_EACH (entry, &edit->values) {
        const struct value *value = entry->value;
        changes[count++] = (struct record_change){.kind = RECORD_PROPERTY,
                                                  .key = entry->key,
                                                  .value = value->elements.size ? value->elements.data : NULL,
                                                  .checked = value->builds_on_stored,
                                                  .version = value->version};
    }
    struct commit *commit = memory_new(sizeof *commit);
    commit->completion.loop = edit->edit.call->request->loop;
    commit->completion.done = finish_commit;
    commit->call = edit->edit.call;
    commit->answer = answer;
    broker_change_records(edit->broker, changes, count, &commit->completion);
    free(changes);
}

static void free_value(void *value)
{
    buffer_fini(&((struct value *)value)->elements);
    free(value);
}

void property_edit_broker(struct call *call, wsn_answer *answer)
{
    const struct wsn_target *target = wsn_target(call);
    struct broker_edit edit = {
        .edit = {.call = call,
                 .remove = remove_property,
                 .add = add_property,
                 .clear = clear_properties,
                 .is_read_only = is_read_only},
        .broker = target->services->wiring->broker,
    };
    if (!identity_require_admin(call->caller, target->operation->name, &edit.edit.error))
        wsn_refuse(call, &edit.edit.error, NULL);
    else if (property_edit_apply(&edit.edit))
        commit_values(&edit, answer);
    map_fini(&edit.values, free_value);
}
