/* The command line, and the configuration that it makes together with the config file. */
#pragma once

#include "base/config.h"

enum command {
    COMMAND_RUN,
    COMMAND_CHECK_CONFIG,
    COMMAND_CHECK_HEALTH,
    COMMAND_CHECK_STORE,
    COMMAND_MOVE_STORE,
    COMMAND_HELP,
    COMMAND_VERSION
};

struct options {
    enum command command;
    const char *config_path;
    char *salvage;
    struct assignment {
        const char *flag;
        char *text; /* "section.key=value" */
    } * assignments;
    size_t assignment_count;
};

/* Once only. Call options_fini() whatever the result. Wipes secrets from `arguments`, which other users can
 * read. */
bool options_parse(struct options *options, int count, char **arguments, struct error *error);
void options_fini(struct options *options);

/* Reads the config file, afresh at each call, and applies the flags. */
struct config *options_configure(const struct options *options, struct error *error);

void options_print_help(void);
