/* The server and the client, against each other and against raw sockets. */
#include "../support/net_rig.h"
#include "base/text.h"
#include "giop/client.h"
#include "giop/message.h"
#include "giop/server.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

/* Operations: "echo" returns its string and number, "hold" is parked, and "raise" raises a user exception. */
struct bench {
    struct rig rig;
    struct giop_server *server;
    struct giop_client *client;
    struct ior *ior;
    struct giop_request *held;
    int handled;

    bool done;
    enum giop_outcome outcome;
    char said[512];
};

static void on_cancelled(void *context)
{
    struct bench *bench = context;

    giop_reply_exception(bench->held, GIOP_TRANSIENT, GIOP_COMPLETED_NO, NULL);
    bench->held = NULL;
}

static void handle(struct giop_request *request, void *context)
{
    struct bench *bench = context;

    bench->handled++;
    if (text_equal(request->operation, "hold")) {
        bench->held = request;
        CU_ASSERT_EQUAL(giop_park(request, on_cancelled, bench), !request->oneway);
        return;
    }
    if (text_equal(request->operation, "raise"))
        giop_begin_exception(request, "IDL:Oops:1.0");

    char *text = cdr_read_string(&request->arguments);
    cdr_write_string(&request->results, text);
    cdr_write_ulonglong(&request->results, cdr_read_ulonglong(&request->arguments));
    free(text);
    if (!giop_reject_arguments(request))
        giop_reply(request);
}

static struct ior *reference_to(uint16_t port)
{
    return ior_new("IDL:Test:1.0", &(struct ior_address){"127.0.0.1", port, false}, "key", 3);
}

static void bench_start(struct bench *bench, const struct egress *egress)
{
    *bench = (struct bench){0};
    rig_init(&bench->rig);
    bench->rig.settings->limits_max_body_size = 4096;
    bench->server = giop_server_new(
        bench->rig.reactor, bench->rig.settings, &bench->rig.metrics,
        &(struct giop_server_options){.address = "127.0.0.1:0", .handle = handle, .context = bench}, NULL);
    REQUIRE(bench->server);
    giop_server_start(bench->server);
    bench->client = giop_client_new(bench->rig.reactor, bench->rig.settings, egress, NULL);
    bench->ior = reference_to(listener_port(giop_server_listener(bench->server)));
}

static void bench_fini(struct bench *bench)
{
    ior_free(bench->ior);
    giop_client_free(bench->client);
    giop_server_free(bench->server);
    rig_fini(&bench->rig);
}

static void on_done(struct giop_response *response, void *context)
{
    struct bench *bench = context;
    char *text = cdr_read_string(&response->results);
    uint64_t number = cdr_read_ulonglong(&response->results);

    bench->done = true;
    bench->outcome = response->outcome;
    text_copy(bench->said, sizeof bench->said,
              response->problem ? response->problem
              : number == 77    ? text
                                : "");
    free(text);
}

static void start_call(struct bench *bench, struct giop_call call, struct cdr_format format, uint8_t phase)
{
    struct cdr_writer writer = {.format = format};

    buffer_append(&writer.bytes, "1234567", phase);
    cdr_write_string(&writer, "gr\u00fcn");
    cdr_write_ulonglong(&writer, 77);
    call.target = call.target ? call.target : bench->ior;
    call.arguments = (struct cdr_slice){writer.bytes.data + phase, writer.bytes.size - phase, format, phase};
    call.done = on_done;
    call.context = bench;
    bench->done = false;
    giop_client_call(bench->client, bench->rig.loop, &call);
    buffer_fini(&writer.bytes);
}

static void expect(struct bench *bench, enum giop_outcome outcome, const char *words)
{
    RIG_AWAIT(&bench->rig, bench->done);
    CU_ASSERT_EQUAL(bench->outcome, outcome);
    CHECK_HOLDS(bench->said, words);
}

