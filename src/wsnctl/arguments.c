#include "wsnctl/arguments.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SLIPS = 3 /* further than this from any name, a suggestion would only confuse */
};

static const struct flag *nearer_flag(const struct flag *best, const struct flag *list, const char *name)
{
    for (; list && list->name; list++)
        if (!best || text_distance(name, list->name) < text_distance(name, best->name))
            best = list;
    return best;
}

static const struct flag *find_flag(const struct command *command, const char *word, struct error *error)
{
    char *name = text_equal(word, "-h") ? text_duplicate("--help") : memory_copy(word, strcspn(word, "="));
    const struct flag *flag = nearer_flag(NULL, common_flags, name);
    for (size_t i = 0; command && i < COMMAND_MAX_FLAG_LISTS; i++)
        flag = nearer_flag(flag, command->flags[i], name);

    if (!text_equal(name, flag->name)) {
        if (text_equal(name, "--password"))
            error_set(error, ERROR_INVALID,
                      "others can read a command line; use --password-file or WSND_PASSWORD instead");
        else if (text_distance(name, flag->name) < MOST_SLIPS)
            error_set(error, ERROR_INVALID, "unknown flag \"%.60s\"; did you mean \"%s\"?", name, flag->name);
        else if (command)
            error_set(error, ERROR_INVALID, "unknown flag \"%.60s\"; see wsnctl %s --help", name,
                      command->name);
        else
            error_set(error, ERROR_INVALID, "unknown flag \"%.60s\"; a command's own flags go after its name",
                      name);
        flag = NULL;
    }
    free(name);
    return flag;
}

/* `*cursor` is at the flag, and moves to the last word that it takes. */
static bool read_flag(struct arguments *arguments, char ***cursor, struct error *error)
{
    const char *word = **cursor;
    const struct flag *flag = find_flag(arguments->command, word, error);
    if (!flag)
        return false;
    if (!flag->repeats && flag->argument && arguments_have(arguments, flag->name))
        return error_set(error, ERROR_INVALID, "%s is given twice", flag->name);

    const char *equals = strchr(word, '=');
    const char *value = equals ? equals + 1 : "";
    if (equals && !flag->argument)
        return error_set(error, ERROR_INVALID, "%s takes no value", flag->name);
    if (flag->argument && !equals) {
        value = *++*cursor;
        if (!value || text_starts(value, "--"))
            return error_set(error, ERROR_INVALID, "%s needs %s after it", flag->name, flag->argument);
    }
    arguments->flags[arguments->flag_count++] = (struct given_flag){flag, value};
    return true;
}

static bool refuse_family(const char *family, struct error *error)
{
    struct buffer members = {0};
    for (const struct command *each = NULL; (each = command_next(each));)
        if (command_is_under(each, family))
            buffer_printf(&members, "%s%s", members.size ? ", " : "", strchr(each->name, ' ') + 1);
    error_set(error, ERROR_INVALID, "\"%s\" needs one of these after it: %s", family, buffer_text(&members));
    buffer_fini(&members);
    return false;
}

static bool refuse_command(const char *word, struct error *error)
{
    error_set(error, ERROR_INVALID, "unknown command \"%.60s\"; see wsnctl --help", word);
    size_t least = MOST_SLIPS;
    for (const struct command *each = NULL; (each = command_next(each));) {
        char *first = memory_copy(each->name, strcspn(each->name, " "));
        if (text_distance(word, first) < least) {
            least = text_distance(word, first);
            error_set(error, ERROR_INVALID, "unknown command \"%.60s\"; did you mean \"%s\"?", word, first);
        }
        free(first);
    }
    return false;
}

static bool read_name(struct arguments *arguments, const char *word, struct error *error)
{
    const char *family = arguments->family;
    for (const struct command *each = NULL; (each = command_next(each));) {
        if (family ? command_is_under(each, family) && text_equal(each->name + strlen(family) + 1, word)
                   : text_equal(each->name, word)) {
            arguments->command = each;
            arguments->family = NULL;
            return true;
        }
        if (!family && command_is_under(each, word)) {
            arguments->family = word;
            return true;
        }
    }
    if (family)
        return refuse_family(family, error);
    if (!text_equal(word, "help"))
        return refuse_command(word, error);
    arguments->flags[arguments->flag_count++] = (struct given_flag){find_flag(NULL, "--help", error), ""};
    return true;
}

static bool check_complete(const struct arguments *arguments, struct error *error)
{
    const struct command *command = arguments->command;
    if (arguments_have(arguments, "--help") || arguments_have(arguments, "--version"))
        return true;
    if (arguments->family)
        return refuse_family(arguments->family, error);
    if (!command)
        return error_set(error, ERROR_INVALID, "a command is needed; see wsnctl --help");
    if (arguments->word_count > command->most)
        return error_set(error, ERROR_INVALID, "unexpected \"%.60s\"; usage: wsnctl %s %s",
                         arguments->words[command->most], command->name, command->synopsis);
    return arguments->word_count >= command->fewest ||
           error_set(error, ERROR_INVALID, "usage: wsnctl %s %s", command->name, command->synopsis);
}

/* "-" and "-5" are words. */
static bool is_flag(const char *word)
{
    return word[0] == '-' && (word[1] == '-' || isalpha((unsigned char)word[1]));
}

bool arguments_parse(struct arguments *arguments, int count, char **values, struct error *error)
{
    *arguments = (struct arguments){.words = memory_array((size_t)count + 1, sizeof *arguments->words),
                                    .flags = memory_array((size_t)count + 1, sizeof *arguments->flags)};
    bool flags_ended = false;
    for (char **cursor = values + 1; cursor < values + count; cursor++) {
        bool understood = true;
        if (!flags_ended && text_equal(*cursor, "--"))
            flags_ended = true;
        else if (!flags_ended && is_flag(*cursor))
            understood = read_flag(arguments, &cursor, error);
        else if (!arguments->command)
            understood = read_name(arguments, *cursor, error);
        else
            arguments->words[arguments->word_count++] = *cursor;
        if (!understood)
            return false;
    }
    return check_complete(arguments, error);
}

void arguments_fini(struct arguments *arguments)
{
    free(arguments->words);
    free(arguments->flags);
}

const char *arguments_next(const struct arguments *arguments, const char *name, size_t *cursor)
{
    while (*cursor < arguments->flag_count) {
        const struct given_flag *given = &arguments->flags[(*cursor)++];
        if (text_equal(given->flag->name, name))
            return given->value;
    }
    return NULL;
}

const char *arguments_value(const struct arguments *arguments, const char *name)
{
    return arguments_next(arguments, name, &(size_t){0});
}

bool arguments_count(const struct arguments *arguments, const char *name, int64_t *count, struct error *error)
{
    const char *text = arguments_value(arguments, name);
    if (text && !quantity_number(text, count, error))
        return error_prefix(error, "%s: ", name);
    return !text || *count > 0 || error_set(error, ERROR_INVALID, "%s must be 1 or more", name);
}

bool arguments_duration(const struct arguments *arguments, const char *name, int64_t *milliseconds,
                        struct error *error)
{
    const char *text = arguments_value(arguments, name);
    return !text || quantity_duration(text, milliseconds, error) || error_prefix(error, "%s: ", name);
}
