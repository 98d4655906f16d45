/* Verifying and making X.509 signatures over SOAP envelopes. Any thread; both are too slow for a loop.
 * Built without xmlsec1, signature_library_init() fails, and so do the others. */
#pragma once

#include "auth/secret.h"
#include "soap/security/certificates.h"

/* Before the others. The first call must come before any other thread uses libxml2. */
bool signature_library_init(struct error *error);

struct signature_rules {
    bool allow_sha1;
    bool require_timestamp;
    const struct namespaces *prefixes; /* the broker's own */

    /* Whether a header changes what the request does, so that it must be signed too. May be NULL. */
    bool (*must_be_signed)(const struct xml_element *header, const void *context);
    const void *context;
};

struct signature_facts {
    bool covers_timestamp;
    bool covers_to; /* these four of WS-Addressing; an anonymous To does not count */
    bool covers_action;
    bool covers_message_id;
    bool covers_relates_to;
    char fingerprint[SECRET_HEX_SIZE]; /* of the key and of what it signed: the same in every replay */
};

/* Whether the key of `signer` signed the very Body and headers that the envelope's tree has. The envelope
 * must have no comments, since no signature covers those. */
bool signature_verify(const struct envelope *envelope, const struct security_header *header, X509 *signer,
                      const struct signature_rules *rules, struct signature_facts *facts,
                      struct security_refusal *refusal);

/* What the Body of an envelope is. */
enum signed_content {
    SIGNED_REQUEST,
    SIGNED_REPLY,  /* it has had its effect, so it is signed even with a relative namespace name */
    SIGNED_PAYLOAD /* a publisher's element, which must not pass for a request or reply of the broker's */
};

/* Signs the Body, the headers and a new Timestamp of an envelope that we wrote. The signed envelope is
 * `start` followed by `text` from `*rest` on, so what the Body holds keeps its bytes. Fails as ERROR_INVALID
 * on content that cannot be signed. */
bool signature_make(const struct signing_key *own, const char *text, size_t size, enum signed_content content,
                    int64_t now, struct buffer *start, size_t *rest, struct error *error);
