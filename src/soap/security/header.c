#include "soap/security/header.h"

#include "base/text.h"
#include "xml/times.h"

#include <stdlib.h>
#include <string.h>

enum {
    TIME_TO_LIVE = 5 * 60 * 1000 /* of our own messages; the peers' default */
};

static bool is_certificate(const struct xml_element *child)
{
    const char *type = xml_attribute(child, "", "ValueType");

    return xml_is(child, WSSE_NAMESPACE, "BinarySecurityToken") &&
           (text_equal(type, WSS_X509_PROFILE "#X509v3") ||
            text_equal(type, WSS_X509_PROFILE "#X509PKIPathv1"));
}

/* Its sender counts on it, whether or not the header is marked. */
static bool is_protection(const struct xml_element *child)
{
    return text_starts(child->uri, "http://www.w3.org/2001/04/xmlenc#") ||
           text_starts(child->uri, "urn:oasis:names:tc:SAML:");
}

static bool has_signature(const struct envelope *envelope, const struct xml_element *security)
{
    while (security && !xml_child(security, DSIG_NAMESPACE, "Signature"))
        security = envelope_next_header(envelope, security);
    return security != NULL;
}

bool security_header_read(struct security_header *header, const struct envelope *envelope,
                          struct security_refusal *refusal)
{
    const struct xml_element *security = envelope_header(envelope, WSSE_NAMESPACE, "Security");
    bool is_signed = has_signature(envelope, security);

    *header = (struct security_header){0};
    for (; security; security = envelope_next_header(envelope, security)) {
        bool is_marked = envelope_must_understand(envelope, security);

        XML_EACH_CHILD(child, security)
        {
            const struct xml_element **only = xml_is(child, WSU_NAMESPACE, "Timestamp") ? &header->timestamp
                                              : xml_is(child, DSIG_NAMESPACE, "Signature")
                                                  ? &header->signature
                                                  : NULL;
            if (only && *only)
                return security_refuse(refusal, SECURITY_INVALID, "there are two of %s; send one",
                                       child->name);
            if (only)
                *only = child;
            else if (!header->username_token && xml_is(child, NULL, "UsernameToken"))
                header->username_token = child;
            else if (is_signed && !header->certificate && is_certificate(child))
                header->certificate = child;
            else if (!header->unchecked && (is_marked || is_protection(child)))
                header->unchecked = child;
        }
    }
    return true;
}

/* Leaves `*time` alone if there is no such child. */
static bool read_time(const struct xml_element *timestamp, const char *name, int64_t *time,
                      struct security_refusal *refusal)
{
    const struct xml_element *child = xml_child(timestamp, NULL, name);

    return !child || (!xml_next(child, NULL, name) && xsd_parse_time(child->text, time, NULL)) ||
           security_refuse(refusal, SECURITY_INVALID,
                           "a Timestamp takes one %s, as a time such as 2030-01-31T12:00:00Z", name);
}

bool security_header_check_time(const struct xml_element *timestamp, int64_t now, int64_t window,
                                int64_t *created, struct security_refusal *refusal)
{
    int64_t expires = now;
    char theirs[XSD_TIME_SIZE];
    char ours[XSD_TIME_SIZE];

    *created = now;
    if (!read_time(timestamp, "Created", created, refusal) ||
        !read_time(timestamp, "Expires", &expires, refusal))
        return false;

    bool has_expired = now - expires > window;
    if (!has_expired && llabs(now - *created) <= window)
        return true;
    return security_refuse(
        refusal, SECURITY_MESSAGE_EXPIRED,
        "the Timestamp %s at %s, and the clock here says %s; they may differ by %lld s (auth.clock_window)",
        has_expired ? "expired" : "was created", xsd_format_time(theirs, has_expired ? expires : *created),
        xsd_format_time(ours, now), (long long)(window / 1000));
}

void security_header_write_time(struct buffer *output, const char *id, int64_t now)
{
    char created[XSD_TIME_SIZE];
    char expires[XSD_TIME_SIZE];

    buffer_append_text(output, "<wsu:Timestamp");
    if (id)
        buffer_printf(output, " wsu:Id=\"%s\"", id);
    buffer_printf(output, "><wsu:Created>%s</wsu:Created><wsu:Expires>%s</wsu:Expires></wsu:Timestamp>",
                  xsd_format_time(created, now), xsd_format_time(expires, now + TIME_TO_LIVE));
}

char *security_header_of_time(int64_t now)
{
    struct buffer text = {0};

    buffer_append_text(&text,
                       "<wsse:Security xmlns:wsse=\"" WSSE_NAMESPACE "\" xmlns:wsu=\"" WSU_NAMESPACE "\">");
    security_header_write_time(&text, NULL, now);
    buffer_append_text(&text, "</wsse:Security>");
    return buffer_take(&text);
}
