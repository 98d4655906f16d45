#include "soap/envelope.h"

#include "base/memory.h"
#include "base/text.h"
#include "xml/mtom.h"
#include "xml/values.h"

#include <stdlib.h>
#include <string.h>

/* Media types lie, so the text has the first word. */
enum envelope_version envelope_guess_version(const char *data, size_t size, const char *content_type)
{
    size_t start = size < 2048 ? size : 2048;
    for (enum envelope_version each = 0; each < ENVELOPE_VERSION_COUNT; each++)
        if (memmem(data, start, envelope_versions[each].uri, strlen(envelope_versions[each].uri)))
            return each;
    return content_type && strcasestr(content_type, "application/soap+xml") ? ENVELOPE_1_2 : ENVELOPE_1_1;
}

bool envelope_is_root(const struct xml_element *root)
{
    return xml_is(root, NULL, "Envelope") && strcasestr(root->uri, "soap");
}

static void read_addressing(struct envelope *envelope)
{
    XML_EACH_CHILD(child, envelope->header)
    {
        if (!envelope_header_is_ours(envelope, child) ||
            !addressing_version_find(child->uri, &envelope->addressing))
            continue;
        envelope->addressed = true;
        if (!*child->text)
            continue;
        if (strcmp(child->name, "Action") == 0)
            envelope->action = child->text;
        else if (strcmp(child->name, "MessageID") == 0)
            envelope->message_id = child->text;
        else if (strcmp(child->name, "RelatesTo") == 0)
            envelope->relates_to = child->text;
        else if (strcmp(child->name, "To") == 0)
            envelope->to = child->text;
    }
}

static bool read_parts(struct envelope *envelope, struct error *error)
{
    const struct xml_element *root = xml_tree_root(envelope->tree);
    if (strcmp(root->name, "Envelope") != 0)
        return error_set(error, ERROR_INVALID, "the root element is \"%s\"; a SOAP Envelope is needed",
                         root->name);
    if (!envelope_version_find(root->uri, &envelope->version)) {
        envelope->foreign = true;
        return error_set(error, ERROR_UNSUPPORTED,
                         "the Envelope's namespace is \"%.200s\"; use %s (SOAP 1.1) or %s (SOAP 1.2)",
                         root->uri, envelope_versions[ENVELOPE_1_1].uri, envelope_versions[ENVELOPE_1_2].uri);
    }
    XML_EACH_CHILD(child, root)
    {
        const struct xml_element **part = xml_is(child, NULL, "Header") ? &envelope->header
                                          : xml_is(child, NULL, "Body") ? &envelope->body
                                                                        : NULL;
        if (!part)
            continue;
        if (*part || strcmp(child->uri, root->uri) != 0)
            return error_set(error, ERROR_INVALID,
                             "an Envelope takes one %s, in the Envelope's own namespace", child->name);
        *part = child;
    }
    read_addressing(envelope);
    envelope->operation = xml_first_child(envelope->body);
    return envelope->body || error_set(error, ERROR_INVALID, "the Envelope has no Body");
}

bool envelope_read(struct envelope *envelope, const char *data, size_t size,
                   const struct xml_scan_options *options, size_t max_size, struct error *error)
{
    *envelope = (struct envelope){0};
    if (!mtom_is_multipart(options->content_type)) {
        envelope->tree = xml_scan(data, size, options, error);
    } else if (mtom_unwrap(&envelope->unwrapped, data, size, options, max_size, error)) {
        struct xml_scan_options unwrapped = *options;
        unwrapped.content_type = NULL;
        envelope->tree =
            xml_scan(buffer_text(&envelope->unwrapped), envelope->unwrapped.size, &unwrapped, error);
    }
    if (envelope->tree && read_parts(envelope, error))
        return true;
    envelope->version = envelope_guess_version(data, size, options->content_type);
    return false;
}

void envelope_fini(struct envelope *envelope)
{
    xml_tree_free(envelope->tree);
    buffer_fini(&envelope->unwrapped);
    *envelope = (struct envelope){0};
}

bool envelope_header_is_ours(const struct envelope *envelope, const struct xml_element *header)
{
    static const char *const ours[] = {"", "http://schemas.xmlsoap.org/soap/actor/next",
                                       "http://www.w3.org/2003/05/soap-envelope/role/next",
                                       "http://www.w3.org/2003/05/soap-envelope/role/ultimateReceiver"};
    const char *attribute = xml_attribute(header, envelope_versions[envelope->version].uri,
                                          envelope->version == ENVELOPE_1_1 ? "actor" : "role");
    if (!attribute)
        return true;
    char *role = text_trimmed(attribute, strlen(attribute));
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        found |= text_equal(role, ours[i]);
    free(role);
    return found;
}

static const struct xml_element *first_of_ours(const struct envelope *envelope,
                                               const struct xml_element *header)
{
    while (header && !envelope_header_is_ours(envelope, header))
        header = xml_next(header, header->uri, header->name);
    return header;
}

const struct xml_element *envelope_header(const struct envelope *envelope, const char *uri, const char *name)
{
    return first_of_ours(envelope, xml_child(envelope->header, uri, name));
}

const struct xml_element *envelope_next_header(const struct envelope *envelope,
                                               const struct xml_element *header)
{
    return header ? first_of_ours(envelope, xml_next(header, header->uri, header->name)) : NULL;
}

bool envelope_must_understand(const struct envelope *envelope, const struct xml_element *header)
{
    const char *uri = envelope_versions[envelope->version].uri;
    const char *mark = xml_attribute(header, uri, "mustUnderstand");
    if (!mark)
        mark = xml_attribute(header, "", "mustUnderstand");
    bool must = false;
    return mark && (!xsd_parse_boolean(mark, &must, NULL) || must) &&
           envelope_header_is_ours(envelope, header);
}

static const char *without_prefix(const char *name)
{
    const char *colon = name ? strchr(name, ':') : NULL;
    return colon ? colon + 1 : name ? name : "";
}

bool envelope_read_fault(const struct envelope *envelope, struct envelope_fault *fault)
{
    const struct xml_element *element = envelope->operation;
    if (!xml_is(element, envelope_versions[envelope->version].uri, "Fault"))
        return false;

    const struct xml_element *code = xml_child(element, NULL, "Code");
    fault->code = without_prefix(code ? xml_child_text(code, NULL, "Value")
                                      : xml_child_text(element, NULL, "faultcode"));
    fault->by_sender = text_starts(fault->code, "Client") || text_equal(fault->code, "Sender");
    while ((code = xml_child(code, NULL, "Subcode")))
        fault->code = without_prefix(xml_child_text(code, NULL, "Value"));

    const char *reason = xml_child_text(xml_child(element, NULL, "Reason"), NULL, "Text");
    if (!reason)
        reason = xml_child_text(element, NULL, "faultstring");
    fault->reason = reason ? reason : "";

    const struct xml_element *detail = xml_child(element, NULL, "Detail");
    fault->detail = xml_first_child(detail ? detail : xml_child(element, NULL, "detail"));
    return true;
}
