#include "wsnctl/flags.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "filter/selector.h"
#include "wsnctl/output.h"
#include "wsnctl/prefixes.h"
#include "xml/escape.h"
#include "xml/times.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

const struct flag filter_flags[] = {
    {"--where", "CONSTRAINT", "Only payloads for which this holds, such as '$.price > 80'", true},
    {"--xpath", "XPATH", "The same in XPath 1.0, such as 'm:price > 80'", true},
    {"--type", "TYPE", "Only events of this type or its subtypes, such as m:Trade", true},
    {"--producer", "ADDRESS", "Only messages with this ProducerReference", false},
    {"--precondition", "XPATH", "Only while this holds for the broker's properties", true},
    {"--when", "CONSTRAINT", "The same as a constraint, such as \"$.MarketOpen == 'true'\"", true},
    {"--dialect", "NAME", "Of the topics, if the guess is wrong: Simple, Concrete, Full, XPath or a URI",
     false},
    {0},
};

const struct flag policy_flags[] = {
    {"--order", "POLICY", "OrderPolicy: fifo, priority, deadline or any", false},
    {"--discard", "POLICY", "DiscardPolicy of a full queue: fifo, lifo, priority, deadline, any or reject",
     false},
    {"--max-events", "N", "MaxEventsPerConsumer: when the queue is full", false},
    {"--batch-size", "N", "MaximumBatchSize: most messages in one Notify", false},
    {"--pacing", "DURATION", "PacingInterval: how long to wait for a batch to fill", false},
    {"--on-resume", "WHICH", "OnResume: all, latest or none of what came during a pause", false},
    {"--soap-action", "FORM", "SoapAction: send it, leave it empty, or auto to find out", false},
    {"--max-attempts", "N", "MaxAttempts: failures after which a message is a dead letter", false},
    {"--since", "WHEN", "StartFrom: kept messages first, from an age, a time, earliest, or after an id",
     false},
    {"--event-reliability", "LEVEL", "EventReliability: persistent or best-effort", false},
    {"--connection-reliability", "LEVEL", "ConnectionReliability: persistent or best-effort", false},
    {0},
};

const struct flag quality_flags[] = {
    {"--priority", "N", "Priority, from -32767 to 32767; higher goes first", false},
    {"--start-time", "TIME", "StartTime: hold it until this time, or for this duration", false},
    {"--stop-time", "TIME", "StopTime: drop it at this time, or after this duration", false},
    {"--timeout", "DURATION", "Timeout: drop it this long after it could first be delivered", false},
    {"--event-reliability", "LEVEL", "EventReliability: persistent or best-effort", false},
    {0},
};

enum value_type {
    VALUE_PLAIN,
    VALUE_DURATION,
    VALUE_TIME,
    VALUE_PAST
};

/* The element that a flag stands for. */
struct quality {
    const char *flag;
    const char *name;
    enum value_type type;
};

static const struct quality policies[] = {
    {"--order", "OrderPolicy", VALUE_PLAIN},
    {"--discard", "DiscardPolicy", VALUE_PLAIN},
    {"--max-events", "MaxEventsPerConsumer", VALUE_PLAIN},
    {"--batch-size", "MaximumBatchSize", VALUE_PLAIN},
    {"--pacing", "PacingInterval", VALUE_DURATION},
    {"--on-resume", "OnResume", VALUE_PLAIN},
    {"--soap-action", "SoapAction", VALUE_PLAIN},
    {"--max-attempts", "MaxAttempts", VALUE_PLAIN},
    {"--since", "StartFrom", VALUE_PAST},
    {"--event-reliability", "EventReliability", VALUE_PLAIN},
    {"--connection-reliability", "ConnectionReliability", VALUE_PLAIN},
};

/* In the order of the schema. */
static const struct quality message_qualities[] = {
    {"--priority", "Priority", VALUE_PLAIN},
    {"--start-time", "StartTime", VALUE_TIME},
    {"--stop-time", "StopTime", VALUE_TIME},
    {"--timeout", "Timeout", VALUE_DURATION},
    {"--event-reliability", "EventReliability", VALUE_PLAIN},
};

static const char *standard_word(const char *text)
{
    static const char *const words[][2] = {
        {"fifo", "FifoOrder"},
        {"lifo", "LifoOrder"},
        {"priority", "PriorityOrder"},
        {"deadline", "DeadlineOrder"},
        {"any", "AnyOrder"},
        {"reject", "RejectNewEvents"},
        {"persistent", "Persistent"},
        {"best-effort", "BestEffort"},
        {"all", "All"},
        {"latest", "Latest"},
        {"none", "None"},
        {"auto", "Auto"},
        {"send", "Send"},
        {"empty", "Empty"},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i][0]) == 0 || strcasecmp(text, words[i][1]) == 0)
            return words[i][1];
    return text;
}

