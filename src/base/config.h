/* The whole configuration: the settings, the prefixes of [namespaces], and the named sections [role X],
 * [link X] and [camera X], each value with the place that it came from.
 *
 * A later source wins over an earlier one, so load the file, then the environment, and then --set.
 * Once filled it is read-only, and any thread may read it. A reload makes a new one: copy what you keep. */
#pragma once

#include "base/error.h"
#include "base/settings.h"

#include <stddef.h>
#include <stdint.h>

struct config_namespace {
    char *prefix;
    char *uri;
};

/* One [KIND NAME], with the keys that sections.def declares for KIND. */
struct section;

struct config {
    struct settings *settings;
    struct config_namespace *namespaces;
    size_t namespace_count;
    struct section **sections; /* in the order of their first mention */
    size_t section_count;
    struct section *plain; /* private: where each of `settings` came from */
};

struct config *config_new(void); /* every setting at its default */
void config_free(struct config *config);

/* Reads an INI file in UTF-8 or UTF-16. Errors start with "FILE:LINE: ". */
bool config_load(struct config *config, const char *path, struct error *error);

/* The same from what textfile_decode() gave. `path` is only for errors and relative paths. */
bool config_parse(struct config *config, const char *path, const char *text, struct error *error);

/* Applies each WSND_SECTION_KEY and WSND_KIND_NAME_KEY among `variables`, which are as in `environ`. */
bool config_read_environment(struct config *config, char *const *variables, struct error *error);

/* Applies "section.key=value", "namespaces.PREFIX=URI" or "KIND.NAME.key=value".
 * `origin` names the flag in errors, such as "--set" or "--listen". */
bool config_set(struct config *config, const char *assignment, const char *origin, struct error *error);

/* For a module that refuses a value: puts the place and name of `setting`, such as "tls.key", in front of
 * the sentence in `error`. Returns false. */
bool config_blame(const struct config *config, const char *setting, struct error *error);

/* The section of `kind` ("role", "link", "camera") after `previous`, or the first for NULL; NULL at the end.
 */
const struct section *config_next(const struct config *config, const char *kind,
                                  const struct section *previous);

/* A section that comes from elsewhere than the file, such as a link added to a running broker. */
struct section *section_new(const char *kind, const char *name);
void section_free(struct section *section);
bool section_set(struct section *section, const char *key, const char *value, struct error *error);

/* `key` must be declared with a fitting type. A key that was not given has its default. */
const char *section_name(const struct section *section);
const char *section_text(const struct section *section,
                         const char *key); /* TEXT, PATH, LIST; NULL if empty */
bool section_flag(const struct section *section, const char *key);
int64_t section_number(const struct section *section, const char *key); /* NUMBER, SIZE, DURATION, CHOICE */

/* Puts `FILE:LINE: key in [link east]: ` in front of the sentence in `error`. The line is the section's own
 * when `key` is NULL or was not given. Returns false. */
bool section_blame(const struct section *section, const char *key, struct error *error);
