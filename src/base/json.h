/* What jansson lacks. */
#pragma once

#include <jansson.h>

/* Borrowed; NULL unless `object` is an object whose member `key` is a string. */
static inline const char *json_member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}
