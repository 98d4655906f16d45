#include "xml/times.h"

#include "base/duration.h"
#include "xml/encoding.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define EARLIEST INT64_C(-62135596800000) /* 0001-01-01T00:00:00Z */
#define LATEST INT64_C(253402300799999)   /* 9999-12-31T23:59:59.999Z */
#define SPAN (LATEST - EARLIEST)

struct offset {
    int64_t months;
    int64_t milliseconds;
};

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    if (value < low)
        return low;
    return value > high ? high : value;
}

static const char *skip_space(const char *text)
{
    while (xml_is_space(*text))
        text++;
    return text;
}

static bool take(const char **at, char byte)
{
    if (**at != byte)
        return false;
    ++*at;
    return true;
}

/* Returns the count of digits. The value stops growing once it is beyond any time. */
static size_t take_digits(const char **at, int64_t *value)
{
    size_t count = 0;

    for (*value = 0; **at >= '0' && **at <= '9'; ++*at, count++)
        *value = clamp(*value * 10 + (**at - '0'), 0, SPAN);
    return count;
}

static bool take_field(const char **at, int64_t low, int64_t high, int64_t *value)
{
    return take_digits(at, value) == 2 && *value >= low && *value <= high;
}

static bool take_fraction(const char **at, int64_t *milliseconds)
{
    *milliseconds = 0;
    if (!take(at, '.'))
        return true;

    const char *start = *at;

    for (int64_t worth = 100; **at >= '0' && **at <= '9'; ++*at, worth /= 10)
        *milliseconds += (**at - '0') * worth;
    return *at > start;
}

static bool take_zone(const char **at, int64_t *offset)
{
    int64_t sign = **at == '-' ? -1 : 1;
    int64_t hours = 0;
    int64_t minutes = 0;

    if (!take(at, 'Z') && (take(at, '+') || take(at, '-')) &&
        !(take_field(at, 0, 14, &hours) && take(at, ':') &&
          take_field(at, 0, hours == 14 ? 0 : 59, &minutes)))
        return false;
    *offset = sign * (hours * HOUR + minutes * MINUTE);
    return true;
}

static int64_t days_in_month(int64_t year, int64_t month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

    return days[month - 1] + (month == 2 && leap);
}

/* Years far out of range are drawn in, but stay out of range. */
static int64_t start_of_day(int64_t year, int64_t month, int64_t day)
{
    struct tm date = {
        .tm_year = (int)clamp(year, -1, 10001) - 1900, .tm_mon = (int)month - 1, .tm_mday = (int)day};

    return (int64_t)timegm(&date) * SECOND;
}

/* Fills `date`, and returns the milliseconds since its midnight. */
static int64_t split_time(int64_t time, struct tm *date)
{
    int64_t since_earliest = clamp(time, EARLIEST, LATEST) - EARLIEST;
    time_t seconds = (time_t)(since_earliest / SECOND + EARLIEST / SECOND);

    gmtime_r(&seconds, date);
    return since_earliest % DAY;
}

static bool read_time(const char *at, int64_t *time)
{
    int64_t year;
    int64_t month;
    int64_t day;
    int64_t hour;
    int64_t minute;
    int64_t second;
    int64_t fraction;
    int64_t offset;
    bool negative = take(&at, '-');
    size_t year_digits = take_digits(&at, &year);

    if (year_digits < 4 || (year_digits > 4 && year < 10000) || year == 0 || !take(&at, '-') ||
        !take_field(&at, 1, 12, &month) || !take(&at, '-') ||
        !take_field(&at, 1, days_in_month(year, month), &day))
        return false;
    if (!take(&at, 'T') || !take_field(&at, 0, 24, &hour) || !take(&at, ':') ||
        !take_field(&at, 0, 59, &minute) || !take(&at, ':') || !take_field(&at, 0, 59, &second) ||
        !take_fraction(&at, &fraction) || !take_zone(&at, &offset) || *skip_space(at))
        return false;

    int64_t of_day = hour * HOUR + minute * MINUTE + second * SECOND + fraction;

    if (of_day > DAY)
        return false;
    *time = negative ? EARLIEST : clamp(start_of_day(year, month, day) + of_day - offset, EARLIEST, LATEST);
    return true;
}

