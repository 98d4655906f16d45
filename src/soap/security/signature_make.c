/* Writing a signed document out again would change its payloads' bytes. So the envelope's start, as far as
 * the Body's start tag, is rewritten as text: with an Id on each header and on the Body, and with a Security
 * header. That and the rest are parsed, xmlsec1 signs the document, and only the Signature is written back.
 */
#include "soap/security/signature_private.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "soap/security/unsigned_prefixes.h"
#include "xml/capture.h"

#include <libxml/valid.h>
#include <openssl/err.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>
#include <xmlsec/templates.h>

enum {
    ID_SIZE = RANDOM_ID_SIZE + 32,
    MOST_NESTED = 1024 /* above any setting: what is signed has passed the limits already */
};

struct signing {
    const struct signing_key *own;
    enum signed_content content;
    char stem[RANDOM_ID_SIZE]; /* of the Ids, so that no payload has one of them */
    bool is_related;           /* it has a RelatesTo */
    size_t id_count;
    size_t signature_offset; /* in the new start */
    size_t prefix_count;
};

static const char *next_id(struct signing *signing, char id[ID_SIZE])
{
    (void)snprintf(id, ID_SIZE, "id-%s-%zu", signing->stem, signing->id_count++);
    return id;
}

static bool is_opaque(const struct xml_element *element, void *context)
{
    (void)context;
    return element->depth == 2 && !xml_is(element, WSSE_NAMESPACE, "Security");
}

static bool is_our_security(const struct envelope *envelope, const struct xml_element *header)
{
    return xml_is(header, WSSE_NAMESPACE, "Security") && envelope_header_is_ours(envelope, header);
}

/* It is not marked mustUnderstand, so a peer that signs and does not verify still takes the message. A
 * subscriber may have given a Security header as a reference parameter; its tokens join ours. */
static void write_security(struct signing *signing, struct buffer *start, const struct envelope *envelope,
                           int64_t now)
{
    char id[ID_SIZE];

    buffer_printf(start,
                  "<wsse:Security xmlns:wsse=\"" WSSE_NAMESPACE "\" xmlns:wsu=\"" WSU_NAMESPACE "\">"
                  "<wsse:BinarySecurityToken EncodingType=\"" WSS_2004
                  "soap-message-security-1.0#Base64Binary\" "
                  "ValueType=\"%s\" wsu:Id=\"token-%s\">%s</wsse:BinarySecurityToken>",
                  signing->own->type, signing->stem, signing->own->token);
    security_header_write_time(start, next_id(signing, id), now);
    XML_EACH_CHILD(header, envelope->header)
    {
        XML_EACH_CHILD(token, is_our_security(envelope, header) ? header : NULL)
        if (!xml_is(token, WSU_NAMESPACE, "Timestamp"))
            xml_capture_used(start, token);
    }
    signing->signature_offset = start->size;
    buffer_append_text(start, "</wsse:Security>");
}

static const char *write_start(struct signing *signing, struct buffer *start, const char *text,
                               const struct envelope *envelope, int64_t now)
{
    const struct xml_element *body = envelope->body;
    const char *header_name = envelope->header->outer.data + 1;
    const char *body_name = body->outer.data + 1;
    int body_name_size = (int)strcspn(body_name, " />");
    char id[ID_SIZE];

    buffer_append(start, text, (size_t)(envelope->header->inner.data - text));
    write_security(signing, start, envelope, now);
    XML_EACH_CHILD(header, envelope->header)
    if (!is_our_security(envelope, header))
        xml_capture_with(start, header,
                         &(struct xml_attribute){WSU_NAMESPACE, "Id", "wsu", next_id(signing, id)});
    buffer_printf(start, "</%.*s><%.*s xmlns:wsu=\"" WSU_NAMESPACE "\" wsu:Id=\"%s\"",
                  (int)strcspn(header_name, " />"), header_name, body_name_size, body_name,
                  next_id(signing, id));
    return body_name + body_name_size;
}

static bool list_prefix(const struct unsigned_prefix *use, void *prefixes)
{
    map_put_text(prefixes, *use->prefix ? use->prefix : "#default", prefixes);
    return true;
}

/* It lists the prefixes that only text uses, such as a topic's, so that their declarations are signed. */
static bool add_reference(struct signing *signing, xmlNode *signature, xmlNode *element)
{
    xmlAttr *id = xmlHasNsProp(element, BAD_CAST "Id", BAD_CAST WSU_NAMESPACE);
    char *uri = text_format("#%s", (const char *)id->children->content);
    xmlNode *reference = xmlSecTmplSignatureAddReference(signature, signature_transform(DIGEST_SHA256), NULL,
                                                         BAD_CAST uri, NULL);
    xmlNode *transform =
        reference ? xmlSecTmplReferenceAddTransform(reference, xmlSecTransformExclC14NId) : NULL;
    struct map prefixes = {0};
    struct buffer list = {0};

    unsigned_prefixes_visit(element, NULL, list_prefix, &prefixes);
    MAP_EACH (entry, &prefixes)
        buffer_printf(&list, "%s%s", list.size ? " " : "", entry->key);
    signing->prefix_count += prefixes.count;

    bool added = transform && xmlAddID(NULL, element->doc, BAD_CAST uri + 1, id) &&
                 (!list.size || xmlSecTmplTransformAddC14NInclNamespaces(transform, BAD_CAST list.data) >= 0);
    buffer_fini(&list);
    map_fini(&prefixes, NULL);
    free(uri);
    return added;
}

