#include "base/header_parameters.h"

#include "base/buffer.h"

#include <string.h>
#include <strings.h>

/* Reads a token or a quoted string, and returns what follows. */
static const char *read_parameter_value(const char *at, char separator, struct buffer *value)
{
    at += strspn(at, " \t");
    if (*at != '"') {
        size_t size = strcspn(at, (const char[]){separator, ' ', '\t', '\r', '\n', '\0'});

        buffer_append(value, at, size);
        return at + size;
    }
    for (at++; *at && *at != '"'; at++) {
        if (*at == '\\' && at[1])
            at++;
        buffer_append_byte(value, *at);
    }
    return at;
}

char *header_parameter(const char *list, char separator, const char *name)
{
    for (const char *at = list; at; at = strchr(at, separator)) {
        const char *key = at + (*at == separator);

        key += strspn(key, " \t\r\n");

        size_t key_size = strcspn(key, (const char[]){separator, '=', ' ', '\t', '\0'});
        struct buffer value = {0};

        at = key + key_size + strspn(key + key_size, " \t");
        if (*at != '=')
            continue;
        at = read_parameter_value(at + 1, separator, &value);
        if (key_size == strlen(name) && strncasecmp(key, name, key_size) == 0)
            return buffer_take(&value);
        buffer_fini(&value);
    }
    return NULL;
}

char *media_type_parameter(const char *header, const char *name)
{
    return header ? header_parameter(strchr(header, ';'), ';', name) : NULL;
}
