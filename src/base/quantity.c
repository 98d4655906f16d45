#include "base/quantity.h"

#include "base/duration.h"
#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *names; /* each between two spaces */
    int64_t factor;
};

static const struct unit size_units[] = {
    {"  b byte bytes ", 1},
    {" k kib ", INT64_C(1) << 10},
    {" m mib ", INT64_C(1) << 20},
    {" g gib ", INT64_C(1) << 30},
    {" t tib ", INT64_C(1) << 40},
    {" kb ", 1000},
    {" mb ", 1000000},
    {" gb ", INT64_C(1000000000)},
    {" tb ", INT64_C(1000000000000)},
};

static const struct unit time_units[] = {
    {" ms ", 1},
    {" s sec second seconds ", 1000},
    {" m min minute minutes ", 60000},
    {" h hour hours ", 3600000},
    {" d day days ", 86400000},
    {" w week weeks ", 604800000},
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* 0 for a name that is no unit. */
static int64_t unit_factor(const struct unit *units, size_t count, const char *name, size_t size)
{
    char spaced[16] = " ";

    if (size > sizeof spaced - 3)
        return 0;
    memcpy(spaced + 1, name, size);
    spaced[size + 1] = ' ';
    for (size_t i = 0; i < count; i++)
        if (strcasestr(units[i].names, spaced))
            return units[i].factor;
    return 0;
}

/* Reads "12" or "1.5" and moves `*cursor` past it. */
static bool read_decimal(const char **cursor, double *number)
{
    const char *text = *cursor;
    double digits = 0;
    double divisor = 1;

    if (!isdigit((unsigned char)*text))
        return false;
    while (isdigit((unsigned char)*text))
        digits = digits * 10 + (*text++ - '0');
    if (*text == '.' && isdigit((unsigned char)text[1]))
        for (text++; isdigit((unsigned char)*text); divisor *= 10)
            digits = digits * 10 + (*text++ - '0');
    *number = digits / divisor;
    *cursor = text;
    return true;
}

/* Reads a number and its unit, and adds their product to `*total`. */
static bool add_term(const char **cursor, const struct unit *units, size_t count, double *total)
{
    double number;
    size_t size = 0;

    if (!read_decimal(cursor, &number))
        return false;
    const char *name = skip_spaces(*cursor);
    while (isalpha((unsigned char)name[size]))
        size++;
    int64_t factor = unit_factor(units, count, name, size);
    *total += number * (double)factor;
    *cursor = skip_spaces(name + size);
    return factor != 0;
}

/* Years and months have no fixed length. */
static bool read_iso_duration(const char *text, double *total)
{
    struct duration duration;
    const char *end = duration_read(text, &duration);

    *total = duration.milliseconds;
    return end && !*end && !duration.has_calendar_units;
}

/* The bound keeps every result exact, and leaves room to add it to a time. */
static bool round_total(const char *text, double total, int64_t *result, struct error *error)
{
    if (!(total <= 0x1p53))
        return error_set(error, ERROR_INVALID, "\"%.40s\" is too large", text);
    *result = total > 0 && total < 1 ? 1 : (int64_t)(total + 0.5); /* 0 often means "no limit" */
    return true;
}

bool quantity_number(const char *text, int64_t *number, struct error *error)
{
    char *end;

    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end)
        return error_set(error, ERROR_INVALID, "\"%.40s\" is not a whole number; write digits only", text);
    if (errno)
        return error_set(error, ERROR_INVALID, "\"%.40s\" is too large", text);
    *number = value;
    return true;
}

bool quantity_size(const char *text, int64_t *bytes, struct error *error)
{
    const char *cursor = text;
    double total = 0;

    if (!add_term(&cursor, size_units, COUNT_OF(size_units), &total) || *cursor)
        return error_set(error, ERROR_INVALID, "\"%.40s\" is not a size; write it as 4096, 64KiB or 1.5GiB",
                         text);
    return round_total(text, total, bytes, error);
}

bool quantity_duration(const char *text, int64_t *milliseconds, struct error *error)
{
    const char *cursor = text;
    double total = 0;
    bool valid = true;

    if (toupper((unsigned char)*text) == 'P')
        valid = read_iso_duration(text, &total);
    else if (strcmp(text, "0") != 0)
        do
            valid = add_term(&cursor, time_units, COUNT_OF(time_units), &total);
        while (valid && *cursor);
    if (!valid)
        return error_set(error, ERROR_INVALID,
                         "\"%.40s\" is not a duration; give a unit, as in 250ms, 5s, 1h30m, 7d or PT5S",
                         text);
    return round_total(text, total, milliseconds, error);
}
