/* The command line, checked against the table of commands. Flags may stand anywhere, as "--flag VALUE" or
 * "--flag=VALUE"; after "--" all is words. */
#pragma once

#include "wsnctl/command.h"

struct given_flag {
    const struct flag *flag;
    const char *value; /* "" for one that takes none */
};

struct arguments {
    const struct command *command; /* NULL only with --help or --version */
    const char *family; /* with no command: the first word of several, such as "property", or NULL */
    const char **words; /* after the command's name; a NULL follows them */
    size_t word_count;
    struct given_flag *flags;
    size_t flag_count;
};

/* Borrows `values`. Call arguments_fini() even after a failure. */
bool arguments_parse(struct arguments *arguments, int count, char **values, struct error *error);
void arguments_fini(struct arguments *arguments);

/* NULL if the flag was not given. */
const char *arguments_value(const struct arguments *arguments, const char *name);

static inline bool arguments_have(const struct arguments *arguments, const char *name)
{
    return arguments_value(arguments, name) != NULL;
}

/* Each value of a flag that repeats, and then NULL. Start `*cursor` at 0. */
const char *arguments_next(const struct arguments *arguments, const char *name, size_t *cursor);

/* A whole number above 0; a duration such as "30s". Each leaves its result alone if the flag was not given.
 */
bool arguments_count(const struct arguments *arguments, const char *name, int64_t *count,
                     struct error *error);
bool arguments_duration(const struct arguments *arguments, const char *name, int64_t *milliseconds,
                        struct error *error);
