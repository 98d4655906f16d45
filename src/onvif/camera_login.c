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

enum {
    HEX_SIZE = 2 * EVP_MAX_MD_SIZE + 1,
    MOST_REFUSALS = 3
};

struct camera_login {
    const char *user;
    const struct clock *clock;
    int64_t pause;

    pthread_mutex_t lock;
    char *password;
    char *challenge; /* its parameters */
    unsigned count;  /* of the uses of its nonce */
    char own_nonce[RANDOM_ID_SIZE];
    unsigned refusals;
    unsigned turns;
    bool is_proven;
    int64_t pause_end; /* by the steady clock */
    struct error pause_cause;
};

struct camera_login *camera_login_new(const char *user, const char *password, const struct clock *clock,
                                      int64_t pause)
{
    struct camera_login *signer = memory_new(sizeof *signer);
    signer->user = user;
    signer->password = text_duplicate(password);
    signer->clock = clock;
    signer->pause = pause;
    pthread_mutex_init(&signer->lock, NULL);
    return signer;
}

static void forget_password(struct camera_login *signer)
{
    if (signer->password)
        explicit_bzero(signer->password, strlen(signer->password));
    free(signer->password);
}

void camera_login_free(struct camera_login *signer)
{
    if (!signer)
        return;
    pthread_mutex_destroy(&signer->lock);
    forget_password(signer);
    free(signer->challenge);
    free(signer);
}

void camera_login_reset(struct camera_login *signer, const char *password)
{
    pthread_mutex_lock(&signer->lock);
    if (password && !text_equal(password, signer->password)) {
        signer->is_proven = false;
        forget_password(signer);
        signer->password = text_duplicate(password);
    }
    signer->refusals = 0;
    signer->pause_end = 0;
    pthread_mutex_unlock(&signer->lock);
}

void camera_login_accepted(struct camera_login *signer)
{
    pthread_mutex_lock(&signer->lock);
    signer->refusals = 0;
    signer->pause_end = 0;
    signer->is_proven = true;
    pthread_mutex_unlock(&signer->lock);
}

bool camera_login_is_proven(struct camera_login *signer)
{
    pthread_mutex_lock(&signer->lock);
    bool is_proven = signer->is_proven;
    pthread_mutex_unlock(&signer->lock);
    return is_proven;
}

char *camera_login_password(struct camera_login *signer)
{
    pthread_mutex_lock(&signer->lock);
    char *password = text_duplicate(signer->password);
    pthread_mutex_unlock(&signer->lock);
    return password;
}

void camera_login_refused(struct camera_login *signer, struct error *cause)
{
    char time[XSD_TIME_SIZE];
    pthread_mutex_lock(&signer->lock);
    signer->is_proven = false;
    if (++signer->refusals == MOST_REFUSALS) {
        error_set(&signer->pause_cause, ERROR_UNAUTHENTICATED,
                  "%s; after %d refused logins wsnd pauses until %s, so as not to be locked out; a reload "
                  "tries at once",
                  cause->text, MOST_REFUSALS,
                  xsd_format_time(time, (clock_wall(signer->clock) + signer->pause) / 1000 * 1000));
        *cause = signer->pause_cause;
        signer->pause_end = clock_steady(signer->clock) + signer->pause;
        signer->refusals = 0;
    }
    pthread_mutex_unlock(&signer->lock);
}

void camera_login_excuse(struct camera_login *signer)
{
    pthread_mutex_lock(&signer->lock);
    signer->refusals -= signer->refusals > 0;
    pthread_mutex_unlock(&signer->lock);
}

int64_t camera_login_pause(struct camera_login *signer, struct error *cause)
{
    pthread_mutex_lock(&signer->lock);
    int64_t left = signer->pause_end ? signer->pause_end - clock_steady(signer->clock) : 0;
    if (left > 0 && cause)
        *cause = signer->pause_cause;
    pthread_mutex_unlock(&signer->lock);
    return left > 0 ? left : 0;
}

bool camera_login_take_turn(struct camera_login *signer)
{
    pthread_mutex_lock(&signer->lock);
    bool pauses = signer->pause_end && signer->pause_end > clock_steady(signer->clock);
    bool is_taken = !pauses && (signer->is_proven || !signer->turns);
    signer->turns += is_taken;
    pthread_mutex_unlock(&signer->lock);
    return is_taken;
}

void camera_login_end_turn(struct camera_login *signer)
{
    pthread_mutex_lock(&signer->lock);
    signer->turns--;
    pthread_mutex_unlock(&signer->lock);
}

