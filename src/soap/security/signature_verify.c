/* xmlsec1 says only that some elements with certain Ids are as the key's holder left them. That proves
 * nothing about a request: with the signed Body moved into a header and another put in its place, it still
 * holds.
 *
 * So the references are read first, from the scan's tree, and may use only the listed algorithms. The same
 * bytes are then parsed as a document, in which each Id must occur once. Its element must lie where we read
 * such an element: the Body, a header, or a child of the Security header. The Body must be among them, and no
 * signed header may have an unsigned twin. Only then does xmlsec1 compute anything. Last, the prefixes in the
 * signed text must mean what they meant to the signer. */
#include "soap/security/signature_private.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "soap/security/unsigned_prefixes.h"

#include <libxml/valid.h>
#include <openssl/err.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>

struct algorithm {
    const char *uri;
    bool is_sha1;
};

static const struct algorithm signature_methods[] = {
    {DSIG_MORE "rsa-sha256", false},   {DSIG_MORE "rsa-sha384", false},   {DSIG_MORE "rsa-sha512", false},
    {DSIG_MORE "ecdsa-sha256", false}, {DSIG_MORE "ecdsa-sha384", false}, {DSIG_MORE "ecdsa-sha512", false},
    {DSIG_NAMESPACE "rsa-sha1", true}, {DSIG_MORE "ecdsa-sha1", true},    {0},
};

static const struct algorithm digest_methods[] = {
    {DIGEST_SHA256, false},
    {DSIG_MORE "sha384", false},
    {"http://www.w3.org/2001/04/xmlenc#sha512", false},
    {DSIG_NAMESPACE "sha1", true},
    {0},
};

static const struct algorithm canonical_forms[] = {{EXCLUSIVE_C14N, false}, {0}};

struct signed_part {
    const char *id;
    const char *prefix_list; /* may be NULL */
    xmlNode *element;
};

struct verification {
    const struct envelope *envelope;
    const struct security_header *header;
    const struct signature_rules *rules;
    struct security_refusal *refusal;
    xmlSecDSigCtx *context;
    xmlDoc *document;
    struct signed_part parts[SIGNATURE_MAX_REFERENCES];
    size_t part_count;
    struct map parts_by_id;
    size_t prefix_count; /* in all lists, at most */
};

static const struct xml_element *dsig_child(const struct xml_element *parent, const char *name)
{
    return xml_child(parent, DSIG_NAMESPACE, name);
}

/* xmlsec1 then runs no algorithm but those that were enabled, so never XSLT or XPath. */
static bool enable(struct verification *self, const struct xml_element *parent, const char *name,
                   const struct algorithm *known, int (*add)(xmlSecDSigCtx *context, xmlSecTransformId id))
{
    const char *uri = xml_attribute(dsig_child(parent, name), "", "Algorithm");
    const char *advised = known->uri;

    while (known->uri && !text_equal(known->uri, uri))
        known++;
    if (known->is_sha1 && !self->rules->allow_sha1)
        return security_refuse(self->refusal, SECURITY_UNSUPPORTED_ALGORITHM,
                               "the %s uses SHA-1; use %s, or set wss.allow_sha1", name, advised);

    xmlSecTransformId transform = known->uri ? signature_transform(known->uri) : NULL;
    return (transform && add(self->context, transform) >= 0) ||
           security_refuse(self->refusal, SECURITY_UNSUPPORTED_ALGORITHM,
                           "the %s \"%.200s\" is not supported; use %s", name, uri ? uri : "", advised);
}

static const char *read_prefix_list(struct verification *self, const struct xml_element *method)
{
    const char *list = xml_attribute(xml_first_child(method), NULL, "PrefixList");

    self->prefix_count += list != NULL;
    for (const char *at = list; at && *at; at++)
        self->prefix_count += *at == ' ';
    return list;
}

static bool read_reference(struct verification *self, const struct xml_element *reference)
{
    const char *uri = xml_attribute(reference, "", "URI");
    const struct xml_element *transforms = dsig_child(reference, "Transforms");

    /* xmlsec1 takes an attribute of that name in any namespace. */
    if (!uri || uri != xml_attribute(reference, NULL, "URI") || *uri != '#' || !xml_is_ncname(uri + 1))
        return security_refuse(
            self->refusal, SECURITY_INVALID,
            "the Reference \"%.200s\" is not to a part of this message; write \"#\" and the "
            "part's wsu:Id",
            uri ? uri : "");
    if (self->part_count == SIGNATURE_MAX_REFERENCES)
        return security_refuse(self->refusal, SECURITY_INVALID, "a signature may have %d references",
                               SIGNATURE_MAX_REFERENCES);
    if (!transforms || transforms->child_count != 1)
        return security_refuse(self->refusal, SECURITY_UNSUPPORTED_ALGORITHM,
                               "a Reference needs exactly one Transform, " EXCLUSIVE_C14N);

    struct signed_part *part = &self->parts[self->part_count++];
    *part = (struct signed_part){.id = uri + 1, .prefix_list = read_prefix_list(self, transforms->children)};
    if (map_put_text(&self->parts_by_id, part->id, part))
        return security_refuse(self->refusal, SECURITY_INVALID, "two references are to \"%.200s\"", uri);
    return enable(self, transforms, "Transform", canonical_forms, xmlSecDSigCtxEnableReferenceTransform) &&
           enable(self, reference, "DigestMethod", digest_methods, xmlSecDSigCtxEnableReferenceTransform);
}