/* A dateTime, or a duration in either spelling. */
static bool read_time(const char *text, int64_t now, int64_t *time, struct error *error)
{
    int64_t duration;
    if (quantity_duration(text, &duration, NULL)) {
        *time = now + duration;
        return true;
    }
    return xsd_parse_time_or_duration(text, now, time, NULL) ||
           error_set(
               error, ERROR_INVALID,
               "\"%.80s\" is neither a duration, such as 90s or 2h, nor a time, such as 2030-01-31T12:00:00Z",
               text);
}

const char *flags_past(const char *text, char spare[XSD_TIME_SIZE])
{
    int64_t age;
    if (text && quantity_duration(text, &age, NULL))
        return xsd_format_time(spare, clock_wall(&system_clock) - age);
    return text && strcasecmp(text, "earliest") == 0 ? "Earliest" : text;
}

/* Returns the value as the schema spells it, which may be in `spare`; NULL if it is wrong. */
static const char *standard_value(const struct quality *quality, const char *text, char spare[XSD_TIME_SIZE],
                                  struct error *error)
{
    int64_t number;
    if (quality->type == VALUE_PAST)
        return flags_past(text, spare);
    if (quality->type == VALUE_DURATION)
        return quantity_duration(text, &number, error) ? xsd_format_duration(spare, number) : NULL;
    if (quality->type == VALUE_TIME)
        return read_time(text, clock_wall(&system_clock), &number, error) ? xsd_format_time(spare, number)
                                                                          : NULL;
    return standard_word(text);
}

bool flags_policy(const struct session *session, struct qos_policy *policy, struct error *error)
{
    for (const struct quality *each = policies; each < policies + COUNT_OF(policies); each++) {
        char spare[XSD_TIME_SIZE];
        const char *value = arguments_value(session->arguments, each->flag);
        if (value && !((value = standard_value(each, value, spare, error)) &&
                       qos_policy_set(policy, each->name, value, error)))
            return error_prefix(error, "%s: ", each->flag);
    }
    return true;
}

bool flags_qualities(const struct session *session, struct buffer *output, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(message_qualities); i++) {
        const struct quality *quality = &message_qualities[i];
        char spare[XSD_TIME_SIZE];
        const char *value = arguments_value(session->arguments, quality->flag);
        if (!value)
            continue;
        if (!(value = standard_value(quality, value, spare, error)) ||
            !message_qos_set(&(struct message_qos){0}, quality->name, value, error))
            return error_prefix(error, "%s: ", quality->flag);
        buffer_printf(output, "<qos:%s>", quality->name);
        xml_escape_text(output, value);
        buffer_printf(output, "</qos:%s>", quality->name);
    }
    return true;
}

char *flags_lease(const char *text, struct error *error)
{
    char spare[XSD_TIME_SIZE];
    int64_t number;
    if (strcasecmp(text, "never") == 0)
        return text_duplicate(CLIENT_NEVER);
    if (quantity_duration(text, &number, NULL))
        return text_duplicate(xsd_format_duration(spare, number));
    if (read_time(text, 0, &number, error))
        return text_trimmed(text, strlen(text));
    error_prefix(error, "the lease: ");
    return NULL;
}

static json_t *make_part(const char *kind, const char *text, const char *dialect,
                         const struct namespaces *used, struct error *error)
{
    json_t *part = json_pack("{ss ss ss* so*}", "kind", kind, "text", text, "dialect", dialect, "namespaces",
                             namespaces_count(used) ? namespaces_to_json(used) : NULL);
    if (!part)
        error_set(error, ERROR_INVALID, "\"%.80s\" is not UTF-8", text);
    return part;
}

static json_t *make_prefixed_part(struct session *session, const char *kind, const char *text,
                                  const char *dialect, struct error *error)
{
    struct namespaces *used = prefixes_for(session, text, error);
    json_t *part = used ? make_part(kind, text, dialect, used, error) : NULL;
    namespaces_unref(used);
    return part;
}

static bool is_uri(const char *text)
{
    return text_starts(text, "urn:") || text_starts(text, "http://") || text_starts(text, "https://");
}

