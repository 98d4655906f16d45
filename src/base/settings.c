#include "base/setting.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define APPLIED_RELOAD true
#define APPLIED_RESTART false

const struct setting setting_table[] = {
#define SETTING(section, key, type, fallback, range, applied, help)                                          \
    {#section,                                                                                               \
     #key,                                                                                                   \
     SETTING_##type,                                                                                         \
     false,                                                                                                  \
     APPLIED_##applied,                                                                                      \
     fallback,                                                                                               \
     range,                                                                                                  \
     help,                                                                                                   \
     offsetof(struct settings, section##_##key)},
#include "base/settings.def"
#undef SETTING
#define SECTION_KEY(section, key, type, fallback, range, help)                                               \
    {#section, #key, SETTING_##type, true, false, fallback, range, help, 0},
#include "base/sections.def"
#undef SECTION_KEY
};
const size_t setting_count = COUNT_OF(setting_table);

static bool same_name(const char *declared, const char *typed)
{
    for (; *declared; declared++, typed++)
        if (*declared != (*typed == '-' ? '_' : tolower((unsigned char)*typed)))
            return false;
    return !*typed;
}

const struct setting *setting_next(const char *section, const struct setting *previous)
{
    for (const struct setting *row = previous ? previous + 1 : setting_table;
         row < setting_table + setting_count; row++)
        if (same_name(row->section, section))
            return row;
    return NULL;
}

const struct setting *setting_find_section(const char *section, struct error *error)
{
    const struct setting *first = setting_next(section, NULL);
    const char *nearest = "namespaces";

    if (first)
        return first;
    for (size_t i = 0; i < setting_count; i++)
        if (text_distance(section, setting_table[i].section) < text_distance(section, nearest))
            nearest = setting_table[i].section;
    error_set(error, ERROR_INVALID, "unknown section [%.60s]; did you mean [%s]?", section, nearest);
    return NULL;
}

const struct setting *setting_find(const char *section, const char *key, struct error *error)
{
    const struct setting *nearest = setting_find_section(section, error);

    if (!nearest)
        return NULL;
    for (const struct setting *row = nearest; row; row = setting_next(section, row))
        if (same_name(row->key, key))
            return row;
    for (const struct setting *row = setting_table; row < setting_table + setting_count; row++)
        if (same_name(row->key, key) && !row->named && !nearest->named) {
            error_set(error, ERROR_INVALID, "unknown key \"%s\" in [%s]; did you mean it for [%s]?", key,
                      nearest->section, row->section);
            return NULL;
        }
    for (const struct setting *row = nearest; row; row = setting_next(section, row))
        if (text_distance(key, row->key) < text_distance(key, nearest->key))
            nearest = row;
    error_set(error, ERROR_INVALID, "unknown key \"%.60s\" in [%s]; did you mean \"%s\"?", key,
              nearest->section, nearest->key);
    return NULL;
}

const char *setting_type_name(const struct setting *setting)
{
    static const char *const names[] = {
        [SETTING_TEXT] = "text",       [SETTING_PATH] = "path",         [SETTING_LIST] = "list",
        [SETTING_FLAG] = "flag",       [SETTING_NUMBER] = "number",     [SETTING_SIZE] = "size",
        [SETTING_LARGE_SIZE] = "size", [SETTING_DURATION] = "duration", [SETTING_CHOICE] = "choice",
    };

    return names[setting->type];
}

/* The place of `word` among "a|b|c", or -1. */
static int64_t place_among(const char *words, const char *word)
{
    for (int64_t place = 0;; place++) {
        size_t size = strcspn(words, "|");

        if (size == strlen(word) && strncasecmp(words, word, size) == 0)
            return place;
        if (!words[size])
            return -1;
        words += size + 1;
    }
}

static bool parse_quantity(enum setting_type type, const char *text, int64_t *number, struct error *error)
{
    if (type == SETTING_SIZE || type == SETTING_LARGE_SIZE)
        return quantity_size(text, number, error);
    if (type == SETTING_DURATION)
        return quantity_duration(text, number, error);
    return quantity_number(text, number, error);
}

static bool check_range(const struct setting *setting, const char *text, int64_t number, struct error *error)
{
    const char *dots = strstr(setting->range, "..");
    char lowest[32];
    int64_t bound;

    if (!dots)
        return true;
    text_copy(lowest, (size_t)(dots - setting->range) + 1, setting->range);
    if (parse_quantity(setting->type, lowest, &bound, NULL) && number < bound)
        return error_set(error, ERROR_INVALID, "%s is too small; the least is %s", text, lowest);
    if (parse_quantity(setting->type, dots + 2, &bound, NULL) && number > bound)
        return error_set(error, ERROR_INVALID, "%s is too large; the most is %s", text, dots + 2);
    return true;
}

bool setting_parse(const struct setting *setting, const char *text, struct setting_value *value,
                   struct error *error)
{
    *value = (struct setting_value){0};
    switch (setting->type) {
    case SETTING_TEXT:
    case SETTING_PATH:
    case SETTING_LIST:
        value->text = *text ? text_duplicate(text) : NULL;
        return true;
    case SETTING_FLAG:
        value->number = place_among("yes|true|on|1", text) >= 0;
        return value->number || place_among("no|false|off|0", text) >= 0 ||
               error_set(error, ERROR_INVALID, "\"%.40s\" is neither yes nor no", text);
    case SETTING_CHOICE:
        value->number = place_among(setting->range, text);
        return value->number >= 0 ||
               error_set(error, ERROR_INVALID, "\"%.40s\" is not one of %s", text, setting->range);
    default:
        if (!parse_quantity(setting->type, text, &value->number, error) ||
            !check_range(setting, text, value->number, error))
            return false;
        if (setting->type == SETTING_NUMBER || setting->type == SETTING_SIZE)
            value->number = MIN(value->number, PTRDIFF_MAX);
        return true;
    }
}

struct setting_value setting_default(const struct setting *setting)
{
    struct setting_value value;
    bool valid = setting_parse(setting, setting->fallback, &value, NULL);

    assert(valid);
    return value;
}

void setting_store_take(const struct setting *setting, struct settings *settings, struct setting_value value)
{
    void *field = (char *)settings + setting->offset;

    if (setting->type <= SETTING_LIST) {
        free(*(char **)field);
        *(char **)field = value.text;
    } else if (setting->type == SETTING_FLAG) {
        *(bool *)field = value.number;
    } else if (setting->type == SETTING_CHOICE) {
        *(int *)field = (int)value.number;
    } else {
        *(int64_t *)field = value.number;
    }
}

struct setting_value setting_fetch(const struct setting *setting, const struct settings *settings)
{
    const void *field = (const char *)settings + setting->offset;

    if (setting->type <= SETTING_LIST)
        return (struct setting_value){.text = *(char *const *)field};
    if (setting->type == SETTING_FLAG)
        return (struct setting_value){.number = *(const bool *)field};
    if (setting->type == SETTING_CHOICE)
        return (struct setting_value){.number = *(const int *)field};
    return (struct setting_value){.number = *(const int64_t *)field};
}

struct settings *settings_new(void)
{
    struct settings *settings = memory_new(sizeof *settings);

    for (const struct setting *row = setting_table; !row->named; row++)
        setting_store_take(row, settings, setting_default(row));
    return settings;
}

void settings_free(struct settings *settings)
{
    for (const struct setting *row = setting_table; settings && !row->named; row++)
        setting_store_take(row, settings, (struct setting_value){0});
    free(settings);
}
