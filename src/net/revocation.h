/* The revocation lists of tls.crl. One set is in force for the whole process, so that it holds for every TLS
 * connection, whoever made its context, and for signatures. Any thread.
 *
 * The lists are the operator's own, as the trusted authorities are, so their signatures are not checked. An
 * authority that has no list has revoked nothing. */
#pragma once

#include "base/error.h"

#include <openssl/x509.h>
#include <stdint.h>

struct revocations;

/* Blocks, and changes nothing. */
struct revocations *revocations_load(const char *path, struct error *error);
void revocations_free(struct revocations *revocations);

/* Puts them in force; NULL for none. */
void revocations_install_take(struct revocations *revocations);

/* Changes whenever lists are installed. */
uint64_t revocations_generation(void);

/* X509_V_OK; X509_V_ERR_CERT_REVOKED if any certificate of `chain` is listed; or X509_V_ERR_CRL_HAS_EXPIRED
 * if all the lists of one of its authorities are out of date. */
int revocations_judge(const STACK_OF(X509) * chain);