static struct peer connect_raw(struct bench *bench)
{
    struct peer peer = {.rig = &bench->rig, .descriptor = socket(AF_INET, SOCK_STREAM, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(bench->ior->endpoints[0].port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

    REQUIRE(connect(peer.descriptor, (struct sockaddr *)&address, sizeof address) == 0);
    return peer;
}

#define SEND(peer, bytes) peer_send(peer, bytes, sizeof(bytes) - 1)
#define EXPECT(peer, bytes) peer_expect_bytes(peer, bytes, sizeof(bytes) - 1)

/* The 32 bytes of a GIOP 1.2 request's header, with id 9. */
#define REQUEST_9(operation) "\0\0\0\x09\3\0\0\0\0\0\0\0\0\0\0\0\0\0\0\5" operation "\0\0\0\0\0\0\0\0"

TEST(giop, arguments_arrive_in_every_format_and_alignment)
{
    struct bench bench;

    bench_start(&bench, NULL);
    for (unsigned i = 0; i < 3 * 2 * 2 * 8; i++) {
        struct cdr_format format = {i / 32, i & 16, i & 8 && i >= 32};

        start_call(&bench, (struct giop_call){.operation = "echo"}, format, format.minor == 2 ? 0 : i % 8);
        expect(&bench, GIOP_RETURNED, "gr\u00fcn");
    }
    CU_ASSERT_EQUAL(giop_server_connections(bench.server), 10); /* one for each format */
    start_call(&bench, (struct giop_call){.operation = "raise"}, CDR_FULL_FORMAT, 0);
    expect(&bench, GIOP_USER_EXCEPTION, "raise raised IDL:Oops:1.0");
    start_call(&bench, (struct giop_call){.operation = "echo", .oneway = true}, CDR_FULL_FORMAT, 0);
    expect(&bench, GIOP_RETURNED, "");
    RIG_AWAIT(&bench.rig, bench.handled == 98);
    bench_fini(&bench);
}

TEST(giop, fragments_are_joined_and_those_of_1_1_are_aligned_on_their_own)
{
    struct bench bench;

    bench_start(&bench, NULL);

    struct peer peer = connect_raw(&bench);
    SEND(&peer, "GIOP\1\2\2\0\0\0\0\x2c" REQUEST_9("echo") "....\0\0\0\2x\0.."
                                                           "GIOP\1\2\0\3\0\0\0\x0d\0\0\0\x0b\0\0\0\0\0\0\0\1k"
                                                           "GIOP\1\2\0\7\0\0\0\x0c\0\0\0\x09ONEPOINT");
    EXPECT(&peer, "GIOP\1\2\0\4\0\0\0\x08\0\0\0\x0b\0\0\0\1");
    EXPECT(&peer, "\0\0\0\2x\0\0\0ONEPOINT");
    SEND(&peer,
         "GIOP\1\1\2\0\0\0\0\x2c\0\0\0\0\0\0\0\1\1\0\0\0\0\0\0\1k...\0\0\0\5echo\0...\0\0\0\0\0\0\0\2y\0.."
         "GIOP\1\1\0\7\0\0\0\x0c....TWOPOINT");
    EXPECT(&peer, "\0\0\0\2y\0\0\0TWOPOINT");
    peer_close(&peer);
    bench_fini(&bench);
}

TEST(giop, bad_input_gets_marshal_or_a_close_at_once)
{
    struct bench bench;

    bench_start(&bench, NULL);

    struct peer peer = connect_raw(&bench);
    SEND(&peer, "GIOP\1\2\0\0\0\0\0\x28" REQUEST_9("echo") "....\x7f\0\0\0");
    peer_expect(&peer, "IDL:omg.org/CORBA/MARSHAL:1.0");
    SEND(&peer, "GIOP\1\2\0\0\x7f\0\0\0" REQUEST_9("echo"));
    peer_send(&peer, (char[256]){0}, 256);
    peer_expect(&peer, "IDL:omg.org/CORBA/MARSHAL:1.0");
    peer_expect_end(&peer);
    peer_close(&peer);

    static const char *const unreadable[] = {"GET / HTTP/1.1\r\n", "GIOP\2\0\0\0\0\0\0\4....",
                                             "GIOP\1\2\0\7\0\0\0\4....", "GIOP\1\2\0\0\0\0\0\4...."};
    for (size_t i = 0; i < COUNT_OF(unreadable); i++) {
        peer = connect_raw(&bench);
        peer_send(&peer, unreadable[i], 16);
        EXPECT(&peer, "\6\0\0\0\0");
        peer_expect_end(&peer);
        peer_close(&peer);
    }
    CU_ASSERT_EQUAL(bench.handled, 1);
    bench_fini(&bench);
}

TEST(giop, a_parked_request_ends_when_it_is_cancelled_or_its_caller_goes_or_the_server_stops)
{
    struct bench bench;

    bench_start(&bench, NULL);
    start_call(&bench, (struct giop_call){.operation = "hold", .timeout = 200}, CDR_FULL_FORMAT, 0);
    expect(&bench, GIOP_FAILED, "no reply came in time");
    RIG_AWAIT(&bench.rig, bench.handled == 1 && !bench.held);

    struct peer peer = connect_raw(&bench);
    SEND(&peer, "GIOP\1\2\0\0\0\0\0\x20" REQUEST_9("hold") "GIOP\1\2\0\2\0\0\0\4\0\0\0\x09");
    peer_expect(&peer, "TRANSIENT");
    SEND(&peer, "GIOP\1\2\0\0\0\0\0\x20" REQUEST_9("hold"));
    RIG_AWAIT(&bench.rig, bench.held);
    giop_server_stop(bench.server, RIG_PATIENCE);
    peer_expect(&peer, "TRANSIENT");
    EXPECT(&peer, "GIOP\1\2\0\5\0\0\0\0");
    peer_close(&peer);
    bench_fini(&bench);
}

TEST(giop, what_follows_a_oneway_waits_until_that_is_answered)
{
    struct bench bench;

    bench_start(&bench, NULL);

    struct peer peer = connect_raw(&bench);
    SEND(&peer, "GIOP\1\2\0\0\0\0\0\x20\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\5hold\0\0\0\0\0\0\0\0"
                "GIOP\1\2\0\0\0\0\0\x20" REQUEST_9("echo"));
    RIG_AWAIT(&bench.rig, bench.held);
    CU_ASSERT_EQUAL(bench.handled, 1);
    giop_reply(bench.held);
    EXPECT(&peer, "\0\0\0\x09");
    peer_close(&peer);
    bench_fini(&bench);
}

TEST(giop, a_connection_that_stalls_or_idles_is_closed)
{
    struct bench bench;

    bench_start(&bench, NULL);
    bench.rig.settings->limits_header_timeout = bench.rig.settings->limits_transfer_timeout = 20;

    struct peer peer = connect_raw(&bench);
    SEND(&peer, "GIOP\1\2\0\0\0\0\0\x20..");
    peer_expect_end(&peer);
    peer_close(&peer);
    bench.rig.settings->limits_idle_timeout = 20;
    peer = connect_raw(&bench);
    peer_expect_end(&peer);
    peer_close(&peer);
    bench_fini(&bench);
}

static void forward(struct peer *peer, uint32_t id, const struct ior *target)
{
    struct cdr_writer reply = {.format.minor = 2};

    peer_expect(peer, "echo");
    giop_begin_reply(&reply, id, GIOP_STATUS_FORWARD, NULL);
    ior_write(&reply, target);
    giop_finish(&reply, 0);
    peer_send(peer, reply.bytes.data, reply.bytes.size);
    buffer_fini(&reply.bytes);
}

TEST(giop, the_client_follows_forwards_but_not_for_ever_and_calls_again_after_a_goodbye)
{
    struct bench bench;
    uint16_t port = 0;

    bench_start(&bench, NULL);

    struct peer listener = peer_listen(&bench.rig, &port);
    struct ior *locator = reference_to(port);
    start_call(&bench, (struct giop_call){.target = locator, .operation = "echo"}, CDR_FULL_FORMAT, 0);

    struct peer first = peer_accept(&listener);
    SEND(&first, "GIOP\1\2\0\5\0\0\0\0");

    struct peer peer = peer_accept(&listener);
    forward(&peer, 1, bench.ior);
    expect(&bench, GIOP_RETURNED, "gr\u00fcn");
    start_call(&bench, (struct giop_call){.target = locator, .operation = "echo"}, CDR_FULL_FORMAT, 0);
    for (uint32_t id = 2; id <= 10; id++)
        forward(&peer, id, locator);
    expect(&bench, GIOP_FAILED, "forwarded too often");
    ior_free(locator);
    peer_close(&first);
    peer_close(&peer);
    peer_close(&listener);
    bench_fini(&bench);
}

TEST(giop, the_gate_applies_to_callers_references_and_to_every_forward)
{
    struct egress *egress = egress_new(NULL, false, NULL); /* loopback does not pass */
    struct bench bench;
    uint16_t port = 0;

    bench_start(&bench, egress);
    CU_ASSERT_FALSE(giop_client_check(bench.client, bench.ior, NULL));
    start_call(&bench, (struct giop_call){.operation = "echo"}, CDR_FULL_FORMAT, 0);
    expect(&bench, GIOP_DENIED, "egress.allow");

    struct peer listener = peer_listen(&bench.rig, &port);
    struct ior *locator = reference_to(port);
    start_call(&bench, (struct giop_call){.target = locator, .operation = "echo", .trusted = true},
               CDR_FULL_FORMAT, 0);

    struct peer peer = peer_accept(&listener);
    forward(&peer, 1, bench.ior);
    expect(&bench, GIOP_DENIED, "egress.allow");
    CU_ASSERT_EQUAL(bench.handled, 0);
    ior_free(locator);
    peer_close(&peer);
    peer_close(&listener);
    bench_fini(&bench);
    egress_free(egress);
}