static bool read_signature(struct verification *self)
{
    const struct xml_element *signature = self->header->signature;
    const struct xml_element *info = signature->children;

    if (!xml_is(info, DSIG_NAMESPACE, "SignedInfo") ||
        !xml_is(info->next, DSIG_NAMESPACE, "SignatureValue") ||
        signature->child_count != (dsig_child(signature, "KeyInfo") ? 3U : 2U))
        return security_refuse(self->refusal, SECURITY_INVALID,
                               "a Signature takes SignedInfo, SignatureValue and KeyInfo, and nothing else");
    if (!enable(self, info, "CanonicalizationMethod", canonical_forms,
                xmlSecDSigCtxEnableSignatureTransform) ||
        !enable(self, info, "SignatureMethod", signature_methods, xmlSecDSigCtxEnableSignatureTransform))
        return false;
    read_prefix_list(self, dsig_child(info, "CanonicalizationMethod"));
    for (const struct xml_element *each = dsig_child(info, "Reference"); each;
         each = xml_next(each, DSIG_NAMESPACE, "Reference"))
        if (!read_reference(self, each))
            return false;
    return true;
}

static bool parse(struct verification *self)
{
    struct xml_range source = xml_tree_root(self->envelope->tree)->outer;
    struct error error;

    self->document = xml_document_parse(source.data, source.size, XML_DOCUMENT_LOCAL, &error);
    if (self->document && self->envelope->relates_to)
        signature_escape_namespaces(self->document);
    return (self->document && signature_check_cost(self->document, source.size, self->part_count,
                                                   self->prefix_count, &error)) ||
           security_refuse(self->refusal, SECURITY_INVALID, "%s", error.text);
}

static bool note_id(struct verification *self, xmlNode *element, xmlAttr *attribute)
{
    bool is_id = xmlStrEqual(attribute->name, BAD_CAST "Id") && attribute->children &&
                 (!attribute->ns || xmlStrEqual(attribute->ns->href, BAD_CAST WSU_NAMESPACE));
    struct signed_part *part =
        is_id ? map_get_text(&self->parts_by_id, (const char *)attribute->children->content) : NULL;

    if (!part || part->element == element)
        return true;
    if (part->element || !xmlAddID(NULL, self->document, BAD_CAST part->id, attribute))
        return security_refuse(self->refusal, SECURITY_INVALID, "two elements have the Id \"%.200s\"",
                               part->id);
    part->element = element;
    return true;
}

static bool find_parts(struct verification *self)
{
    for (xmlNode *each = xmlDocGetRootElement(self->document); each; each = signature_next_element(each))
        for (xmlAttr *attribute = each->properties; attribute; attribute = attribute->next)
            if (!note_id(self, each, attribute))
                return false;
    for (size_t i = 0; i < self->part_count; i++)
        if (!self->parts[i].element)
            return security_refuse(self->refusal, SECURITY_FAILED_CHECK,
                                   "the signature covers \"#%.200s\", and no element has that wsu:Id",
                                   self->parts[i].id);
    return true;
}

/* The document's element for one of the scan's, which may be NULL. */
static xmlNode *node_of(const struct verification *self, // NOLINT(misc-no-recursion)
                        const struct xml_element *element)
{
    if (!element || !element->parent)
        return element ? xmlDocGetRootElement(self->document) : NULL;

    xmlNode *node = xmlFirstElementChild(node_of(self, element->parent));
    for (const struct xml_element *each = element->parent->children; each != element; each = each->next)
        node = xmlNextElementSibling(node);
    return node;
}

/* NULL if it is not signed. */
static const struct signed_part *part_of(const struct verification *self, const xmlNode *node)
{
    for (size_t i = 0; i < self->part_count; i++)
        if (self->parts[i].element == node)
            return &self->parts[i];
    return NULL;
}

static bool is_signed(const struct verification *self, const xmlNode *node)
{
    return part_of(self, node) != NULL;
}

static bool is_within(const xmlNode *node, const xmlNode *ancestor)
{
    while (node && node != ancestor)
        node = node->parent;
    return node != NULL;
}

