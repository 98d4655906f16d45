#include "net/tls_private.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "net/address.h"
#include "net/revocation.h"
#include "net/subject.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

struct tls {
    _Atomic uint64_t identity;
    pthread_mutex_t lock;
    SSL_CTX *context;
    bool awaits_system_trust; /* loading it is slow, and most processes never need it */

    /* Of tls_peer_new(), which has no context. */
    struct tls *base;
    char pin[TLS_FINGERPRINT_SIZE];
    char met[TLS_FINGERPRINT_SIZE];
};

static const char *take_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    return reason ? reason : "unknown error";
}

/* Without this, OpenSSL asks at the terminal for the pass phrase of an encrypted key. */
static int give_no_pass_phrase(char *phrase, int size, int writing, void *context)
{
    (void)writing;
    (void)context;
    memset(phrase, 0, (size_t)size);
    return -1;
}

static bool fail_to_load(const char *path, const char *expected, struct error *error)
{
    const char *reason = take_reason();

    if (access(path, R_OK) != 0)
        return error_set(error, ERROR_INVALID, "cannot read %s: %s", path, strerror(errno));
    return error_set(error, ERROR_INVALID, "%s does not hold %s in PEM form (%s)", path, expected, reason);
}

static bool load_identity(SSL_CTX *context, const struct tls_files *files, struct error *error)
{
    const char *key = files->key ? files->key : files->certificate;

    if (!files->certificate)
        return !key || error_set(error, ERROR_INVALID, "the key %s is given without a certificate", key);
    /* With the key first, a mismatch shows in the last step and not as an unreadable file. */
    if (access(files->certificate, R_OK) == 0 &&
        SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1)
        return fail_to_load(key, "an unencrypted private key", error);
    if (SSL_CTX_use_certificate_chain_file(context, files->certificate) != 1)
        return fail_to_load(files->certificate, "a usable certificate", error);
    if (SSL_CTX_check_private_key(context) != 1) {
        ERR_clear_error();
        return error_set(error, ERROR_INVALID, "the key in %s does not belong to the certificate in %s", key,
                         files->certificate);
    }
    return true;
}

static bool load_trust(SSL_CTX *context, const char *path, struct error *error)
{
    if (!path)
        return true;
    if (SSL_CTX_load_verify_file(context, path) != 1)
        return fail_to_load(path, "certificates", error);
    /* What the operator lists is trusted, whether or not it is a root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return true;
}

static int verify_chain(X509_STORE_CTX *store, void *unused)
{
    (void)unused;
    if (X509_verify_cert(store) != 1)
        return 0;

    int verdict = revocations_judge(X509_STORE_CTX_get0_chain(store));
    if (verdict != X509_V_OK)
        X509_STORE_CTX_set_error(store, verdict);
    return verdict == X509_V_OK;
}

static struct tls *tls_new(const SSL_METHOD *method, const struct tls_files *files, struct error *error)
{
    SSL_CTX *context = SSL_CTX_new(method);

    if (!context) {
        error_set(error, ERROR_SYSTEM, "cannot set up TLS: %s", take_reason());
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_default_passwd_cb(context, give_no_pass_phrase);
    SSL_CTX_set_cert_verify_callback(context, verify_chain, NULL);
    if (!load_identity(context, files, error) || !load_trust(context, files->ca, error)) {
        SSL_CTX_free(context);
        return NULL;
    }

    struct tls *tls = memory_new(sizeof *tls);
    tls->identity = random_number();
    tls->context = context;
    pthread_mutex_init(&tls->lock, NULL);
    return tls;
}

struct tls *tls_server_new(const struct tls_files *files, struct error *error)
{
    if (!files->certificate) {
        error_set(error, ERROR_INVALID, "serving TLS needs tls.certificate");
        return NULL;
    }
    if (files->require_peer_certificate && !files->ca) {
        error_set(error, ERROR_INVALID, "tls.require_client_certificate needs tls.client_ca");
        return NULL;
    }

    struct tls *tls = tls_new(TLS_server_method(), files, error);
    if (tls && files->ca) {
        static const unsigned char name[] = "wsnd";
        int required = files->require_peer_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;

        SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER | required, NULL);
        SSL_CTX_set_client_CA_list(tls->context, SSL_load_client_CA_file(files->ca));
        SSL_CTX_set_session_id_context(tls->context, name, sizeof name);
        /* A resumed session would let in a certificate that has expired since. */
        SSL_CTX_set_options(tls->context, SSL_OP_NO_TICKET);
        SSL_CTX_set_num_tickets(tls->context, 0);
    }
    return tls;
}

struct tls *tls_client_new(const struct tls_files *files, struct error *error)
{
    struct tls *tls = tls_new(TLS_client_method(), files, error);

    if (tls) {
        SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, NULL);
        tls->awaits_system_trust = !files->ca;
    }
    return tls;
}

struct tls *tls_peer_new(struct tls *base, const char *pin)
{
    struct tls *tls = memory_new(sizeof *tls);

    tls->identity = random_number();
    tls->base = base;
    text_copy(tls->pin, sizeof tls->pin, pin ? pin : "");
    pthread_mutex_init(&tls->lock, NULL);
    return tls;
}

