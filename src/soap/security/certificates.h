/* The certificates of [wss]: whom we trust, whom we know by name, and our own. Any thread. */
#pragma once

#include "base/settings.h"
#include "soap/security/header.h"

#include <openssl/types.h>

struct trust;

/* From wss.trust and wss.signers. Blocks. */
struct trust *trust_load(const struct settings *settings, struct error *error);
void trust_free(struct trust *trust);

/* The certificate that the signature's KeyInfo holds or names, for X509_free(): only if it may sign, leads to
 * a trusted authority, and is neither expired nor revoked. */
X509 *trust_find_signer(struct trust *trust, const struct security_header *header,
                        struct security_refusal *refusal);

struct signing_key {
    EVP_PKEY *key;
    char *token;      /* the content of a BinarySecurityToken */
    const char *type; /* its ValueType: a whole path if the file has more than one certificate */
};

/* `key` is NULL if it is in the certificate's file. Blocks. Finish it in either case. */
bool signing_key_load(struct signing_key *own, const char *certificate, const char *key, struct error *error);
void signing_key_fini(struct signing_key *own);
