#include "../support/net_rig.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* The key and its answer are the example of RFC 6455. Frames use a mask of zeros, to stay readable. */
#define UPGRADE                                                                                              \
    "GET /socket HTTP/1.1\r\nHost: h\r\nUpgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n"           \
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
#define HANDSHAKE UPGRADE "Sec-WebSocket-Version: 13\r\n\r\n"
#define MASK "\0\0\0\0"
#define SEND(peer, bytes) peer_send(peer, bytes, sizeof(bytes) - 1)
#define EXPECT(peer, bytes) peer_expect_bytes(peer, bytes, sizeof(bytes) - 1)

static struct peer open_socket(struct rig *rig)
{
    struct peer peer = peer_connect(rig);

    peer_say(&peer, HANDSHAKE);
    peer_expect(&peer, "HTTP/1.1 101 ");
    peer_expect(&peer, "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n");
    return peer;
}

static void expect_closed(struct rig *rig, struct peer *peer)
{
    peer_expect_end(peer);
    peer_close(peer);
    RIG_AWAIT(rig, !rig->socket);
}

TEST(websocket, joins_fragments_answers_pings_and_closes_in_kind)
{
    struct rig rig;

    rig_init(&rig);
    rig_start(&rig, NULL, NULL);
    struct peer peer = peer_connect(&rig);
    SEND(&peer, HANDSHAKE "\x81\x85" MASK "hasty");
    EXPECT(&peer, "\r\n\r\n\x81\x05hasty");
    SEND(&peer, "\x01\x82" MASK "jo\x89\x81" MASK "?\x80\x82" MASK "in\x81\x80" MASK);
    EXPECT(&peer, "\x8a\x01?\x81\x04join\x81\x00");
    SEND(&peer, "\x88\x82" MASK "\x03\xe8");
    EXPECT(&peer, "\x88\x02\x03\xe8");
    expect_closed(&rig, &peer);
    rig_fini(&rig);
}

TEST(websocket, can_be_accepted_after_a_wait)
{
    struct rig rig;

    rig_init(&rig);
    rig_start(&rig, NULL, NULL);
    struct peer peer = peer_connect(&rig);
    SEND(&peer, "GET /hold HTTP/1.1\r\n\r\n" HANDSHAKE "\x81\x82" MASK "hi");
    RIG_AWAIT(&rig, rig.held);
    http_reply(rig.held, 204, NULL, NULL, 0);
    EXPECT(&peer, "\x81\x02hi");
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(websocket, refuses_a_bad_handshake)
{
    struct rig rig;

    rig_init(&rig);
    rig_start(&rig, NULL, NULL);
    struct peer peer = peer_connect(&rig);
    peer_say(&peer, "GET /socket HTTP/1.1\r\nHost: h\r\n\r\n" UPGRADE "Sec-WebSocket-Version: 8\r\n\r\n");
    peer_expect(&peer, "400 Bad Request");
    peer_expect(&peer, "426 Upgrade Required");
    CU_ASSERT_PTR_NULL(rig.socket);
    peer_close(&peer);
    rig_fini(&rig);
}

TEST(websocket, closes_on_bad_frames_with_the_reason)
{
    struct rig rig;

    rig_init(&rig);
    rig.settings->limits_max_websocket_message = 1024;
    rig.settings->limits_max_buffered_bytes = 512;
    rig_start(&rig, NULL, NULL);
    struct peer peer = open_socket(&rig);
    SEND(&peer, "\x81\xff\x7f\xff\xff\xff\xff\xff\xff\xff" MASK "x");
    EXPECT(&peer, "\x88\x02\x03\xf1"); /* 1009: too big */
    CU_ASSERT_EQUAL(metrics_get(&rig.metrics, METRIC_HTTP_BUFFERED_BYTES), 0);
    expect_closed(&rig, &peer);

    peer = open_socket(&rig);
    SEND(&peer, "\x81\xfe\x04\x00" MASK "x");
    EXPECT(&peer, "\x88\x02\x03\xf5"); /* 1013: try later */
    expect_closed(&rig, &peer);

    peer = open_socket(&rig);
    SEND(&peer, "\x81\x81" MASK "\xff");
    EXPECT(&peer, "\x88\x02\x03\xef"); /* 1007: not UTF-8 */
    expect_closed(&rig, &peer);

    peer = open_socket(&rig);
    SEND(&peer, "\x81\x01x");
    EXPECT(&peer, "\x88\x02\x03\xea"); /* 1002: not masked */
    expect_closed(&rig, &peer);
    rig_fini(&rig);
}

TEST(websocket, drops_a_peer_that_does_not_read)
{
    const size_t size = 1 << 20;
    char *text = memset(memory_new(size), 'x', size);
    struct rig rig;
    int sent = 0;

    rig_init(&rig);
    rig_start(&rig, NULL, NULL);
    struct peer peer = open_socket(&rig);
    while (sent < 100 && websocket_send(rig.socket, text, size))
        sent++;
    CU_ASSERT(sent >= 3 && sent < 100);
    CU_ASSERT_PTR_NOT_NULL(rig.socket);
    RIG_AWAIT(&rig, !rig.socket);
    peer_close(&peer);
    free(text);
    rig_fini(&rig);
}

TEST(websocket, pings_a_silent_peer_then_drops_it)
{
    struct rig rig;

    rig_init(&rig);
    rig_start(&rig, NULL, NULL);
    struct peer peer = peer_connect(&rig);
    peer_say(&peer, UPGRADE);
    RIG_AWAIT(&rig, metrics_get(&rig.metrics, METRIC_HTTP_CONNECTIONS) == 1);
    rig.settings->limits_idle_timeout = 20;
    peer_say(&peer, "Sec-WebSocket-Version: 13\r\n\r\n");
    EXPECT(&peer, "\x89\x00");
    expect_closed(&rig, &peer);
    rig_fini(&rig);
}

TEST(websocket, says_going_away_when_the_server_drains)
{
    struct rig rig;

    rig_init(&rig);
    rig_start(&rig, NULL, NULL);
    struct peer peer = open_socket(&rig);
    http_server_drain(rig.server, 0);
    CU_ASSERT_PTR_NULL(rig.socket);
    EXPECT(&peer, "\x88\x02\x03\xe9");
    peer_close(&peer);
    rig_fini(&rig);
}