void tls_peer_fingerprint(struct tls *tls, char fingerprint[TLS_FINGERPRINT_SIZE])
{
    pthread_mutex_lock(&tls->lock);
    memcpy(fingerprint, tls->met, sizeof tls->met);
    pthread_mutex_unlock(&tls->lock);
}

/* OpenSSL calls it for each certificate of the chain, and for each fault that it finds. */
static int verify_peer(int is_sound, X509_STORE_CTX *store)
{
    const SSL *session = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct tls *tls = SSL_get_app_data(session);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    char met[TLS_FINGERPRINT_SIZE];

    if (!X509_digest(X509_STORE_CTX_get0_cert(store), EVP_sha256(), digest, &size))
        return 0;
    text_hex(met, digest, size);
    pthread_mutex_lock(&tls->lock);
    memcpy(tls->met, met, sizeof met);
    pthread_mutex_unlock(&tls->lock);
    if (!*tls->pin)
        return is_sound;

    bool is_pinned = text_equal(met, tls->pin);
    X509_STORE_CTX_set_error(store, is_pinned ? X509_V_OK : X509_V_ERR_APPLICATION_VERIFICATION);
    return is_pinned;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    SSL_CTX_free(tls->context);
    pthread_mutex_destroy(&tls->lock);
    free(tls);
}

struct tls_files tls_server_files(const struct settings *settings)
{
    return (struct tls_files){settings->tls_certificate, settings->tls_key, settings->tls_client_ca,
                              settings->tls_require_client_certificate};
}

struct tls_files tls_client_files(const struct settings *settings)
{
    return (struct tls_files){settings->tls_client_certificate, settings->tls_client_key, settings->tls_ca,
                              true};
}

void tls_replace_take(struct tls *tls, struct tls *fresh)
{
    pthread_mutex_lock(&tls->lock);
    SSL_CTX *old = tls->context;
    tls->context = fresh->context;
    tls->awaits_system_trust = fresh->awaits_system_trust;
    tls->identity = fresh->identity;
    pthread_mutex_unlock(&tls->lock);
    fresh->context = old;
    tls_free(fresh);
}

uint64_t tls_identity(const struct tls *tls)
{
    return tls->identity ^ (tls->base ? tls->base->identity : 0) ^ revocations_generation();
}

static bool expect_host(SSL *session, const char *host)
{
    struct address address;
    char text[ADDRESS_HOST_SIZE];

    if (address_parse(&address, host)) {
        address_format(&address, text);
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), text) == 1;
    }

    /* Certificates and SNI spell a name without its final dot. */
    size_t size = strnlen(host, sizeof text - 1);
    size -= size > 1 && host[size - 1] == '.';
    memcpy(text, host, size);
    text[size] = '\0';
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(session, text) == 1 && SSL_set_tlsext_host_name(session, text) == 1;
}

SSL *tls_session_new(struct tls *tls, const char *host)
{
    struct tls *owner = tls->base ? tls->base : tls;

    pthread_mutex_lock(&owner->lock);
    if (owner->awaits_system_trust)
        SSL_CTX_set_default_verify_paths(owner->context);
    owner->awaits_system_trust = false;
    SSL *session = SSL_new(owner->context);
    pthread_mutex_unlock(&owner->lock);

    if (session && tls->base) {
        SSL_set_app_data(session, tls);
        SSL_set_verify(session, SSL_VERIFY_PEER, verify_peer);
    }
    if (session && !host) {
        SSL_set_accept_state(session);
    } else if (session && expect_host(session, host)) {
        SSL_set_connect_state(session);
    } else {
        SSL_free(session);
        session = NULL;
    }
    ERR_clear_error();
    return session;
}

static const X509_NAME *verified_subject(const SSL *session)
{
    const X509 *certificate = SSL_get0_peer_certificate(session);

    return certificate && SSL_get_verify_result(session) == X509_V_OK ? X509_get_subject_name(certificate)
                                                                      : NULL;
}

char *tls_peer_name(const SSL *session)
{
    const X509_NAME *subject = verified_subject(session);

    return subject ? subject_common_name(subject) : NULL;
}

char *tls_peer_subject(const SSL *session)
{
    const X509_NAME *subject = verified_subject(session);

    return subject ? subject_spell(subject) : NULL;
}

bool tls_check_peer(const SSL *session, struct error *error)
{
    int verdict = revocations_judge(SSL_get0_verified_chain(session));

    return verdict == X509_V_OK ||
           error_set(error, ERROR_FORBIDDEN, TLS_NOT_ACCEPTED ": %s", X509_verify_cert_error_string(verdict));
}

void tls_describe_failure(const SSL *session, struct error *error)
{
    long verdict = SSL_get_verify_result(session);

    if (verdict != X509_V_OK)
        error_set(error, ERROR_UNAVAILABLE, TLS_NOT_ACCEPTED ": %s",
                  verdict == X509_V_ERR_APPLICATION_VERIFICATION ? "it is not the pinned one"
                                                                 : X509_verify_cert_error_string(verdict));
    else if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER)
        error_set(error, ERROR_UNAVAILABLE, "the peer does not speak TLS; try http:// for https://");
    else if (ERR_peek_error())
        error_set(error, ERROR_UNAVAILABLE, "TLS failed: %s", take_reason());
    else
        error_set(error, ERROR_UNAVAILABLE, "the TLS connection was cut");
    ERR_clear_error();
}
