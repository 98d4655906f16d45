#include "wsnd/options.h"

#include "base/memory.h"
#include "base/setting.h"
#include "base/text.h"
#include "net/url.h"
#include "store/store.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_FLAG_CODE = 256 /* beyond the letters of short flags */
};

struct flag {
    const char *name;
    const char *argument; /* NULL for a command */
    const char *setting;  /* that it stands for, with its "="; NULL for --config and --salvage */
    enum command command;
    const char *help;
};

static const struct flag flags[] = {
    {"--listen", "HOST:PORT", "server.listen=", COMMAND_RUN, "Where to listen (default 127.0.0.1:8420)"},
    {"--data", "DIR", "store.data=", COMMAND_RUN, "Folder of the SQLite store (default wsnd-data)"},
    {"--store", "URL", "store.url=", COMMAND_RUN, "A postgresql:// store, shared among nodes, instead"},
    {"--topics", "DIR", "topics.folder=", COMMAND_RUN, "Folder of topic documents and event schemas"},
    {"--public-url", "URL", "server.public_url=", COMMAND_RUN, "How clients reach the broker, without /wsn"},
    {"--config", "FILE", NULL, COMMAND_RUN, "An INI file of settings; flags win over it"},
    {"--set", "SECTION.KEY=VALUE", "", COMMAND_RUN, "Any of the settings below"},
    {"--check-config", NULL, NULL, COMMAND_CHECK_CONFIG,
     "Read every file, report the first mistake, and exit"},
    {"--check-health", NULL, NULL, COMMAND_CHECK_HEALTH,
     "Ask the broker that runs with these settings; exit 0 if it is healthy"},
    {"--check-store", NULL, NULL, COMMAND_CHECK_STORE, "Read the whole store, report any damage, and exit"},
    {"--salvage", "DIR|URL", NULL, COMMAND_CHECK_STORE,
     "With --check-store: copy what is whole to a new store"},
    {"--move-store", NULL, NULL, COMMAND_MOVE_STORE,
     "Copy the store in --data into the empty --store, and exit"},
    {"--help", NULL, NULL, COMMAND_HELP, "Print this text"},
    {"--version", NULL, NULL, COMMAND_VERSION, "Print the version"},
};

static bool refuse_word(const char *word, struct error *error)
{
    char *name = memory_copy(word, strcspn(word, "="));
    const struct flag *nearest = flags;

    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (text_distance(name, flag->name) < text_distance(name, nearest->name))
            nearest = flag;
    if (*name == '-')
        error_set(error, ERROR_INVALID, "unknown flag \"%.60s\"; did you mean \"%s\"?", name, nearest->name);
    else
        error_set(error, ERROR_INVALID, "unexpected \"%.60s\"; wsnd takes only flags: see --help", name);
    free(name);
    return false;
}

static void take_value(struct options *options, const struct flag *flag, char *value)
{
    if (flag->setting) {
        options->assignments[options->assignment_count++] =
            (struct assignment){flag->name, text_format("%s%s", flag->setting, value)};
    } else if (flag->command == COMMAND_CHECK_STORE) {
        free(options->salvage);
        options->salvage = text_duplicate(value);
    } else {
        options->config_path = value;
        return;
    }
    if (strcasestr(value, "password") || (strstr(value, "://") && strchr(value, '@')))
        memset(value, '*', strlen(value));
}

/* `found` is what getopt_long() made of `word`. It takes abbreviations, which a later flag could make
 * ambiguous, and would take the next flag for a value that was forgotten; both are refused. */
static bool take_flag(struct options *options, int found, const char *word, struct error *error)
{
    int code = found == ':' ? optopt : found;
    const struct flag *flag = code >= FIRST_FLAG_CODE ? &flags[code - FIRST_FLAG_CODE] : NULL;

    if (found == 'h')
        options->command = COMMAND_HELP;
    else if (!flag || !text_starts(word, flag->name))
        return refuse_word(word, error);
    else if (!flag->argument)
        options->command = flag->command;
    else if (found != ':' && (strchr(word, '=') || !text_starts(optarg, "--")))
        take_value(options, flag, optarg);
    else
        return error_set(error, ERROR_INVALID, "%s needs %s after it", flag->name, flag->argument);
    return true;
}