/* A duration, in whole months and milliseconds. It stops growing once it is beyond any time. */
static bool read_duration(const char *at, struct offset *offset)
{
    struct duration duration;
    const char *end = duration_read(at, &duration);
    int64_t sign = duration.negative ? -1 : 1;

    offset->months = sign * (int64_t)fmin(duration.months, 12 * 10000);
    offset->milliseconds = sign * (int64_t)fmin(duration.milliseconds, 2 * (double)SPAN);
    return end && !*skip_space(end) && duration.fits_schema;
}

static bool refuse_duration(const char *text, struct error *error)
{
    return error_set(error, ERROR_INVALID, "\"%.80s\" is not a duration such as PT10M or P1DT12H", text);
}

bool xsd_parse_time(const char *text, int64_t *time, struct error *error)
{
    return read_time(skip_space(text), time) ||
           error_set(error, ERROR_INVALID, "\"%.80s\" is not a date and time such as 2030-01-31T12:00:00Z",
                     text);
}

bool xsd_add_duration(const char *text, int64_t start, int64_t *time, struct error *error)
{
    struct offset duration;
    struct tm date;

    if (!read_duration(skip_space(text), &duration))
        return refuse_duration(text, error);

    int64_t of_day = split_time(start, &date);
    int64_t months = clamp((date.tm_year + INT64_C(1900)) * 12 + date.tm_mon + duration.months, 0, SPAN);
    int64_t year = months / 12;
    int64_t month = months % 12 + 1;
    int64_t day = clamp(date.tm_mday, 1, days_in_month(year, month));

    *time = clamp(start_of_day(year, month, day) + of_day + duration.milliseconds, EARLIEST, LATEST);
    return true;
}

bool xsd_parse_duration(const char *text, int64_t *milliseconds, struct error *error)
{
    struct offset duration;

    if (!read_duration(skip_space(text), &duration))
        return refuse_duration(text, error);

    int64_t days = duration.months / 12 * 365 + duration.months % 12 * 30;

    *milliseconds = clamp(days * DAY + duration.milliseconds, -SPAN, SPAN);
    return true;
}

bool xsd_is_duration(const char *text)
{
    const char *at = skip_space(text);

    take(&at, '-');
    return *at == 'P';
}

bool xsd_parse_time_or_duration(const char *text, int64_t now, int64_t *time, struct error *error)
{
    if (xsd_is_duration(text))
        return xsd_add_duration(text, now, time, error);
    return read_time(skip_space(text), time) ||
           error_set(error, ERROR_INVALID,
                     "\"%.80s\" is neither a time such as 2030-01-31T12:00:00Z nor a duration such as PT10M",
                     text);
}

static char *append_fraction(char *text, unsigned milliseconds, char letter)
{
    size_t size = strlen(text);

    if (milliseconds)
        (void)snprintf(text + size, XSD_TIME_SIZE - size, ".%03u%c", milliseconds, letter);
    else
        (void)snprintf(text + size, XSD_TIME_SIZE - size, "%c", letter);
    return text;
}

char *xsd_format_time(char text[XSD_TIME_SIZE], int64_t time)
{
    struct tm date;
    int64_t of_day = split_time(time, &date);
    int size = snprintf(text, XSD_TIME_SIZE, "%04d", date.tm_year + 1900);

    (void)strftime(text + size, XSD_TIME_SIZE - (size_t)size, "-%m-%dT%H:%M:%S", &date);
    return append_fraction(text, (unsigned)(of_day % SECOND), 'Z');
}

char *xsd_format_duration(char text[XSD_TIME_SIZE], int64_t milliseconds)
{
    uint64_t size = milliseconds < 0 ? 0 - (uint64_t)milliseconds : (uint64_t)milliseconds;

    (void)snprintf(text, XSD_TIME_SIZE, "%sPT%" PRIu64, milliseconds < 0 ? "-" : "", size / 1000);
    return append_fraction(text, (unsigned)(size % 1000), 'S');
}
