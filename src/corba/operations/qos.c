/* Reading, setting and validating qualities of service and admin properties. */
#include "corba/operations/handlers.h"

#include "base/memory.h"
#include "corba/model/qos.h"
#include "giop/any.h"

#include <stdlib.h>

/* The standard's QoSError_code. */
enum verdict {
    UNSUPPORTED_PROPERTY,
    UNAVAILABLE_PROPERTY,
    UNSUPPORTED_VALUE,
    UNAVAILABLE_VALUE,
    BAD_PROPERTY,
    BAD_TYPE,
    BAD_VALUE,
    ACCEPTED
};

struct range {
    int64_t lowest;
    int64_t highest;
};

struct request {
    char *name;
    enum corba_property property;
    enum typecode_kind type;
    int64_t value;
};

static const char *member_of(unsigned scope)
{
    return scope == CORBA_OF_ADMINISTRATION ? "admin" : "qos";
}

/* What the operator's caps and the object's place leave of the standard's range. Nothing is persistent below
 * what is not, and a queue always honours the times of its events. */
static struct range available(const struct corba_call *call, enum corba_property property, unsigned scope)
{
    const struct settings *settings = call->service->settings;
    const struct corba_property_rule *rule = &corba_property_rules[property];
    struct corba_lineage above = call->lineage;
    struct range range = {rule->lowest, rule->highest};

    if (scope != CORBA_OF_EVENT && above.proxy)
        above.proxy = NULL;
    else if (scope != CORBA_OF_EVENT)
        above.admin = NULL;
    if (property <= CORBA_CONNECTION_RELIABILITY && call->lineage.admin)
        range.highest = corba_property_value(&above, property, settings);
    else if ((property == CORBA_START_TIME_SUPPORTED || property == CORBA_STOP_TIME_SUPPORTED) &&
             corba_serves_consumers(call->object))
        range.lowest = 1;
    else if (property == CORBA_MAXIMUM_BATCH_SIZE)
        range.highest = settings->qos_batch_size_cap;
    else if ((property == CORBA_MAX_EVENTS_PER_CONSUMER || property == CORBA_MAX_QUEUE_LENGTH) &&
             settings->qos_max_events_per_consumer < range.highest)
        range.highest = settings->qos_max_events_per_consumer;
    else if (property == CORBA_REJECT_NEW_EVENTS)
        range.highest = settings->qos_allow_reject;
    return range;
}

/* `stays` is the ConnectionReliability that the object would have. */
static enum verdict judge(const struct corba_call *call, const struct request *request, unsigned scope,
                          bool stays)
{
    enum corba_property property = request->property;

    if (property == CORBA_PROPERTIES)
        return BAD_PROPERTY;
    const struct corba_property_rule *rule = &corba_property_rules[property];
    struct range range = available(call, property, scope);
    if (!(rule->scopes & scope))
        return UNSUPPORTED_PROPERTY;
    if (request->type != rule->type)
        return BAD_TYPE;
    if (rule->type == TK_STRUCT)
        return corba_property_value(&call->lineage,
                                    property == CORBA_START_TIME ? CORBA_START_TIME_SUPPORTED
                                                                 : CORBA_STOP_TIME_SUPPORTED,
                                    call->service->settings)
                   ? ACCEPTED
                   : UNAVAILABLE_PROPERTY;
    if (request->value < rule->lowest || request->value > rule->highest)
        return BAD_VALUE;
    if (request->value < range.lowest || request->value > range.highest)
        return property <= CORBA_CONNECTION_RELIABILITY ? UNAVAILABLE_VALUE : UNSUPPORTED_VALUE;
    return property == CORBA_EVENT_RELIABILITY && request->value && !stays ? UNAVAILABLE_VALUE : ACCEPTED;
}

static void write_range(struct corba_call *call, enum corba_property property, unsigned scope)
{
    if (property == CORBA_PROPERTIES || corba_property_rules[property].type == TK_STRUCT) {
        any_write_null(call->out);
        any_write_null(call->out);
        return;
    }
    struct range range = available(call, property, scope);
    any_write_integer(call->out, corba_property_rules[property].type, range.lowest);
    any_write_integer(call->out, corba_property_rules[property].type, range.highest);
}

static struct request read_request(struct cdr_reader *reader)
{
    char *name = cdr_read_string(reader);
    struct any_simple value = any_read_simple(reader);

    free(value.text);
    return (struct request){name, corba_property_named(name), value.kind, value.integer};
}

bool corba_read_properties(struct corba_call *call, unsigned scope, json_t *record)
{
    uint32_t count = cdr_read_count(call->in, 8);
    struct request *requests = memory_array(count + 1, sizeof *requests);
    bool stays = corba_property_value(&call->lineage, CORBA_CONNECTION_RELIABILITY, call->service->settings);
    uint32_t refused = 0;
    size_t place = 0;

    for (uint32_t i = 0; i < count; i++) {
        requests[i] = read_request(call->in);
        if (requests[i].property == CORBA_CONNECTION_RELIABILITY)
            stays = requests[i].value;
    }
    for (uint32_t i = 0; i < count; i++) {
        enum verdict verdict = judge(call, &requests[i], scope, stays);

        if (verdict == ACCEPTED) {
            json_object_set_new(corba_record_part(record, member_of(scope)), requests[i].name,
                                json_integer(requests[i].value));
        } else {
            if (!refused++) {
                corba_raise(call, scope == CORBA_OF_ADMINISTRATION ? "CosNotification/UnsupportedAdmin"
                                                                   : "CosNotification/UnsupportedQoS");
                place = cdr_reserve_ulong(call->out);
            }
            cdr_write_ulong(call->out, verdict);
            cdr_write_string(call->out, requests[i].name);
            write_range(call, requests[i].property, scope);
            cdr_patch_ulong(call->out, place, refused);
        }
        free(requests[i].name);
    }
    free(requests);
    return !refused;
}

bool corba_set_properties(struct corba_call *call)
{
    return corba_read_properties(call, (unsigned)call->variant, corba_edit(call));
}

/* Those of the call's scope that `except` lacks, each with its value or else its range. */
static void write_properties(struct corba_call *call, const json_t *except, bool ranges)
{
    unsigned scope = (unsigned)call->variant;
    size_t place = cdr_reserve_ulong(call->out);
    uint32_t count = 0;

    for (enum corba_property property = 0; property < CORBA_PROPERTIES; property++) {
        const struct corba_property_rule *rule = &corba_property_rules[property];

        if (!(rule->scopes & scope) || rule->type == TK_STRUCT || json_object_get(except, rule->name))
            continue;
        cdr_write_string(call->out, rule->name);
        if (ranges)
            write_range(call, property, scope);
        else
            any_write_integer(call->out, rule->type,
                              corba_property_value(&call->lineage, property, call->service->settings));
        count++;
    }
    cdr_patch_ulong(call->out, place, count);
}

bool corba_get_properties(struct corba_call *call)
{
    write_properties(call, NULL, false);
    return true;
}

bool corba_validate_properties(struct corba_call *call)
{
    json_t *trial = json_object();
    bool valid = corba_read_properties(call, (unsigned)call->variant, trial);

    if (valid)
        write_properties(call, json_object_get(trial, "qos"), true);
    json_decref(trial);
    return valid;
}
