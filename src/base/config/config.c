#include "base/config/config_private.h"

#include "base/memory.h"
#include "base/setting.h"
#include "base/text.h"
#include "base/textfile.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MOST_ITEMS = 10000 /* of sections, and of namespaces: both are searched one by one */
};

struct entry {
    const struct setting *setting;
    struct setting_value value;
    char *origin; /* "FILE:LINE" or a flag; NULL while the value is the default */
    int line;
};

struct section {
    const char *kind; /* NULL for the plain settings */
    char *name;
    char *origin;
    struct entry *entries;
    size_t entry_count;
};

static char *place_text(struct place place)
{
    return place.line ? text_format("%s:%d", place.source, place.line) : text_duplicate(place.source);
}

static void add_entry(struct section *section, const struct setting *setting)
{
    section->entries = memory_resize(section->entries, section->entry_count + 1, sizeof *section->entries);
    section->entries[section->entry_count++] = (struct entry){setting, setting_default(setting), NULL, 0};
}

struct section *section_new(const char *kind, const char *name)
{
    struct section *section = memory_new(sizeof *section);
    const struct setting *first = setting_next(kind, NULL);

    assert(first && first->named);
    section->kind = first->section;
    section->name = text_duplicate(name);
    for (const struct setting *row = first; row; row = setting_next(kind, row))
        add_entry(section, row);
    return section;
}

void section_free(struct section *section)
{
    if (!section)
        return;
    for (size_t i = 0; i < section->entry_count; i++) {
        free(section->entries[i].value.text);
        free(section->entries[i].origin);
    }
    free(section->entries);
    free(section->name);
    free(section->origin);
    free(section);
}

static struct entry *entry_of(const struct section *section, const struct setting *setting)
{
    struct entry *entry = section->entries;

    assert(setting);
    while (entry->setting != setting)
        entry++;
    return entry;
}

static const struct entry *entry_named(const struct section *section, const char *key)
{
    return entry_of(section, setting_find(section->kind, key, NULL));
}

/* A relative path in a file starts at that file's folder. */
static void anchor_path(char **path, const char *file)
{
    const char *slash = strrchr(file, '/');

    if (!*path || **path == '/' || text_starts(*path, TEXTFILE_VARIABLE) || !slash)
        return;
    char *anchored = text_format("%.*s/%s", (int)(slash - file), file, *path);
    free(*path);
    *path = anchored;
}

static bool entry_assign(struct entry *entry, const char *text, struct place place, struct error *error)
{
    const struct setting *setting = entry->setting;
    bool repeated = entry->line && place.line;
    struct setting_value value;

    if (repeated && setting->type != SETTING_LIST)
        return error_set(error, ERROR_INVALID, "\"%s\" is already set on line %d; remove one of the two",
                         setting->key, entry->line);
    if (!setting_parse(setting, text, &value, error))
        return error_prefix(error, "%s.%s: ", setting->section, setting->key);
    if (setting->type == SETTING_PATH && place.line)
        anchor_path(&value.text, place.source);
    if (repeated && entry->value.text) {
        free(value.text);
        value.text = text_format("%s%s%s", entry->value.text, *text ? setting->range : "", text);
    }
    free(entry->value.text);
    free(entry->origin);
    entry->value.text = value.text;
    entry->value.number = value.number;
    entry->origin = place_text(place);
    entry->line = place.line;
    return true;
}

bool section_set(struct section *section, const char *key, const char *value, struct error *error)
{
    const struct setting *setting = setting_find(section->kind, key, error);

    return setting && entry_assign(entry_of(section, setting), value, (struct place){"", 0}, error);
}

const char *section_name(const struct section *section)
{
    return section->name;
}

const char *section_text(const struct section *section, const char *key)
{
    return entry_named(section, key)->value.text;
}

bool section_flag(const struct section *section, const char *key)
{
    return entry_named(section, key)->value.number != 0;
}

int64_t section_number(const struct section *section, const char *key)
{
    return entry_named(section, key)->value.number;
}

bool section_is_given(const struct section *section, const char *key)
{
    return entry_named(section, key)->origin != NULL;
}

static bool blame_origin(const char *origin, struct error *error)
{
    return origin && *origin && error_prefix(error, "%s: ", origin);
}

bool section_blame(const struct section *section, const char *key, struct error *error)
{
    const char *origin = key ? entry_named(section, key)->origin : NULL;

    error_prefix(error, "%s%s[%s %s]: ", key ? key : "", key ? " in " : "", section->kind, section->name);
    return blame_origin(origin ? origin : section->origin, error);
}

struct config *config_new(void)
{
    struct config *config = memory_new(sizeof *config);

    config->settings = settings_new();
    config->plain = memory_new(sizeof *config->plain);
    for (const struct setting *row = setting_table; !row->named; row++)
        add_entry(config->plain, row);
    return config;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->namespace_count; i++) {
        free(config->namespaces[i].prefix);
        free(config->namespaces[i].uri);
    }
    for (size_t i = 0; i < config->section_count; i++)
        section_free(config->sections[i]);
    free(config->namespaces);
    free(config->sections);
    section_free(config->plain);
    settings_free(config->settings);
    free(config);
}

