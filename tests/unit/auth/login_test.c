#include "../support/auth_rig.h"
#include "../support/unit.h"
#include "auth/secret.h"
#include "base/header_parameters.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"
#include "xml/scan.h"

#include <openssl/evp.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USERS "ann r pw digest\nbob r pw\nzo\xC3\xAB r p:\xC3\xA9\nrobot r"
#define ROLES "max_failures = 3\n[role r]\nsubscribe = //*"

/* "nonce123", the rig's starting time and "pw", as Python's hashlib digests them. */
#define DIGEST_TOKEN(user, nonce)                                                                            \
    "<Username>" user                                                                                        \
    "</Username><Password Type='x#PasswordDigest'>m7SFj8FUP6sOn9GmNM1AEkCNESs=</Password><Nonce>" nonce      \
    "</Nonce><Created>2030-03-17T17:46:40+00:00</Created>"

static enum error_code by_password(struct auth_rig *rig, const char *user, const char *password,
                                   const char *peer)
{
    return auth_rig_login(rig, &(struct login_request){.user = user, .password = password, .peer = peer});
}

static enum error_code by_header(struct auth_rig *rig, const char *header)
{
    return auth_rig_login(
        rig,
        &(struct login_request){.authorization = header, .method = "POST", .path = "/wsn", .query = "a,b"});
}

static enum error_code by_token(struct auth_rig *rig, const char *content)
{
    char *text = text_format(
        "<Security xmlns='" WSSE_NAMESPACE "'><UsernameToken>%s</UsernameToken></Security>", content);
    struct xml_tree *tree = xml_scan(text, strlen(text), NULL, NULL);

    REQUIRE(tree);

    enum error_code code = auth_rig_login(rig, &(struct login_request){.security = xml_tree_root(tree)});

    xml_tree_free(tree);
    free(text);
    return code;
}

static int64_t hashes(const struct auth_rig *rig)
{
    return metrics_get(&rig->metrics, METRIC_PASSWORD_HASHES);
}

TEST(auth_login, hashes_are_standard_scrypt_of_a_bounded_cost)
{
#define SALT_AND_KEY "$MDEyMzQ1Njc4OWFiY2RlZg==$rIRfhwRw7A8/dNhLBjHyr0creQCC8eybILn6lgmts7c="
    CU_ASSERT(secret_hash_matches("$scrypt$ln=4,r=8,p=1" SALT_AND_KEY, "pw"));
    CU_ASSERT_FALSE(secret_hash_matches("$scrypt$ln=4,r=8,p=1" SALT_AND_KEY, "pW"));
    CU_ASSERT_FALSE(secret_hash_is_valid("$scrypt$ln=24,r=8,p=1" SALT_AND_KEY));
    CU_ASSERT_FALSE(secret_hash_is_valid("$scrypt$ln=4,r=8,p=1$MDEy$"));
}

TEST(auth_login, a_right_password_is_hashed_once_and_then_answered_at_once)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 1, USERS, ROLES);
    CHECK_TEXT(identity_name(auth_rig_identity(&rig, "bob")), "bob");
    auth_rig_start_login(&rig, &(struct login_request){.authorization = "basic  Ym9iOnB3"});
    CU_ASSERT(rig.successes == 2 && hashes(&rig) == 1);
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "other", NULL), ERROR_UNAUTHENTICATED);

    auth_rig_write_users(&rig, "bob r new");
    REQUIRE(auth_reload_take(rig.auth, auth_rig_load(&rig, true, ROLES, NULL), NULL));
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "pw", NULL), ERROR_UNAUTHENTICATED);
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "new", NULL), ERROR_NONE);
    auth_rig_fini(&rig);
}

