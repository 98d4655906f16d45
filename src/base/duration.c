#include "base/duration.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

#define FINEST_FRACTION 1e9 /* further digits could only round a value up */

static const struct unit {
    char letter;
    bool after_t;
    double months;
    double milliseconds;
} units[] = {
    {'Y', false, 12, 0},     {'M', false, 1, 0},    {'W', false, 0, 604800000}, {'D', false, 0, 86400000},
    {'H', true, 0, 3600000}, {'M', true, 0, 60000}, {'S', true, 0, 1000},
};

struct decimal {
    double whole;
    double numerator;
    double denominator;
    bool has_point;
};

/* Reads "12", "1.5", ".5" or "5.". */
static bool take_decimal(const char **at, struct decimal *number)
{
    const char *start = *at;

    *number = (struct decimal){.denominator = 1};
    for (; isdigit((unsigned char)**at); ++*at)
        if (number->whole < 1e18) /* beyond any time, and still finite */
            number->whole = number->whole * 10 + (**at - '0');
    number->has_point = **at == '.';
    for (*at += number->has_point; isdigit((unsigned char)**at); ++*at) {
        if (number->denominator < FINEST_FRACTION) {
            number->numerator = number->numerator * 10 + (**at - '0');
            number->denominator *= 10;
        }
    }
    return *at > start + number->has_point;
}

static double product(const struct decimal *number, double worth)
{
    return number->whole * worth + number->numerator * worth / number->denominator;
}

static bool take_letter(const char **at, char letter, struct duration *duration)
{
    if (toupper((unsigned char)**at) != letter)
        return false;
    duration->fits_schema &= *(*at)++ == letter;
    return true;
}

static const struct unit *take_unit(const char **at, bool after_t, struct duration *duration)
{
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++)
        if (unit->after_t == after_t && take_letter(at, unit->letter, duration))
            return unit;
    return NULL;
}

const char *duration_read(const char *text, struct duration *duration)
{
    const struct unit *previous = NULL;
    bool after_t = false;

    *duration = (struct duration){.negative = *text == '-', .fits_schema = true};
    text += duration->negative;
    if (!take_letter(&text, 'P', duration))
        return NULL;
    do {
        struct decimal number;

        after_t = after_t || take_letter(&text, 'T', duration);
        const struct unit *unit = take_decimal(&text, &number) ? take_unit(&text, after_t, duration) : NULL;
        if (!unit)
            return NULL;
        duration->has_calendar_units |= unit->months > 0;
        duration->months += product(&number, unit->months);
        duration->milliseconds += product(&number, unit->milliseconds);
        duration->fits_schema &= (!previous || unit > previous) && unit->letter != 'W' &&
                                 (!number.has_point || unit->letter == 'S');
        previous = unit;
    } while (*text && strchr("0123456789.Tt", *text));
    return text;
}
