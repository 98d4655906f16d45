#include "auth/credentials.h"

#include "auth/users.h"
#include "base/authority.h"
#include "base/base64.h"
#include "base/charset.h"
#include "base/header_parameters.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "net/url.h"
#include "xml/times.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_TOKEN_FIELD_SIZE = 1024,
    NONCE_TIME_DIGITS = 16,
    NONCE_BODY_SIZE = NONCE_TIME_DIGITS + 16,
    NONCE_SIGNATURE_DIGITS = 32
};

static bool refuse(struct error *error, const char *sentence)
{
    return error_set(error, ERROR_UNAUTHENTICATED, "%s", sentence);
}

/* The same bytes, spelt in the one way that base64_encode() has; NULL unless there are some. */
static char *plain_base64(const char *text)
{
    struct buffer bytes = {0};
    struct buffer plain = {0};

    if (text && strlen(text) <= MAX_TOKEN_FIELD_SIZE && base64_decode(&bytes, text, strlen(text)) &&
        bytes.size)
        base64_encode(&plain, bytes.data, bytes.size);
    buffer_fini(&bytes);
    return plain.data;
}

static bool read_token(struct credentials *credentials, const struct xml_element *token, struct error *error)
{
    const struct xml_element *password = xml_child(token, NULL, "Password");
    const char *type = xml_attribute(password, NULL, "Type");

    credentials->user = text_duplicate(xml_child_text(token, NULL, "Username"));
    if (!password)
        return refuse(error, "the UsernameToken has no Password");
    if (!type || strstr(type, "PasswordText")) {
        /* Outer blanks belong to a password, unless a line break shows them to be layout. */
        credentials->kind = CREDENTIALS_PASSWORD;
        credentials->password =
            text_duplicate(strchr(password->raw_text, '\n') ? password->text : password->raw_text);
        return true;
    }
    if (!strstr(type, "PasswordDigest"))
        return refuse(error, "the Type of the Password is neither PasswordText nor PasswordDigest");
    credentials->kind = CREDENTIALS_TOKEN_DIGEST;
    credentials->response = plain_base64(password->text);
    credentials->nonce = plain_base64(xml_child_text(token, NULL, "Nonce"));
    credentials->created = text_duplicate(xml_child_text(token, NULL, "Created"));
    if (!credentials->response || !credentials->nonce)
        return refuse(error, "a PasswordDigest needs Password and Nonce, both in base64");
    if (!credentials->created || !xsd_parse_time(credentials->created, &credentials->created_time, NULL))
        return refuse(error, "a PasswordDigest needs Created, as a time such as 2030-01-31T12:00:00Z");
    return true;
}

/* HTTP names no encoding for credentials, and clients use either UTF-8 or Latin-1. */
static bool read_basic(struct credentials *credentials, const char *encoded, struct error *error)
{
    struct buffer bytes = {0};
    struct buffer converted = {0};
    bool sound = base64_decode(&bytes, encoded, strlen(encoded)) && strlen(buffer_text(&bytes)) == bytes.size;
    const char *pair = buffer_text(&bytes);
    const char *charset = charset_choose(pair, bytes.size, (struct charset_labels){.legacy = "ISO-8859-1"});

    if (sound && charset && charset_convert(&converted, charset, pair, bytes.size, NULL))
        pair = buffer_text(&converted);

    const char *colon = sound ? strchr(pair, ':') : NULL;

    if (colon) {
        credentials->kind = CREDENTIALS_PASSWORD;
        credentials->user = memory_copy(pair, (size_t)(colon - pair));
        credentials->password = text_duplicate(colon + 1);
    }
    secret_buffer_fini(&bytes);
    secret_buffer_fini(&converted);
    return colon || refuse(error, "Basic credentials must be NAME:PASSWORD in base64");
}

