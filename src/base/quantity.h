/* Numbers, sizes and durations as people type them. White space may stand before the unit. */
#pragma once

#include "base/error.h"

#include <stdint.h>

bool quantity_number(const char *text, int64_t *number, struct error *error);

/* "4096", "64KiB", "1.5GiB", "10MB". K, M, G and T alone are powers of 1024. */
bool quantity_size(const char *text, int64_t *bytes, struct error *error);

/* "250ms", "5s", "1h30m", "7d", or ISO 8601 without years and months: "PT5S". Only 0 needs no unit. */
bool quantity_duration(const char *text, int64_t *milliseconds, struct error *error);
