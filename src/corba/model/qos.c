#include "corba/model/qos.h"

#include "base/memory.h"
#include "base/text.h"
#include "corba/event/event.h"
#include "xml/times.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    OF_BOTH = CORBA_OF_OBJECT | CORBA_OF_EVENT
};

#define CENTURY (INT64_C(36500) * 86400 * 1000 * CORBA_UNITS_PER_MILLISECOND)

const struct corba_property_rule corba_property_rules[CORBA_PROPERTIES] = {
    {"EventReliability", TK_SHORT, OF_BOTH, 0, 1, 0},
    {"ConnectionReliability", TK_SHORT, CORBA_OF_OBJECT, 0, 1, 0},
    {"Priority", TK_SHORT, OF_BOTH, -32767, 32767, 0},
    {"Timeout", TK_ULONGLONG, OF_BOTH, 0, CENTURY, 0},
    {"StartTimeSupported", TK_BOOLEAN, CORBA_OF_OBJECT, 0, 1, 1},
    {"StopTimeSupported", TK_BOOLEAN, CORBA_OF_OBJECT, 0, 1, 1},
    {"MaxEventsPerConsumer", TK_LONG, CORBA_OF_OBJECT, 0, INT32_MAX, 0},
    {"OrderPolicy", TK_SHORT, CORBA_OF_OBJECT, 0, 3, 2},
    {"DiscardPolicy", TK_SHORT, CORBA_OF_OBJECT, 0, 4, 0},
    {"MaximumBatchSize", TK_LONG, CORBA_OF_OBJECT, 1, INT32_MAX, 1},
    {"PacingInterval", TK_ULONGLONG, CORBA_OF_OBJECT, 0, CENTURY, 0},
    {"StartTime", TK_STRUCT, CORBA_OF_EVENT, 0, 0, 0},
    {"StopTime", TK_STRUCT, CORBA_OF_EVENT, 0, 0, 0},
    {"MaxQueueLength", TK_LONG, CORBA_OF_ADMINISTRATION, 0, INT32_MAX, 0},
    {"MaxConsumers", TK_LONG, CORBA_OF_ADMINISTRATION, 0, INT32_MAX, 0},
    {"MaxSuppliers", TK_LONG, CORBA_OF_ADMINISTRATION, 0, INT32_MAX, 0},
    {"RejectNewEvents", TK_BOOLEAN, CORBA_OF_ADMINISTRATION, 0, 1, 0},
};

/* By the standard's numbers. */
static const char *const reliabilities[] = {"BestEffort", "Persistent"};
static const char *const orders[] = {"AnyOrder", "FifoOrder", "PriorityOrder", "DeadlineOrder"};
static const char *const discards[] = {"FifoOrder", "FifoOrder", "PriorityOrder", "DeadlineOrder",
                                       "LifoOrder"};

enum corba_property corba_property_named(const char *name)
{
    enum corba_property property = 0;

    while (property < CORBA_PROPERTIES && !text_equal(corba_property_rules[property].name, name))
        property++;
    return property;
}

int64_t corba_property_value(const struct corba_lineage *lineage, enum corba_property property,
                             const struct settings *settings)
{
    const struct corba_property_rule *rule = &corba_property_rules[property];
    const struct corba_object *const holders[] = {lineage->proxy, lineage->admin, lineage->channel};
    const char *member = rule->scopes == CORBA_OF_ADMINISTRATION ? "admin" : "qos";

    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        const json_t *value =
            holders[i] ? json_object_get(corba_member(holders[i], member), rule->name) : NULL;

        if (value)
            return MAX(rule->lowest, MIN(rule->highest, json_integer_value(value)));
    }
    if (property > CORBA_CONNECTION_RELIABILITY || !lineage->channel ||
        !corba_flag(lineage->channel, "configured"))
        return rule->fallback;
    return (property == CORBA_EVENT_RELIABILITY
                ? settings->qos_event_reliability
                : settings->qos_connection_reliability) == RELIABILITY_PERSISTENT;
}

json_t *corba_qos_inherited(const struct corba_lineage *lineage, const struct settings *settings)
{
    json_t *values = json_object();

    for (enum corba_property property = 0; property < CORBA_START_TIME; property++)
        json_object_set_new(values, corba_property_rules[property].name,
                            json_integer(corba_property_value(lineage, property, settings)));
    return values;
}

int64_t corba_milliseconds(int64_t time)
{
    return time / CORBA_UNITS_PER_MILLISECOND + (time % CORBA_UNITS_PER_MILLISECOND != 0);
}

static void set_number(json_t *policy, const char *name, int64_t number)
{
    json_object_set_new(policy, name, json_sprintf("%" PRId64, number));
}

/* The operator's caps may have been lowered since the values were accepted. */
json_t *corba_qos_policy(const struct corba_lineage *lineage, const struct settings *settings)
{
    int64_t values[CORBA_PROPERTIES];
    int64_t most = settings->qos_max_events_per_consumer;
    char pacing[XSD_TIME_SIZE];

    for (enum corba_property property = 0; property < CORBA_PROPERTIES; property++)
        values[property] = corba_property_value(lineage, property, settings);
    if (values[CORBA_MAX_EVENTS_PER_CONSUMER])
        most = MIN(most, values[CORBA_MAX_EVENTS_PER_CONSUMER]);
    bool rejects = values[CORBA_REJECT_NEW_EVENTS] && settings->qos_allow_reject;
    if (values[CORBA_MAX_QUEUE_LENGTH])
        most = MIN(most, values[CORBA_MAX_QUEUE_LENGTH]);
    bool is_batched = lineage->proxy->form == CORBA_SEQUENCE && !lineage->proxy->pull;
    json_t *policy = json_pack(
        "{ss ss ss ss ss ss}", "EventReliability", reliabilities[values[CORBA_EVENT_RELIABILITY]],
        "ConnectionReliability", reliabilities[values[CORBA_CONNECTION_RELIABILITY]], "OrderPolicy",
        orders[values[CORBA_ORDER_POLICY]], "DiscardPolicy",
        rejects ? "RejectNewEvents" : discards[values[CORBA_DISCARD_POLICY]], "OnResume", "All",
        "PacingInterval",
        xsd_format_duration(pacing, is_batched ? corba_milliseconds(values[CORBA_PACING_INTERVAL]) : 0));

    set_number(policy, "MaxEventsPerConsumer", most);
    if (is_batched)
        set_number(policy, "MaximumBatchSize",
                   MIN(values[CORBA_MAXIMUM_BATCH_SIZE], settings->qos_batch_size_cap));
    return policy;
}

/* What has the standard's default is left to the topic and the settings. */
struct message_qos corba_qos_of_events(const struct corba_lineage *lineage, const struct settings *settings)
{
    int64_t priority = corba_property_value(lineage, CORBA_PRIORITY, settings);
    int64_t timeout = corba_property_value(lineage, CORBA_TIMEOUT, settings);
    struct message_qos qos = {0};
    char duration[XSD_TIME_SIZE];

    message_qos_set(&qos, "EventReliability",
                    reliabilities[corba_property_value(lineage, CORBA_EVENT_RELIABILITY, settings)], NULL);
    if (priority)
        message_qos_set(&qos, "Priority", corba_number_key((int32_t)priority).text, NULL);
    if (timeout)
        message_qos_set(&qos, "Timeout", xsd_format_duration(duration, corba_milliseconds(timeout)), NULL);
    return qos;
}
