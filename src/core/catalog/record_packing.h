/* A resource keeps its record in two parts. The *values* are those of the members in which subscriptions
 * usually differ. The *outline* is the rest, with a code in the place of each value, and all resources that
 * have the same outline share one copy of it. */
#pragma once

#include "base/buffer.h"

enum {
    RECORD_KNOWN_VALUES = 4
};

/* As JSON text, the values that a resource holds in fields of its own. They have a code, and take no room. */
struct known_values {
    const char *texts[RECORD_KNOWN_VALUES];
};

/* `json` has passed span_parse(). What users wrote stands in one of the parts as it is, unless it is known.
 */
void record_pack(const char *json, const struct known_values *known, struct buffer *outline,
                 struct buffer *values);

/* For free(). */
char *record_unpack(const char *outline, const char *values, const struct known_values *known);
