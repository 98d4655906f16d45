#include "soap/reference.h"

#include "base/json.h"
#include "base/text.h"
#include "xml/capture.h"
#include "xml/escape.h"

#include <stdlib.h>
#include <string.h>

struct pieces {
    struct buffer properties;
    struct buffer parameters;
    struct buffer headers;
    struct buffer extensions;
};

static bool is_within_limit(const struct pieces *pieces)
{
    return pieces->headers.size + pieces->extensions.size <= REFERENCE_MAX_SIZE;
}

static void read_echoed(struct pieces *pieces, struct buffer *target, const struct xml_element *holder,
                        enum addressing_version version)
{
    const struct xml_attribute mark = {addressing_versions[version].uri, "IsReferenceParameter", "wsa",
                                       "true"};
    XML_EACH_CHILD(child, holder)
    {
        if (!is_within_limit(pieces))
            break;
        xml_capture(target, child);
        if (version == ADDRESSING_2005_08)
            xml_capture_with(&pieces->headers, child, &mark);
        else
            xml_capture(&pieces->headers, child);
    }
}

static char *take_piece(struct buffer *piece)
{
    return piece->size ? buffer_take(piece) : NULL;
}

/* A parameter that is no element could not be sent back, and of two addresses one would be dropped. */
static bool check_shape(const struct xml_element *element, const struct xml_element *address,
                        struct error *error)
{
    XML_EACH_CHILD(child, element)
    {
        if (child != address && xml_is(child, address->uri, "Address"))
            return error_set(error, ERROR_INVALID, "%s has two of Address; give one", element->name);
        if (child->has_text &&
            (xml_is(child, NULL, "ReferenceParameters") || xml_is(child, NULL, "ReferenceProperties")))
            return error_set(error, ERROR_INVALID,
                             "%s holds bare text; write each as an element, which is sent back as a header",
                             child->name);
    }
    return true;
}

bool reference_read(struct reference *reference, const struct xml_element *element, struct leniency *leniency,
                    struct error *error)
{
    *reference = (struct reference){0};
    const struct xml_element *address = xml_child(element, NULL, "Address");
    if (!address || !*address->text)
        return error_set(error, ERROR_INVALID, "%s needs a wsa:Address that is not empty", element->name);
    if (!addressing_version_find(address->uri, &reference->version) &&
        !leniency_allow(leniency, "an Address outside the namespaces of WS-Addressing", error))
        return false;

    if (leniency && !check_shape(element, address, error))
        return false;

    struct pieces pieces = {0};
    XML_EACH_CHILD(child, element)
    {
        if (xml_is(child, NULL, "ReferenceProperties"))
            read_echoed(&pieces, &pieces.properties, child, reference->version);
        else if (xml_is(child, NULL, "ReferenceParameters"))
            read_echoed(&pieces, &pieces.parameters, child, reference->version);
        else if (child != address && is_within_limit(&pieces))
            xml_capture(&pieces.extensions, child);
    }
    bool fits = is_within_limit(&pieces) && strlen(address->text) <= REFERENCE_MAX_SIZE;
    reference->address = text_duplicate(address->text);
    reference->properties = take_piece(&pieces.properties);
    reference->parameters = take_piece(&pieces.parameters);
    reference->headers = take_piece(&pieces.headers);
    reference->extensions = take_piece(&pieces.extensions);
    if (fits)
        return true;
    reference_fini(reference);
    return error_set(error, ERROR_TOO_LARGE, "%s is over the limit of %d bytes for an endpoint reference",
                     element->name, REFERENCE_MAX_SIZE);
}

void reference_fini(struct reference *reference)
{
    free(reference->address);
    free(reference->properties);
    free(reference->parameters);
    free(reference->headers);
    free(reference->extensions);
    *reference = (struct reference){0};
}

static void write_holder(struct buffer *output, const char *name, const char *first, const char *second)
{
    if (first || second)
        buffer_printf(output, "<wsa:%s>%s%s</wsa:%s>", name, first ? first : "", second ? second : "", name);
}

void reference_write(struct buffer *output, const struct reference *reference,
                     enum addressing_version version)
{
    const struct addressing_traits *traits = &addressing_versions[version];
    buffer_append_text(output, "<wsa:Address>");
    xml_escape_text(output, reference->address);
    buffer_append_text(output, "</wsa:Address>");

    /* Both kinds are echoed alike, so a version that has only one takes them all. */
    if (traits->has_properties)
        write_holder(output, "ReferenceProperties", reference->properties,
                     traits->has_parameters ? NULL : reference->parameters);
    if (traits->has_parameters)
        write_holder(output, "ReferenceParameters", traits->has_properties ? NULL : reference->properties,
                     reference->parameters);
    if (reference->extensions && version == reference->version)
        buffer_append_text(output, reference->extensions);
}

json_t *reference_to_json(const struct reference *reference)
{
    return json_pack("{ss ss ss* ss* ss* ss*}", "addressing", addressing_versions[reference->version].name,
                     "address", reference->address, "properties", reference->properties, "parameters",
                     reference->parameters, "headers", reference->headers, "extensions",
                     reference->extensions);
}

static char *copy_member(const json_t *object, const char *key)
{
    return text_duplicate(json_member_text(object, key));
}

bool reference_from_json(struct reference *reference, const json_t *object, struct error *error)
{
    *reference = (struct reference){.address = copy_member(object, "address")};
    if (!reference->address)
        return error_set(error, ERROR_INVALID, "a stored endpoint reference has no address");
    addressing_version_find(json_string_value(json_object_get(object, "addressing")), &reference->version);
    reference->properties = copy_member(object, "properties");
    reference->parameters = copy_member(object, "parameters");
    reference->headers = copy_member(object, "headers");
    reference->extensions = copy_member(object, "extensions");
    return true;
}