static bool check_places(const struct verification *self, struct signature_facts *facts)
{
    const struct security_header *header = self->header;
    const xmlNode *body = node_of(self, self->envelope->body);
    const xmlNode *headers = node_of(self, self->envelope->header);
    const xmlNode *timestamp = node_of(self, header->timestamp);
    const xmlNode *tokens[] = {timestamp, node_of(self, header->certificate),
                               node_of(self, header->username_token)};

    if (!is_signed(self, body))
        return security_refuse(self->refusal, SECURITY_FAILED_CHECK, "the signature does not cover the Body");
    for (size_t i = 0; i < self->part_count; i++) {
        const xmlNode *element = self->parts[i].element;
        bool is_token =
            xml_node_is(element, WSU_NAMESPACE, "Timestamp") || xml_node_is(element, NULL, "UsernameToken");
        bool is_read = is_within(element, body) || (element->parent == headers && !is_token);

        for (size_t k = 0; k < COUNT_OF(tokens); k++)
            is_read = is_read || element == tokens[k];
        if (!is_read)
            return security_refuse(self->refusal, SECURITY_FAILED_CHECK,
                                   "the signed element %.100s is inside %.100s, where it has no effect",
                                   (const char *)element->name,
                                   element->parent->name ? (const char *)element->parent->name : "nothing");
    }
    facts->covers_timestamp = is_signed(self, timestamp) && xml_child(header->timestamp, NULL, "Created");
    if (timestamp && !is_signed(self, timestamp) && self->rules->require_timestamp)
        return security_refuse(self->refusal, SECURITY_FAILED_CHECK,
                               "the signature does not cover the Timestamp; sign it, or set "
                               "wss.require_timestamp = no");
    return facts->covers_timestamp || !self->rules->require_timestamp ||
           security_refuse(self->refusal, SECURITY_INVALID,
                           "a signed message needs a signed Timestamp with Created, unless "
                           "wss.require_timestamp = no");
}

/* By local name, since the versions of WS-Addressing are read alike. */
static bool has_signed_twin(const struct verification *self, const xmlNode *header)
{
    for (size_t i = 0; i < self->part_count; i++) {
        const xmlNode *element = self->parts[i].element;

        if (element->parent == header->parent && xmlStrEqual(element->name, header->name))
            return true;
    }
    return false;
}

/* Headers of one name are read in order, as Info is for each message, and only the references have an order
 * that is signed. `seen` marks the parts that came before `part` in the Header. */
static bool is_out_of_order(const struct verification *self, const struct signed_part *part, const bool *seen)
{
    for (size_t i = (size_t)(part - self->parts) + 1; i < self->part_count; i++)
        if (seen[i] && xmlStrEqual(self->parts[i].element->name, part->element->name))
            return true;
    return false;
}

static void note_addressing(struct signature_facts *facts, const struct envelope *envelope,
                            const struct xml_element *header)
{
    enum addressing_version version;

    if (!addressing_version_find(header->uri, &version))
        return;
    facts->covers_to |=
        header->text == envelope->to && !text_equal(header->text, addressing_versions[version].anonymous);
    facts->covers_action |= header->text == envelope->action;
    facts->covers_message_id |= header->text == envelope->message_id;
    facts->covers_relates_to |= header->text == envelope->relates_to;
}

static bool check_headers(const struct verification *self, struct signature_facts *facts)
{
    const struct envelope *envelope = self->envelope;
    const struct signature_rules *rules = self->rules;
    xmlNode *node = xmlFirstElementChild(node_of(self, envelope->header));
    bool seen[SIGNATURE_MAX_REFERENCES] = {0};

    for (const struct xml_element *each = envelope->header->children; each;
         each = each->next, node = xmlNextElementSibling(node)) {
        const struct signed_part *part = part_of(self, node);

        if (part && is_out_of_order(self, part, seen))
            return security_refuse(self->refusal, SECURITY_FAILED_CHECK,
                                   "the %.100s headers are not in the order of their references", each->name);
        if (part) {
            seen[part - self->parts] = true;
            note_addressing(facts, envelope, each);
        } else if (envelope_header_is_ours(envelope, each) && !xml_is(each, WSSE_NAMESPACE, "Security") &&
                   (has_signed_twin(self, node) ||
                    (rules->must_be_signed && rules->must_be_signed(each, rules->context)))) {
            return security_refuse(self->refusal, SECURITY_FAILED_CHECK,
                                   "the signature does not cover the header %.100s; sign it, or leave it out",
                                   each->name);
        }
    }
    return true;
}

/* The signature's own value will not do: base64, and ECDSA, can each spell one in several ways. */
static bool take_fingerprint(const struct verification *self, const X509 *signer,
                             struct signature_facts *facts)
{
    xmlSecBuffer *info = xmlSecDSigCtxGetPreSignBuffer(self->context);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    char key[2 * EVP_MAX_MD_SIZE + 1];

