/* ISO 8601 durations, such as "P1DT12H", for settings and for XML Schema values. */
#pragma once

#include <stdbool.h>

struct duration {
    bool negative;
    bool has_calendar_units; /* years or months are named, even if as 0 */
    double months;           /* the years too */
    double milliseconds;     /* weeks, days and the time */

    /* XML Schema wants capitals, each unit once and in order, no weeks, and a fraction only of seconds. */
    bool fits_schema;
};

/* Reads the duration that `text` starts with, and returns where it ends; NULL if there is none. */
const char *duration_read(const char *text, struct duration *duration);
