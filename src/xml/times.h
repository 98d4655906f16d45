/* XML Schema's dateTime and duration. Times are milliseconds since 1970, UTC.
 *
 * Outer white space is ignored, and digits beyond the millisecond are cut. A time with no zone is UTC.
 * Results are held within the years 1 to 9999. Failures are ERROR_INVALID, and quote the text. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    XSD_TIME_SIZE = 32
};

bool xsd_parse_time(const char *text, int64_t *time, struct error *error);

/* `start` plus a duration, by the calendar: P1M from January 31 is the last day of February. */
bool xsd_add_duration(const char *text, int64_t start, int64_t *time, struct error *error);

/* A duration by itself, where a month is 30 days and a year 365. It may be negative. */
bool xsd_parse_duration(const char *text, int64_t *milliseconds, struct error *error);

/* Whether the text starts as a duration does, rather than as a time. */
bool xsd_is_duration(const char *text);

/* A dateTime, or a duration counted from `now`. */
bool xsd_parse_time_or_duration(const char *text, int64_t now, int64_t *time, struct error *error);

/* "2030-01-31T12:00:00Z", with ".250" only when there is a fraction; "PT90S", "PT0.250S". Return `text`. */
char *xsd_format_time(char text[XSD_TIME_SIZE], int64_t time);
char *xsd_format_duration(char text[XSD_TIME_SIZE], int64_t milliseconds);