TEST(auth_login, an_unknown_user_costs_and_reads_as_a_wrong_password)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "hunter2", NULL), ERROR_UNAUTHENTICATED);

    struct error wrong = rig.outcome.error;

    /* "pw" is right for the hash that stands in for theirs. */
    CU_ASSERT_EQUAL(by_password(&rig, "hunter2", "pw", NULL), ERROR_UNAUTHENTICATED);
    CHECK_TEXT(rig.outcome.error.text, wrong.text);
    CU_ASSERT_EQUAL(by_password(&rig, "robot", "pw", NULL), ERROR_UNAUTHENTICATED);
    CU_ASSERT_EQUAL(by_password(&rig, "robot", "", NULL), ERROR_UNAUTHENTICATED);
    CU_ASSERT_EQUAL(hashes(&rig), 4);

    char *audit = textfile_read(rig.audit_path, NULL);

    CU_ASSERT(audit && strstr(audit, "\"user\":\"bob\"") && !strstr(audit, "hunter2"));
    free(audit);
    auth_rig_fini(&rig);
}

TEST(auth_login, reads_basic_in_both_encodings_and_refuses_the_malformed)
{
    static const char *const bad[] = {
        "Basic",    "Basic !", "Basic Ym9i",           "Basic OnB3", "Basic Ym9iOnB3AHg=",
        "Bearer x", "Digest",  "Digest username=\"ann"};
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, "anonymous = yes\n" ROLES);
    CU_ASSERT_EQUAL(by_header(&rig, "Basic em/DqzpwOsOp"), ERROR_NONE);
    CU_ASSERT_EQUAL(by_header(&rig, "Basic em/rOnA66Q=="), ERROR_NONE);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_TEXT(by_header(&rig, bad[i]) == ERROR_UNAUTHENTICATED ? NULL : bad[i], NULL);
    auth_rig_fini(&rig);
}

TEST(auth_login, certificates_and_missing_credentials)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);
    CU_ASSERT(auth_rig_login(&rig, &(struct login_request){0}) == ERROR_UNAUTHENTICATED &&
              rig.outcome.missing);
    CU_ASSERT_EQUAL(auth_rig_login(&rig, &(struct login_request){.certificate_name = "nobody"}),
                    ERROR_UNAUTHENTICATED);
    REQUIRE(auth_rig_login(&rig, &(struct login_request){.certificate_name = "robot"}) == ERROR_NONE);
    CHECK_TEXT(identity_name(rig.outcome.identity), "robot");
    CU_ASSERT_EQUAL(auth_rig_login(&rig, &(struct login_request){.certificate_name = "robot", .user = "bob"}),
                    ERROR_UNAUTHENTICATED);
    auth_rig_fini(&rig);

    auth_rig_init(&rig, 0, NULL, "");
    CHECK_TEXT(identity_name(auth_rig_identity(&rig, "ignored")), NULL);
    auth_rig_fini(&rig);
}

TEST(auth_login, username_tokens)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);
    for (int64_t skew = -300001; skew < 600000; skew += 600002) {
        rig.now += skew;
        CU_ASSERT_EQUAL(by_token(&rig, DIGEST_TOKEN("ann", "bm9uY2UxMjM=")), ERROR_UNAUTHENTICATED);
        CU_ASSERT_PTR_NOT_NULL(strstr(rig.outcome.error.text, "clock"));
        rig.now -= skew;
    }
    CU_ASSERT_EQUAL(by_token(&rig, "<Password>pw</Password><Username> bob </Username>"), ERROR_NONE);
    CU_ASSERT_EQUAL(
        by_token(&rig, "<Username>bob</Username><Password Type='x#PasswordText'>\n pw\n</Password>"),
        ERROR_NONE);
    CU_ASSERT_EQUAL(by_token(&rig, "<Username>bob</Username>"), ERROR_UNAUTHENTICATED);
    CU_ASSERT_EQUAL(by_token(&rig, DIGEST_TOKEN("bob", "bm9uY2UxMjM=")), ERROR_UNAUTHENTICATED);
    CU_ASSERT_EQUAL(by_token(&rig, DIGEST_TOKEN("ann", "")), ERROR_UNAUTHENTICATED);
    CU_ASSERT_EQUAL(by_token(&rig, DIGEST_TOKEN("ann", "b3RoZXI=")), ERROR_UNAUTHENTICATED);

    rig.now += 300000;
    rig.nonces_down = true;
    CU_ASSERT_EQUAL(by_token(&rig, DIGEST_TOKEN("ann", "bm9uY2UxMjM=")), ERROR_UNAVAILABLE);
    rig.nonces_down = false;
    CU_ASSERT_EQUAL(by_token(&rig, DIGEST_TOKEN("ann", "bm9uY2UxMjM=")), ERROR_NONE);

    /* The same nonce again, however it is spelt. */
    CU_ASSERT_EQUAL(by_token(&rig, DIGEST_TOKEN("ann", "bm9u Y2UxMjN=")), ERROR_UNAUTHENTICATED);
    CU_ASSERT_PTR_NOT_NULL(strstr(rig.outcome.error.text, "used before"));
    auth_rig_fini(&rig);
}