static const char *choose_dialect(const struct session *session, const char *text)
{
    const char *given = arguments_value(session->arguments, "--dialect");
    for (enum topic_dialect each = 0; given && each < TOPIC_DIALECT_COUNT; each++)
        if (strcasecmp(given, topic_dialect_name(each)) == 0)
            return topic_dialect_uri(each, TOPIC_GENERATION_1_3);
    if (given)
        return given;
    if (is_uri(text))
        return TOPIC_DIALECT_SIMPLE_URI;
    if (strpbrk(text, "[(@"))
        return TOPIC_DIALECT_XPATH_URI;
    return strpbrk(text, "*|") || strstr(text, "//") || strstr(text, "/.") ? TOPIC_DIALECT_FULL_URI
                                                                           : TOPIC_DIALECT_CONCRETE_URI;
}

/* "m/Quotes", as /wsn/topics and Bayeux spell m:Quotes, is a sound topic too, but hardly the one that is
 * meant. */
static void point_out_channel(struct session *session, const char *text)
{
    size_t size = xml_ncname_span(text, strlen(text));
    if (!size || text[size] != '/' || text[size + 1] == '/')
        return;
    struct namespaces *known = prefixes_known(session, NULL);
    if (namespaces_lookup_sized(known, text, size))
        output_notice("%s has no namespace; did you mean %.*s:%s?", text, (int)size, text, text + size + 1);
    namespaces_unref(known);
}

json_t *flags_topic(struct session *session, const char *text, struct error *error)
{
    char *trimmed = text_trimmed(text, strlen(text));
    const struct topic_source source = {.dialect = choose_dialect(session, trimmed), .text = trimmed};
    enum topic_dialect dialect;
    json_t *part = NULL;
    if (*trimmed == '{') /* a key, copied from an error or from --json */
        error_set(error, ERROR_INVALID,
                  "a topic's namespace is written as a prefix: p:Name, with --ns p=%.*s",
                  (int)strcspn(trimmed + 1, "}"), trimmed + 1);
    else if (topic_dialect_of(&source, &dialect, NULL, error))
        part = is_uri(trimmed) ? make_part("topic", trimmed, source.dialect, NULL, error)
                               : make_prefixed_part(session, "topic", trimmed, source.dialect, error);
    if (part)
        point_out_channel(session, trimmed);
    free(trimmed);
    return part;
}

static json_t *make_type_part(struct session *session, const char *text, struct error *error)
{
    struct qname type;
    if (!prefixes_resolve(session, text, &type, error))
        return NULL;
    char *name = text_format("{%s}%s", type.uri, type.name);
    json_t *part = make_part("type", name, NULL, NULL, error);
    free(name);
    qname_fini(&type);
    return part;
}

/* Returns whether all went well, also for a flag that is no filter's. */
static bool add_part(struct session *session, json_t *filter, const struct given_flag *given,
                     struct error *error)
{
    const char *name = given->flag->name;
    json_t *part = NULL;
    if (text_equal(name, "--where"))
        part = make_part("selector", given->value, SELECTOR_DIALECT_CONSTRAINT, NULL, error);
    else if (text_equal(name, "--when"))
        part = make_part("precondition", given->value, SELECTOR_DIALECT_CONSTRAINT, NULL, error);
    else if (text_equal(name, "--xpath"))
        part = make_prefixed_part(session, "selector", given->value, SELECTOR_DIALECT_XPATH, error);
    else if (text_equal(name, "--precondition"))
        part = make_prefixed_part(session, "precondition", given->value, SELECTOR_DIALECT_XPATH, error);
    else if (text_equal(name, "--type"))
        part = make_type_part(session, given->value, error);
    else if (text_equal(name, "--producer"))
        part = make_part("producer", given->value, NULL, NULL, error);
    else
        return true;
    return part && json_array_append_new(filter, part) == 0;
}

static bool add_topics(struct session *session, json_t *filter, const char *const *topics,
                       struct error *error)
{
    if (!*topics)
        return true;
    struct buffer any = {0};
    for (const char *const *topic = topics; *topic; topic++)
        buffer_printf(&any, "%s%s", topic == topics ? "" : "|", *topic);
    json_t *part = flags_topic(session, buffer_text(&any), error);
    buffer_fini(&any);
    return part && json_array_append_new(filter, part) == 0;
}

json_t *flags_filter(struct session *session, const char *const *topics, struct error *error)
{
    json_t *filter = json_array();
    bool sound = add_topics(session, filter, topics, error);
    for (size_t i = 0; sound && i < session->arguments->flag_count; i++)
        sound = add_part(session, filter, &session->arguments->flags[i], error);
    if (sound)
        return filter;
    json_decref(filter);
    return NULL;
}
