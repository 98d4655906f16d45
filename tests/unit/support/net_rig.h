/* For the tests of net/: a real server and client on one loop that the test turns, and raw sockets with which
 * to play an awkward peer. Everything is on loopback, and every wait turns the loop. */
#pragma once

#include "net/http/client.h"
#include "net/http/server.h"
#include "net/http/websocket.h"
#include "unit.h"

enum {
    RIG_PATIENCE = 20000
};

/* Routes:  /echo  describes the request, and repeats its body    /hold  keeps it in `held`
 *          /soap  as /echo, and words its own refusals           /size  replies with `?bytes=N`
 *          /socket  a WebSocket that repeats each message */
struct rig {
    struct settings *settings;
    struct metrics metrics;
    struct reactor *reactor;
    struct loop *loop;
    struct http_server *server;
    struct http_listener *listener;
    struct http_client *client;
    struct http_request *held;
    bool interrupted;
    struct websocket *socket;
    int handled;
};

/* Between these two, change the settings. */
void rig_init(struct rig *rig);
void rig_start(struct rig *rig, struct tls *server_tls, const struct egress *egress);
void rig_fini(struct rig *rig);

void rig_turn(struct rig *rig, int64_t started);

/* Turns the loop until `condition` holds; ends the test if it never does. */
#define RIG_AWAIT(rig, condition)                                                                            \
    for (int64_t started_ = clock_steady(&system_clock); !(condition);)                                      \
    rig_turn(rig, started_)

/* A raw socket, and what it has received and not yet given out. */
struct peer {
    struct rig *rig;
    int descriptor;
    struct buffer input;
    bool closed;
};

struct peer peer_connect(struct rig *rig);
struct peer peer_listen(struct rig *rig, uint16_t *port);
struct peer peer_accept(struct peer *listener);
void peer_close(struct peer *peer);
void peer_send(struct peer *peer, const void *data, size_t size);
void peer_say(struct peer *peer, const char *text);

/* Says it, and turns the loop once. Returns whether TCP has acknowledged it by then. */
bool peer_say_and_is_acknowledged(struct peer *peer, const char *text);

/* Reads what has arrived. Returns whether there was anything. */
bool peer_read(struct peer *peer);

/* Waits for these bytes, and drops the input up to their end. */
void peer_expect_bytes(struct peer *peer, const void *data, size_t size);
void peer_expect(struct peer *peer, const char *text);
void peer_expect_end(struct peer *peer);

/* A copy of a response. */
struct answer {
    bool done;
    struct http_response response;
    struct error problem;
    struct buffer body; /* free it with answer_fini() */
};

/* Completes `call`, which may be NULL, with the URL and the callback, and sends it. */
struct http_exchange *rig_send(struct rig *rig, struct answer *answer, const struct http_call *call,
                               const char *url_format, ...) __attribute__((format(printf, 4, 5)));

/* Waits for the answer; returns its outcome. */
enum http_outcome rig_outcome(struct rig *rig, struct answer *answer);
void answer_fini(struct answer *answer);

#define CHECK_HOLDS(text, part) CHECK_TEXT(strstr(text, part) ? (part) : (text), part)
