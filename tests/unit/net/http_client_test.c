#include "../support/net_rig.h"

#include "base/memory.h"
#include "base/text.h"
#include "net/admission.h"
#include "net/http/wire.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define EMPTY_REPLY "HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"

/* A rig, and a raw listener on which the test plays the server. */
struct stage {
    struct rig rig;
    struct peer listener;
    uint16_t port;
    struct answer answer;
};

static void stage_init(struct stage *stage)
{
    *stage = (struct stage){0};
    rig_init(&stage->rig);
    stage->listener = peer_listen(&stage->rig, &stage->port);
}

static void stage_start(struct stage *stage)
{
    stage_init(stage);
    rig_start(&stage->rig, NULL, NULL);
}

static void stage_fini(struct stage *stage)
{
    answer_fini(&stage->answer);
    peer_close(&stage->listener);
    rig_fini(&stage->rig);
}

static struct http_exchange *send_call(struct stage *stage, const struct http_call *call)
{
    return rig_send(&stage->rig, &stage->answer, call, "http://127.0.0.1:%u/in", stage->port);
}

static enum http_outcome outcome(struct stage *stage)
{
    return rig_outcome(&stage->rig, &stage->answer);
}

/* Accepts a connection, reads a request's head from it, and says `reply`. */
static struct peer serve(struct stage *stage, const char *reply)
{
    struct peer peer = peer_accept(&stage->listener);

    peer_expect(&peer, "\r\n\r\n");
    peer_say(&peer, reply);
    return peer;
}

TEST(http_client, writes_the_request_that_was_asked_for)
{
    struct iovec body[] = {{"a", 1}, {NULL, 0}, {"bc", 2}};
    struct http_header header = {"SOAPAction", "\"x\"\r\nHost: other"};
    struct http_call call = {
        .content_type = "text/xml", .headers = &header, .header_count = 1, .body = body, .body_count = 3};
    struct stage stage;

    stage_start(&stage);
    rig_send(&stage.rig, &stage.answer, &call, "http://ann:p%%40ss@127.0.0.1:%u/a b?c#d", stage.port);
    struct peer peer = peer_accept(&stage.listener);
    peer_expect(&peer, "POST /a%20b?c HTTP/1.1\r\nHost: 127.0.0.1:");
    peer_expect(&peer, "\r\nAuthorization: Basic YW5uOnBAc3M=\r\nContent-Type: text/xml\r\n"
                       "SOAPAction: \"x\"  Host: other\r\nContent-Length: 3\r\n\r\nabc");
    peer_close(&peer);
    stage_fini(&stage);
}

TEST(http_client, reuses_one_connection_for_bodies_of_any_size)
{
    enum {
        PARTS = 3000
    };
    struct iovec *parts = memory_array(PARTS, sizeof *parts);
    struct buffer expected = {0};
    uint64_t seed = 5;
    char source[4096];
    struct stage stage;

    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (char)('a' + unit_random(&seed, 26));
    stage_start(&stage);
    for (size_t count = 1; count <= PARTS; count *= 7) {
        buffer_truncate(&expected, 0);
        for (size_t i = 0; i < count; i++) {
            parts[i] = (struct iovec){source + unit_random(&seed, 96), unit_random(&seed, 4000)};
            buffer_append(&expected, parts[i].iov_base, parts[i].iov_len);
        }
        buffer_append_text(&expected, "]");
        rig_send(&stage.rig, &stage.answer, &(struct http_call){.body = parts, .body_count = count},
                 "http://localhost:%u/echo", http_listener_port(stage.rig.listener));
        REQUIRE(outcome(&stage) == HTTP_ANSWERED);
        CU_ASSERT_TRUE(text_equal(strchr(stage.answer.body.data, '[') + 1, expected.data));
        CU_ASSERT_EQUAL(metrics_get(&stage.rig.metrics, METRIC_HTTP_CONNECTIONS), 1);
    }
    buffer_fini(&expected);
    free(parts);
    stage_fini(&stage);
}

