/* camera add, list, show and remove. */
#include "auth/secret.h"
#include "base/memory.h"
#include "base/text.h"
#include "wsnctl/api.h"
#include "wsnctl/input.h"
#include "wsnctl/output.h"
#include "wsnctl/table.h"

#include <stdlib.h>
#include <string.h>

#define USER_FLAG "--far-user"
#define PASSWORD_FLAG "--far-password-file"

/* But for the first two, each is the key of a [camera] section with "-" for "_". */
static const struct flag add_flags[] = {
    {USER_FLAG, "NAME", "Log in at the camera", false},
    {PASSWORD_FLAG, "FILE", "Read that login's password from this file; the broker stores it", false},
    {"--listen", "HOST:PORT", "Serve the camera's clients on this port of the broker's machine", false},
    {"--public-url", "URL", "Where clients, and a camera that pushes, reach that port", false},
    {"--tls", NULL, "Make that port HTTPS", false},
    {"--forward", "SERVICES", "Pass these on to the camera: ptz, imaging", false},
    {"--fail-when-down", NULL, "Make clients' pulls fail while the camera is down", false},
    {"--mode", "MODE", "pull (the default), or push", false},
    {"--pin", "SHA256", "Trust the camera's HTTPS certificate that has this fingerprint", false},
    {"--rewrite-addresses", NULL, "Use the host and port of URL for all that the camera hands out", false},
    {"--auto-off", "DURATION", "End a detection that is neither ended nor repeated for this long", false},
    {"--drop-repeats", NULL, "Leave out a property event that changes nothing", false},
    {"--lease", "DURATION", "The lease to ask of the camera", false},
    {"--patience", "DURATION", "How long the camera has to confirm its properties after an outage", false},
    {"--login-pause", "DURATION", "The wait after three refused logins", false},
    {0},
};

static bool set_text(json_t *camera, const char *member, const char *text, struct error *error)
{
    return !text || json_object_set_new(camera, member, json_string(text)) == 0 ||
           error_set(error, ERROR_INVALID, "the camera's %s is not UTF-8", member);
}

static bool set_key(json_t *camera, const struct flag *flag, const char *value, struct error *error)
{
    char *key = text_duplicate(flag->name + strlen("--"));
    for (char *dash = key; (dash = strchr(dash, '-'));)
        *dash = '_';
    bool sound = set_text(camera, key, value && !flag->argument ? "yes" : value, error);
    free(key);
    return sound;
}

static bool run_add(struct session *session, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    const char *file = arguments_value(arguments, PASSWORD_FLAG);
    char *password = file ? input_password_file(file, error) : NULL;
    json_t *camera = json_object();
    bool done = (!file || password) && set_text(camera, "name", arguments->words[0], error) &&
                set_text(camera, "url", arguments->words[1], error) &&
                set_text(camera, "user", arguments_value(arguments, USER_FLAG), error) &&
                set_text(camera, "password", password, error);

    for (const struct flag *flag = add_flags + 2; done && flag->name; flag++)
        done = set_key(camera, flag, arguments_value(arguments, flag->name), error);
    done = done && api_change(session, "POST", "/cameras", camera, error);
    json_decref(camera);
    secret_free(password);
    return done;
}

static bool run_list(struct session *session, struct error *error)
{
    static const struct column columns[] = {
        {"NAME", "name"},
        {"STATE", "state"},
        {"MODE", "mode"},
        {"EVENTS", "events"},
        {"URL", "url"},
        {"SERVED AT", "listen"},
        {"NOTE", "note"},
        {"ERROR AT", "last_error_time"},
        {"LAST ERROR", "last_error"},
        {0},
    };
    return table_fetch(session, "/cameras", "cameras", columns, "no cameras", error);
}

static char *camera_path(const struct session *session)
{
    struct buffer path = {0};

    buffer_append_text(&path, "/cameras/");
    url_encode(&path, session->arguments->words[0], "");
    return buffer_take(&path);
}

static bool run_remove(struct session *session, struct error *error)
{
    char *path = camera_path(session);
    bool done = api_change(session, "DELETE", path, NULL, error);

    free(path);
    return done;
}