    if (!info || !X509_pubkey_digest(signer, EVP_sha256(), digest, &size))
        return false;
    text_hex(key, digest, size);

    char *text = memory_copy(xmlSecBufferGetData(info), xmlSecBufferGetSize(info));
    secret_fingerprint(facts->fingerprint, (const char *[]){key, text, NULL});
    free(text);
    return true;
}

static bool compute(const struct verification *self, const X509 *signer, struct signature_facts *facts)
{
    xmlSecDSigCtx *context = self->context;

    context->flags |= XMLSEC_DSIG_FLAGS_STORE_SIGNATURE;
    if (xmlSecDSigCtxVerify(context, node_of(self, self->header->signature)) < 0)
        return security_refuse(self->refusal, SECURITY_FAILED_CHECK,
                               "the signature cannot be computed: it is malformed, does not suit the "
                               "certificate's key, or covers a namespace name that is no absolute URI");
    if (context->status == xmlSecDSigStatusSucceeded && take_fingerprint(self, signer, facts))
        return true;
    for (size_t i = 0; i < self->part_count && i < xmlSecPtrListGetSize(&context->signedInfoReferences);
         i++) {
        const xmlSecDSigReferenceCtx *reference =
            xmlSecPtrListGetItem(&context->signedInfoReferences, (xmlSecSize)i);

        if (reference->status != xmlSecDSigStatusSucceeded)
            return security_refuse(self->refusal, SECURITY_FAILED_CHECK,
                                   "the %.100s has changed since it was signed",
                                   (const char *)self->parts[i].element->name);
    }
    return security_refuse(self->refusal, SECURITY_FAILED_CHECK,
                           "the signature was not made with the key of its certificate");
}

/* JAX-WS names its port type and service in every endpoint reference, and nothing here reads those. */
static bool describes_endpoint(const xmlNode *element)
{
    enum addressing_version version;
    const xmlNode *parent = element->parent;

    return xml_node_is(parent, NULL, "Metadata") && parent->ns &&
           addressing_version_find((const char *)parent->ns->href, &version);
}

/* A prefix that the canonical form binds otherwise is refused even then: taking the inner declaration away
 * would change its meaning. */
static bool accept_prefix(const struct unsigned_prefix *use, void *context)
{
    const struct verification *self = context;
    const char *usual = namespaces_lookup(self->rules->prefixes, use->prefix);

    if (describes_endpoint(use->element))
        return true;
    if (!usual && (text_equal(use->prefix, "xs") || text_equal(use->prefix, "xsd")))
        usual = "http://www.w3.org/2001/XMLSchema";
    if (!*use->prefix)
        return security_refuse(self->refusal, SECURITY_FAILED_CHECK,
                               "the signature does not cover the default namespace \"%.200s\" of the name in "
                               "%.80s; write a prefix, or put #default in the InclusiveNamespaces",
                               use->uri ? use->uri : "", (const char *)use->element->name);
    return (!use->signed_uri && text_equal(use->uri, usual)) ||
           security_refuse(
               self->refusal, SECURITY_FAILED_CHECK,
               "the signature does not cover the declaration of the prefix \"%.40s\" in %.80s, and "
               "the broker does not bind it to \"%.150s\"; put it in the InclusiveNamespaces, or in "
               "the broker's [namespaces]",
               use->prefix, (const char *)use->element->name, use->uri ? use->uri : "");
}

static bool check_prefixes(struct verification *self)
{
    for (size_t i = 0; i < self->part_count; i++)
        if (!unsigned_prefixes_visit(self->parts[i].element, self->parts[i].prefix_list, accept_prefix, self))
            return false;
    return true;
}

bool signature_verify(const struct envelope *envelope, const struct security_header *header, X509 *signer,
                      const struct signature_rules *rules, struct signature_facts *facts,
                      struct security_refusal *refusal)
{
    struct verification self = {.envelope = envelope,
                                .header = header,
                                .rules = rules,
                                .refusal = refusal,
                                .context = signature_context_new(X509_get0_pubkey(signer))};

    *facts = (struct signature_facts){0};
    if (!self.context)
        return security_refuse(refusal, SECURITY_UNSUPPORTED_ALGORITHM,
                               "the certificate's key must be RSA or ECDSA");

    bool verified = read_signature(&self) && parse(&self) && find_parts(&self) &&
                    check_places(&self, facts) && check_headers(&self, facts) &&
                    compute(&self, signer, facts) && check_prefixes(&self);

    xmlSecDSigCtxDestroy(self.context);
    xmlFreeDoc(self.document);
    map_fini(&self.parts_by_id, NULL);
    ERR_clear_error();
    return verified;
}