bool options_parse(struct options *options, int count, char **arguments, struct error *error)
{
    struct option table[COUNT_OF(flags) + 1] = {0};

    *options = (struct options){.assignments = memory_array((size_t)count, sizeof *options->assignments)};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        table[i] = (struct option){.name = flags[i].name + strlen("--"),
                                   .has_arg = flags[i].argument ? required_argument : optional_argument,
                                   .val = FIRST_FLAG_CODE + (int)i};
    while (optind < count) {
        const char *word = arguments[optind];
        int found = getopt_long(count, arguments, "+:h", table, NULL);

        if (!take_flag(options, found, word, error))
            return false;
    }
    if (options->salvage && (options->command != COMMAND_CHECK_STORE || !*options->salvage))
        return error_set(error, ERROR_INVALID, "--salvage goes with --check-store, and names the new store");
    return true;
}

void options_fini(struct options *options)
{
    free(options->salvage);
    for (size_t i = 0; i < options->assignment_count; i++)
        free(options->assignments[i].text);
    free(options->assignments);
}

/* Paths are appended to it, so it loses any final slash. */
static bool settle_public_url(char *text, struct error *error)
{
    struct url *url = url_parse(text, error);

    if (!url)
        return false;
    for (size_t size = strlen(text); text[size - 1] == '/'; size--)
        text[size - 1] = '\0';
    bool is_base = !url->user && !strpbrk(text, "?#") && !text_starts(url->target, "/wsn/") &&
                   !text_equal(url->target, "/wsn");
    url_free(url);
    return is_base || error_set(error, ERROR_INVALID,
                                "give the base alone, such as https://broker.example:8420, without /wsn, "
                                "a query or a login");
}

static bool settle(struct config *config, struct error *error)
{
    struct settings *settings = config->settings;
    char host[HOST_NAME_MAX + 1] = "wsnd";

    if (!settings->server_name) {
        gethostname(host, sizeof host - 1);
        settings->server_name = text_duplicate(host);
    }
    if (!settings->server_listen) {
        error_set(error, ERROR_INVALID, "it is empty; give HOST:PORT");
        return config_blame(config, "server.listen", error);
    }
    if (!settings->store_data && !settings->store_url) {
        error_set(error, ERROR_INVALID, "it is empty; name a folder");
        return config_blame(config, "store.data", error);
    }
    if (settings->store_url && !text_starts(settings->store_url, "postgresql://") &&
        !text_starts(settings->store_url, "postgres://")) {
        error_set(
            error, ERROR_INVALID,
            "the URL is not valid; start it with postgresql://, or name a folder for SQLite with --data");
        return config_blame(config, "store.url", error);
    }
    if (settings->store_url && !store_has_postgres(error))
        return config_blame(config, "store.url", error);
    return !settings->server_public_url || settle_public_url(settings->server_public_url, error) ||
           config_blame(config, "server.public_url", error);
}

struct config *options_configure(const struct options *options, struct error *error)
{
    struct config *config = config_new();
    bool valid = (!options->config_path || config_load(config, options->config_path, error)) &&
                 config_read_environment(config, environ, error);

    for (size_t i = 0; valid && i < options->assignment_count; i++)
        valid = config_set(config, options->assignments[i].text, options->assignments[i].flag, error);
    if (valid && settle(config, error))
        return config;
    config_free(config);
    return NULL;
}

static void print_setting(const struct setting *row)
{
    printf("  %s.%s%s = %s", row->section, row->named ? "NAME." : "", row->key, row->fallback);
    printf("%s(%s)\n", *row->fallback ? " " : "",
           row->type == SETTING_CHOICE ? row->range : setting_type_name(row));
    printf("      %s\n", row->help);
}

void options_print_help(void)
{
    puts("Usage: wsnd [FLAG]...\n"
         "A WS-Notification broker. It runs in the foreground and logs to standard error.\n"
         "SIGHUP reloads the configuration, and the files that it names; SIGTERM stops it.\n\n"
         "Flags:");
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        printf("  %s %-*s %s\n", flag->name, 24 - (int)strlen(flag->name),
               flag->argument ? flag->argument : "", flag->help);
    puts("\nExample:\n"
         "  wsnd --data /var/lib/wsnd --topics topics --set limits.max_body_size=64MiB\n\n"
         "A setting can also be a variable, such as WSND_LOG_LEVEL or WSND_CAMERA_GATE_URL, which wins over "
         "the file.\n\n"
         "Settings, with their defaults:\n"
         "  namespaces.PREFIX = (text)\n"
         "      A namespace URI, for the prefixes in settings and Bayeux channels");
    for (const struct setting *first = setting_table; first < setting_table + setting_count; first++)
        if (setting_next(first->section, NULL) == first)
            for (const struct setting *row = first; row; row = setting_next(first->section, row))
                print_setting(row);
}
