/* The simple values of a request, such as a time or a number, each the text of one element.
 *
 * One that is there in any other shape is refused, so that it is never taken to be absent. An empty element
 * is absent, since toolkits write optional ones so. `expected` says what to write, as in VALUE_BOOLEAN. */
#pragma once

#include "xml/tree.h"

#define VALUE_BOOLEAN "true or false"
#define VALUE_COUNT "a whole number"
#define VALUE_DURATION "a duration such as PT10M"
#define VALUE_TIME VALUE_DURATION ", or a time such as 2030-01-31T12:00:00Z,"

struct value_rule {
    const char *name;
    const char *expected;
    enum error_code code; /* of a refusal */
    const char *uri; /* NULL for a child that the standards define, which may be in any of their namespaces */
};

struct value {
    const struct xml_element *element; /* NULL if there is none */
    const char *text;                  /* NULL if there is none, or it is empty or nil */
    bool is_nil;
};

/* Reads a child of `parent`. A namesake in a foreign namespace is an extension, and is passed over. */
bool value_read(struct value *value, const struct xml_element *parent, const struct value_rule *rule,
                struct error *error);

/* For an element that is at hand: refuses one whose value is not its text. */
bool value_check(const struct xml_element *element, const char *expected, enum error_code code,
                 struct error *error);

/* Marked xsi:nil, and with no content that says otherwise. */
bool value_is_nil(const struct xml_element *element);
