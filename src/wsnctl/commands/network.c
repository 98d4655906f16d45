/* link add, list and remove; cluster. */
#include "auth/secret.h"
#include "base/text.h"
#include "wsnctl/api.h"
#include "wsnctl/flags.h"
#include "wsnctl/input.h"
#include "wsnctl/output.h"
#include "wsnctl/prefixes.h"
#include "wsnctl/table.h"

#include <stdlib.h>

/* The flags of link add that the API takes as they are. */
static const struct passed_flag {
    const char *flag;
    const char *member;
} passed_flags[] = {
    {"--where", "where"},
    {"--xpath", "selector"},
    {"--mode", "mode"},
    {"--far-soap", "soap"},
    {"--callback-url", "callback_url"},
    {"--pull-point-url", "pull_point_url"},
    {"--far-user", "user"},
    {"--far-ca", "ca"},
    {"--far-cert", "certificate"},
    {"--far-key", "key"},
    {0},
};

static bool set_text(json_t *link, const char *member, const char *text, struct error *error)
{
    return !text || !*text || json_object_set_new(link, member, json_string(text)) == 0 ||
           error_set(error, ERROR_INVALID, "the link's %s is not UTF-8", member);
}

static bool set_topics(json_t *link, const char *const *words, struct error *error)
{
    struct buffer topics = {0};

    for (; *words; words++)
        buffer_printf(&topics, "%s%s", topics.size ? "|" : "", *words);
    bool sound = set_text(link, "topics", topics.data, error);
    buffer_fini(&topics);
    return sound;
}

static bool set_prefixes(struct session *session, json_t *link, const char *member, struct error *error)
{
    const char *expression = table_text(link, member);
    struct namespaces *used = expression ? prefixes_for(session, expression, error) : NULL;

    if (used)
        json_object_update_new(json_object_get(link, "namespaces"), namespaces_to_json(used));
    namespaces_unref(used);
    return used || !expression;
}

static bool set_policy(const struct session *session, json_t *link, struct error *error)
{
    struct qos_policy policy = {0};
    struct buffer text = {0};
    const char *name;
    json_t *value;

    if (!flags_policy(session, &policy, error))
        return false;
    json_t *given = qos_policy_to_json(&policy);
    json_object_foreach (given, name, value) {
        if (text_equal(name, "SoapAction")) /* of the link's own calls */
            json_object_set(link, "soap_action", value);
        else
            buffer_printf(&text, "%s%s=%s", text.size ? " " : "", name, json_string_value(value));
    }
    json_decref(given);
    bool sound = set_text(link, "policy", text.data, error);
    buffer_fini(&text);
    return sound;
}

static bool set_password(const struct session *session, json_t *link, struct error *error)
{
    const char *file = arguments_value(session->arguments, "--far-password-file");
    char *password = file ? input_password_file(file, error) : NULL;
    bool sound = !file || (password && set_text(link, "password", password, error));

    secret_free(password);
    return sound;
}

static bool run_link_add(struct session *session, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    json_t *link = json_pack("{sb s{}}", "on_demand", arguments_have(arguments, "--on-demand"), "namespaces");
    bool done = true;

    if (arguments_have(arguments, "--far-sign"))
        json_object_set_new(link, "sign", json_true());
    for (const struct passed_flag *each = passed_flags; done && each->flag; each++)
        done = set_text(link, each->member, arguments_value(arguments, each->flag), error);
    done = done && set_text(link, "name", arguments->words[0], error) &&
           set_text(link, "url", arguments->words[1], error) &&
           set_topics(link, arguments->words + 2, error) && set_prefixes(session, link, "topics", error) &&
           set_prefixes(session, link, "selector", error) && set_policy(session, link, error) &&
           set_password(session, link, error) && api_change(session, "POST", "/links", link, error);
    json_decref(link);
    return done;
}

static bool run_link_list(struct session *session, struct error *error)
{
    static const struct column columns[] = {
        {"NAME", "name"},
        {"STATE", "state"},
        {"MODE", "mode"},
        {"RECEIVED", "received"},
        {"REFUSED", "refused"},
        {"URL", "url"},
        {"TOPICS", "topics"},
        {"ERROR AT", "last_error_time"},
        {"LAST ERROR", "last_error"},
        {0},
    };
    return table_fetch(session, "/links", "links", columns, "no links", error);
}

