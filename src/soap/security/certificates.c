/* However a signature names its certificate, that comes down to some DER: sent with it, or found among those
 * that the operator listed. Decoding it and building its chain costs several times as much as checking the
 * signature, so the chains that were accepted are kept. Their dates and the revocation lists are consulted at
 * every use. */
#include "soap/security/certificates.h"

#include "auth/secret.h"
#include "base/base64.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"
#include "net/revocation.h"
#include "net/subject.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TOKEN_SIZE = 32 * 1024,
    MAX_PATH_LENGTH = 8,
    MAX_KEPT_CHAINS = 1024,
    SECURITY_LEVEL = 2, /* OpenSSL's: RSA keys of 2,048 bits, and no certificate signed with SHA-1 */
    SECURITY_BITS = 112 /* the same */
};

typedef STACK_OF(X509) certificate_list;

struct trust {
    X509_STORE *authorities;
    certificate_list *listed; /* of both files */
    struct map by_name;       /* "SERIAL ISSUER", to one of those */
    struct map by_identifier; /* the bytes of a key identifier or thumbprint, likewise */

    pthread_mutex_t lock;
    struct map chains; /* by DER */
};

static void list_free(void *list)
{
    sk_X509_pop_free(list, X509_free);
}

static bool read_certificates(certificate_list *list, const char *path, struct error *error)
{
    char *text = textfile_read(path, error);
    if (!text)
        return false;

    BIO *input = BIO_new_mem_buf(text, -1);
    int before = sk_X509_num(list);
    for (X509 *certificate; (certificate = PEM_read_bio_X509(input, NULL, NULL, ""));)
        sk_X509_push(list, certificate);
    bool sound = sk_X509_num(list) > before && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    BIO_free(input);
    secret_free(text);
    return sound || error_set(error, ERROR_INVALID, "%s does not hold sound certificates in PEM form", path);
}

static void index_certificate(struct trust *trust, X509 *certificate)
{
    BIGNUM *number = ASN1_INTEGER_to_BN(X509_get0_serialNumber(certificate), NULL);
    char *serial = number ? BN_bn2dec(number) : NULL;
    char *issuer = subject_spell(X509_get_issuer_name(certificate));
    char *name = serial && issuer ? text_format("%s %s", serial, issuer) : NULL;
    const ASN1_OCTET_STRING *identifier = X509_get0_subject_key_id(certificate);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;

    if (name)
        map_put_text(&trust->by_name, name, certificate);
    if (identifier)
        map_put(&trust->by_identifier, ASN1_STRING_get0_data(identifier),
                (size_t)ASN1_STRING_length(identifier), certificate);
    else if (X509_pubkey_digest(certificate, EVP_sha1(), digest, &size))
        map_put(&trust->by_identifier, digest, size, certificate);
    if (X509_digest(certificate, EVP_sha1(), digest, &size))
        map_put(&trust->by_identifier, digest, size, certificate);
    free(name);
    free(issuer);
    OPENSSL_free(serial);
    BN_free(number);
}

struct trust *trust_load(const struct settings *settings, struct error *error)
{
    struct trust *trust = memory_new(sizeof *trust);

    trust->authorities = X509_STORE_new();
    trust->listed = sk_X509_new_null();
    pthread_mutex_init(&trust->lock, NULL);

    /* What the operator lists is trusted, whether or not it is a root. */
    X509_STORE_set_flags(trust->authorities, X509_V_FLAG_PARTIAL_CHAIN);
    X509_STORE_set_depth(trust->authorities, MAX_PATH_LENGTH);
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_get0_param(trust->authorities), SECURITY_LEVEL);
    bool loaded = read_certificates(trust->listed, settings->wss_trust, error);
    for (int i = 0; i < sk_X509_num(trust->listed); i++)
        X509_STORE_add_cert(trust->authorities, sk_X509_value(trust->listed, i));
    if (!loaded ||
        (settings->wss_signers && !read_certificates(trust->listed, settings->wss_signers, error))) {
        trust_free(trust);
        return NULL;
    }
    for (int i = 0; i < sk_X509_num(trust->listed); i++)
        index_certificate(trust, sk_X509_value(trust->listed, i));
    return trust;
}

