/* MQTT 3.1.1 through libmosquitto: QoS 1 on both sides, and a lasting session for the subscriber. */
#include "base/memory.h"
#include "peer.h"

#include <mosquitto.h>
#include <stdlib.h>

#define TOPIC "events"

enum {
    QOS = 1,
    KEEP_ALIVE = 65535, /* seconds; no run lasts long enough to owe a ping */
    ANSWER_SECONDS = 60
};

struct peer_client {
    struct wire wire;
    struct peer_listener listener;
    struct mosquitto *connection;
    bool progressed; /* set by each callback */
};

static void check(int status)
{
    if (status != MOSQ_ERR_SUCCESS)
        fail("Mosquitto: %s", mosquitto_strerror(status));
}

static void flush(struct peer_client *client)
{
    while (mosquitto_want_write(client->connection))
        check(mosquitto_loop_write(client->connection, 1));
}

static void on_connected(struct mosquitto *connection, void *context, int code)
{
    (void)connection;
    struct peer_client *client = context;
    if (code)
        fail("Mosquitto: %s", mosquitto_connack_string(code));
    client->progressed = true;
}

static void on_subscribed(struct mosquitto *connection, void *context, int id, int count, const int *granted)
{
    (void)connection, (void)id;
    struct peer_client *client = context;
    if (count != 1 || granted[0] != QOS)
        fail("Mosquitto did not grant QoS %d", QOS);
    client->progressed = true;
}

static void on_published(struct mosquitto *connection, void *context, int id)
{
    (void)connection, (void)id;
    struct peer_client *client = context;
    client->listener.acknowledged(client->listener.context);
}

static void on_message(struct mosquitto *connection, void *context, const struct mosquitto_message *message)
{
    (void)connection;
    struct peer_client *client = context;
    client->listener.received(client->listener.context, message->payload, (size_t)message->payloadlen);
    client->progressed = true;
}

/* The library reads one packet a call. */
static void on_readable(struct wire *wire)
{
    struct peer_client *client = CONTAINER_OF(wire, struct peer_client, wire);
    do {
        client->progressed = false;
        check(mosquitto_loop_read(client->connection, 1));
    } while (client->progressed);
    flush(client);
}

static void await_answer(struct peer_client *client)
{
    int64_t deadline = now_microseconds() + (int64_t)ANSWER_SECONDS * MICROSECONDS;
    for (client->progressed = false; !client->progressed;) {
        if (now_microseconds() > deadline)
            fail("Mosquitto did not answer within %d s", ANSWER_SECONDS);
        check(mosquitto_loop(client->connection, -1, 1));
    }
}

/* A client with a name has a lasting session. */
static struct peer_client *client_new(int poller, uint16_t port, struct peer_listener listener,
                                      const char *name)
{
    struct peer_client *client = memory_new(sizeof *client);
    client->listener = listener;
    check(mosquitto_lib_init());
    client->connection = mosquitto_new(name, !name, client);
    if (!client->connection)
        check(MOSQ_ERR_ERRNO);
    mosquitto_connect_callback_set(client->connection, on_connected);
    mosquitto_subscribe_callback_set(client->connection, on_subscribed);
    mosquitto_publish_callback_set(client->connection, on_published);
    mosquitto_message_callback_set(client->connection, on_message);
    check(mosquitto_int_option(client->connection, MOSQ_OPT_TCP_NODELAY, 1));
    check(mosquitto_connect(client->connection, "127.0.0.1", port, KEEP_ALIVE));
    await_answer(client);
    wire_open(&client->wire, poller, mosquitto_socket(client->connection), on_readable);
    return client;
}

struct peer_client *peer_subscriber_new(int poller, uint16_t port, struct peer_listener listener)
{
    struct peer_client *client = client_new(poller, port, listener, "subscriber");
    check(mosquitto_subscribe(client->connection, NULL, TOPIC, QOS));
    await_answer(client);
    return client;
}

struct peer_client *peer_publisher_new(int poller, uint16_t port, struct peer_listener listener)
{
    return client_new(poller, port, listener, NULL);
}

void peer_client_free(struct peer_client *client)
{
    mosquitto_destroy(client->connection);
    mosquitto_lib_cleanup();
    free(client);
}

void peer_publish(struct peer_client *client, const char *payload, size_t size)
{
    check(mosquitto_publish(client->connection, NULL, TOPIC, (int)size, payload, QOS, false));
    flush(client);
}