static bool is_for_request(const char *uri, const struct login_request *given)
{
    const char *path = given->path;
    struct authority authority;

    if (url_scheme_of(uri) && authority_find(&authority, uri))
        uri = authority.end;
    if (!path || !text_starts(uri, path))
        return false;
    uri += strlen(path);
    return (!*uri || *uri == '?') && text_equal(*uri ? uri + 1 : "", given->query ? given->query : "");
}

static const EVP_MD *algorithm_of(const struct credentials *credentials)
{
    if (!credentials->algorithm || strcasecmp(credentials->algorithm, "MD5") == 0)
        return EVP_md5();
    return strcasecmp(credentials->algorithm, "SHA-256") == 0 ? EVP_sha256() : NULL;
}

static bool read_http_digest(struct credentials *credentials, const struct login_request *given,
                             const char *header, struct error *error)
{
    credentials->kind = CREDENTIALS_HTTP_DIGEST;
    credentials->user = header_parameter(header, ',', "username");
    credentials->response = header_parameter(header, ',', "response");
    credentials->nonce = header_parameter(header, ',', "nonce");
    credentials->algorithm = header_parameter(header, ',', "algorithm");
    credentials->uri = header_parameter(header, ',', "uri");
    credentials->qop = header_parameter(header, ',', "qop");
    credentials->count = header_parameter(header, ',', "nc");
    credentials->client_nonce = header_parameter(header, ',', "cnonce");
    credentials->method = text_duplicate(given->method);
    if (!credentials->user || !credentials->response || !credentials->nonce || !credentials->uri ||
        !credentials->count || !credentials->client_nonce || !text_equal(credentials->qop, "auth"))
        return refuse(error,
                      "Digest credentials need username, response, nonce, uri, nc, cnonce and qop=auth");

    /* The digest joins these with colons, so one that holds a colon could be cut anew and sent again. */
    if (strchr(credentials->nonce, ':') || strchr(credentials->count, ':'))
        return refuse(error, "the Digest's nonce or nc is malformed");
    if (!algorithm_of(credentials))
        return refuse(error, "the Digest's algorithm must be MD5 or SHA-256");
    if (!credentials->method || !is_for_request(credentials->uri, given))
        return refuse(error, "the Digest's uri is not that of this request");
    return true;
}

static bool read_authorization(struct credentials *credentials, const struct login_request *given,
                               struct error *error)
{
    const char *header = given->authorization;
    size_t size = strcspn(header, " \t");

    if (size == strlen("Basic") && strncasecmp(header, "Basic", size) == 0)
        return read_basic(credentials, header + size, error);
    if (size == strlen("Digest") && strncasecmp(header, "Digest", size) == 0)
        return read_http_digest(credentials, given, header + size, error);
    return refuse(error, "the Authorization header must be Basic or Digest");
}

static bool is_given(const char *text)
{
    return text && text[0];
}

bool credentials_read(struct credentials *credentials, const struct login_request *given, struct error *error)
{
    const struct xml_element *token = xml_child(given->security, NULL, "UsernameToken");
    bool sound = true;

    *credentials = (struct credentials){0};
    if (is_given(xml_child_text(token, NULL, "Username"))) {
        sound = read_token(credentials, token, error);
    } else if (is_given(given->user)) {
        credentials->kind = CREDENTIALS_PASSWORD;
        credentials->user = text_duplicate(given->user);
        credentials->password = text_duplicate(given->password ? given->password : "");
    } else if (is_given(given->authorization)) {
        sound = read_authorization(credentials, given, error);
    } else if (is_given(given->certificate_name)) {
        credentials->kind = CREDENTIALS_CERTIFICATE;
        credentials->user = text_duplicate(given->certificate_name);
    }
    if (sound && credentials->user &&
        (!credentials->user[0] || strlen(credentials->user) > USER_MAX_NAME_SIZE))
        return refuse(error, "the user name is empty or too long");
    if (sound && credentials->password && strlen(credentials->password) > USER_MAX_PASSWORD_SIZE)
        return refuse(error, "the password is too long");
    return sound;
}

