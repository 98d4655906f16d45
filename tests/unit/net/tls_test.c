#include "../support/net_rig.h"

#include "base/memory.h"
#include "base/text.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A certificate and its key, and a PEM file in memory that holds both. */
struct identity {
    X509 *certificate;
    EVP_PKEY *key;
    FILE *file;
    char path[32];
};

struct world {
    struct rig rig;
    struct identity authority;
    struct identity server;
    struct tls *server_tls;
    struct tls *client_tls;
    struct answer answer;
};

/* With no `issuer` it is an authority. It is valid until `days` from now. */
static struct identity issue(const struct identity *issuer, const char *name, const char *hosts, long days)
{
    struct identity made = {.certificate = X509_new(), .key = EVP_EC_gen("P-256")};
    const struct identity *signer = issuer ? issuer : &made;
    X509_EXTENSION *extension =
        X509V3_EXT_conf_nid(NULL, NULL, issuer ? NID_subject_alt_name : NID_basic_constraints,
                            issuer ? hosts : "critical,CA:TRUE");

    X509_set_version(made.certificate, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(made.certificate), -10 * 86400L);
    X509_gmtime_adj(X509_getm_notAfter(made.certificate), days * 86400);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(made.certificate), "CN", MBSTRING_UTF8,
                               (const unsigned char *)name, -1, -1, 0);
    X509_set_issuer_name(made.certificate, X509_get_subject_name(signer->certificate));
    X509_set_pubkey(made.certificate, made.key);
    X509_add_ext(made.certificate, extension, -1);
    X509_EXTENSION_free(extension);
    REQUIRE(X509_sign(made.certificate, signer->key, EVP_sha256()) > 0);

    made.file = fdopen(memfd_create("pem", 0), "w");
    REQUIRE(made.file && PEM_write_X509(made.file, made.certificate));
    REQUIRE(PEM_write_PrivateKey(made.file, made.key, NULL, NULL, 0, NULL, NULL) && fflush(made.file) == 0);
    (void)snprintf(made.path, sizeof made.path, "/proc/self/fd/%d", fileno(made.file));
    return made;
}

static void identity_fini(struct identity *identity)
{
    X509_free(identity->certificate);
    EVP_PKEY_free(identity->key);
    (void)fclose(identity->file);
}

static void world_init(struct world *world)
{
    *world = (struct world){.authority = issue(NULL, "authority", NULL, 1)};
    world->server = issue(&world->authority, "server", "DNS:localhost,IP:127.0.0.1", 1);
    world->server_tls = tls_server_new(&(struct tls_files){.certificate = world->server.path}, NULL);
    world->client_tls = tls_client_new(&(struct tls_files){.ca = world->authority.path}, NULL);
    REQUIRE(world->server_tls && world->client_tls);
    rig_init(&world->rig);
}

static void world_start(struct world *world)
{
    world_init(world);
    rig_start(&world->rig, world->server_tls, NULL);
}

static void world_fini(struct world *world)
{
    answer_fini(&world->answer);
    rig_fini(&world->rig);
    tls_free(world->server_tls);
    tls_free(world->client_tls);
    identity_fini(&world->authority);
    identity_fini(&world->server);
}

static void send_to(struct world *world, struct tls *tls, const char *host, const char *path)
{
    rig_send(&world->rig, &world->answer, &(struct http_call){.tls = tls}, "https://%s:%u%s", host,
             http_listener_port(world->rig.listener), path);
}

static enum http_outcome ask(struct world *world, struct tls *tls, const char *host)
{
    send_to(world, tls, host, "/echo");
    return rig_outcome(&world->rig, &world->answer);
}

static void serve_with(struct world *world, struct tls_files files)
{
    struct tls *fresh = tls_server_new(&files, NULL);

    REQUIRE(fresh);
    tls_replace_take(world->server_tls, fresh);
}

TEST(tls, carries_large_bodies_both_ways_on_one_connection)
{
    enum {
        PARTS = 2000,
        PART_SIZE = 5003
    };
    struct iovec *parts = memory_array(PARTS, sizeof *parts);
    struct buffer expected = {0};
    char source[PART_SIZE + PARTS];
    struct world world;
    uint64_t seed = 2;

    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (char)('a' + unit_random(&seed, 26));
    for (size_t i = 0; i < PARTS; i++) {
        parts[i] = (struct iovec){source + i, i % 5 ? PART_SIZE : i % 2};
        buffer_append(&expected, parts[i].iov_base, parts[i].iov_len);
    }
    buffer_append_text(&expected, "]");
    world_start(&world);
    CU_ASSERT_EQUAL(ask(&world, world.client_tls, "127.0.0.1"), HTTP_ANSWERED);
    rig_send(&world.rig, &world.answer,
             &(struct http_call){.tls = world.client_tls, .body = parts, .body_count = PARTS}, "%s/echo",
             http_listener_url(world.rig.listener));
    REQUIRE(rig_outcome(&world.rig, &world.answer) == HTTP_ANSWERED);
    CU_ASSERT_TRUE(text_equal(strchr(world.answer.body.data, '[') + 1, expected.data));
    CU_ASSERT_EQUAL(metrics_get(&world.rig.metrics, METRIC_HTTP_CONNECTIONS), 1);
    buffer_fini(&expected);
    free(parts);
    world_fini(&world);
}

