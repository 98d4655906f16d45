#include "core/qos.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/times.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum field_type {
    FIELD_WORD,
    FIELD_NUMBER,
    FIELD_DURATION,
    FIELD_TIME,
    FIELD_START
};

/* A field's bit in `given` is its place in its table. */
struct field {
    const char *name;
    size_t offset;
    enum field_type type;
    const char *const *words;
    int64_t lowest;
    int64_t highest;
};

struct table {
    const char *subject;
    const struct field *fields;
    size_t count;
};

static const char *const reliabilities[] = {"Persistent", "BestEffort", NULL};
static const char *const orders[] = {"FifoOrder", "PriorityOrder", "DeadlineOrder", "AnyOrder", NULL};
static const char *const discards[] = {
    "FifoOrder", "LifoOrder", "PriorityOrder", "DeadlineOrder", "RejectNewEvents", "AnyOrder", NULL};
static const char *const resumes[] = {"All", "Latest", "None", NULL};
const char *const soap_action_words[] = {"Auto", "Send", "Empty", NULL};

#define POLICY(member) offsetof(struct qos_policy, member)
static const struct field policy_fields[] = {
    {"EventReliability", POLICY(event_reliability), FIELD_WORD, reliabilities, 0, 0},
    {"ConnectionReliability", POLICY(connection_reliability), FIELD_WORD, reliabilities, 0, 0},
    {"OrderPolicy", POLICY(order), FIELD_WORD, orders, 0, 0},
    {"DiscardPolicy", POLICY(discard), FIELD_WORD, discards, 0, 0},
    {"MaxEventsPerConsumer", POLICY(max_events), FIELD_NUMBER, NULL, 0, INT64_MAX},
    {"MaximumBatchSize", POLICY(max_batch), FIELD_NUMBER, NULL, 1, INT64_MAX},
    {"PacingInterval", POLICY(pacing), FIELD_DURATION, NULL, 0, 0},
    {"OnResume", POLICY(on_resume), FIELD_WORD, resumes, 0, 0},
    {"SoapAction", POLICY(soap_action), FIELD_WORD, soap_action_words, 0, 0},
    {"MaxAttempts", POLICY(max_attempts), FIELD_NUMBER, NULL, 0, INT64_MAX},
    {"StartFrom", POLICY(start_from), FIELD_START, NULL, 0, 0}, /* last, since it has no default */
};
static const struct table policy_table = {"subscription", policy_fields, COUNT_OF(policy_fields)};

#define QOS(member) offsetof(struct message_qos, member)
static const struct field qos_fields[] = {
    {"Priority", QOS(priority), FIELD_NUMBER, NULL, -32767, 32767},
    {"StartTime", QOS(start), FIELD_TIME, NULL, 0, 0},
    {"StopTime", QOS(stop), FIELD_TIME, NULL, 0, 0},
    {"Timeout", QOS(timeout), FIELD_DURATION, NULL, 0, 0},
    {"EventReliability", QOS(reliability), FIELD_WORD, reliabilities, 0, 0},
};
static const struct table qos_table = {"message", qos_fields, COUNT_OF(qos_fields)};

static int64_t get(const void *values, const struct field *field)
{
    return *(const int64_t *)(const void *)((const char *)values + field->offset);
}

static void put(void *values, const struct field *field, const void *value)
{
    if (field->type == FIELD_START)
        memcpy((char *)values + field->offset, value, START_FROM_SIZE);
    else
        memcpy((char *)values + field->offset, value, sizeof(int64_t));
}

bool qos_start_time(const char *start_from, int64_t *time)
{
    *time = INT64_MIN;
    return strcasecmp(start_from, "Earliest") == 0 || xsd_parse_time(start_from, time, NULL);
}

static bool parse_start(const char *text, char *start, struct error *error)
{
    text_copy(start, START_FROM_SIZE, text);
    return (*text && strlen(text) < START_FROM_SIZE) ||
           error_set(error, ERROR_INVALID, "\"%.80s\" is not Earliest, a dateTime or the id of a message",
                     text);
}

