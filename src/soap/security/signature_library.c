#include "soap/security/signature_private.h"

#include "base/memory.h"
#include "base/text.h"
#include "soap/security/unsigned_prefixes.h"

#include <libxml/parser.h>
#include <libxml/uri.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <xmlsec/errors.h>
#include <xmlsec/io.h>
#include <xmlsec/openssl/crypto.h>
#include <xmlsec/openssl/evp.h>

#define ESCAPED_NAMESPACE "urn:wsnd:escaped:"

enum {
    FREE_STEPS = 1 << 24,
    STEPS_PER_BYTE = 64,
    STEPS_PER_NODE = 8 /* a step is one comparison of prefixes */
};

/* Written once. */
static pthread_once_t library_once = PTHREAD_ONCE_INIT;
static bool library_ready;

static void stay_silent(const char *file, int line, const char *function, const char *object,
                        const char *subject, int reason, const char *message)
{
    (void)file, (void)line, (void)function, (void)object, (void)subject, (void)reason, (void)message;
}

/* xmlSecInit() replaces libxml2's entity loader, which schemas and stylesheets rely on, and gives itself
 * readers for files and URLs. */
static void set_up(void)
{
    xmlInitParser();
    xmlExternalEntityLoader loader = xmlGetExternalEntityLoader();

    library_ready = xmlSecInit() >= 0 && xmlSecCheckVersion() == 1 && xmlSecOpenSSLInit() >= 0;
    xmlSetExternalEntityLoader(loader);
    xmlSecErrorsSetCallback(stay_silent);
    if (library_ready)
        xmlSecIOCleanupCallbacks();
}

bool signature_library_init(struct error *error)
{
    pthread_once(&library_once, set_up);
    return library_ready || error_set(error, ERROR_SYSTEM, "xmlsec1 could not be started");
}

xmlSecDSigCtx *signature_context_new(EVP_PKEY *key)
{
    xmlSecKeyData *value = key ? xmlSecOpenSSLEvpKeyAdopt(key) : NULL;
    if (!value)
        return NULL;

    xmlSecDSigCtx *context = xmlSecDSigCtxCreate(NULL);
    if (!EVP_PKEY_up_ref(key) || !context || !(context->signKey = xmlSecKeyCreate()) ||
        xmlSecKeySetValue(context->signKey, value) < 0)
        abort();
    context->enabledReferenceUris = xmlSecTransformUriTypeSameDocument;
    context->flags = XMLSEC_DSIG_FLAGS_IGNORE_MANIFESTS;
    return context;
}

xmlSecTransformId signature_transform(const char *uri)
{
    return xmlSecTransformIdListFindByHref(xmlSecTransformIdsGet(), BAD_CAST uri, xmlSecTransformUsageAny);
}

xmlNode *signature_next_element(xmlNode *node)
{
    xmlNode *next = xmlFirstElementChild(node);

    for (; !next && node && node->type == XML_ELEMENT_NODE; node = node->parent)
        next = xmlNextElementSibling(node);
    return next;
}

/* By the test of libxml2's canonicalisation. */
static bool is_absolute(const char *name)
{
    xmlURI *uri = xmlParseURI(name);
    bool has_scheme = uri && uri->scheme && *uri->scheme;

    xmlFreeURI(uri);
    return has_scheme;
}

static void escape_namespace(xmlNs *declaration)
{
    const char *name = (const char *)declaration->href;
    if (!name || !*name || (is_absolute(name) && !text_starts(name, ESCAPED_NAMESPACE)))
        return;

    char *digits = memory_new(2 * strlen(name) + 1);
    text_hex(digits, (const unsigned char *)name, strlen(name));
    xmlFree((xmlChar *)declaration->href);
    declaration->href = xmlStrncatNew(BAD_CAST ESCAPED_NAMESPACE, BAD_CAST digits, -1);
    free(digits);
}

void signature_escape_namespaces(xmlDoc *document)
{
    for (xmlNode *each = xmlDocGetRootElement(document); each; each = signature_next_element(each))
        for (xmlNs *declaration = each->nsDef; declaration; declaration = declaration->next)
            escape_namespace(declaration);
}

struct cost {
    uint64_t each_reference;
    uint64_t each_prefix;
    bool has_long_prefix;
};

/* The scan has bounded the depth. `scope` counts the declarations and the elements above. */
static void add_cost(struct cost *cost, const xmlNode *element, uint64_t scope) // NOLINT(misc-no-recursion)
{
    uint64_t declarations = 0;
    uint64_t attributes = 0;

    for (const xmlNs *declaration = element->nsDef; declaration; declaration = declaration->next) {
        declarations++;
        cost->has_long_prefix |= xmlStrlen(declaration->prefix) > UNSIGNED_PREFIXES_LONGEST;
    }
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
        attributes++;
    scope += declarations + 1;
    cost->each_prefix += scope;
    cost->each_reference += (1 + attributes) * (scope + attributes) + declarations * STEPS_PER_NODE;
    for (const xmlNode *child = element->children; child; child = child->next) {
        cost->each_reference += STEPS_PER_NODE;
        if (child->type == XML_ELEMENT_NODE)
            add_cost(cost, child, scope);
    }
}

bool signature_check_cost(xmlDoc *document, size_t size, size_t reference_count, size_t prefix_count,
                          struct error *error)
{
    struct cost cost = {.each_reference = size};

    add_cost(&cost, xmlDocGetRootElement(document), 0);
    if (cost.has_long_prefix)
        return error_set(error, ERROR_INVALID, "a prefix in a signed message may have %d bytes",
                         UNSIGNED_PREFIXES_LONGEST);
    return cost.each_reference * (reference_count + 1) + cost.each_prefix * prefix_count <=
               FREE_STEPS + (uint64_t)size * STEPS_PER_BYTE ||
           error_set(
               error, ERROR_INVALID,
               "a message with this many elements and namespace declarations cannot have %zu signed parts "
               "and %zu inclusive prefixes",
               reference_count, prefix_count);
}
