/* list, explain and types. */
#include "base/memory.h"
#include "base/text.h"
#include "wsnctl/api.h"
#include "wsnctl/input.h"
#include "wsnctl/output.h"
#include "wsnctl/payload.h"
#include "wsnctl/table.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_SIZE = 1000,
    DEEPEST_TYPE = 64
};

static const struct column subscription_columns[] = {
    {"ID", "id"},
    {"STATE", "state"},
    {"BACKLOG", "delivery.backlog"},
    {"DELIVERED", "delivery.delivered"},
    {"OWNER", "owner"},
    {"CONSUMER", "consumer"},
    {"FILTER", "filter"},
    {"PROBLEM", "problem"},
    {0},
};
static const struct column pull_point_columns[] = {
    {"ID", "id"}, {"BACKLOG", "delivery.backlog"}, {"OWNER", "owner"}, {"EXPIRES", "expires"}, {0},
};
static const struct column publisher_columns[] = {
    {"ID", "id"},         {"OWNER", "owner"},   {"EXPIRES", "expires"}, {"PUBLISHER", "publisher"},
    {"DEMAND", "demand"}, {"TOPICS", "filter"}, {"PROBLEM", "problem"}, {0},
};

static const struct collection {
    const char *name;
    const char *member;
    const struct column *columns;
    const char *nothing;
} collections[] = {
    {"subscriptions", "subscriptions", subscription_columns, "no subscriptions"},
    {"pull-points", "pull_points", pull_point_columns, "no pull points"},
    {"publishers", "publishers", publisher_columns, "no publishers"},
    {0},
};

/* Turns the members that are no plain values into text for a table. */
static void flatten(json_t *item)
{
    const json_t *filter = json_object_get(item, "filter");
    const char *unknown = json_string_value(json_array_get(json_object_get(item, "unknown_prefixes"), 0));
    struct buffer text = {0};

    for (size_t i = 0; i < json_array_size(filter); i++) {
        const char *kind = table_text(json_array_get(filter, i), "kind");
        bool plain = text_equal(kind, "topic");

        buffer_printf(&text, "%s%s%s%s", i ? "; " : "", plain ? "" : kind, plain ? "" : " ",
                      table_text(json_array_get(filter, i), "text"));
    }
    json_object_set_new(item, "filter", json_string(buffer_text(&text)));
    if (table_text(item, "pull_point"))
        json_object_set_new(item, "consumer", json_sprintf("pullpoints/%s", table_text(item, "pull_point")));
    if (text_equal(table_text(item, "state"), "failing"))
        json_object_set_new(item, "problem", json_string(table_text(item, "delivery.last_error")));
    else if (unknown)
        json_object_set_new(item, "problem",
                            json_sprintf("unknown prefix \"%s\"; add it to [namespaces]", unknown));
    buffer_fini(&text);
}

static json_t *fetch_page(struct session *session, const struct collection *collection, size_t offset,
                          size_t limit, struct error *error)
{
    struct buffer path = {0};

    buffer_printf(&path, "/%s?offset=%zu&limit=%zu", collection->name, offset, limit);
    api_add_parameter(&path, "search", arguments_value(session->arguments, "--search"));
    api_add_parameter(&path, "state", arguments_value(session->arguments, "--state"));
    api_add_parameter(&path, "sort", arguments_value(session->arguments, "--sort"));
    json_t *page = api_call(session, "GET", path.data, NULL, error);
    buffer_fini(&path);
    return page;
}

/* As one page of up to `most` items. */
static json_t *fetch_all(struct session *session, const struct collection *collection, size_t most,
                         struct error *error)
{
    json_t *items = json_array();
    json_t *all = json_pack("{si so}", "total", 0, collection->member, items);

    for (size_t got = PAGE_SIZE; got == PAGE_SIZE && json_array_size(items) < most;) {
        size_t left = most - json_array_size(items);
        json_t *page = fetch_page(session, collection, json_array_size(items),
                                  left < PAGE_SIZE ? left : PAGE_SIZE, error);

        if (!page) {
            json_decref(all);
            return NULL;
        }
        got = json_array_size(json_object_get(page, collection->member));
        json_array_extend(items, json_object_get(page, collection->member));
        json_object_set(all, "total", json_object_get(page, "total"));
        json_decref(page);
    }
    return all;
}