static bool parse_word(const struct field *field, const char *text, int64_t *value, struct error *error)
{
    struct buffer words = {0};

    for (*value = 0; field->words[*value]; ++*value)
        if (strcmp(field->words[*value], text) == 0)
            return true;
    for (const char *const *word = field->words; *word; word++)
        buffer_printf(&words, "%s%s", words.size ? ", " : "", *word);
    error_set(error, ERROR_INVALID, "\"%.80s\" is not one of %s", text, words.data);
    buffer_fini(&words);
    return false;
}

static bool parse_number(const struct field *field, const char *text, int64_t *value, struct error *error)
{
    char *end = NULL;

    errno = 0;
    *value = strtoll(text, &end, 10);
    if (*text && !*end && !errno && *value >= field->lowest && *value <= field->highest)
        return true;
    if (field->highest == INT64_MAX)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is not a whole number of %" PRId64 " or more", text,
                         field->lowest);
    return error_set(error, ERROR_INVALID, "\"%.80s\" is not a whole number from %" PRId64 " to %" PRId64,
                     text, field->lowest, field->highest);
}

static bool parse(const struct field *field, const char *text, int64_t *value, struct error *error)
{
    if (field->type == FIELD_WORD)
        return parse_word(field, text, value, error);
    if (field->type == FIELD_NUMBER)
        return parse_number(field, text, value, error);
    if (field->type == FIELD_DURATION)
        return xsd_parse_duration(text, value, error) &&
               (*value >= 0 || error_set(error, ERROR_INVALID, "\"%.80s\" is negative", text));
    if (!xsd_parse_time(text, value, error))
        return false;
    if (*value < 1) /* 0 means none, and any time in the past has the same effect */
        *value = 1;
    return true;
}