static void collect(void *context, const char *value)
{
    buffer_printf(context, "%s\n", value);
}

static char *hex_digest_take(const char *algorithm, char *text)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    char *hex = memory_new(2 * sizeof digest + 1);
    size_t size = 0;

    REQUIRE(EVP_Q_digest(NULL, algorithm, NULL, text, strlen(text), digest, &size));
    text_hex(hex, digest, size);
    free(text);
    return hex;
}

struct digest_case {
    const char *algorithm;
    const char *password;
    const char *uri;
    int count;
};

static enum error_code by_digest(struct auth_rig *rig, const char *nonce, struct digest_case with)
{
    char *account = hex_digest_take(with.algorithm, text_format("ann:wsnd:%s", with.password));
    char *request = hex_digest_take(with.algorithm, text_format("POST:%s", with.uri));
    char *response = hex_digest_take(
        with.algorithm, text_format("%s:%s:%08x:c\"n:auth:%s", account, nonce, with.count, request));
    char *header =
        text_format("Digest username=\"ann\", realm=\"wsnd\",cnonce=\"c\\\"n\", nonce=\"%s\", uri=\"%s\", "
                    "algorithm=%s, qop=auth,nc=%08x, response=\"%s\"",
                    nonce, with.uri, with.algorithm, with.count, response);
    enum error_code code = by_header(rig, header);

    free(header);
    free(response);
    free(request);
    free(account);
    return code;
}

TEST(auth_login, http_digest_works_with_another_nodes_challenge)
{
    struct auth_rig rig;
    struct buffer challenges = {0};

    auth_rig_init(&rig, 0, USERS, ROLES);

    struct auth *other = auth_new_take(&(struct auth_wiring){.clock = &rig.clock},
                                       auth_rig_load(&rig, true, ROLES, NULL), NULL);

    auth_challenge(other, CHALLENGE_DIGEST, false, collect, &challenges);
    auth_free(other);

    char *nonce = header_parameter(challenges.data, ',', "nonce");

    REQUIRE(nonce && strstr(challenges.data, "=MD5\n") && strstr(challenges.data, "=SHA-256\n"));
    CU_ASSERT_EQUAL(by_digest(&rig, nonce, (struct digest_case){"MD5", "pw", "/wsn?a,b", 1}), ERROR_NONE);
    CU_ASSERT_EQUAL(by_digest(&rig, nonce, (struct digest_case){"MD5", "pw", "/wsn?a,b", 1}),
                    ERROR_UNAUTHENTICATED);
    CU_ASSERT_EQUAL(by_digest(&rig, nonce, (struct digest_case){"SHA-256", "pw", "http://h/wsn?a,b", 2}),
                    ERROR_NONE);
    CU_ASSERT_EQUAL(by_digest(&rig, nonce, (struct digest_case){"SHA1", "pw", "/wsn?a,b", 3}),
                    ERROR_UNAUTHENTICATED);
    CU_ASSERT_EQUAL(by_digest(&rig, nonce, (struct digest_case){"MD5", "pw", "/wsn", 4}),
                    ERROR_UNAUTHENTICATED);
    CU_ASSERT(by_digest(&rig, nonce, (struct digest_case){"MD5", "no", "/wsn?a,b", 5}) && !rig.outcome.stale);
    nonce[20] = nonce[20] == '0' ? '1' : '0';
    CU_ASSERT(by_digest(&rig, nonce, (struct digest_case){"MD5", "pw", "/wsn?a,b", 6}) && rig.outcome.stale);
    free(nonce);
    nonce = header_parameter(challenges.data, ',', "nonce");
    rig.now += 300001;
    CU_ASSERT(by_digest(&rig, nonce, (struct digest_case){"MD5", "pw", "/wsn?a,b", 7}) && rig.outcome.stale);
    free(nonce);
    buffer_fini(&challenges);
    auth_rig_fini(&rig);
}