void credentials_fini(struct credentials *credentials)
{
    char *texts[] = {credentials->user,   credentials->password,    credentials->response,
                     credentials->nonce,  credentials->created,     credentials->algorithm,
                     credentials->method, credentials->uri,         credentials->qop,
                     credentials->count,  credentials->client_nonce};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        secret_free(texts[i]);
    *credentials = (struct credentials){0};
}

static bool token_digest_matches(const struct credentials *credentials, const char *secret)
{
    struct buffer input = {0};
    struct buffer expected = {0};
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;

    base64_decode(&input, credentials->nonce, strlen(credentials->nonce));
    buffer_printf(&input, "%s%s", credentials->created, secret);
    if (EVP_Digest(input.data, input.size, digest, &size, EVP_sha1(), NULL))
        base64_encode(&expected, digest, size);

    bool matches = expected.size && secret_equal(expected.data, credentials->response);

    secret_buffer_fini(&input);
    buffer_fini(&expected);
    return matches;
}

/* False where the library refuses the algorithm, as it does MD5 in FIPS mode. */
static bool hash_take(char hex[SECRET_HEX_SIZE], const EVP_MD *algorithm, char *text)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    bool hashed = EVP_Digest(text, strlen(text), digest, &size, algorithm, NULL);

    text_hex(hex, digest, hashed ? size : 0);
    secret_free(text);
    return hashed;
}

static bool http_digest_matches(const struct credentials *credentials, const char *secret)
{
    const EVP_MD *algorithm = algorithm_of(credentials);
    char account[SECRET_HEX_SIZE];
    char request[SECRET_HEX_SIZE];
    char expected[SECRET_HEX_SIZE];

    return hash_take(account, algorithm, text_format("%s:" AUTH_REALM ":%s", credentials->user, secret)) &&
           hash_take(request, algorithm, text_format("%s:%s", credentials->method, credentials->uri)) &&
           hash_take(expected, algorithm,
                     text_format("%s:%s:%s:%s:auth:%s", account, credentials->nonce, credentials->count,
                                 credentials->client_nonce, request)) &&
           secret_equal(expected, credentials->response);
}

bool credentials_digest_matches(const struct credentials *credentials, const char *secret)
{
    return credentials->kind == CREDENTIALS_TOKEN_DIGEST ? token_digest_matches(credentials, secret)
                                                         : http_digest_matches(credentials, secret);
}

/* The first NONCE_BODY_SIZE bytes of `body`, and their signature. */
static char *sign_nonce(const char *body, const char *key)
{
    unsigned char signature[EVP_MAX_MD_SIZE];
    char hex[NONCE_SIGNATURE_DIGITS + 1];

    if (!HMAC(EVP_sha256(), key, (int)strlen(key), (const unsigned char *)body, NONCE_BODY_SIZE, signature,
              NULL))
        abort();
    text_hex(hex, signature, NONCE_SIGNATURE_DIGITS / 2);
    return text_format("%.*s%s", NONCE_BODY_SIZE, body, hex);
}

char *credentials_make_nonce(const char *key, int64_t time)
{
    char body[NONCE_BODY_SIZE + 1];

    (void)snprintf(body, sizeof body, "%016" PRIx64 "%016" PRIx64, (uint64_t)time, random_number());
    return sign_nonce(body, key);
}

bool credentials_read_nonce(const char *nonce, const char *key, int64_t *time)
{
    if (strlen(nonce) != NONCE_BODY_SIZE + NONCE_SIGNATURE_DIGITS)
        return false;

    char *genuine = sign_nonce(nonce, key);
    bool ours = secret_equal(genuine, nonce);

    genuine[NONCE_TIME_DIGITS] = '\0';
    *time = strtoll(genuine, NULL, 16);
    free(genuine);
    return ours;
}
