/* What verifying and signing share. */
#pragma once

#include "soap/security/signature.h"
#include "xml/document.h"

#include <xmlsec/xmlsec.h>

#include <xmlsec/xmldsig.h>

#define EXCLUSIVE_C14N "http://www.w3.org/2001/10/xml-exc-c14n#"
#define DSIG_MORE "http://www.w3.org/2001/04/xmldsig-more#"
#define DIGEST_SHA256 "http://www.w3.org/2001/04/xmlenc#sha256"

enum {
    SIGNATURE_MAX_REFERENCES = 64
};

/* With that key, and able to follow no reference out of the document. For xmlSecDSigCtxDestroy(). */
xmlSecDSigCtx *signature_context_new(EVP_PKEY *key);

/* NULL if xmlsec1 does not have it. */
xmlSecTransformId signature_transform(const char *uri);

/* The element after `node` in document order, or NULL. */
xmlNode *signature_next_element(xmlNode *node);

/* A document with a namespace name that is no absolute URI has no canonical form. This gives each such name
 * an absolute one that stands for no other, in the document alone. Only wsnd verifies what is signed so. */
void signature_escape_namespaces(xmlDoc *document);

/* libxml2 goes through the whole document for each reference, and at each element it searches the
 * declarations in scope for each listed prefix. Refuses a document of `size` bytes for which that is out of
 * proportion. */
bool signature_check_cost(xmlDoc *document, size_t size, size_t reference_count, size_t prefix_count,
                          struct error *error);
