/* wsnctl's commands are one table, from which parsing, --help and the suggestions for typing slips come.
 * To add some: define a `struct command_group` in a file of its own, and list it in groups.c. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct session;

/* A list of flags ends with a zeroed one. */
struct flag {
    const char *name;     /* "--count" */
    const char *argument; /* "N"; NULL if it takes none */
    const char *help;
    bool repeats;
};

enum {
    COMMAND_MAX_FLAG_LISTS = 4
};

#define COMMAND_ANY_NUMBER SIZE_MAX

struct command {
    const char *name;     /* one word, or two: "property set" */
    const char *synopsis; /* of the words after the name: "NAME [VALUE]" */
    size_t fewest;        /* of those words */
    size_t most;
    const char *summary;                              /* one line, with no full stop */
    const char *details;                              /* lines that each end in "\n"; may be NULL */
    const char *examples;                             /* likewise, each starting "wsnctl"; required */
    const struct flag *flags[COMMAND_MAX_FLAG_LISTS]; /* beyond the common ones */
    bool offline; /* it talks to no broker, so its session has no address, login or network */

    /* The error's code chooses the exit status. */
    bool (*run)(struct session *session, struct error *error);
};

/* Its commands end with a zeroed one. */
struct command_group {
    const char *title;
    const struct command *commands;
};

extern const struct command_group *const command_groups[]; /* ends with NULL */
extern const struct flag common_flags[];

/* The command after `previous`, or the first for NULL; NULL at the end. */
const struct command *command_next(const struct command *previous);

/* Whether the command's name has two words, of which this is the first. */
bool command_is_under(const struct command *command, const char *word);
