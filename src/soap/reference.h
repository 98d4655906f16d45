/* An endpoint reference of any version of WS-Addressing: where to send, and which headers to send there. */
#pragma once

#include "soap/leniency.h"
#include "soap/versions.h"
#include "xml/tree.h"

enum {
    REFERENCE_MAX_SIZE = 64 * 1024
};

/* Owns its strings. Each piece of XML is a run of self-contained elements, or NULL for none. */
struct reference {
    enum addressing_version version;
    char *address;
    char *properties; /* the children of ReferenceProperties */
    char *parameters; /* the children of ReferenceParameters */
    char *headers;    /* both of those, as the SOAP headers of a message to this endpoint */
    char *extensions; /* the other children, such as Metadata */
};

/* Reads the children of `element`. Fails as ERROR_INVALID or ERROR_TOO_LARGE, and leaves it zeroed.
 * With no `leniency`, as for a peer's reply, it takes what it can. */
bool reference_read(struct reference *reference, const struct xml_element *element, struct leniency *leniency,
                    struct error *error);
void reference_fini(struct reference *reference);

/* Appends the children of a reference in `version`, for an element where that namespace has the prefix "wsa"
 * and there is no default one. The extensions are left out of any version but the reference's own. */
void reference_write(struct buffer *output, const struct reference *reference,
                     enum addressing_version version);

json_t *reference_to_json(const struct reference *reference);
bool reference_from_json(struct reference *reference, const json_t *object, struct error *error);