TEST(http_client, reads_every_form_of_reply)
{
    static const struct {
        const char *reply;
        enum http_outcome outcome;
        int status;
        const char *body;
    } cases[] = {
        {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", HTTP_ANSWERED, 200,
         "ok"},
        {"HTTP/1.1 500\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nno\r\n0\r\n\r\n", HTTP_ANSWERED, 500, "no"},
        {"HTTP/1.0 200 OK\r\n\r\nto end", HTTP_ANSWERED, 200, "to end"},
        {"HTTP/1.1 202 Accepted\r\n\r\n", HTTP_ANSWERED, 202, ""},
        {"HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n", HTTP_ANSWERED, 204, ""},
        {"HTTP/1.1 307 Go\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n", HTTP_ANSWERED, 307, ""},
        {"HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n123456789012", HTTP_ANSWERED, 200, "12345678"},
        {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\ncut", HTTP_FAILED, 0, ""},
        {"HTTP/1.1 200 OK\r\nCont", HTTP_FAILED, 0, ""},
        {"SSH-2.0-secret\r\n", HTTP_FAILED, 0, ""},
        {"", HTTP_FAILED, 0, ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stage stage;

        stage_start(&stage);
        send_call(&stage, &(struct http_call){.max_reply_size = 8});
        struct peer peer = serve(&stage, cases[i].reply);
        peer_close(&peer);
        CHECK_TEXT(outcome(&stage) == cases[i].outcome ? NULL : cases[i].reply, NULL);
        CU_ASSERT_EQUAL(stage.answer.response.status, cases[i].status);
        CHECK_TEXT(buffer_text(&stage.answer.body), cases[i].body);
        CU_ASSERT_EQUAL(stage.answer.response.truncated, stage.answer.body.size == 8);
        CU_ASSERT_PTR_NULL(strstr(stage.answer.problem.text, "secret"));
        stage_fini(&stage);
    }
}

TEST(http_client, reads_retry_after)
{
    const int64_t now = 784111770000; /* seven seconds before the dates below */
    struct stage stage;

    CU_ASSERT_EQUAL(http_retry_after("Sun, 06 Nov 1994 08:49:37 GMT", now), 7000);
    CU_ASSERT_EQUAL(http_retry_after("Sunday, 06-Nov-94 08:49:37 GMT", now), 7000);
    CU_ASSERT_EQUAL(http_retry_after("Sun Nov  6 08:49:37 1994", now), 7000);
    CU_ASSERT_EQUAL(http_retry_after("Sun, 06 Nov 1994 08:49:00 GMT", now), 0);
    CU_ASSERT_EQUAL(http_retry_after("99999999999999999999999", now), 86400000);
    CU_ASSERT_EQUAL(http_retry_after("-1", now), 0);

    stage_start(&stage);
    send_call(&stage, NULL);
    struct peer peer = serve(&stage, "HTTP/1.1 429 Wait\r\nretry-after: 3\r\nContent-Length: 0\r\n\r\n");
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_ANSWERED);
    CU_ASSERT_EQUAL(stage.answer.response.retry_after, 3000);
    peer_close(&peer);
    stage_fini(&stage);
}

TEST(http_client, retries_a_stale_connection_once)
{
    struct stage stage;

    stage_start(&stage);
    for (int second_works = 0; second_works < 2; second_works++) {
        send_call(&stage, NULL);
        struct peer peer = serve(&stage, EMPTY_REPLY);
        CU_ASSERT_EQUAL(outcome(&stage), HTTP_ANSWERED);
        peer_close(&peer);
        send_call(&stage, NULL);
        peer = serve(&stage, second_works ? EMPTY_REPLY : "");
        peer_close(&peer);
        CU_ASSERT_EQUAL(outcome(&stage), second_works ? HTTP_ANSWERED : HTTP_FAILED);
    }
    stage_fini(&stage);
}

TEST(http_client, takes_an_early_refusal_of_a_large_body)
{
    struct iovec body = {memory_new(30 << 20), 30 << 20};
    struct stage stage;

    stage_start(&stage);
    send_call(&stage, &(struct http_call){.body = &body, .body_count = 1});
    struct peer peer = serve(&stage, "HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n");
    peer_close(&peer);
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_ANSWERED);
    CU_ASSERT_EQUAL(stage.answer.response.status, 413);
    free(body.iov_base);
    stage_fini(&stage);
}

