/* Certificates and trust for one side of TLS 1.2 or later. Any thread.
 *
 * To reload, make a fresh one of each first, and only when all have loaded call tls_replace_take(). */
#pragma once

#include "base/error.h"
#include "base/settings.h"

#define TLS_NOT_ACCEPTED "the TLS certificate is not accepted" /* in the error of such a handshake */

struct tls;

enum {
    TLS_FINGERPRINT_SIZE = 65 /* a certificate's SHA-256 in lower-case hexadecimal, and a NUL */
};

/* Paths of PEM files; any may be NULL, except that a server needs a certificate. */
struct tls_files {
    const char *certificate; /* our own, followed by its chain */
    const char *key;         /* by default in the certificate's file */
    const char
        *ca; /* who may sign for the peer. NULL: a client trusts the system's, a server asks for none */
    bool require_peer_certificate; /* of a server; a client always does */
};

struct tls *tls_server_new(const struct tls_files *files, struct error *error);
struct tls *tls_client_new(const struct tls_files *files, struct error *error);

/* The client `base`, which it borrows, for one peer whose fingerprint it notes. With a `pin` it trusts the
 * certificate that has this fingerprint and no other, whatever its name, dates and issuer.
 * It must outlive its handshakes. */
struct tls *tls_peer_new(struct tls *base, const char *pin);

/* Of the certificate that the peer showed last, accepted or not; "" before that. */
void tls_peer_fingerprint(struct tls *tls, char fingerprint[TLS_FINGERPRINT_SIZE]);

/* Connections that were made with it go on. */
void tls_free(struct tls *tls);

/* What [tls] says for each side. The result borrows from `settings`. */
struct tls_files tls_server_files(const struct settings *settings);
struct tls_files tls_client_files(const struct settings *settings);

/* New connections of `tls` use what `fresh` loaded, and open ones go on. Frees `fresh`. */
void tls_replace_take(struct tls *tls, struct tls *fresh);
