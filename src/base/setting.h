/* The rows of settings.def and sections.def as data, and the parsing of one value against its row. */
#pragma once

#include "base/error.h"
#include "base/settings.h"

enum setting_type {
    SETTING_TEXT,
    SETTING_PATH,
    SETTING_LIST,
    SETTING_FLAG,
    SETTING_NUMBER,
    SETTING_SIZE,
    SETTING_LARGE_SIZE,
    SETTING_DURATION,
    SETTING_CHOICE
};

struct setting {
    const char *section;
    const char *key;
    enum setting_type type;
    bool named;   /* a key of [section NAME], which has no field in struct settings */
    bool reloads; /* SIGHUP applies a change; a `named` key is its module's affair */
    const char *fallback;
    const char *range;
    const char *help;
    size_t offset;
};

extern const struct setting setting_table[];
extern const size_t setting_count;

struct setting_value {
    char *text; /* owned; NULL when empty, and for types that are numbers */
    int64_t number;
};

/* These ignore case, and take "-" for "_". Their errors suggest the nearest name. */
const struct setting *setting_find(const char *section, const char *key, struct error *error);
const struct setting *setting_find_section(const char *section, struct error *error); /* its first row */

/* The first row after `previous` (NULL to start) in `section`, or NULL. */
const struct setting *setting_next(const char *section, const struct setting *previous);

const char *setting_type_name(const struct setting *setting);
bool setting_parse(const struct setting *setting, const char *text, struct setting_value *value,
                   struct error *error);
struct setting_value setting_default(const struct setting *setting);

/* These are for settings that are not `named`. */
void setting_store_take(const struct setting *setting, struct settings *settings, struct setting_value value);
struct setting_value setting_fetch(const struct setting *setting,
                                   const struct settings *settings); /* borrowed */

/* Whether a named section has a value for `key` from anywhere, even an empty one. */
struct section;
bool section_is_given(const struct section *section, const char *key);