void trust_free(struct trust *trust)
{
    if (!trust)
        return;
    map_fini(&trust->chains, list_free);
    map_fini(&trust->by_name, NULL);
    map_fini(&trust->by_identifier, NULL);
    list_free(trust->listed);
    X509_STORE_free(trust->authorities);
    pthread_mutex_destroy(&trust->lock);
    free(trust);
}

static bool append_der(struct buffer *der, const X509 *certificate)
{
    int size = certificate ? i2d_X509(certificate, NULL) : 0;
    if (size <= 0)
        return false;

    unsigned char *at = (unsigned char *)buffer_reserve(der, (size_t)size);
    i2d_X509(certificate, &at);
    buffer_advance(der, (size_t)size);
    return true;
}

static bool decode(struct buffer *bytes, const struct xml_element *element, struct security_refusal *refusal)
{
    size_t size = strlen(element->text);

    return (size && size <= MAX_TOKEN_SIZE && base64_decode(bytes, element->text, size)) ||
           security_refuse(refusal, SECURITY_INVALID_TOKEN, "%s must be base64, of at most %d bytes",
                           element->name, MAX_TOKEN_SIZE);
}

static X509 *find_by_name(const struct trust *trust, const struct xml_element *issuer_serial)
{
    const char *issuer = xml_child_text(issuer_serial, DSIG_NAMESPACE, "X509IssuerName");
    const char *serial = xml_child_text(issuer_serial, DSIG_NAMESPACE, "X509SerialNumber");
    char *spellings[2];
    X509 *found = NULL;

    if (!issuer || !serial || strlen(issuer) > MAX_TOKEN_SIZE || !subject_parse(issuer, spellings, NULL))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        char *name = text_format("%s %s", serial, spellings[i]);

        found = found ? found : map_get_text(&trust->by_name, name);
        free(name);
        free(spellings[i]);
    }
    return found;
}

static X509 *find_by_identifier(const struct trust *trust, const struct xml_element *identifier)
{
    struct buffer bytes = {0};
    X509 *found = decode(&bytes, identifier, &(struct security_refusal){0})
                      ? map_get(&trust->by_identifier, buffer_text(&bytes), bytes.size)
                      : NULL;

    buffer_fini(&bytes);
    return found;
}

/* The element whose text is the certificate, if the request has one. */
static const struct xml_element *find_sent(const struct security_header *header,
                                           const struct xml_element *holder)
{
    const struct xml_element *identifier = xml_child(holder, WSSE_NAMESPACE, "KeyIdentifier");
    const char *uri = xml_attribute(xml_child(holder, WSSE_NAMESPACE, "Reference"), "", "URI");

    if (uri)
        return *uri == '#' && text_equal(uri + 1, xml_attribute(header->certificate, NULL, "Id"))
                   ? header->certificate
                   : NULL;
    if (text_equal(xml_attribute(identifier, "", "ValueType"), WSS_X509_PROFILE "#X509v3"))
        return identifier;

    const struct xml_element *included =
        xml_child(xml_child(holder, DSIG_NAMESPACE, "X509Data"), DSIG_NAMESPACE, "X509Certificate");
    return included ? included : header->certificate;
}