TEST(tls, refuses_a_server_that_is_not_who_it_should_be)
{
    static const struct {
        const char *hosts;
        long days;
        const char *asked;
        const char *problem;
    } cases[] = {
        {"DNS:other.example", 1, "localhost", "hostname mismatch"},
        {"DNS:localhost", 1, "127.0.0.1", "IP address mismatch"},
        {"DNS:localhost", -1, "localhost", "has expired"},
    };
    struct world world;

    world_start(&world);
    CU_ASSERT_EQUAL(ask(&world, NULL, "localhost"), HTTP_UNREACHABLE);
    CHECK_HOLDS(world.answer.problem.text, "certificate is not accepted");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct identity wrong = issue(&world.authority, "server", cases[i].hosts, cases[i].days);

        serve_with(&world, (struct tls_files){.certificate = wrong.path});
        CU_ASSERT_EQUAL(ask(&world, world.client_tls, cases[i].asked), HTTP_UNREACHABLE);
        CHECK_HOLDS(world.answer.problem.text, cases[i].problem);
        identity_fini(&wrong);
    }
    CU_ASSERT_EQUAL(world.rig.handled, 0);
    world_fini(&world);
}

static enum http_outcome ask_as(struct world *world, struct identity identity)
{
    struct tls *tls =
        tls_client_new(&(struct tls_files){.certificate = identity.path, .ca = world->authority.path}, NULL);
    enum http_outcome outcome = ask(world, tls, "localhost");

    tls_free(tls);
    identity_fini(&identity);
    return outcome;
}

TEST(tls, names_a_client_by_its_verified_certificate_only)
{
    struct identity stranger = issue(NULL, "authority", NULL, 1);
    struct world world;

    world_start(&world);
    serve_with(&world, (struct tls_files){.certificate = world.server.path, .ca = world.authority.path});
    CU_ASSERT_EQUAL(ask_as(&world, issue(&world.authority, "zo\xc3\xab", "DNS:a", 1)), HTTP_ANSWERED);
    CHECK_HOLDS(buffer_text(&world.answer.body), "name=zo\xc3\xab ");
    CU_ASSERT_EQUAL(ask(&world, world.client_tls, "localhost"), HTTP_ANSWERED);
    CHECK_HOLDS(buffer_text(&world.answer.body), "name=- ");
    CU_ASSERT_NOT_EQUAL(ask_as(&world, issue(&world.authority, "late", "DNS:a", -1)), HTTP_ANSWERED);
    CU_ASSERT_NOT_EQUAL(ask_as(&world, issue(&stranger, "forged", "DNS:a", 1)), HTTP_ANSWERED);

    serve_with(&world, (struct tls_files){world.server.path, NULL, world.authority.path, true});
    CU_ASSERT_NOT_EQUAL(ask(&world, world.client_tls, "127.0.0.1"), HTTP_ANSWERED);
    CHECK_HOLDS(world.answer.problem.text, "certificate required");
    CU_ASSERT_EQUAL(world.rig.handled, 2);
    CU_ASSERT_EQUAL(metrics_get(&world.rig.metrics, METRIC_TLS_HANDSHAKE_FAILURES), 3);
    identity_fini(&stranger);
    world_fini(&world);
}

TEST(tls, a_reload_drops_no_connection_and_applies_to_new_ones)
{
    struct identity other = issue(NULL, "other", NULL, 1);
    struct identity renewed = issue(&other, "server", "DNS:localhost", 1);
    struct world world;

    world_start(&world);
    send_to(&world, world.client_tls, "localhost", "/hold");
    RIG_AWAIT(&world.rig, world.rig.held);
    serve_with(&world, (struct tls_files){.certificate = renewed.path});
    http_reply_text(world.rig.held, 200, "still here");
    CU_ASSERT_EQUAL(rig_outcome(&world.rig, &world.answer), HTTP_ANSWERED);
    CU_ASSERT_EQUAL(ask(&world, world.client_tls, "localhost"), HTTP_ANSWERED);

    /* The pooled connection was verified under the old trust, and must not outlast it. */
    tls_replace_take(world.client_tls, tls_client_new(&(struct tls_files){.ca = world.authority.path}, NULL));
    CU_ASSERT_EQUAL(ask(&world, world.client_tls, "localhost"), HTTP_UNREACHABLE);
    tls_replace_take(world.client_tls, tls_client_new(&(struct tls_files){.ca = other.path}, NULL));
    CU_ASSERT_EQUAL(ask(&world, world.client_tls, "localhost"), HTTP_ANSWERED);
    identity_fini(&other);
    identity_fini(&renewed);
    world_fini(&world);
}

