/* subscribe, and all that can then be done to a subscription. */
#include "base/random.h"
#include "base/text.h"
#include "wsn/paths.h"
#include "wsn/subscription_terms.h"
#include "wsnctl/flags.h"
#include "wsnctl/output.h"
#include "xml/capture.h"

#include <stdlib.h>
#include <string.h>

static bool run_subscribe(struct session *session, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    const char *consumer = arguments->words[0];
    if (!strstr(consumer, "://") && !text_starts(consumer, "pullpoints/") &&
        strlen(consumer) != RANDOM_ID_SIZE - 1)
        return error_set(
            error, ERROR_INVALID,
            "\"%.60s\" is no consumer's URL, which comes first; to see events here, use wsnctl listen",
            consumer);

    const char *lease = arguments_value(arguments, "--lease");
    struct qos_policy policy = {0};
    struct reference reference = {.address = session_address(session, consumer, WSN_PULL_POINTS_PATH)};
    char *asked = NULL;
    char *granted = NULL;
    char *address = NULL;
    json_t *filter = NULL;
    const char *format_name = arguments_value(arguments, "--format");
    enum consumer_format format = FORMAT_SOAP;
    if ((!format_name || consumer_format_parse(format_name, &format, error) ||
         error_prefix(error, "--format: ")) &&
        flags_policy(session, &policy, error) && (!lease || (asked = flags_lease(lease, error))) &&
        (filter = flags_filter(session, arguments->words + 1, error))) {
        const struct client_subscription terms = {.consumer = &reference,
                                                  .filter = filter,
                                                  .policy = &policy,
                                                  .raw = arguments_have(arguments, "--raw"),
                                                  .format = format ? consumer_format_names[format] : NULL,
                                                  .termination = asked};
        address = session_create(session, client_subscribe(session_request(session, NULL), &terms), &granted,
                                 error);
    }

    bool done = address != NULL;
    if (done && session->json)
        output_json_take(json_pack("{ss ss?}", "address", address, "expires", granted));
    else if (done)
        output_line("%s", address);
    json_decref(filter);
    free(address);
    free(granted);
    free(asked);
    reference_fini(&reference);
    return done;
}

static bool run_pause(struct session *session, struct error *error)
{
    return session_apply(session, WSN_SUBSCRIPTIONS_PATH, client_pause, error);
}

static bool run_resume(struct session *session, struct error *error)
{
    return session_apply(session, WSN_SUBSCRIPTIONS_PATH, client_resume, error);
}

static bool run_unsubscribe(struct session *session, struct error *error)
{
    return session_apply(session, WSN_SUBSCRIPTIONS_PATH, client_unsubscribe, error);
}

static bool run_renew(struct session *session, struct error *error)
{
    char *lease = flags_lease(session->arguments->words[1], error);
    if (!lease)
        return false;
    char *address = session_address(session, session->arguments->words[0], WSN_SUBSCRIPTIONS_PATH);
    bool has_no_renew = strstr(address, WSN_PULL_POINTS_PATH) || strstr(address, WSN_REGISTRATIONS_PATH);
    struct client_reply *reply = session_wait(
        session,
        (has_no_renew ? client_set_termination_time : client_renew)(session_request(session, address), lease),
        error);

    bool done = reply != NULL;
    const char *granted = done ? client_read_termination(reply) : NULL;
    if (done && session->json)
        output_json_take(json_pack("{ss ss?}", "address", address, "expires", granted));
    else if (done)
        output_line("%s", granted ? granted : "never");
    client_reply_free(reply);
    free(address);
    free(lease);
    return done;
}

static bool has_kind(const json_t *filter, const char *kind)
{
    for (size_t i = 0; i < json_array_size(filter); i++)
        if (text_equal(json_string_value(json_object_get(json_array_get(filter, i), "kind")), kind))
            return true;
    return false;
}

/* The new parts, and those of `current` that are of other kinds. */
static char *merge_filter(const struct xml_element *current, const json_t *filter)
{
    struct buffer text = {0};
    buffer_append_text(&text, "<wsnt:Filter");
    namespaces_write_binding(&text, "wsnt", wsn_uri(WSN_1_3, WSN_BASE));
    buffer_append_byte(&text, '>');
    subscription_terms_write_parts(&text, filter, NULL, WSN_1_3);
    XML_EACH_CHILD(part, current)
    {
        if (!has_kind(filter, subscription_terms_kind_of(part)))
            xml_capture(&text, part);
    }
    buffer_append_text(&text, "</wsnt:Filter>");
    return buffer_take(&text);
}

static char *merge_policy(const struct xml_element *current, struct qos_policy policy,
                          const struct arguments *arguments)
{
    struct qos_policy old = {0};
    struct error unheeded;
    XML_EACH_CHILD(each, current)
    {
        if (text_equal(each->uri, QOS_NAMESPACE))
            qos_policy_set(&old, each->name, each->text, &unheeded);
    }
    qos_policy_inherit(&policy, &old);
    bool raw = arguments_have(arguments, "--raw") ||
               (xml_child(current, NULL, "UseRaw") && !arguments_have(arguments, "--wrapped"));

    struct buffer text = {0};
    buffer_append_text(&text, "<wsnt:SubscriptionPolicy");
    namespaces_write_binding(&text, "wsnt", wsn_uri(WSN_1_3, WSN_BASE));
    buffer_append_text(&text, raw ? "><wsnt:UseRaw/>" : ">");
    subscription_terms_write_policy(&text, &policy);
    buffer_append_text(&text, "</wsnt:SubscriptionPolicy>");
    return buffer_take(&text);
}