static bool find_der(struct buffer *der, bool *is_path, const struct trust *trust,
                     const struct security_header *header, struct security_refusal *refusal)
{
    const struct xml_element *info = xml_child(header->signature, DSIG_NAMESPACE, "KeyInfo");
    const struct xml_element *reference = xml_child(info, WSSE_NAMESPACE, "SecurityTokenReference");
    const struct xml_element *holder = reference ? reference : info;
    const struct xml_element *sent = find_sent(header, holder);

    *is_path = text_equal(xml_attribute(sent, "", "ValueType"), WSS_X509_PROFILE "#X509PKIPathv1");
    if (sent)
        return decode(der, sent, refusal);

    const struct xml_element *identifier = xml_child(holder, WSSE_NAMESPACE, "KeyIdentifier");
    const struct xml_element *issuer_serial =
        xml_child(xml_child(holder, DSIG_NAMESPACE, "X509Data"), DSIG_NAMESPACE, "X509IssuerSerial");
    if (!identifier && !issuer_serial)
        return security_refuse(refusal, SECURITY_TOKEN_UNAVAILABLE,
                               "the signature's KeyInfo must refer to an X.509 BinarySecurityToken in the "
                               "Security header, or give an issuer and serial number or a key identifier");
    return append_der(der, identifier ? find_by_identifier(trust, identifier)
                                      : find_by_name(trust, issuer_serial)) ||
           security_refuse(refusal, SECURITY_TOKEN_UNAVAILABLE,
                           "no certificate with that %s is known here; send it as a BinarySecurityToken, or "
                           "add it to wss.signers",
                           identifier ? "key identifier" : "issuer and serial number");
}

/* A path is a SEQUENCE of certificates, with the signer's last. */
static bool parse_der(certificate_list *list, const struct buffer *der, bool is_path)
{
    const unsigned char *at = (const unsigned char *)buffer_text(der);
    const unsigned char *end = at + der->size;
    long size;
    int tag;
    int class;

    if (is_path && ASN1_get_object(&at, &size, &tag, &class, (long)der->size) != V_ASN1_CONSTRUCTED)
        return false;
    for (X509 *certificate; at < end && sk_X509_num(list) < (is_path ? MAX_PATH_LENGTH : 1) &&
                            (certificate = d2i_X509(NULL, &at, end - at));)
        sk_X509_unshift(list, certificate);
    return at == end && sk_X509_num(list) > 0;
}

static bool refuse_certificate(const X509 *certificate, const char *cause, struct security_refusal *refusal)
{
    char *subject = subject_spell(X509_get_subject_name(certificate));

    security_refuse(refusal, SECURITY_FAILED_AUTHENTICATION,
                    "the certificate of \"%.200s\" is not accepted: %s", subject ? subject : "", cause);
    free(subject);
    return false;
}

static certificate_list *build_chain(const struct trust *trust, const struct buffer *der, bool is_path,
                                     struct security_refusal *refusal)
{
    certificate_list *known = sk_X509_new_null();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    certificate_list *chain = NULL;
    X509 *signer = parse_der(known, der, is_path) ? sk_X509_value(known, 0) : NULL;

    if (!signer)
        security_refuse(refusal, SECURITY_INVALID_TOKEN, "the token is not an X.509 certificate");
    else if (!X509_add_certs(known, trust->listed, X509_ADD_FLAG_UP_REF) ||
             !X509_STORE_CTX_init(context, trust->authorities, signer, known) ||
             X509_verify_cert(context) != 1)
        refuse_certificate(signer, X509_verify_cert_error_string(X509_STORE_CTX_get_error(context)), refusal);
    else if (!(X509_get_key_usage(signer) & (KU_DIGITAL_SIGNATURE | KU_NON_REPUDIATION)))
        refuse_certificate(signer, "its key usage does not include signing", refusal);
    else
        chain = X509_STORE_CTX_get1_chain(context);
    X509_STORE_CTX_free(context);
    list_free(known);
    return chain;
}

/* A list of the caller's own. */
static certificate_list *find_chain(struct trust *trust, const struct buffer *der, bool is_path,
                                    struct security_refusal *refusal)
{
    pthread_mutex_lock(&trust->lock);
    certificate_list *kept = map_get(&trust->chains, buffer_text(der), der->size);
    certificate_list *chain = kept ? X509_chain_up_ref(kept) : NULL;
    pthread_mutex_unlock(&trust->lock);
    if (chain || !(chain = build_chain(trust, der, is_path, refusal)))
        return chain;

