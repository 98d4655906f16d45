#include "wsn/value.h"

#include "base/memory.h"
#include "base/text.h"
#include "wsn/version.h"
#include "xml/values.h"

#define INSTANCE_NAMESPACE "http://www.w3.org/2001/XMLSchema-instance"

/* Clients mix up the namespaces of the standards, and those of their WSDLs. */
static bool is_standard(const struct xml_element *child)
{
    static const char *const starts[] = {"http://docs.oasis-open.org/wsn/",
                                         "http://docs.oasis-open.org/wsrf/", "http://www.onvif.org/",
                                         EVENTING_2004, EVENTING_2011};

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts(child->uri, starts[i]))
            return true;
    return !*child->uri || wsn_version_of(child->uri, NULL);
}

bool value_is_nil(const struct xml_element *element)
{
    return xml_is_nil(element) && !element->children && !element->has_text;
}

/* On an empty element, an attribute is most likely the value. */
static bool may_stand_alone(const struct xml_attribute *attribute)
{
    bool nil = false;

    if (text_equal(attribute->name, "nil"))
        return text_equal(attribute->uri, INSTANCE_NAMESPACE) &&
               xsd_parse_boolean(attribute->value, &nil, NULL);
    return *attribute->uri || text_equal(attribute->name, "BestEffort");
}

bool value_check(const struct xml_element *element, const char *expected, enum error_code code,
                 struct error *error)
{
    if (element->children)
        return error_set(error, code, "%.80s holds the element \"%.80s\"; write %s as its text",
                         element->name, element->children->name, expected);
    for (size_t i = 0; !*element->text && i < element->attribute_count; i++)
        if (!may_stand_alone(&element->attributes[i]))
            return error_set(
                error, code, "%.80s has only the attribute %.80s=\"%.80s\"; write %s as its text",
                element->name, element->attributes[i].name, element->attributes[i].value, expected);
    return true;
}

bool value_read(struct value *value, const struct xml_element *parent, const struct value_rule *rule,
                struct error *error)
{
    *value = (struct value){0};
    if (parent->has_text || xml_attribute(parent, "", rule->name))
        return error_set(error, rule->code, "%s has %s; write %s as the text of its child element %s",
                         parent->name, parent->has_text ? "bare text" : "a value as an attribute",
                         rule->expected, rule->name);
    XML_EACH_CHILD(child, parent)
    {
        if (!xml_is(child, rule->uri, rule->name) || (!rule->uri && !is_standard(child)))
            continue;
        if (value->element)
            return error_set(error, ERROR_INVALID, "%s has two of %s; give one", parent->name, rule->name);
        if (!value_check(child, rule->expected, rule->code, error))
            return false;
        *value = (struct value){child, *child->text ? child->text : NULL, value_is_nil(child)};
    }
    return true;
}