char *camera_login_token(struct camera_login *signer, int64_t now)
{
    if (!signer->user)
        return NULL;
    unsigned char nonce[16];
    char created[XSD_TIME_SIZE];
    struct buffer input = {0};
    random_bytes(nonce, sizeof nonce);
    buffer_append(&input, nonce, sizeof nonce);
    pthread_mutex_lock(&signer->lock);
    buffer_printf(&input, "%s%s", xsd_format_time(created, now - now % 1000), signer->password);
    pthread_mutex_unlock(&signer->lock);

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
    static const char *const known[] = {"MD5", "MD5-sess", "SHA-256", "SHA-256-sess"};
    char *name = header_parameter(challenge, ',', "algorithm");
    char *nonce = header_parameter(challenge, ',', "nonce");
    char *protections = header_parameter(challenge, ',', "qop");
    const char *algorithm = NULL;
    for (size_t i = 0; nonce && i < COUNT_OF(known); i++)
        if (strcasecmp(name ? name : "MD5", known[i]) == 0 &&
            (!protections || http_has_token(protections, "auth")))
            algorithm = known[i];
    free(name);
    free(nonce);
    free(protections);
    return algorithm;
}

/* Past the next comma that stands outside quotes, or at the end. */
static const char *skip_element(const char *at)
{
    for (bool is_quoted = false; *at && (is_quoted || *at != ','); at++) {
        is_quoted = is_quoted != (*at == '"');
        at += is_quoted && *at == '\\' && at[1];
    }
    return at + strspn(at, ", \t");
}

/* The size of the scheme's name at `at`; 0 where a parameter starts. */
static size_t scheme_size(const char *at)
{
    size_t size = strcspn(at, " \t,=");
    return at[size + strspn(at + size, " \t")] == '=' ? 0 : size;
}

/* One header may hold several challenges. Returns the parameters of the first one of `scheme` that `accepts`
 * (may be NULL) takes, for free(); or NULL. */
static char *find_challenge(const struct http_response *response, const char *scheme,
                            const char *(*accepts)(const char *challenge))
{
    for (size_t i = 0; i < response->header_count; i++) {
        if (strcasecmp(response->headers[i].name, "WWW-Authenticate") != 0)
            continue;
        for (const char *at = response->headers[i].value, *end; *at; at = end) {
            size_t size = scheme_size(at);
            for (end = skip_element(at); *end && !scheme_size(end);)
                end = skip_element(end);
            if (size != strlen(scheme) || strncasecmp(at, scheme, size) != 0)
                continue;
            char *challenge = memory_copy(at + size, (size_t)(end - at) - size);
            if (!accepts || accepts(challenge))
                return challenge;
            free(challenge);
        }
    }
    return NULL;
}

bool camera_login_is_offered(const struct http_response *response, const char *scheme)
{
    char *challenge = find_challenge(response, scheme, NULL);
    bool is_offered = challenge != NULL;
    free(challenge);
    return is_offered;
}

bool camera_login_challenge(struct camera_login *signer, const struct http_response *response)
{
    char *challenge = signer->user ? find_challenge(response, "Digest", algorithm_of) : NULL;
    if (!challenge)
        return false;
    pthread_mutex_lock(&signer->lock);
    if (!text_equal(signer->challenge, challenge)) {
        signer->count = 0;
        random_id(signer->own_nonce); /* one for each nonce, since a session's key is made from both */
    }
    free(signer->challenge);
    signer->challenge = challenge;
    pthread_mutex_unlock(&signer->lock);
    return true;
}

static const char *hash_take(char hex[HEX_SIZE], const char *algorithm, char *text)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    const EVP_MD *method = text_starts(algorithm, "MD5") ? EVP_md5() : EVP_sha256();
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
    const char *own_nonce = signer->own_nonce;
    bool is_session = text_ends(algorithm, "-sess");
    char account[HEX_SIZE];
    char request[HEX_SIZE];
    char response[HEX_SIZE];

    hash_take(account, algorithm,
              text_format("%s:%s:%s", signer->user, realm ? realm : "", signer->password));
    if (is_session)
        hash_take(account, algorithm, text_format("%s:%s:%s", account, nonce, own_nonce));
    hash_take(request, algorithm, text_format("POST:%s", target));
    hash_take(response, algorithm,
              protections
                  ? text_format("%s:%s:%08x:%s:auth:%s", account, nonce, signer->count, own_nonce, request)
                  : text_format("%s:%s:%s", account, nonce, request));

    struct buffer header = {0};
    buffer_append_text(&header, "Digest ");
    append_quoted(&header, "username", signer->user);
    append_quoted(&header, "realm", realm);
    append_quoted(&header, "nonce", nonce);
    append_quoted(&header, "uri", target);
    append_quoted(&header, "response", response);
    append_quoted(&header, "opaque", opaque);
    if (protections)
        buffer_printf(&header, "qop=auth, nc=%08x, ", signer->count);
    append_quoted(&header, "cnonce", protections || is_session ? own_nonce : NULL);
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