static bool change(struct session *session, const json_t *filter, const struct qos_policy *policy,
                   struct error *error)
{
    const struct arguments *arguments = session->arguments;
    bool new_filter = arguments_have(arguments, "--reset-filter");
    bool new_policy = arguments_have(arguments, "--reset-policy");
    bool filter_changes = new_filter || json_array_size(filter) > 0;
    bool policy_changes = new_policy || policy->given || arguments_have(arguments, "--raw") ||
                          arguments_have(arguments, "--wrapped");
    if (!filter_changes && !policy_changes)
        return error_set(error, ERROR_INVALID,
                         "nothing to change; give topics, or a flag of a filter or policy");

    char *address = session_address(session, arguments->words[0], WSN_SUBSCRIPTIONS_PATH);
    struct client_request request = *session_request(session, address);
    request.version = WSN_1_3;
    free(address);
    struct client_reply *reply = session_wait(session, client_get_property_document(&request), error);
    if (!reply)
        return false;

    const struct xml_element *document = xml_first_child(reply->envelope.operation);
    char *values[2] = {0};
    size_t count = 0;
    if (filter_changes)
        values[count++] = merge_filter(new_filter ? NULL : xml_child(document, NULL, "Filter"), filter);
    if (policy_changes)
        values[count++] = merge_policy(new_policy ? NULL : xml_child(document, NULL, "SubscriptionPolicy"),
                                       *policy, arguments);
    bool done = session_confirm(session, client_update_properties(&request, values, count), error);
    free(values[0]);
    free(values[1]);
    client_reply_free(reply);
    return done;
}

static bool run_change(struct session *session, struct error *error)
{
    struct qos_policy policy = {0};
    json_t *filter = flags_policy(session, &policy, error)
                         ? flags_filter(session, session->arguments->words + 1, error)
                         : NULL;
    bool done = filter && change(session, filter, &policy, error);
    json_decref(filter);
    return done;
}

static const struct flag subscribe_flags[] = {
    {"--lease", "TIME", "End it after this duration, at this time, or \"never\"", false},
    {"--raw", NULL, "Deliver bare payloads instead of Notify", false},
    {"--format", "FORMAT", "Post soap (the default), xml (the payload alone) or json (a CloudEvent)", false},
    {0},
};

static const struct flag change_flags[] = {
    {"--reset-filter", NULL, "Keep no part of the old filter", false},
    {"--reset-policy", NULL, "Return each policy that has no flag to its default", false},
    {"--raw", NULL, "Deliver bare payloads from now on", false},
    {"--wrapped", NULL, "Deliver Notify from now on", false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "subscribe",
        .synopsis = "CONSUMER [TOPIC...]",
        .fewest = 1,
        .most = COMMAND_ANY_NUMBER,
        .summary = "Have events sent to a URL or a pull point, and print the subscription's address",
        .details = "It takes any of the topics, which may have wildcards; with none, every topic. The other "
                   "commands\n"
                   "take that address as SUBSCRIPTION, or just the ID at its end.\n",
        .examples =
            "wsnctl subscribe http://127.0.0.1:9000/ 'm:Quotes//.' --lease 1h\n"
            "wsnctl subscribe http://127.0.0.1:9000/ --type m:Trade --order priority --max-events 1000\n",
        .flags = {subscribe_flags, filter_flags, policy_flags},
        .run = run_subscribe,
    },
    {
        .name = "change",
        .synopsis = "SUBSCRIPTION [TOPIC...]",
        .fewest = 1,
        .most = COMMAND_ANY_NUMBER,
        .summary = "Change a subscription's filter or policy in place",
        .details = "What is given replaces the parts of its own kind, and the rest stays. --where and "
                   "--xpath are one\n"
                   "kind, and so are --when and --precondition.\n",
        .examples = "wsnctl change \"$subscription\" --where '$.price > 100'\n"
                    "wsnctl change \"$subscription\" m:Trades --reset-filter --batch-size 10\n",
        .flags = {change_flags, filter_flags, policy_flags},
        .run = run_change,
    },
    {
        .name = "pause",
        .synopsis = "SUBSCRIPTION...",
        .fewest = 1,
        .most = COMMAND_ANY_NUMBER,
        .summary = "Hold a subscription's messages back",
        .examples = "wsnctl pause \"$subscription\"\n",
        .run = run_pause,
    },
    {
        .name = "resume",
        .synopsis = "SUBSCRIPTION...",
        .fewest = 1,
        .most = COMMAND_ANY_NUMBER,
        .summary = "Let a paused subscription deliver again",
        .examples = "wsnctl resume \"$subscription\"\n",
        .run = run_resume,
    },
    {
        .name = "renew",
        .synopsis = "SUBSCRIPTION TIME",
        .fewest = 2,
        .most = 2,
        .summary = "Set when a subscription ends, and print that time",
        .details = "TIME is a duration from now, a time, or \"never\". The address of a pull point or of a\n"
                   "registration will do too.\n",
        .examples = "wsnctl renew \"$subscription\" 2h\n"
                    "wsnctl renew \"$subscription\" 2040-01-31T12:00:00Z\n",
        .run = run_renew,
    },
    {
        .name = "unsubscribe",
        .synopsis = "SUBSCRIPTION...",
        .fewest = 1,
        .most = COMMAND_ANY_NUMBER,
        .summary = "End a subscription",
        .examples = "wsnctl unsubscribe \"$subscription\"\n",
        .run = run_unsubscribe,
    },
    {0},
};

const struct command_group subscription_commands = {"Subscriptions", commands};