TEST(http_client, tells_a_closed_port_from_a_hanging_peer)
{
    struct stage stage;

    stage_start(&stage);
    send_call(&stage, NULL);
    struct peer peer = serve(&stage, EMPTY_REPLY);
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_ANSWERED);
    send_call(&stage, &(struct http_call){.timeout = 20});
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_FAILED);
    CU_ASSERT_TRUE(stage.answer.response.timed_out);
    peer_expect_end(&peer);
    peer_close(&peer);

    rig_send(&stage.rig, &stage.answer, &(struct http_call){.timeout = 20}, "https://127.0.0.1:%u",
             stage.port);
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_UNREACHABLE);
    CU_ASSERT_TRUE(stage.answer.response.timed_out);

    shutdown(stage.listener.descriptor, SHUT_RDWR);
    send_call(&stage, NULL);
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_UNREACHABLE);
    CHECK_HOLDS(stage.answer.problem.text, "refused");
    stage_fini(&stage);
}

TEST(http_client, a_cancelled_exchange_lets_go_of_its_body)
{
    struct iovec body = {memory_new(30 << 20), 30 << 20};
    struct stage stage;

    stage_start(&stage);
    http_exchange_cancel(send_call(&stage, NULL));
    struct http_exchange *exchange = send_call(&stage, &(struct http_call){.body = &body, .body_count = 1});
    struct peer peer = serve(&stage, "");
    http_exchange_cancel(exchange);
    free(body.iov_base);
    peer_expect_end(&peer);
    CU_ASSERT_FALSE(stage.answer.done);
    CU_ASSERT(peer.input.size < body.iov_len);
    peer_close(&peer);

    rig_send(&stage.rig, &stage.answer, NULL, "http://localhost:%u/", stage.port);
    reactor_run(stage.rig.reactor, NULL, 0);
    stage_fini(&stage);
}

TEST(http_client, bounds_its_idle_connections_in_number_and_time)
{
    for (int by_time = 0; by_time < 2; by_time++) {
        struct answer answers[5] = {0};
        struct rig rig;

        rig_init(&rig);
        rig.settings->egress_max_idle_connections = 2;
        if (by_time)
            rig.settings->egress_idle_timeout = 10;
        rig_start(&rig, NULL, NULL);
        for (size_t i = 0; i < COUNT_OF(answers); i++)
            rig_send(&rig, &answers[i], NULL, "%s/echo", http_listener_url(rig.listener));
        for (size_t i = 0; i < COUNT_OF(answers); i++) {
            CU_ASSERT_EQUAL(rig_outcome(&rig, &answers[i]), HTTP_ANSWERED);
            answer_fini(&answers[i]);
        }
        RIG_AWAIT(&rig, metrics_get(&rig.metrics, METRIC_HTTP_CONNECTIONS) == (by_time ? 0 : 2));
        rig_fini(&rig);
    }
}

TEST(http_client, idle_connections_borrow_descriptors_until_inbound_ones_need_them)
{
    struct answer answers[30] = {0};
    struct rlimit limit;
    struct rig rig;

    /* Of 320 descriptors, 240 are for inbound connections and 20 for idle ones. */
    rig_init(&rig);
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){320, limit.rlim_max}) == 0);
    rig_start(&rig, NULL, NULL);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        rig_send(&rig, &answers[i], NULL, "%s/echo", http_listener_url(rig.listener));
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        CU_ASSERT_EQUAL(rig_outcome(&rig, &answers[i]), HTTP_ANSWERED);
        answer_fini(&answers[i]);
    }
    rig_send(&rig, &answers[0], NULL, "%s/echo", http_listener_url(rig.listener));
    CU_ASSERT_EQUAL(rig_outcome(&rig, &answers[0]), HTTP_ANSWERED);
    answer_fini(&answers[0]);
    CU_ASSERT_EQUAL(metrics_get(&rig.metrics, METRIC_HTTP_CONNECTIONS), COUNT_OF(answers));

    /* Connections of another protocol, with metrics of their own, fill the share. */
    struct admission *admission = admission_new(rig.settings);
    struct admission_ticket tickets[240];
    struct metrics others = {0};
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        REQUIRE(admission_enter(admission, &(struct address){.bytes = {(uint8_t)i}}, &others, &tickets[i]));
    RIG_AWAIT(&rig, metrics_get(&rig.metrics, METRIC_HTTP_CONNECTIONS) == 20);
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        admission_leave(&tickets[i], &others);
    admission_free(admission);
    rig_fini(&rig);
}

