#include "../support/net_rig.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#define GET(target) "GET " target " HTTP/1.1\r\nHost: h\r\n\r\n"
#define POST(target) "POST " target " HTTP/1.1\r\nHost: h\r\n"
#define CHUNKED POST("/echo") "Transfer-Encoding: chunked\r\n\r\n"

static void start(struct rig *rig)
{
    rig_init(rig);
    rig_start(rig, NULL, NULL);
}

static int64_t connections(const struct rig *rig)
{
    return metrics_get(&rig->metrics, METRIC_HTTP_CONNECTIONS);
}

/* One request on a connection of its own. */
static void expect_reply(struct rig *rig, const char *request, const char *status, const char *part)
{
    struct peer peer = peer_connect(rig);

    peer_say(&peer, request);
    peer_expect(&peer, status);
    peer_expect(&peer, part);
    peer_close(&peer);
}

TEST(http_server, a_client_that_holds_its_body_back_for_an_acknowledgement_gets_one)
{
    const int rounds = 40;
    int acknowledged = 0;
    struct rig rig;

    start(&rig);
    struct peer peer = peer_connect(&rig);
    for (int i = 0; i < rounds; i++) {
        acknowledged += peer_say_and_is_acknowledged(&peer, POST("/echo") "Content-Length: 4\r\n\r\n");
        peer_say(&peer, "late");
        peer_expect(&peer, "late");
    }
    CU_ASSERT(acknowledged > rounds / 2); /* the kernel may put off some of loopback's work */
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(http_server, routes_by_the_longest_whole_prefix)
{
    struct rig rig;

    start(&rig);
    expect_reply(&rig, GET("/echo"), "200 OK", "GET rest= query=- note=- name=- peer=127.0.0.1 []");
    expect_reply(&rig, GET("/echo/a%2Fb?x=1&y"), "200 OK", "rest=/a%2Fb query=x=1&y ");
    expect_reply(&rig, GET("http://h:1/echo/holder?"), "200 OK", "rest=/holder query= ");
    expect_reply(&rig, GET("/echoes"), "404 Not Found", "nothing is served");
    struct peer peer = peer_connect(&rig);
    peer_say(&peer, GET("/echo/hold/x"));
    RIG_AWAIT(&rig, rig.held);
    CHECK_TEXT(rig.held->rest, "/x");
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(http_server, reads_requests_as_real_clients_write_them)
{
    struct rig rig;

    start(&rig);
    expect_reply(&rig, "\r\n" POST("/echo") "Empty:\r\nX-NOTE: \t hi \t\r\n\r\n", "200 OK", "note=hi name");
    expect_reply(&rig, POST("/echo") "X-Note:\r\nOther: 1\r\n\r\n", "200 OK", "note= name");
    expect_reply(&rig, "GET /echo HTTP/1.0\r\n\r\n", "200 OK", "Connection: close");
    expect_reply(&rig, "GET /echo HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n", "200 OK", "keep-alive");
    expect_reply(&rig, CHUNKED "2;a=b\r\nab\r\n1\r\nc\r\n0\r\nX-Note: late\r\n\r\n", "note=- ", "[abc]");
    expect_reply(
        &rig,
        POST("/echo") "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\n"
                      "ab" GET("/echo/next"),
        "[ab]", "rest=/next");
    expect_reply(&rig,
                 POST("/echo") "Connection: Upgrade\r\nUpgrade: h2c\r\nTransfer-Encoding: chunked\r\n\r\n"
                               "2\r\nab\r\n0\r\n\r\n" GET("/echo/next"),
                 "[ab]", "rest=/next");
    rig_fini(&rig);
}

TEST(http_server, answers_a_pipeline_in_order_however_it_is_cut)
{
    static const char pipeline[] = POST("/echo/1") "X-Note: a b\r\nContent-Length: 3\r\n\r\none\r\n" //
        CHUNKED "3\r\ntwo\r\n0\r\n\r\n" GET("/hold") GET("/echo/4");
    uint64_t seed = 1;
    struct rig rig;

    start(&rig);
    struct peer peer = peer_connect(&rig);
    for (uint32_t longest = 1; longest < sizeof pipeline * 2; longest *= 2) {
        for (size_t sent = 0, size = 0; sent < strlen(pipeline); sent += size) {
            size = strnlen(pipeline + sent, 1 + unit_random(&seed, longest));
            peer_send(&peer, pipeline + sent, size);
            reactor_run(rig.reactor, NULL, 0);
        }
        peer_expect(&peer, "rest=/1 query=- note=a b name=- peer=127.0.0.1 [one]");
        peer_expect(&peer, "[two]");
        RIG_AWAIT(&rig, rig.held);
        CHECK_TEXT(buffer_text(&peer.input), "");
        http_reply_text(rig.held, 202, "three");
        rig.held = NULL;
        peer_expect(&peer, "three");
        peer_expect(&peer, "rest=/4");
        peer_expect(&peer, "[]");
    }
    CU_ASSERT_EQUAL(connections(&rig), 1);
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(http_server, resumes_a_long_pipeline_behind_a_held_request)
{
    struct buffer requests = {0};
    struct rig rig;

    start(&rig);
    struct peer peer = peer_connect(&rig);
    buffer_append_text(&requests, GET("/hold"));
    for (int i = 0; i < 1500; i++)
        buffer_printf(&requests, GET("/echo/%d"), i);
    peer_send(&peer, requests.data, requests.size);
    shutdown(peer.descriptor, SHUT_WR);
    RIG_AWAIT(&rig, rig.held);
    http_reply(rig.held, 204, NULL, NULL, 0);
    peer_expect(&peer, "rest=/1499 ");
    peer_expect_end(&peer);
    CU_ASSERT_EQUAL(rig.handled, 1500);
    buffer_fini(&requests);
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(http_server, says_continue_at_once_and_gives_head_no_body)
{
    struct rig rig;

    start(&rig);
    struct peer peer = peer_connect(&rig);
    peer_say(&peer, POST("/echo") "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n");
    peer_expect(&peer, "HTTP/1.1 100 Continue\r\n\r\n");
    peer_say(&peer, "okHEAD /size?bytes=5 HTTP/1.1\r\nHost: h\r\n\r\n" GET("/echo"));
    peer_expect(&peer, "[ok]");
    peer_expect(&peer, "Content-Length: 5\r\n\r\nHTTP/1.1 200 OK");
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(http_server, refuses_ambiguous_and_broken_requests)
{
    static const struct {
        const char *request;
        const char *status;
    } cases[] = {
        {POST("/echo") "X: a\rTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400"},
        {POST("/echo") "X: a\r\n\rX" GET("/echo"), "400"},
        {CHUNKED "1\r\naXX0\r\n\r\n", "400"},
        {CHUNKED "1\r\na0\r\n\r\n", "400"},
        {POST("/echo") "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400"},
        {POST("/echo") "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "400"},
        {POST("/echo") "Content-Length : 1\r\n\r\na", "400"},
        {POST("/echo") "Content-Length: -1\r\n\r\n", "400"},
        {POST("/echo") "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "400"},
        {POST("/echo") "Host: other\r\n\r\n", "400"},
        {"GET /echo HTTP/2.0\r\n\r\n", "400"},
        {"\x16\x03\x01\x02", "400"},
        {POST("/echo") "Content-Encoding: br\r\nContent-Length: 1\r\n\r\na", "415"},
        {POST("/echo") "Content-Encoding: gzip\r\nContent-Length: 4\r\n\r\n<a/>", "400"},
        {POST("/echo") "Expect: more\r\n\r\n", "417"},
    };
    struct rig rig;

    start(&rig);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct peer peer = peer_connect(&rig);

        peer_say(&peer, cases[i].request);
        peer_say(&peer, GET("/echo"));
        peer_expect(&peer, "HTTP/1.1 ");
        CHECK_TEXT(strncmp(peer.input.data, cases[i].status, 3) ? cases[i].request : NULL, NULL);
        peer_expect_end(&peer);
        peer_close(&peer);
    }
    CU_ASSERT_EQUAL(rig.handled, 0);
    rig_fini(&rig);
}

static void send_compressed(struct peer *peer, const char *coding, int window_bits, size_t size)
{
    unsigned char *plain = memset(memory_new(size), 'z', size);
    unsigned char packed[4096];
    z_stream deflater = {
        .next_in = plain, .avail_in = (uInt)size, .next_out = packed, .avail_out = sizeof packed};
    struct buffer request = {0};

    REQUIRE(deflateInit2(&deflater, 6, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    REQUIRE(deflate(&deflater, Z_FINISH) == Z_STREAM_END);
    buffer_printf(&request, POST("/soap") "Content-Encoding: %s\r\nContent-Length: %lu\r\n\r\n", coding,
                  deflater.total_out);
    buffer_append(&request, packed, deflater.total_out);
    peer_send(peer, request.data, request.size);
    deflateEnd(&deflater);
    buffer_fini(&request);
    free(plain);
}

TEST(http_server, inflates_bodies_up_to_the_limit)
{
    struct rig rig;

    rig_init(&rig);
    rig.settings->limits_max_body_size = 100000;
    rig_start(&rig, NULL, NULL);
    struct peer peer = peer_connect(&rig);
    send_compressed(&peer, "GZip", MAX_WBITS + 16, 3);
    peer_expect(&peer, "[zzz]");
    send_compressed(&peer, "deflate", MAX_WBITS, 4);
    peer_expect(&peer, "[zzzz]");
    send_compressed(&peer, "deflate", -MAX_WBITS, 100000);
    peer_expect(&peer, "zzzzz]");
    send_compressed(&peer, "gzip", MAX_WBITS + 16, 100001);
    peer_expect(&peer, "413");
    peer_expect(&peer, "<fault>the body inflates to more than 100000 bytes");
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(http_server, a_refusal_reaches_a_client_that_is_still_sending)
{
    const size_t size = 8 << 20;
    char *body = memset(memory_new(size), 'x', size);
    const char *heads[] = {POST("/soap") "Content-Length: 8388608\r\n\r\n",
                           POST("/soap") "Transfer-Encoding: chunked\r\n\r\n800000\r\n",
                           POST("/soap") "Padding: "};
    const char *words[] = {"<fault>the body is larger than 1024 bytes", "<fault>the body is larger than 1024",
                           "<fault>the headers are too many, or larger"};
    struct rig rig;

    rig_init(&rig);
    rig.settings->limits_max_body_size = 1024;
    rig_start(&rig, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        struct peer peer = peer_connect(&rig);

        peer_say(&peer, heads[i]);
        peer_send(&peer, body, size);
        peer_expect(&peer, words[i]);
        peer_close(&peer);
    }
    RIG_AWAIT(&rig, connections(&rig) == 0);
    free(body);
    rig_fini(&rig);
}

TEST(http_server, a_header_value_cannot_add_a_line)
{
    struct rig rig;

    start(&rig);
    struct peer peer = peer_connect(&rig);
    peer_say(&peer, GET("/hold"));
    RIG_AWAIT(&rig, rig.held);
    http_reply_header(rig.held, "A\r\nB: c", "d\r\nSet-Cookie: e");
    http_reply(rig.held, 200, "text/plain\r\n\r\nf", "", 0);
    peer_expect(&peer, "\r\nContent-Type: text/plain    f\r\n");
    peer_expect(&peer, "\r\nA--B--c: d  Set-Cookie: e\r\n\r\n");
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(http_server, a_request_outlives_its_peer)
{
    struct rig rig;

    start(&rig);
    struct peer peer = peer_connect(&rig);
    peer_say(&peer, GET("/hold?poll"));
    RIG_AWAIT(&rig, rig.held);
    CU_ASSERT_FALSE(http_request_is_abandoned(rig.held));
    peer_close(&peer);
    RIG_AWAIT(&rig, rig.interrupted && connections(&rig) == 0);

    peer = peer_connect(&rig);
    peer_say(&peer, POST("/hold") "Content-Length: 4\r\n\r\nkept");
    RIG_AWAIT(&rig, rig.held);
    setsockopt(peer.descriptor, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    peer_close(&peer);
    RIG_AWAIT(&rig, http_request_is_abandoned(rig.held));
    CHECK_TEXT(rig.held->body, "kept");
    http_reply_text(rig.held, 200, "unheard");
    CU_ASSERT_EQUAL(connections(&rig), 0);
    rig_fini(&rig);
}

TEST(http_server, ends_slow_senders_slow_readers_and_idle_connections)
{
    struct rig rig;

    start(&rig);
    rig.settings->limits_header_timeout = rig.settings->limits_transfer_timeout = 30;
    expect_reply(&rig, "POST /soap HTTP/1.1\r\nHo", "408", "<fault>the headers did not arrive in time");
    expect_reply(&rig, POST("/echo") "Content-Length: 9\r\n\r\nshort", "408", "arrives too slowly");

    struct peer peer = peer_connect(&rig);
    peer_say(&peer, GET("/size?bytes=30000000") GET("/size?bytes=1"));
    RIG_AWAIT(&rig, rig.handled && connections(&rig) == 0);
    CU_ASSERT_EQUAL(rig.handled, 1);
    peer_close(&peer);

    rig.settings->limits_idle_timeout = 30;
    peer = peer_connect(&rig);
    peer_expect_end(&peer);
    peer_close(&peer);
    rig_fini(&rig);
}

/* The socket takes more only once much of its buffer is free, which for this reader is many periods. */
TEST(http_server, keeps_a_reader_that_is_slow_but_within_the_limit)
{
    const int64_t period = 1000;
    char bytes[256];
    struct rig rig;

    start(&rig);
    rig.settings->limits_transfer_timeout = period;
    struct peer peer = peer_connect(&rig);
    peer_say(&peer, GET("/size?bytes=30000000"));
    RIG_AWAIT(&rig, rig.handled);
    int64_t started = clock_steady(&system_clock);
    for (int64_t tick = 0; tick < 5 * period / 2; tick++) {
        RIG_AWAIT(&rig, clock_steady(&system_clock) - started >= tick);
        REQUIRE(recv(peer.descriptor, bytes, sizeof bytes, 0) > 0);
    }
    CU_ASSERT_EQUAL(connections(&rig), 1);
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(http_server, refuses_beyond_its_connections_and_memory_then_recovers)
{
    struct rig rig;

    rig_init(&rig);
    rig.settings->limits_max_connections = 2;
    rig.settings->limits_max_buffered_bytes = 10;
    rig_start(&rig, NULL, NULL);
    struct peer first = peer_connect(&rig);
    peer_say(&first, POST("/hold") "Content-Length: 8\r\n\r\n12345678");
    RIG_AWAIT(&rig, rig.held);
    expect_reply(&rig, POST("/echo") "Content-Length: 3\r\n\r\nabc", "Retry-After: 1", "max_buffered_bytes");
    RIG_AWAIT(&rig, connections(&rig) == 1);

    struct peer second = peer_connect(&rig);
    expect_reply(&rig, GET("/soap"), "503", "<fault>too many connections");
    http_reply_text(rig.held, 200, "done");
    peer_close(&second);
    RIG_AWAIT(&rig, connections(&rig) == 1);
    expect_reply(&rig, POST("/echo") "Content-Length: 3\r\n\r\nabc", "200 OK", "[abc]");
    peer_close(&first);
    rig_fini(&rig);
}

TEST(http_server, survives_running_out_of_descriptors)
{
    struct rlimit limit;
    struct rig rig;

    start(&rig);
    struct peer peer = peer_connect(&rig);
    peer_say(&peer, GET("/echo"));
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    int lowest_free = dup(peer.descriptor);
    close(lowest_free);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free, limit.rlim_max}) == 0);
    reactor_run(rig.reactor, NULL, 20);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    CU_ASSERT_EQUAL(connections(&rig), 0);
    peer_expect(&peer, "200 OK");
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(http_server, says_why_it_cannot_listen)
{
    struct error error;
    struct rig rig;

    start(&rig);
    CU_ASSERT_TRUE(http_listener_is_loopback(rig.listener));
    CU_ASSERT_PTR_NULL(
        http_server_listen(rig.server, http_listener_url(rig.listener) + strlen("http://"), NULL, &error));
    CHECK_HOLDS(error.text, "choose another port");
    CU_ASSERT_PTR_NULL(http_server_listen(rig.server, "8420", NULL, &error));
    CHECK_HOLDS(error.text, "is not HOST:PORT");
    CU_ASSERT_PTR_NULL(http_server_listen(rig.server, "127.0.0.1:65536", NULL, &error));
    CHECK_HOLDS(error.text, "from 0 to 65535");
    rig_fini(&rig);
}

struct late_reply {
    struct timer timer;
    struct http_request *request;
};

static void reply_late(struct timer *timer)
{
    http_reply_text(CONTAINER_OF(timer, struct late_reply, timer)->request, 202, "stored");
}

TEST(http_server, draining_finishes_what_is_in_hand)
{
    struct rig rig;

    start(&rig);
    struct peer idle = peer_connect(&rig);
    struct peer busy = peer_connect(&rig);
    peer_say(&busy, GET("/hold"));
    RIG_AWAIT(&rig, rig.held);
    struct late_reply late = {.timer.fire = reply_late, .request = rig.held};
    struct peer polling = peer_connect(&rig);
    peer_say(&polling, GET("/hold?poll"));
    RIG_AWAIT(&rig, rig.held != late.request);

    timer_start(rig.loop, &late.timer, 10);
    CU_ASSERT_TRUE(http_server_drain(rig.server, RIG_PATIENCE));
    peer_expect_end(&idle);
    peer_expect(&polling, "interrupted");
    peer_expect(&busy, "Connection: close");
    peer_expect(&busy, "stored");
    peer_close(&idle);
    peer_close(&busy);
    peer_close(&polling);
    rig_fini(&rig);
}

TEST(http_server, draining_ends_at_its_deadline)
{
    struct rig rig;

    start(&rig);
    struct peer peer = peer_connect(&rig);
    peer_say(&peer, GET("/hold"));
    RIG_AWAIT(&rig, rig.held);
    CU_ASSERT_FALSE(http_server_drain(rig.server, 10));
    peer_expect_end(&peer);
    http_reply_text(rig.held, 200, "too late, and harmless");
    peer_close(&peer);
    rig_fini(&rig);
}

static void name_the_loop(struct http_request *request, void *context)
{
    (void)context;
    http_reply_text(request, 200, "%zu", loop_index(request->loop));
}

TEST(http_server, deals_connections_evenly_to_threads)
{
    struct reactor *reactor = reactor_new(3, NULL);
    struct metrics metrics = {0};
    struct answer answers[12] = {0};
    int served[3] = {0};
    struct rig rig;

    start(&rig);
    struct http_server *server = http_server_new(reactor, rig.settings, &metrics);
    reactor_start(reactor);
    struct http_listener *listener = http_server_listen(server, "localhost:0", NULL, NULL);
    REQUIRE(listener);
    http_listener_route(listener, &(struct http_route){.prefix = "/", .handle = name_the_loop});
    http_listener_start(listener);
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        rig_send(&rig, &answers[i], NULL, "%s/any", http_listener_url(listener));
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        REQUIRE(rig_outcome(&rig, &answers[i]) == HTTP_ANSWERED);
        served[(answers[i].body.data[0] - '0') % 3]++;
        answer_fini(&answers[i]);
    }
    CU_ASSERT(served[0] == 4 && served[1] == 4 && served[2] == 4);
    CU_ASSERT_TRUE(http_server_drain(server, RIG_PATIENCE));
    reactor_stop(reactor);
    http_server_free(server);
    reactor_free(reactor);
    rig_fini(&rig);
}
