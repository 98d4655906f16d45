/* What the Security headers that are meant for us hold, and their Timestamp. Pure functions. */
#pragma once

#include "auth/login.h"
#include "soap/envelope.h"
#include "soap/security/refusal.h"

#define WSS_2004 "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-"
#define WSU_NAMESPACE WSS_2004 "wssecurity-utility-1.0.xsd"
#define WSS_X509_PROFILE WSS_2004 "x509-token-profile-1.0"
#define DSIG_NAMESPACE "http://www.w3.org/2000/09/xmldsig#"

/* Each is NULL if absent. */
struct security_header {
    const struct xml_element *username_token;
    const struct xml_element *timestamp;
    const struct xml_element *signature;
    const struct xml_element *certificate; /* an X.509 BinarySecurityToken beside the signature */

    /* The first child that cannot be checked and may not be passed over: encryption, an assertion, or
     * anything else under mustUnderstand. */
    const struct xml_element *unchecked;
};

/* Refuses a second Timestamp or Signature. */
bool security_header_read(struct security_header *header, const struct envelope *envelope,
                          struct security_refusal *refusal);

/* Refuses a Timestamp that is more than `window` from `now`. `*created` is `now` if it does not say. */
bool security_header_check_time(const struct xml_element *timestamp, int64_t now, int64_t window,
                                int64_t *created, struct security_refusal *refusal);

/* Appends a Timestamp. "wsu" must be bound, and `id` may be NULL. */
void security_header_write_time(struct buffer *output, const char *id, int64_t now);

/* A whole Security header with only a Timestamp, for free(). */
char *security_header_of_time(int64_t now);