static bool run_list(struct session *session, struct error *error)
{
    const char *name = session->arguments->words[0];
    const struct collection *collection = collections;
    int64_t most = PAGE_SIZE;

    while (name && collection->name && !text_equal(collection->name, name))
        collection++;
    if (!collection->name)
        return error_set(error, ERROR_INVALID, "list takes subscriptions, pull-points or publishers");
    if (!arguments_count(session->arguments, "--limit", &most, error))
        return false;
    json_t *all = fetch_all(session, collection, (size_t)most, error);
    if (!all)
        return false;
    json_t *items = json_object_get(all, collection->member);
    json_int_t total = json_integer_value(json_object_get(all, "total"));
    if (session->json) {
        output_json(all);
    } else {
        for (size_t i = 0; i < json_array_size(items); i++)
            flatten(json_array_get(items, i));
        table_print(items, collection->columns, collection->nothing);
    }
    if (total > (json_int_t)json_array_size(items))
        output_notice("these are %zu of %" JSON_INTEGER_FORMAT "; see --limit and --search",
                      json_array_size(items), total);
    json_decref(all);
    return true;
}

static char *read_payload(struct session *session, struct error *error)
{
    const char *word = session->arguments->words[2];
    const char *file = arguments_value(session->arguments, "--file");

    if (word && file) {
        error_set(error, ERROR_INVALID, "give a payload or --file, not both");
        return NULL;
    }
    if (!word && !file && input_is_terminal())
        output_notice("type the payload, and end it with Ctrl-D");
    return word ? payload_of_argument(session, word, error)
                : payload_of_file(session, file ? file : "-", error);
}

static json_t *read_message(struct session *session, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    const char *topic = arguments->words[1];
    char *key = *topic ? api_topic_key(session, topic, error) : NULL;
    char *payload = key || !*topic ? read_payload(session, error) : NULL;
    json_t *message = NULL;

    if (payload)
        message = json_pack("{ss? ss ss? ss? ss?}", "topic", key, "payload", payload, "producer",
                            arguments_value(arguments, "--producer"), "camera",
                            arguments_value(arguments, "--camera"), "action",
                            arguments_value(arguments, "--action"));
    if (payload && !message)
        error_set(error, ERROR_INVALID, "--producer, --camera and --action must be UTF-8");
    free(payload);
    free(key);
    return message;
}

static void print_explanation(const json_t *report)
{
    const json_t *checks = json_object_get(report, "checks");
    const char *stopped_by = table_text(report, "stopped_by");

    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);

        output_line("%-5s  %-12s  %s", json_is_true(json_object_get(check, "passed")) ? "ok" : "STOPS",
                    table_text(check, "check"), table_text(check, "detail"));
    }
    if (stopped_by)
        output_line("Stopped by: %s", stopped_by);
    else
        output_line("It would be delivered.");
}

static bool run_explain(struct session *session, struct error *error)
{
    json_t *message = read_message(session, error);

    if (!message)
        return false;
    char *id = api_id(session->arguments->words[0]);
    char *path = text_format("/subscriptions/%s/explain", id);
    json_t *report = api_call(session, "POST", path, message, error);
    free(path);
    free(id);
    json_decref(message);
    if (!report)
        return false;
    if (session->json)
        output_json(report);
    else
        print_explanation(report);
    json_decref(report);
    return true;
}

struct hierarchy {
    const json_t *types;
    struct namespaces *prefixes;
    json_t *rows;
};

static void append_name(struct buffer *text, const char *name, const struct namespaces *prefixes)
{
    size_t size = strcspn(name, "}");
    char *uri = size ? text_trimmed(name + 1, size - 1) : NULL;
    const char *prefix = uri && name[size] ? namespaces_prefix_of(prefixes, uri) : NULL;

    if (prefix)
        buffer_printf(text, "%s:%s", prefix, name + size + 1);
    else
        buffer_append_text(text, text_starts(name, "{}") ? name + 2 : name);
    free(uri);
}

static json_t *describe_type(const struct hierarchy *hierarchy, const json_t *type, int depth)
{
    const json_t *fields = json_object_get(type, "fields");
    struct buffer name = {0};
    struct buffer more = {0};
    const char *quality;
    json_t *value;

    buffer_printf(&name, "%*s", 2 * depth, "");
    append_name(&name, table_text(type, "name"), hierarchy->prefixes);
    for (size_t i = 0; i < json_array_size(fields); i++)
        buffer_printf(&more, "%s%s", i ? " " : "", json_string_value(json_array_get(fields, i)));
    json_object_foreach (json_object_get(type, "qualities"), quality, value)
        buffer_printf(&more, " [%s=%s]", quality, json_string_value(value));
    json_t *row = json_pack("{ss ss+ ss}", "name", name.data, "kind",
                            json_is_true(json_object_get(type, "abstract")) ? "abstract " : "",
                            table_text(type, "kind"), "fields", buffer_text(&more));
    buffer_fini(&name);
    buffer_fini(&more);
    return row;
}

