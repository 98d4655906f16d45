/* The operator's settings, as settings.def declares them. Read-only once the broker has started. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SETTING_TYPE_TEXT char *
#define SETTING_TYPE_PATH char *
#define SETTING_TYPE_LIST char *
#define SETTING_TYPE_FLAG bool
#define SETTING_TYPE_NUMBER int64_t
#define SETTING_TYPE_SIZE int64_t
#define SETTING_TYPE_LARGE_SIZE int64_t
#define SETTING_TYPE_DURATION int64_t
#define SETTING_TYPE_CHOICE int

struct settings {
#define SETTING(section, key, type, fallback, range, applied, help) SETTING_TYPE_##type section##_##key;
#include "base/settings.def"
#undef SETTING
};

/* Every setting at its default. */
struct settings *settings_new(void);
void settings_free(struct settings *settings);