static bool run_link_remove(struct session *session, struct error *error)
{
    struct buffer path = {0};

    buffer_append_text(&path, "/links/");
    url_encode(&path, session->arguments->words[0], "");
    bool done = api_change(session, "DELETE", path.data, NULL, error);
    buffer_fini(&path);
    return done;
}

static bool run_cluster(struct session *session, struct error *error)
{
    static const struct column columns[] = {
        {"NODE", "name"},           {"ASKED", "self"},          {"SLOTS", "slots"},     {"LAG", "lag"},
        {"PUBLISHED", "published"}, {"DELIVERED", "delivered"}, {"BACKLOG", "backlog"}, {0},
    };
    json_t *cluster = api_call(session, "GET", "/cluster", NULL, error);
    json_int_t unowned = json_integer_value(json_object_get(cluster, "unowned_slots"));

    if (!cluster)
        return false;
    if (session->json)
        output_json(cluster);
    else
        table_print(json_object_get(cluster, "nodes"), columns,
                    "no node is known, since the database is away");
    if (unowned && !session->json)
        output_line("Slots that no node owns: %" JSON_INTEGER_FORMAT, unowned);
    json_decref(cluster);
    return true;
}

static const struct flag link_flags[] = {
    {"--where", "CONSTRAINT", "Only payloads for which this holds; the far broker must be a wsnd", false},
    {"--xpath", "XPATH", "The same in XPath 1.0, for any broker", false},
    {"--mode", "MODE", "push (the default), or pull if the far broker cannot reach this one", false},
    {"--on-demand", NULL, "Take messages only while a subscription here wants them", false},
    {"--callback-url", "URL", "Where the far broker reaches this one, without /wsn", false},
    {"--pull-point-url", "URL", "Where a pull link calls CreatePullPoint, if not at the far broker's URL",
     false},
    {"--far-soap", "VERSION", "Speak SOAP 1.1 (the default) or 1.2 to the far broker", false},
    {"--far-user", "NAME", "Log in at the far broker", false},
    {"--far-password-file", "FILE", "Read that login's password from this file; the broker stores it", false},
    {"--far-sign", NULL, "Sign the calls to it with the broker's wss.certificate", false},
    {"--far-ca", "FILE", "Trust these authorities for it; a file on the broker's machine", false},
    {"--far-cert", "FILE", "Show it this client certificate; a file on the broker's machine", false},
    {"--far-key", "FILE", "That certificate's key, if it is in another file", false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "link add",
        .synopsis = "NAME URL [TOPIC...]",
        .fewest = 2,
        .most = COMMAND_ANY_NUMBER,
        .summary = "Subscribe to another broker, and publish its messages here",
        .details = "The link is stored, and outlasts restarts. Without TOPIC it takes all.\n"
                   "The policy flags are for its subscription at a far wsnd.\n",
        .examples = "wsnctl link add east http://127.0.0.1:8421/wsn 'm:Quotes//.'\n"
                    "wsnctl link add east https://east.example/wsn --mode pull --far-user west "
                    "--far-password-file east.secret\n",
        .flags = {link_flags, policy_flags},
        .run = run_link_add,
    },
    {
        .name = "link list",
        .synopsis = "",
        .summary = "List the links, with their state, counts and last error",
        .examples = "wsnctl link list\n",
        .run = run_link_list,
    },
    {
        .name = "link remove",
        .synopsis = "NAME",
        .fewest = 1,
        .most = 1,
        .summary = "Remove a link that link add made",
        .examples = "wsnctl link remove east\n",
        .run = run_link_remove,
    },
    {
        .name = "cluster",
        .synopsis = "",
        .summary = "List the nodes that share the store, with their slots and lag",
        .examples = "wsnctl cluster\n",
        .run = run_cluster,
    },
    {0},
};

const struct command_group network_commands = {"Links and nodes (needs the admin role)", commands};
