/* XML Schema's boolean and integer. Outer white space is ignored. Failures are ERROR_INVALID. */
#pragma once

#include "base/error.h"

#include <stdint.h>

bool xsd_parse_boolean(const char *text, bool *value, struct error *error);
bool xsd_parse_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value,
                       struct error *error);
