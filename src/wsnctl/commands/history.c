/* history and rewind. */
#include "base/text.h"
#include "wsnctl/api.h"
#include "wsnctl/flags.h"
#include "wsnctl/output.h"
#include "wsnctl/prefixes.h"
#include "wsnctl/table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAGE_SIZE = 1000
};

/* All of the path but the page's place and size. */
static bool write_query(struct session *session, struct buffer *path, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    const char *xpath = arguments_value(arguments, "--xpath");
    struct buffer topics = {0};
    char spare[XSD_TIME_SIZE];

    for (const char *const *topic = arguments->words; *topic; topic++)
        buffer_printf(&topics, "%s%s", topics.size ? "|" : "", *topic);
    char *expressions = text_format("%s %s", buffer_text(&topics), xpath ? xpath : "");
    struct namespaces *used = prefixes_for(session, expressions, error);
    json_t *bindings = used && namespaces_count(used) ? namespaces_to_json(used) : NULL;
    char *namespaces = bindings ? json_dumps(bindings, JSON_COMPACT) : NULL;
    bool known = used != NULL;

    buffer_append_text(path, "/history");
    api_add_parameter(path, "topics", buffer_text(&topics));
    api_add_parameter(path, "namespaces", namespaces);
    api_add_parameter(path, "where", arguments_value(arguments, "--where"));
    api_add_parameter(path, "selector", xpath);
    api_add_parameter(path, "since", flags_past(arguments_value(arguments, "--since"), spare));
    api_add_parameter(path, "until", flags_past(arguments_value(arguments, "--until"), spare));
    free(namespaces);
    json_decref(bindings);
    namespaces_unref(used);
    free(expressions);
    buffer_fini(&topics);
    return known;
}

static void print_message(const struct session *session, const json_t *message)
{
    if (session->json) {
        output_json(message);
        return;
    }
    const char *payload = table_text(message, "payload");
    char *label = text_format("%s %s %s", table_text(message, "published"), table_text(message, "id"),
                              table_text(message, "topic"));

    output_xml(label, payload, strlen(payload));
    free(label);
}

static bool run_history(struct session *session, struct error *error)
{
    struct buffer path = {0};
    int64_t left = INT64_MAX;
    char *after = NULL;
    bool done =
        arguments_count(session->arguments, "--count", &left, error) && write_query(session, &path, error);
    size_t query_size = path.size;

    for (bool more = true; done && more && left > 0 && !session->interrupted;) {
        buffer_truncate(&path, query_size);
        buffer_printf(&path, "&limit=%" PRId64, left < PAGE_SIZE ? left : PAGE_SIZE);
        api_add_parameter(&path, "after", after);
        json_t *page = api_call(session, "GET", path.data, NULL, error);
        const json_t *messages = json_object_get(page, "messages");

        for (size_t i = 0; i < json_array_size(messages); i++, left--)
            print_message(session, json_array_get(messages, i));
        bool written = page && output_flush(error);
        done = written || (page && errno == EPIPE);
        free(after);
        after = text_duplicate(json_string_value(json_object_get(page, "next")));
        more = written && after;
        json_decref(page);
    }
    free(after);
    buffer_fini(&path);
    return done;
}

static bool run_rewind(struct session *session, struct error *error)
{
    char spare[XSD_TIME_SIZE];
    const char *since = flags_past(arguments_value(session->arguments, "--since"), spare);
    json_t *body = since ? json_pack("{ss}", "since", since) : NULL;

    if (!body)
        return error_set(error, ERROR_INVALID, "say how far, such as --since 1h or --since earliest");
    char *id = api_id(session->arguments->words[0]);
    char *path = text_format("/subscriptions/%s/rewind", id);
    bool done = api_change(session, "POST", path, body, error);

    free(path);
    free(id);
    json_decref(body);
    return done;
}

static const struct flag since_flags[] = {
    {"--since", "WHEN", "From an age such as 1h, a time, earliest, or after a message's id", false}, {0}};

static const struct flag history_flags[] = {
    {"--until", "WHEN", "Up to an age or a time", false},
    {"--where", "CONSTRAINT", "Only payloads for which this holds, such as '$.price > 80'", false},
    {"--xpath", "XPATH", "The same in XPath 1.0, such as 'm:price > 80'", false},
    {"--count", "N", "Stop after so many", false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "history",
        .synopsis = "TOPICS...",
        .fewest = 1,
        .most = COMMAND_ANY_NUMBER,
        .summary = "Print the kept messages of topics, the oldest first",
        .details = "Each has its time, its id, its topic and its payload.\n",
        .examples = "wsnctl history m:Quotes//. --since 1h\n"
                    "wsnctl history m:Quotes/ACME --where '$.price > 80' --json\n",
        .flags = {since_flags, history_flags},
        .run = run_history,
    },
    {
        .name = "rewind",
        .synopsis = "SUBSCRIPTION",
        .fewest = 1,
        .most = 1,
        .summary = "Send a subscription the kept messages again (needs the admin role)",
        .details = "What is waiting for it follows them, and is not sent twice.\n",
        .examples = "wsnctl rewind \"$subscription\" --since 1h\n",
        .flags = {since_flags},
        .run = run_rewind,
    },
    {0},
};

const struct command_group history_commands = {"History", commands};