TEST(auth_login, digest_is_not_offered_while_nobody_could_use_it)
{
    struct auth_rig rig;
    struct buffer challenges = {0};

    auth_rig_init(&rig, 0, "bob r pw", ROLES);
    auth_challenge(rig.auth, CHALLENGE_DIGEST, false, collect, &challenges);
    CHECK_TEXT(challenges.data, "Basic realm=\"wsnd\", charset=\"UTF-8\"\n");
    buffer_fini(&challenges);
    auth_rig_fini(&rig);
}

TEST(auth_login, guessing_is_limited_and_locks_nobody_else_out)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);
    for (int i = 0; i < 3; i++)
        CU_ASSERT_EQUAL(by_password(&rig, "bob", "guess", "2001:db8::1"), ERROR_UNAUTHENTICATED);
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "pw", "192.0.2.1"), ERROR_NONE);
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "pw", "2001:db8::2"), ERROR_QUOTA);
    CU_ASSERT_EQUAL(by_password(&rig, "ann", "pw", "2001:db8::1"), ERROR_NONE);
    rig.now += 20000;
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "pw", "2001:db8::1"), ERROR_NONE);

    for (int i = 0; i < 40; i++) {
        char name[16];

        (void)snprintf(name, sizeof name, "user%d", i);
        CU_ASSERT_EQUAL(by_password(&rig, name, "guess", "192.0.2.9"),
                        i < 30 ? ERROR_UNAUTHENTICATED : ERROR_QUOTA);
    }
    auth_rig_fini(&rig);
}

TEST(auth_login, a_user_outlasts_a_guesser_at_the_same_address_within_a_bound)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "pw", "192.0.2.1"), ERROR_NONE);
    for (int i = 0; i < 302; i++)
        CU_ASSERT_EQUAL(by_password(&rig, "bob", "guess", "192.0.2.1"),
                        i < 3 ? ERROR_UNAUTHENTICATED : ERROR_QUOTA);
    CU_ASSERT_EQUAL(hashes(&rig), 4);
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "pw", "192.0.2.1"), ERROR_NONE);
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "guess", "192.0.2.1"), ERROR_QUOTA);
    CU_ASSERT_EQUAL(by_password(&rig, "bob", "pw", "192.0.2.1"), ERROR_QUOTA);
    auth_rig_fini(&rig);
}

struct obstacle {
    struct job job;
    sem_t lifted;
};

static void wait_until_lifted(struct job *job)
{
    sem_wait(&CONTAINER_OF(job, struct obstacle, job)->lifted);
}

static void destroy_obstacle(struct job *job)
{
    sem_destroy(&CONTAINER_OF(job, struct obstacle, job)->lifted);
}

TEST(auth_login, equal_guesses_share_a_hash_and_the_wait_is_bounded)
{
    struct obstacle obstacle = {.job = {.work = wait_until_lifted, .done = destroy_obstacle}};
    struct auth_rig rig;

    auth_rig_init(&rig, 1, USERS, ROLES);
    sem_init(&obstacle.lifted, 0, 0);
    pool_submit(rig.pool, rig.loop, &obstacle.job);
    for (int i = 0; i < 500; i++)
        auth_rig_start_login(&rig,
                             &(struct login_request){.user = "bob", .password = "pw", .peer = "192.0.2.1"});
    for (int i = 0; i < 256; i++) {
        char peer[32];

        (void)snprintf(peer, sizeof peer, "198.51.100.%d", i);
        auth_rig_start_login(&rig, &(struct login_request){.user = "ann", .password = peer, .peer = peer});
    }
    CU_ASSERT(rig.answers == 1 && rig.outcome.error.code == ERROR_UNAVAILABLE);
    sem_post(&obstacle.lifted);
    auth_rig_await(&rig, 756);
    CU_ASSERT(rig.successes == 500 && hashes(&rig) == 256);
    auth_rig_fini(&rig);
}