/* Turns the items of each event into one text, for a column. */
static void join_items(json_t *events)
{
    static const char *const parts[] = {"source", "key", "data"};

    for (size_t i = 0; i < json_array_size(events); i++) {
        for (size_t part = 0; part < COUNT_OF(parts); part++) {
            json_t *event = json_array_get(events, i);
            struct buffer text = {0};
            const char *name;
            json_t *value;

            json_object_foreach (json_object_get(event, parts[part]), name, value)
                buffer_printf(&text, "%s%s=%s", text.size ? " " : "", name,
                              json_is_string(value) ? json_string_value(value) : "(XML)");
            json_object_set_new(event, parts[part], text.size ? json_string(text.data) : json_null());
            buffer_fini(&text);
        }
    }
}

static void print_events(const char *title, json_t *events, const struct column *columns)
{
    output_line("%s", "");
    output_line("%s:%s", title, json_array_size(events) ? "" : " none");
    join_items(events);
    if (json_array_size(events))
        table_print(events, columns, "");
}

static void print_camera(json_t *camera)
{
    static const struct column facts[] = {
        {"Name", "name"},
        {"State", "state"},
        {"Since", "since"},
        {"Mode", "mode"},
        {"URL", "url"},
        {"Served at", "listen"},
        {"Note", "note"},
        {"Last error", "last_error"},
        {"Fingerprint", "fingerprint"},
        {"Manufacturer", "device.manufacturer"},
        {"Model", "device.model"},
        {"Firmware", "device.firmware"},
        {"Serial number", "device.serial_number"},
        {"Hardware", "device.hardware"},
        {0},
    };
    static const struct column properties[] = {
        {"TOPIC", "topic"}, {"SOURCE", "source"},     {"KEY", "key"},
        {"DATA", "data"},   {"IN DOUBT", "in_doubt"}, {0},
    };
    static const struct column events[] = {
        {"RECEIVED", "received"},
        {"TOPIC", "topic"},
        {"OPERATION", "operation"},
        {"SOURCE", "source"},
        {"KEY", "key"},
        {"DATA", "data"},
        {0},
    };
    const json_t *topics = json_object_get(camera, "topics");

    for (const struct column *fact = facts; fact->title; fact++)
        if (table_text(camera, fact->member))
            output_line("%-14s %s", fact->title, table_text(camera, fact->member));
    output_line("%s", "");
    output_line("Topics:%s", json_array_size(topics) ? "" : " none are known");
    for (size_t i = 0; i < json_array_size(topics); i++)
        output_line("%s", json_string_value(json_array_get(topics, i)));
    print_events("Present state", json_object_get(camera, "properties"), properties);
    print_events("Last events", json_object_get(camera, "last_events"), events);
}

static bool run_show(struct session *session, struct error *error)
{
    char *path = camera_path(session);
    json_t *camera = api_call(session, "GET", path, NULL, error);
    bool found = camera != NULL;

    if (found && session->json)
        output_json(camera);
    else if (found)
        print_camera(camera);
    json_decref(camera);
    free(path);
    return found;
}

static const struct command commands[] = {
    {
        .name = "camera add",
        .synopsis = "NAME URL",
        .fewest = 2,
        .most = 2,
        .summary = "Subscribe to an ONVIF camera, and serve its events",
        .details = "The camera is stored, and outlasts restarts. Its address must pass egress.allow.\n",
        .examples =
            "wsnctl camera add yard http://192.0.2.7 --far-user viewer --far-password-file yard.secret "
            "--listen 127.0.0.1:8431\n",
        .flags = {add_flags},
        .run = run_add,
    },
    {
        .name = "camera list",
        .synopsis = "",
        .summary = "List the cameras, with their state and last error",
        .examples = "wsnctl camera list\n",
        .run = run_list,
    },
    {
        .name = "camera show",
        .synopsis = "NAME",
        .fewest = 1,
        .most = 1,
        .summary = "Show a camera's make, topics, present state and last events",
        .examples = "wsnctl camera show yard\n",
        .run = run_show,
    },
    {
        .name = "camera remove",
        .synopsis = "NAME",
        .fewest = 1,
        .most = 1,
        .summary = "Remove a camera that camera add made, and all that is stored of it",
        .examples = "wsnctl camera remove yard\n",
        .run = run_remove,
    },
    {0},
};

const struct command_group camera_commands = {"Cameras (needs the admin role)", commands};