TEST(tls, says_what_is_wrong_with_a_file)
{
    struct identity one = issue(NULL, "one", NULL, 1);
    struct identity two = issue(NULL, "two", NULL, 1);
    const struct {
        struct tls_files files;
        const char *problem;
    } cases[] = {
        {{.key = one.path}, "needs tls.certificate"},
        {{.certificate = "missing.pem", .key = one.path}, "cannot read missing.pem"},
        {{.certificate = one.path, .key = "missing.key"}, "cannot read missing.key"},
        {{.certificate = one.path, .key = "/dev/null"}, "does not hold an unencrypted private key"},
        {{.certificate = "/dev/null", .key = one.path}, "does not hold a usable certificate"},
        {{.certificate = one.path, .key = two.path}, "does not belong to the certificate"},
        {{.certificate = one.path, .ca = "/dev/null"}, "does not hold certificates"},
        {{.certificate = one.path, .require_peer_certificate = true}, "needs tls.client_ca"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};

        CU_ASSERT_PTR_NULL(tls_server_new(&cases[i].files, &error));
        CHECK_HOLDS(error.text, cases[i].problem);
    }
    identity_fini(&one);
    identity_fini(&two);
}

TEST(tls, explains_the_wrong_scheme_in_both_directions)
{
    struct world world;

    world_start(&world);
    rig_send(&world.rig, &world.answer, NULL, "http://127.0.0.1:%u/echo",
             http_listener_port(world.rig.listener));
    CU_ASSERT_EQUAL(rig_outcome(&world.rig, &world.answer), HTTP_ANSWERED);
    CHECK_HOLDS(buffer_text(&world.answer.body), "this port speaks HTTPS only");
    world_fini(&world);

    world_init(&world);
    rig_start(&world.rig, NULL, NULL);
    CU_ASSERT_EQUAL(ask(&world, world.client_tls, "127.0.0.1"), HTTP_UNREACHABLE);
    CHECK_HOLDS(world.answer.problem.text, "does not speak TLS");
    world_fini(&world);
}

TEST(tls, paces_new_connections)
{
    struct answer second = {0};
    struct world world;

    world_init(&world);
    world.rig.settings->egress_tls_connect_rate = 1;
    rig_start(&world.rig, world.server_tls, NULL);
    send_to(&world, world.client_tls, "127.0.0.1", "/echo");
    rig_send(&world.rig, &second, &(struct http_call){.tls = world.client_tls, .timeout = 50}, "%s/echo",
             http_listener_url(world.rig.listener));
    CU_ASSERT_EQUAL(rig_outcome(&world.rig, &second), HTTP_UNREACHABLE);
    CHECK_HOLDS(second.problem.text, "egress.tls_connect_rate");
    CU_ASSERT_EQUAL(rig_outcome(&world.rig, &world.answer), HTTP_ANSWERED);
    answer_fini(&second);
    world_fini(&world);
}

static void relay(struct peer *from, struct peer *to)
{
    if (peer_read(from))
        peer_send(to, from->input.data, from->input.size);
    buffer_truncate(&from->input, 0);
}

static bool tunnel_until(struct peer *near, struct peer *far, const bool *done)
{
    relay(near, far);
    relay(far, near);
    return *done;
}

TEST(tls, tunnels_through_a_proxy_which_alone_sees_its_password)
{
    struct world world;
    uint16_t port = 0;

    world_init(&world);
    struct peer proxy = peer_listen(&world.rig, &port);
    world.rig.settings->egress_proxy = text_format("http://ann:pass@127.0.0.1:%u", port);
    free(world.rig.settings->egress_no_proxy);
    world.rig.settings->egress_no_proxy = NULL;
    rig_start(&world.rig, world.server_tls, NULL);
    send_to(&world, world.client_tls, "localhost", "/hold");

    struct peer near = peer_accept(&proxy);
    peer_expect(&near, "CONNECT localhost:");
    peer_expect(&near, "Proxy-Authorization: Basic YW5uOnBhc3M=\r\n\r\n");
    peer_say(&near, "HTTP/1.0 200 Connection established\r\n\r\n");
    struct peer far = peer_connect(&world.rig);
    RIG_AWAIT(&world.rig, tunnel_until(&near, &far, &world.answer.done) || world.rig.held);
    REQUIRE(world.rig.held);
    CU_ASSERT_PTR_NULL(http_request_header(world.rig.held, "Proxy-Authorization"));
    http_reply_text(world.rig.held, 200, "through");
    RIG_AWAIT(&world.rig, tunnel_until(&near, &far, &world.answer.done));
    CHECK_TEXT(buffer_text(&world.answer.body), "through\n");
    peer_close(&near);
    peer_close(&far);
    peer_close(&proxy);
    world_fini(&world);
}