TEST(http_client, a_server_that_holds_its_body_back_for_an_acknowledgement_gets_one)
{
    const int rounds = 40;
    int acknowledged = 0;
    struct stage stage;

    stage_start(&stage);
    send_call(&stage, NULL);
    struct peer peer = serve(&stage, EMPTY_REPLY);
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_ANSWERED);
    for (int i = 0; i < rounds; i++) {
        send_call(&stage, NULL);
        peer_expect(&peer, "\r\n\r\n");
        acknowledged += peer_say_and_is_acknowledged(&peer, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n");
        peer_say(&peer, "late");
        CU_ASSERT_EQUAL(outcome(&stage), HTTP_ANSWERED);
    }
    CU_ASSERT(acknowledged > rounds / 2); /* the kernel may put off some of loopback's work */
    peer_close(&peer);
    stage_fini(&stage);
}

TEST(http_client, the_gate_judges_the_resolved_address_of_untrusted_calls)
{
    struct egress *egress = egress_new(NULL, false, NULL);
    const char *hosts[] = {"127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "0x7f.1"};
    struct stage stage;

    stage_init(&stage);
    rig_start(&stage.rig, NULL, egress);
    uint16_t port = http_listener_port(stage.rig.listener);
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        rig_send(&stage.rig, &stage.answer, &(struct http_call){.trusted = true}, "http://%s:%u/echo",
                 hosts[i], port);
        CU_ASSERT_EQUAL(outcome(&stage), HTTP_ANSWERED);
        rig_send(&stage.rig, &stage.answer, NULL, "http://%s:%u/echo", hosts[i], port);
        CU_ASSERT_EQUAL(outcome(&stage), HTTP_DENIED);
        CHECK_HOLDS(stage.answer.problem.text, "egress.allow");
    }
    CU_ASSERT_EQUAL(stage.rig.handled, COUNT_OF(hosts));
    stage_fini(&stage);
    egress_free(egress);
}

TEST(http_client, goes_through_the_proxy_but_not_around_the_gate)
{
    struct egress *egress = egress_new(NULL, false, NULL);
    struct http_call trusted = {.trusted = true};
    struct stage stage;

    stage_init(&stage);
    stage.rig.settings->egress_proxy = text_format("http://ann:pass@127.0.0.1:%u", stage.port);
    free(stage.rig.settings->egress_no_proxy);
    stage.rig.settings->egress_no_proxy = text_duplicate("host, 127.0.0.1");
    rig_start(&stage.rig, NULL, egress);
    uint16_t port = http_listener_port(stage.rig.listener);

    rig_send(&stage.rig, &stage.answer, &trusted, "http://localhost:%u/echo", port);
    struct peer peer = peer_accept(&stage.listener);
    peer_expect(&peer, "POST http://localhost:");
    peer_expect(&peer, "Proxy-Authorization: Basic YW5uOnBhc3M=\r\n");
    peer_say(&peer, EMPTY_REPLY);
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_ANSWERED);
    rig_send(&stage.rig, &stage.answer, NULL, "http://localhost:%u/echo", port);
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_DENIED);
    peer_close(&peer);

    rig_send(&stage.rig, &stage.answer, &trusted, "https://localhost:%u/echo", port);
    peer = serve(&stage, "HTTP/1.1 407 Who\r\n\r\n");
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_UNREACHABLE);
    CHECK_HOLDS(stage.answer.problem.text, "407 Proxy Authentication Required");
    peer_close(&peer);

    rig_send(&stage.rig, &stage.answer, &trusted, "http://127.0.0.1:%u/echo", port);
    CU_ASSERT_EQUAL(outcome(&stage), HTTP_ANSWERED);
    CU_ASSERT_EQUAL(stage.rig.handled, 1);
    stage_fini(&stage);
    egress_free(egress);
}