const struct section *config_next(const struct config *config, const char *kind,
                                  const struct section *previous)
{
    for (size_t i = 0; i < config->section_count; i++) {
        const struct section *section = config->sections[i];

        if (!previous && text_equal(section->kind, kind))
            return section;
        if (section == previous)
            previous = NULL;
    }
    return NULL;
}

bool config_blame(const struct config *config, const char *setting, struct error *error)
{
    size_t size = strcspn(setting, ".");
    char *kind = memory_copy(setting, size);
    const struct entry *entry = entry_of(config->plain, setting_find(kind, setting + size + 1, NULL));

    free(kind);
    error_prefix(error, "%s: ", setting);
    return blame_origin(entry->origin, error);
}

static bool is_prefix(const char *text)
{
    if (!*text || isdigit((unsigned char)*text) || strchr("-.", *text))
        return false;
    for (; *text; text++)
        if (isascii((unsigned char)*text) && !isalnum((unsigned char)*text) && !strchr("_-.", *text))
            return false;
    return true;
}

static bool bind_prefix(struct config *config, const char *prefix, const char *uri, struct place place,
                        struct error *error)
{
    size_t i = 0;

    if (!is_prefix(prefix))
        return error_set(error, ERROR_INVALID, "\"%.60s\" cannot be a namespace prefix; use a name such as m",
                         prefix);
    if (!*uri || strpbrk(uri, " \t"))
        return error_set(error, ERROR_INVALID, "prefix \"%.60s\" needs one namespace URI, without spaces",
                         prefix);
    while (i < config->namespace_count && !text_equal(config->namespaces[i].prefix, prefix))
        i++;
    if (i == MOST_ITEMS)
        return error_set(error, ERROR_TOO_LARGE, "more than %d prefixes", MOST_ITEMS);
    if (i == config->namespace_count) {
        config->namespaces =
            memory_resize(config->namespaces, ++config->namespace_count, sizeof *config->namespaces);
        config->namespaces[i] = (struct config_namespace){text_duplicate(prefix), NULL};
    } else if (place.line) {
        return error_set(error, ERROR_INVALID, "prefix \"%.60s\" is declared twice", prefix);
    }
    free(config->namespaces[i].uri);
    config->namespaces[i].uri = text_duplicate(uri);
    return true;
}

static bool is_namespaces(const char *kind, const char *name)
{
    return !name && strcasecmp(kind, "namespaces") == 0;
}

/* Finds or adds the section that a heading stands for. */
static struct section *open_section(struct config *config, const char *kind, const char *name,
                                    struct place place, struct error *error)
{
    const struct setting *first = setting_find_section(kind, error);

    if (!first)
        return NULL;
    if (first->named != (name && *name)) {
        error_set(error, ERROR_INVALID,
                  first->named ? "a %s needs a name, as in [%s main]" : "%s takes no name; write [%s]",
                  first->section, first->section);
        return NULL;
    }
    if (!first->named)
        return config->plain;
    for (size_t i = 0; i < config->section_count; i++)
        if (text_equal(config->sections[i]->kind, first->section) &&
            text_equal(config->sections[i]->name, name))
            return config->sections[i];
    if (config->section_count == MOST_ITEMS) {
        error_set(error, ERROR_TOO_LARGE, "more than %d sections", MOST_ITEMS);
        return NULL;
    }
    struct section *section = section_new(kind, name);
    section->origin = place_text(place);
    config->sections = memory_resize(config->sections, config->section_count + 1, sizeof(struct section *));
    config->sections[config->section_count++] = section;
    return section;
}

bool config_open(struct config *config, const char *kind, const char *name, struct place place,
                 struct error *error)
{
    return is_namespaces(kind, name) || open_section(config, kind, name, place, error);
}

bool config_assign(struct config *config, const char *kind, const char *name, const char *key,
                   const char *text, struct place place, struct error *error)
{
    if (is_namespaces(kind, name))
        return bind_prefix(config, key, text, place, error);

    struct section *section = open_section(config, kind, name, place, error);
    const struct setting *setting = section ? setting_find(kind, key, error) : NULL;
    if (!setting)
        return false;
    struct entry *entry = entry_of(section, setting);
    if (!entry_assign(entry, text, place, error))
        return false;
    if (!setting->named)
        setting_store_take(setting, config->settings,
                           (struct setting_value){text_duplicate(entry->value.text), entry->value.number});
    return true;
}

/* The value may be a secret, so no error repeats the assignment. */
bool config_set(struct config *config, const char *assignment, const char *origin, struct error *error)
{
    size_t size = strcspn(assignment, "=");

    if (!assignment[size] || !memchr(assignment, '.', size))
        return error_set(error, ERROR_INVALID, "%s: expected section.key=value, such as log.level=debug",
                         origin);

    char *kind = text_trimmed(assignment, size);
    char *value = text_trimmed(assignment + size + 1, strlen(assignment + size + 1));
    char *key = kind + strcspn(kind, ".");
    char *name = NULL;

    *key++ = '\0';
    char *last_dot = strrchr(key, '.');
    if (last_dot && !is_namespaces(kind, NULL)) {
        *last_dot = '\0';
        name = key;
        key = last_dot + 1;
    }
    bool assigned = config_assign(config, kind, name, key, value, (struct place){origin, 0}, error);
    free(kind);
    free(value);
    return assigned || blame_origin(origin, error);
}
