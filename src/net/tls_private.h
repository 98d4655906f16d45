/* What the rest of net/ needs from TLS. */
#pragma once

#include "net/tls.h"

#include <openssl/ssl.h>

/* A server's session when `host` is NULL; otherwise a client's, which verifies that name or address. */
SSL *tls_session_new(struct tls *tls, const char *host);

/* Differs between any two, and after each replacement: a pooled connection is reused under the same only. */
uint64_t tls_identity(const struct tls *tls);

/* The common name of the peer's verified certificate, or NULL. The caller frees it. */
char *tls_peer_name(const SSL *session);

/* Why the last call on `session` failed. Empties OpenSSL's error queue. */
void tls_describe_failure(const SSL *session, struct error *error);