/* The elements lie as write_start() put them. */
static xmlNode *add_template(struct signing *signing, xmlDoc *document)
{
    xmlNode *headers = xmlFirstElementChild(xmlDocGetRootElement(document));
    xmlNode *security = xmlFirstElementChild(headers);
    const char *method =
        EVP_PKEY_is_a(signing->own->key, "RSA") ? DSIG_MORE "rsa-sha256" : DSIG_MORE "ecdsa-sha256";
    xmlNode *signature = xmlSecTmplSignatureCreateNsPref(document, xmlSecTransformExclC14NId,
                                                         signature_transform(method), NULL, BAD_CAST "ds");
    bool added = signature && xmlAddChild(security, signature) &&
                 add_reference(signing, signature, xmlNextElementSibling(xmlFirstElementChild(security))) &&
                 add_reference(signing, signature, xmlNextElementSibling(headers));

    for (xmlNode *header = security; added && (header = xmlNextElementSibling(header));)
        added = add_reference(signing, signature, header);
    return added ? signature : NULL;
}

static void write_signature(const struct signing *signing, struct buffer *output, xmlNode *signature)
{
    buffer_append_text(output, "<ds:Signature xmlns:ds=\"" DSIG_NAMESPACE "\">");
    for (xmlNode *child = xmlFirstElementChild(signature); child; child = xmlNextElementSibling(child))
        xml_node_write(output, child);
    buffer_printf(
        output,
        "<ds:KeyInfo><wsse:SecurityTokenReference%s><wsse:Reference URI=\"#token-%s\" ValueType=\"%s\"/>"
        "</wsse:SecurityTokenReference></ds:KeyInfo></ds:Signature>",
        text_ends(signing->own->type, "PKIPathv1")
            ? " xmlns:wsse11=\"http://docs.oasis-open.org/wss/oasis-wss-wssecurity-secext-1.1.xsd\" "
              "wsse11:TokenType=\"" WSS_X509_PROFILE "#X509PKIPathv1\""
            : "",
        signing->stem, signing->own->type);
}

static bool sign(struct signing *signing, struct buffer *start, const struct buffer *whole,
                 struct error *error)
{
    xmlDoc *document = xml_document_parse(whole->data, whole->size, XML_DOCUMENT_PORTABLE, error);
    if (!document)
        return false;
    if (signing->content == SIGNED_REPLY && signing->is_related)
        signature_escape_namespaces(document);

    xmlSecDSigCtx *context = signature_context_new(signing->own->key);
    xmlNode *signature = context ? add_template(signing, document) : NULL;
    bool done =
        signature_check_cost(document, whole->size, signing->id_count, signing->prefix_count, error) &&
        ((signature && xmlSecDSigCtxSign(context, signature) >= 0) ||
         error_set(error, ERROR_INVALID,
                   "it has no canonical form, as when a namespace name is not an absolute URI"));

    if (done) {
        size_t size = start->size;

        buffer_truncate(start, signing->signature_offset);
        write_signature(signing, start, signature);
        buffer_append(start, whole->data + signing->signature_offset, size - signing->signature_offset);
    }
    if (context)
        xmlSecDSigCtxDestroy(context);
    xmlFreeDoc(document);
    ERR_clear_error();
    return done;
}

/* The subscriber chooses the address and the publisher the Body, so between them they could have the broker
 * sign any request to a peer that knows it as a user. The standards' own events are named as notifications.
 */
static bool check_payload(const struct xml_element *payload, struct error *error)
{
    static const char *const protocols[] = {
        "http://docs.oasis-open.org/wsn/",       "http://docs.oasis-open.org/wsrf/",
        "http://www.ibm.com/xmlns/stdwip/",      "http://schemas.xmlsoap.org/ws/2004/08/eventing",
        "http://www.w3.org/2011/03/ws-evt",      "http://www.onvif.org/ver10/events/wsdl",
        "http://www.onvif.org/ver10/device/wsdl"};

    for (size_t i = 0; payload && i < COUNT_OF(protocols); i++)
        if (text_starts(payload->uri, protocols[i]) && !text_ends(payload->name, "Notification"))
            return error_set(error, ERROR_INVALID,
                             "as a bare payload, %.100s would pass for the broker's own call", payload->name);
    return true;
}

bool signature_make(const struct signing_key *own, const char *text, size_t size, enum signed_content content,
                    int64_t now, struct buffer *start, size_t *rest, struct error *error)
{
    const struct xml_scan_options options = {
        .is_opaque = is_opaque, .max_depth = MOST_NESTED, .max_attributes = SIZE_MAX / 2};
    struct signing signing = {.own = own, .content = content};
    struct envelope envelope;
    struct buffer whole = {0};
    bool done =
        envelope_read(&envelope, text, size, &options, 0, error) &&
        (content != SIGNED_PAYLOAD || check_payload(envelope.operation, error)) &&
        ((xml_first_child(envelope.header) && envelope.header->child_count + 2 <= SIGNATURE_MAX_REFERENCES) ||
         error_set(error, ERROR_INVALID, "it must have 1 to %d headers", SIGNATURE_MAX_REFERENCES - 2));

    if (done) {
        random_id(signing.stem);
        signing.is_related = xml_child(envelope.header, NULL, "RelatesTo") != NULL;
        *rest = (size_t)(write_start(&signing, start, text, &envelope, now) - text);
        buffer_append(&whole, start->data, start->size);
        buffer_append(&whole, text + *rest, size - *rest);
        done = sign(&signing, start, &whole, error);
    }
    buffer_fini(&whole);
    envelope_fini(&envelope);
    if (done)
        return true;
    error->code = ERROR_INVALID;
    return error_prefix(error, "the message cannot be signed: ");
}