/* An element stands under the head of its substitution group; otherwise it, or a type, under its base. */
static const json_t *parent_of(const json_t *types, const json_t *type)
{
    const char *head = table_text(type, "head");
    const char *name = head ? head : table_text(type, "base");

    for (size_t i = 0; name && i < json_array_size(types); i++) {
        const json_t *other = json_array_get(types, i);

        if (text_equal(table_text(other, "name"), name) &&
            text_equal(table_text(other, "kind"), head ? "element" : "type"))
            return other;
    }
    return NULL;
}

static void add_rows(struct hierarchy *hierarchy, const json_t *const *parents, const json_t *parent,
                     int depth)
{
    for (size_t i = 0; depth < DEEPEST_TYPE && i < json_array_size(hierarchy->types); i++) {
        const json_t *type = json_array_get(hierarchy->types, i);

        if (parents[i] != parent)
            continue;
        json_array_append_new(hierarchy->rows, describe_type(hierarchy, type, depth));
        add_rows(hierarchy, parents, type, depth + 1);
    }
}

static bool print_types(struct session *session, const json_t *types, struct error *error)
{
    static const struct column columns[] = {{"NAME", "name"}, {"KIND", "kind"}, {"FIELDS", "fields"}, {0}};
    json_t *reply = api_call(session, "GET", "/namespaces", NULL, error);

    if (!reply)
        return false;
    struct hierarchy hierarchy = {types, namespaces_from_json(json_object_get(reply, "namespaces"), NULL),
                                  json_array()};
    const json_t **parents = memory_array(json_array_size(types), sizeof(json_t *));
    for (size_t i = 0; i < json_array_size(types); i++)
        parents[i] = parent_of(types, json_array_get(types, i));
    add_rows(&hierarchy, parents, NULL, 0);
    table_print(hierarchy.rows, columns, "no event types; they are the *.xsd files of the topics folder");
    free(parents);
    json_decref(hierarchy.rows);
    namespaces_unref(hierarchy.prefixes);
    json_decref(reply);
    return true;
}

static bool run_types(struct session *session, struct error *error)
{
    json_t *reply = api_call(session, "GET", "/types", NULL, error);
    bool done = reply != NULL;

    if (done && session->json)
        output_json(reply);
    else if (done)
        done = print_types(session, json_object_get(reply, "types"), error);
    json_decref(reply);
    return done;
}

static const struct flag list_flags[] = {
    {"--search", "TEXT", "Only those with this in their id, owner, consumer or filter", false},
    {"--state", "STATE", "Only subscriptions that are active, failing, paused or suspended", false},
    {"--sort", "ORDER", "newest (the default), oldest or backlog", false},
    {"--limit", "N", "Most to print (default 1000)", false},
    {0},
};

static const struct flag explain_flags[] = {
    {"--file", "FILE", "Read the payload from this file", false},
    {"--producer", "ADDRESS", "The message's ProducerReference", false},
    {"--camera", "NAME", "The camera that it comes from", false},
    {"--action", "URI", "The action that it is posted with", false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "list",
        .synopsis = "[subscriptions|pull-points|publishers]",
        .most = 1,
        .summary = "List the subscriptions, with their backlogs and errors",
        .details = "A user without the admin role sees only their own.\n",
        .examples = "wsnctl list\n"
                    "wsnctl list --state failing --sort backlog\n"
                    "wsnctl list pull-points --json\n",
        .flags = {list_flags},
        .run = run_list,
    },
    {
        .name = "explain",
        .synopsis = "SUBSCRIPTION TOPIC [PAYLOAD]",
        .fewest = 2,
        .most = 3,
        .summary = "Say what would stop a message from reaching a subscription",
        .details =
            "Nothing is published. Without PAYLOAD or --file it reads standard input; '' is no topic.\n"
            "The exit status is 0 whatever the verdict.\n",
        .examples = "wsnctl explain \"$subscription\" m:Quotes/ACME '<price>79</price>'\n",
        .flags = {explain_flags},
        .run = run_explain,
    },
    {
        .name = "types",
        .synopsis = "",
        .summary = "Print the hierarchy of event types, with their fields",
        .examples = "wsnctl types\n",
        .run = run_types,
    },
    {0},
};

const struct command_group inspection_commands = {"Inspection (all but list need the admin role)", commands};
