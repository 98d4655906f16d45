#include "xml/values.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool xsd_parse_boolean(const char *text, bool *value, struct error *error)
{
    char *word = text_trimmed(text, strlen(text));
    bool yes = text_equal(word, "true") || text_equal(word, "1");
    bool no = text_equal(word, "false") || text_equal(word, "0");

    free(word);
    if (!yes && !no)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is neither true nor false", text);
    *value = yes;
    return true;
}

bool xsd_parse_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value, struct error *error)
{
    char *end;

    errno = 0;

    long long number = strtoll(text, &end, 10);

    if (end == text || errno || end[strspn(end, " \t\r\n")] || number < lowest || number > highest)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is not a whole number from %" PRId64 " to %" PRId64,
                         text, lowest, highest);
    *value = number;
    return true;
}
