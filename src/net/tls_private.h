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
char *tls_peer_subject(const SSL *session); /* likewise its whole subject */

/* Fails if the peer's certificate has been revoked since the handshake. */
bool tls_check_peer(const SSL *session, struct error *error);

/* Why the last call on `session` failed. Empties OpenSSL's error queue. */
void tls_describe_failure(const SSL *session, struct error *error);