static bool refuse_name(const struct table *table, const char *name, struct error *error)
{
    struct buffer names = {0};

    for (size_t i = 0; i < table->count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", table->fields[i].name);
    error_set(error, ERROR_POLICY_UNKNOWN, "\"%.80s\" is not a quality of service of a %s; those are %s",
              name, table->subject, names.data);
    buffer_fini(&names);
    return false;
}

static bool set(const struct table *table, void *values, unsigned *given, const char *name, const char *value,
                struct error *error)
{
    for (size_t i = 0; i < table->count; i++) {
        if (strcmp(table->fields[i].name, name) != 0)
            continue;
        char *text = text_trimmed(value, strlen(value));
        struct error cause;
        int64_t number = 0;
        char start[START_FROM_SIZE] = "";
        bool is_start = table->fields[i].type == FIELD_START;
        bool good =
            is_start ? parse_start(text, start, &cause) : parse(&table->fields[i], text, &number, &cause);

        free(text);
        if (!good)
            return error_set(error, ERROR_POLICY_UNSUPPORTED, "%s: %s", name, cause.text);
        put(values, &table->fields[i], is_start ? (void *)start : &number);
        *given |= 1U << i;
        return true;
    }
    return refuse_name(table, name, error);
}

static void inherit(const struct table *table, void *values, unsigned *given, const void *defaults,
                    unsigned offered)
{
    unsigned wanted = offered & ~*given;

    for (size_t i = 0; wanted >> i; i++)
        if (wanted >> i & 1U)
            put(values, &table->fields[i], (const char *)defaults + table->fields[i].offset);
    *given |= offered;
}

bool qos_policy_set(struct qos_policy *policy, const char *name, const char *value, struct error *error)
{
    return set(&policy_table, policy, &policy->given, name, value, error);
}

bool qos_policy_parse(struct qos_policy *policy, const char *text, struct error *error)
{
    char *words = text_duplicate(text ? text : "");
    char *rest = NULL;
    bool sound = true;

    for (char *name = strtok_r(words, " \t,=", &rest); sound && name; name = strtok_r(NULL, " \t,=", &rest)) {
        const char *value = strtok_r(NULL, " \t,=", &rest);
        sound = value ? qos_policy_set(policy, name, value, error)
                      : error_set(error, ERROR_INVALID, "\"%.60s\" has no value; write NAME=VALUE", name);
    }
    free(words);
    return sound;
}

bool qos_policy_check(const struct qos_policy *policy, const struct settings *settings, struct error *error)
{
    if (policy->discard == DISCARD_REJECT && !settings->qos_allow_reject)
        return error_set(
            error, ERROR_POLICY_UNSUPPORTED,
            "DiscardPolicy: RejectNewEvents makes publishers fail, so the operator must allow it "
            "with qos.allow_reject = yes");
    if (policy->max_events > settings->qos_max_events_per_consumer)
        return error_set(error, ERROR_POLICY_UNSUPPORTED,
                         "MaxEventsPerConsumer: at most %" PRId64 " is allowed (qos.max_events_per_consumer)",
                         settings->qos_max_events_per_consumer);
    if (policy->max_batch > settings->qos_batch_size_cap)
        return error_set(error, ERROR_POLICY_UNSUPPORTED,
                         "MaximumBatchSize: at most %" PRId64 " is allowed (qos.batch_size_cap)",
                         settings->qos_batch_size_cap);
    return true;
}

void qos_policy_inherit(struct qos_policy *policy, const struct qos_policy *defaults)
{
    inherit(&policy_table, policy, &policy->given, defaults, defaults->given);
}

void qos_policy_complete(struct qos_policy *policy, const struct settings *settings)
{
    const struct qos_policy defaults = {
        .given = (1U << (policy_table.count - 1)) - 1,
        .event_reliability = settings->qos_event_reliability,
        .connection_reliability = settings->qos_connection_reliability,
        .order = settings->qos_order_policy,
        .discard = settings->qos_discard_policy,
        .max_batch = settings->qos_maximum_batch_size,
        .pacing = settings->qos_pacing_interval,
        .on_resume = settings->qos_on_resume,
        .soap_action = settings->qos_soap_action,
        .max_attempts = settings->qos_max_attempts,
    };

    qos_policy_inherit(policy, &defaults);
    if (policy->max_events == 0 || policy->max_events > settings->qos_max_events_per_consumer)
        policy->max_events = settings->qos_max_events_per_consumer;
    if (policy->max_batch > settings->qos_batch_size_cap)
        policy->max_batch = settings->qos_batch_size_cap;
    /* An operator who makes RejectNewEvents the default has allowed it. */
    if (policy->discard == DISCARD_REJECT && !settings->qos_allow_reject)
        policy->discard = defaults.discard;
}

json_t *qos_policy_to_json(const struct qos_policy *policy)
{
    json_t *object = json_object();

    for (size_t i = 0; i < policy_table.count; i++) {
        const struct field *field = &policy_fields[i];
        int64_t value = get(policy, field);
        char duration[XSD_TIME_SIZE];

        if (!(policy->given >> i & 1U))
            continue;
        if (field->type == FIELD_WORD)
            json_object_set_new(object, field->name, json_string(field->words[value]));
        else if (field->type == FIELD_START)
            json_object_set_new(object, field->name, json_string(policy->start_from));
        else if (field->type == FIELD_DURATION)
            json_object_set_new(object, field->name, json_string(xsd_format_duration(duration, value)));
        else
            json_object_set_new(object, field->name, json_sprintf("%" PRId64, value));
    }
    return object;
}

bool qos_policy_from_json(struct qos_policy *policy, json_t *object, struct error *error)
{
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (object, name, value) {
        if (!json_is_string(value))
            return error_set(error, ERROR_POLICY_UNSUPPORTED, "%.80s: the value must be a string", name);
        if (!qos_policy_set(policy, name, json_string_value(value), error))
            return false;
    }
    return true;
}

bool message_qos_set(struct message_qos *qos, const char *name, const char *value, struct error *error)
{
    return set(&qos_table, qos, &qos->given, name, value, error);
}

void message_qos_inherit(struct message_qos *qos, const struct message_qos *defaults)
{
    inherit(&qos_table, qos, &qos->given, defaults, defaults->given);
}

void message_qos_complete(struct message_qos *qos, const struct settings *settings)
{
    const struct message_qos defaults = {
        .given = (1U << qos_table.count) - 1,
        .priority = settings->qos_priority,
        .timeout = qos->stop ? 0 : settings->qos_timeout,
        .reliability = settings->qos_event_reliability,
    };

    message_qos_inherit(qos, &defaults);
}