    pthread_mutex_lock(&trust->lock);
    if (trust->chains.count == MAX_KEPT_CHAINS)
        map_fini(&trust->chains, list_free);
    list_free(map_put(&trust->chains, der->data, der->size, X509_chain_up_ref(chain)));
    pthread_mutex_unlock(&trust->lock);
    return chain;
}

static bool is_still_good(const certificate_list *chain, struct security_refusal *refusal)
{
    int verdict = revocations_judge(chain);

    for (int i = 0; verdict == X509_V_OK && i < sk_X509_num(chain); i++)
        if (X509_cmp_current_time(X509_get0_notAfter(sk_X509_value(chain, i))) <= 0)
            verdict = X509_V_ERR_CERT_HAS_EXPIRED;
    return verdict == X509_V_OK ||
           refuse_certificate(sk_X509_value(chain, 0), X509_verify_cert_error_string(verdict), refusal);
}

X509 *trust_find_signer(struct trust *trust, const struct security_header *header,
                        struct security_refusal *refusal)
{
    struct buffer der = {0};
    bool is_path;
    certificate_list *chain =
        find_der(&der, &is_path, trust, header, refusal) ? find_chain(trust, &der, is_path, refusal) : NULL;
    X509 *signer = chain && is_still_good(chain, refusal) ? sk_X509_shift(chain) : NULL;

    list_free(chain);
    buffer_fini(&der);
    ERR_clear_error();
    return signer;
}

static bool read_key(struct signing_key *own, const char *path, struct error *error)
{
    char *text = textfile_read(path, error);
    if (!text)
        return false;

    BIO *input = BIO_new_mem_buf(text, -1);
    own->key = PEM_read_bio_PrivateKey(input, NULL, NULL, ""); /* with no pass phrase, OpenSSL asks for one */
    BIO_free(input);
    secret_free(text);
    if (!own->key)
        return error_set(error, ERROR_INVALID, "%s does not hold an unencrypted private key in PEM form",
                         path);
    return ((EVP_PKEY_is_a(own->key, "RSA") || EVP_PKEY_is_a(own->key, "EC")) &&
            EVP_PKEY_get_security_bits(own->key) >= SECURITY_BITS) ||
           error_set(error, ERROR_INVALID, "the key in %s must be RSA of at least 2,048 bits, or ECDSA",
                     path);
}

static void write_token(struct signing_key *own, const certificate_list *list)
{
    struct buffer content = {0};
    struct buffer der = {0};
    struct buffer token = {0};
    bool is_path = sk_X509_num(list) > 1;

    for (int i = sk_X509_num(list); i-- > 0;)
        append_der(&content, sk_X509_value(list, i));
    if (is_path) {
        size_t size = (size_t)ASN1_object_size(1, (int)content.size, V_ASN1_SEQUENCE) - content.size;
        unsigned char *at = (unsigned char *)buffer_reserve(&der, size);

        ASN1_put_object(&at, 1, (int)content.size, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
        buffer_advance(&der, size);
    }
    buffer_append(&der, buffer_text(&content), content.size);
    base64_encode(&token, der.data, der.size);
    own->token = buffer_take(&token);
    own->type = is_path ? WSS_X509_PROFILE "#X509PKIPathv1" : WSS_X509_PROFILE "#X509v3";
    buffer_fini(&der);
    buffer_fini(&content);
}

bool signing_key_load(struct signing_key *own, const char *certificate, const char *key, struct error *error)
{
    certificate_list *list = sk_X509_new_null();
    const char *key_path = key ? key : certificate;
    bool loaded = read_certificates(list, certificate, error) && read_key(own, key_path, error) &&
                  (X509_check_private_key(sk_X509_value(list, 0), own->key) == 1 ||
                   error_set(error, ERROR_INVALID, "the key in %s does not belong to the certificate in %s",
                             key_path, certificate));

    if (loaded)
        write_token(own, list);
    list_free(list);
    ERR_clear_error();
    return loaded;
}

void signing_key_fini(struct signing_key *own)
{
    EVP_PKEY_free(own->key);
    free(own->token);
}
