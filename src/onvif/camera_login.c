#include "onvif/camera_login.h"

#include "auth/login.h"
#include "base/base64.h"
#include "base/header_parameters.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "xml/escape.h"
#include "xml/times.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define WSS "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
#define DIGEST_SCHEME "Digest "

enum {
    HEX_SIZE = 2 * EVP_MAX_MD_SIZE + 1
};

struct camera_login {
    const char *user;
    const char *password;

    pthread_mutex_t lock;
    char *challenge; /* its parameters */
    unsigned count;  /* of the uses of its nonce */
};

struct camera_login *camera_login_new(const char *user, const char *password)
{
    struct camera_login *signer = memory_new(sizeof *signer);
    signer->user = user;
    signer->password = password;
    pthread_mutex_init(&signer->lock, NULL);
    return signer;
}

void camera_login_free(struct camera_login *signer)
{
    if (!signer)
        return;
    pthread_mutex_destroy(&signer->lock);
    free(signer->challenge);
    free(signer);
}

char *camera_login_token(const struct camera_login *signer, int64_t now)
{
    if (!signer->user)
        return NULL;
    unsigned char nonce[16];
    char created[XSD_TIME_SIZE];
    struct buffer input = {0};
    random_bytes(nonce, sizeof nonce);
    buffer_append(&input, nonce, sizeof nonce);
    buffer_printf(&input, "%s%s", xsd_format_time(created, now - now % 1000), signer->password);

    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    bool hashed = EVP_Digest(input.data, input.size, digest, &size, EVP_sha1(), NULL);
    buffer_fini(&input);

    struct buffer token = {0};
    buffer_append_text(&token, "<wsse:Security xmlns:wsse=\"" WSSE_NAMESPACE "\" xmlns:wsu=\"" WSS
                               "-wssecurity-utility-1.0.xsd\"><wsse:UsernameToken><wsse:Username>");
    xml_escape_text(&token, signer->user);
    buffer_append_text(&token, "</wsse:Username><wsse:Password Type=\"" WSS
                               "-username-token-profile-1.0#PasswordDigest\">");
    base64_encode(&token, digest, hashed ? size : 0);
    buffer_append_text(&token, "</wsse:Password><wsse:Nonce EncodingType=\"" WSS
                               "-soap-message-security-1.0#Base64Binary\">");
    base64_encode(&token, nonce, sizeof nonce);
    buffer_printf(&token, "</wsse:Nonce><wsu:Created>%s</wsu:Created></wsse:UsernameToken></wsse:Security>",
                  created);
    return buffer_take(&token);
}

/* The name of a challenge's algorithm; NULL if it cannot be answered. */
static const char *algorithm_of(const char *challenge)
{
    char *name = header_parameter(challenge, ',', "algorithm");
    char *nonce = header_parameter(challenge, ',', "nonce");
    char *protections = header_parameter(challenge, ',', "qop");
    const char *algorithm = NULL;
    if (nonce && (!protections || http_has_token(protections, "auth"))) {
        if (!name || strcasecmp(name, "MD5") == 0)
            algorithm = "MD5";
        else if (strcasecmp(name, "SHA-256") == 0)
            algorithm = "SHA-256";
    }
    free(name);
    free(nonce);
    free(protections);
    return algorithm;
}

bool camera_login_challenge(struct camera_login *signer, const struct http_response *response)
{
    for (size_t i = 0; signer->user && i < response->header_count; i++) {
        const struct http_header *header = &response->headers[i];
        if (strcasecmp(header->name, "WWW-Authenticate") != 0 ||
            strncasecmp(header->value, DIGEST_SCHEME, strlen(DIGEST_SCHEME)) != 0 ||
            !algorithm_of(header->value + strlen(DIGEST_SCHEME)))
            continue;
        pthread_mutex_lock(&signer->lock);
        if (!text_equal(signer->challenge, header->value + strlen(DIGEST_SCHEME)))
            signer->count = 0;
        free(signer->challenge);
        signer->challenge = text_duplicate(header->value + strlen(DIGEST_SCHEME));
        pthread_mutex_unlock(&signer->lock);
        return true;
    }
    return false;
}

static const char *hash_take(char hex[HEX_SIZE], const char *algorithm, char *text)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    const EVP_MD *method = text_equal(algorithm, "MD5") ? EVP_md5() : EVP_sha256();
    bool hashed = EVP_Digest(text, strlen(text), digest, &size, method, NULL);
    text_hex(hex, digest, hashed ? size : 0);
    free(text);
    return hex;
}

static void append_quoted(struct buffer *header, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(header, "%s=\"", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            buffer_append_byte(header, '\\');
        buffer_append_byte(header, *value);
    }
    buffer_append_text(header, "\", ");
}

static char *answer(const struct camera_login *signer, const char *target)
{
    const char *algorithm = algorithm_of(signer->challenge);
    char *realm = header_parameter(signer->challenge, ',', "realm");
    char *nonce = header_parameter(signer->challenge, ',', "nonce");
    char *opaque = header_parameter(signer->challenge, ',', "opaque");
    char *protections = header_parameter(signer->challenge, ',', "qop");
    char own_nonce[RANDOM_ID_SIZE];
    char account[HEX_SIZE];
    char request[HEX_SIZE];
    char response[HEX_SIZE];

    random_id(own_nonce);
    hash_take(account, algorithm,
              text_format("%s:%s:%s", signer->user, realm ? realm : "", signer->password));
    hash_take(request, algorithm, text_format("POST:%s", target));
    hash_take(response, algorithm,
              protections
                  ? text_format("%s:%s:%08x:%s:auth:%s", account, nonce, signer->count, own_nonce, request)
                  : text_format("%s:%s:%s", account, nonce, request));

    struct buffer header = {0};
    buffer_append_text(&header, DIGEST_SCHEME);
    append_quoted(&header, "username", signer->user);
    append_quoted(&header, "realm", realm);
    append_quoted(&header, "nonce", nonce);
    append_quoted(&header, "uri", target);
    append_quoted(&header, "response", response);
    append_quoted(&header, "opaque", opaque);
    if (protections)
        buffer_printf(&header, "qop=auth, nc=%08x, cnonce=\"%s\", ", signer->count, own_nonce);
    buffer_printf(&header, "algorithm=%s", algorithm);
    free(realm);
    free(nonce);
    free(opaque);
    free(protections);
    return buffer_take(&header);
}

char *camera_login_authorization(struct camera_login *signer, const char *target)
{
    pthread_mutex_lock(&signer->lock);
    signer->count++;
    char *header = signer->challenge ? answer(signer, target) : NULL;
    pthread_mutex_unlock(&signer->lock);
    return header;
}
