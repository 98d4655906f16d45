/* Settings as environment variables: WSND_SECTION_KEY, and WSND_KIND_NAME_KEY for a named section.
 *
 * Both a name and a key may hold "_", so the key is the longest one of its kind with which the variable ends.
 * A variable whose first word is no section is not ours: wsnctl has some, and Kubernetes makes more. */
#include "base/config/config_private.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/setting.h"
#include "base/text.h"
#include "base/textfile.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LEAD "WSND_"
#define DEFAULT_NAME "main"
#define FILE_ENDING "_file"

struct variable {
    char *name; /* whole */
    char *kind; /* its first word, in lower case */
    const char *rest;
    char *value;
};

static char *lower_case(const char *text, size_t size)
{
    char *copy = memory_copy(text, size);

    for (char *letter = copy; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return copy;
}

/* A name in capitals stands for one in lower case. Any other is meant as it is. */
static char *spelling_of(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (islower((unsigned char)text[i]))
            return memory_copy(text, size);
    return lower_case(text, size);
}

static bool stands_for(const char *text, size_t size, const char *name)
{
    for (size_t i = 0; i < size; i++, name++)
        if (!*name || (text[i] != *name &&
                       text[i] != (isalnum((unsigned char)*name) ? toupper((unsigned char)*name) : '_')))
            return false;
    return !*name;
}

/* FRONT_DOOR also means a [camera Front-door] of the file. */
static char *section_named(const struct config *config, const char *kind, const char *text, size_t size)
{
    char *name = size ? spelling_of(text, size) : text_duplicate(DEFAULT_NAME);
    const char *alike = NULL;

    for (const struct section *each = NULL; (each = config_next(config, kind, each));) {
        if (text_equal(section_name(each), name))
            return name;
        if (!alike && stands_for(text, size, section_name(each)))
            alike = section_name(each);
    }
    if (!alike)
        return name;
    free(name);
    return text_duplicate(alike);
}

static bool ends_in_word(const char *text, const char *word, size_t size)
{
    size_t whole = strlen(text);

    return size <= whole && strncasecmp(text + whole - size, word, size) == 0 &&
           (size == whole || text[whole - size - 1] == '_');
}

/* PASSWORD and TOKEN are found as password_file and token_file, with a `size` that leaves that ending out. */
static const struct setting *find_key(const struct variable *variable, size_t *size)
{
    const struct setting *found = NULL;

    *size = 0;
    for (const struct setting *row = NULL; (row = setting_next(variable->kind, row));) {
        size_t length = strlen(row->key);

        if (text_ends(row->key, FILE_ENDING) && !ends_in_word(variable->rest, row->key, length))
            length -= strlen(FILE_ENDING);
        if (length > *size && ends_in_word(variable->rest, row->key, length)) {
            found = row;
            *size = length;
        }
    }
    return found;
}

static bool assign(struct config *config, const struct variable *variable, const char *name, const char *key,
                   const char *text, struct error *error)
{
    return config_assign(config, variable->kind, name, key, text, (struct place){variable->name, 0}, error);
}

static bool assign_named(struct config *config, const struct variable *variable, struct error *error)
{
    size_t key_size;
    const struct setting *row = find_key(variable, &key_size);

    if (!row) {
        const char *last = strrchr(variable->rest, '_');
        char *key = lower_case(last ? last + 1 : variable->rest, strlen(last ? last + 1 : variable->rest));

        setting_find(variable->kind, key, error);
        free(key);
        return false;
    }
    size_t before = strlen(variable->rest) - key_size;
    if (!before && (text_equal(variable->kind, "user") || text_equal(variable->kind, "role")))
        return error_set(error, ERROR_INVALID, "a %s needs a name, as in %.*sADMIN_%s", variable->kind,
                         (int)(variable->rest - variable->name), variable->name, variable->rest);

    char *name = section_named(config, variable->kind, variable->rest, before ? before - 1 : 0);
    char *secret = key_size < strlen(row->key) ? text_format(TEXTFILE_VARIABLE "%s", variable->name) : NULL;
    bool assigned = assign(config, variable, name, row->key, secret ? secret : variable->value, error);

    free(secret);
    free(name);
    return assigned;
}

static void warn_if_meant_for_us(const struct variable *variable)
{
    const char *whole = variable->name + strlen(LEAD);

    for (const struct setting *row = setting_table; row < setting_table + setting_count; row++) {
        bool lacks_section = !row->named && strcasecmp(whole, row->key) == 0 && !text_equal(whole, "URL");

        if (lacks_section || (*variable->rest && text_distance(variable->kind, row->section) == 1)) {
            log_warning(
                "%s is no setting, and is ignored; is it meant for [%s]? Then its name starts with " LEAD
                " and that section's, in capitals",
                variable->name, row->section);
            return;
        }
    }
}

static bool apply(struct config *config, const struct variable *variable, struct error *error)
{
    const struct setting *first = setting_next(variable->kind, NULL);

    if (!*variable->rest || (!first && !text_equal(variable->kind, "namespaces"))) {
        warn_if_meant_for_us(variable);
        return true;
    }
    if (first && first->named)
        return assign_named(config, variable, error);

    char *key = spelling_of(variable->rest, strlen(variable->rest));
    bool assigned = assign(config, variable, NULL, key, variable->value, error);

    free(key);
    return assigned;
}

/* An env file hands on what a shell would have removed: a line's CR, stray spaces, and quotes. */
static char *value_of(const char *text)
{
    char *value = text_trimmed(text, strlen(text));
    size_t size = strlen(value);

    if ((*value == '"' || *value == '\'') && strchr(value + 1, *value) == value + size - 1) {
        memmove(value, value + 1, size - 2);
        value[size - 2] = '\0';
    }
    return value;
}

static bool read_variable(struct config *config, const char *entry, struct error *error)
{
    size_t size = strcspn(entry, "=");

    if (!entry[size])
        return true;

    struct variable variable = {.name = memory_copy(entry, size), .value = value_of(entry + size + 1)};
    const char *words = variable.name + strlen(LEAD);
    size_t kind_size = strcspn(words, "_");

    variable.kind = lower_case(words, kind_size);
    variable.rest = words + kind_size + (words[kind_size] != '\0');
    bool applied =
        !*variable.value || apply(config, &variable, error) || error_prefix(error, "%s: ", variable.name);

    free(variable.value);
    free(variable.kind);
    free(variable.name);
    return applied;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* In the order of their names, since that of the environment is anybody's guess, and handlers have one. */
bool config_read_environment(struct config *config, char *const *variables, struct error *error)
{
    const char **ours = NULL;
    size_t count = 0;
    bool sound = true;

    for (; *variables; variables++) {
        if (text_starts(*variables, LEAD)) {
            ours = memory_resize(ours, count + 1, sizeof *ours);
            ours[count++] = *variables;
        }
    }
    if (count)
        qsort(ours, count, sizeof *ours, by_text);
    for (size_t i = 0; sound && i < count; i++)
        sound = read_variable(config, ours[i], error);
    free(ours);
    return sound;
}
