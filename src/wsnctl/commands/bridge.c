/* bridge add, list and remove. */
#include "auth/secret.h"
#include "base/text.h"
#include "wsnctl/api.h"
#include "wsnctl/input.h"
#include "wsnctl/table.h"

#include <stdlib.h>
#include <string.h>

#define USER_FLAG "--far-user"
#define PASSWORD_FLAG "--far-password-file"

static const struct flag add_flags[] = {
    {USER_FLAG, "NAME", "Log in at the far broker", false},
    {PASSWORD_FLAG, "FILE", "Read that login's password from this file; the broker stores it", false},
    {0},
};

static bool set_text(json_t *bridge, const char *member, const char *text, struct error *error)
{
    return !text || json_object_set_new(bridge, member, json_string(text)) == 0 ||
           error_set(error, ERROR_INVALID, "the bridge's %s is not UTF-8", member);
}

static bool set_protocol(json_t *bridge, const char *url, struct error *error)
{
    if (!text_starts(url, "mqtt") && !text_starts(url, "amqp"))
        return error_set(error, ERROR_INVALID,
                         "the URL must start with mqtt://, mqtts://, amqp:// or amqps://");
    return json_object_set_new(bridge, "protocol", json_stringn(url, strlen("mqtt"))) == 0;
}

static bool set_key(json_t *bridge, const char *word, struct error *error)
{
    size_t size = strspn(word, "abcdefghijklmnopqrstuvwxyz_");

    if (!size || word[size] != '=')
        return error_set(error, ERROR_INVALID, "expected KEY=VALUE after the URL, such as send=m:Quotes//.");
    char *key = text_trimmed(word, size);
    bool sound =
        (!json_object_get(bridge, key) || error_set(error, ERROR_INVALID, "%s is given twice", key)) &&
        set_text(bridge, key, word + size + 1, error);
    free(key);
    return sound;
}

static bool run_add(struct session *session, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    const char *file = arguments_value(arguments, PASSWORD_FLAG);
    char *password = file ? input_password_file(file, error) : NULL;
    json_t *bridge = json_pack("{so}", "namespaces", namespaces_to_json(session->namespaces));
    bool done = (!file || password) && set_text(bridge, "name", arguments->words[0], error) &&
                set_text(bridge, "url", arguments->words[1], error) &&
                set_protocol(bridge, arguments->words[1], error) &&
                set_text(bridge, "user", arguments_value(arguments, USER_FLAG), error) &&
                set_text(bridge, "password", password, error);

    for (const char *const *word = arguments->words + 2; done && *word; word++)
        done = set_key(bridge, *word, error);
    done = done && api_change(session, "POST", "/bridges", bridge, error);
    json_decref(bridge);
    secret_free(password);
    return done;
}

static bool run_list(struct session *session, struct error *error)
{
    static const struct column columns[] = {
        {"NAME", "name"},
        {"PROTOCOL", "protocol"},
        {"STATE", "state"},
        {"SENT", "sent"},
        {"UNSENT", "unsent"},
        {"RECEIVED", "received"},
        {"REFUSED", "refused"},
        {"URL", "url"},
        {"ERROR AT", "last_error_time"},
        {"LAST ERROR", "last_error"},
        {0},
    };
    return table_fetch(session, "/bridges", "bridges", columns, "no bridges", error);
}

static bool run_remove(struct session *session, struct error *error)
{
    struct buffer path = {0};

    buffer_append_text(&path, "/bridges/");
    url_encode(&path, session->arguments->words[0], "");
    bool done = api_change(session, "DELETE", path.data, NULL, error);
    buffer_fini(&path);
    return done;
}

static const struct command commands[] = {
    {
        .name = "bridge add",
        .synopsis = "NAME URL KEY=VALUE...",
        .fewest = 2,
        .most = COMMAND_ANY_NUMBER,
        .summary = "Connect to an MQTT or JMS broker",
        .details = "The bridge is stored, and outlasts restarts. The keys are those of an [mqtt] or [amqp] "
                   "section,\n"
                   "whichever the URL's scheme names.\n",
        .examples =
            "wsnctl bridge add home mqtt://127.0.0.1:1883 'send=m:Quotes//.' 'receive=sensors/#'\n"
            "wsnctl bridge add office amqp://127.0.0.1:5672 address=topic://quotes 'send=m:Quotes//.'\n",
        .flags = {add_flags},
        .run = run_add,
    },
    {
        .name = "bridge list",
        .synopsis = "",
        .summary = "List the bridges to MQTT and JMS brokers, with their state and counts",
        .examples = "wsnctl bridge list\n",
        .run = run_list,
    },
    {
        .name = "bridge remove",
        .synopsis = "NAME",
        .fewest = 1,
        .most = 1,
        .summary = "Remove a bridge that bridge add made, and drop what it has yet to send",
        .examples = "wsnctl bridge remove home\n",
        .run = run_remove,
    },
    {0},
};

const struct command_group bridge_commands = {"Bridges (needs the admin role)", commands};
