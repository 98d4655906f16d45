/* NATS JetStream through libnats: a stream in files, and a durable push consumer.
 *
 * The library's js_Publish() blocks, so a publisher makes the same request with
 * natsConnection_PublishRequest() and takes the stream's answer from its inbox. */
#include "base/memory.h"
#include "peer.h"

#include <nats/nats.h>
#include <stdlib.h>
#include <string.h>

#define STREAM "bench"
#define SUBJECT "events"
#define DELIVERY_SUBJECT "deliveries"

/* A limit costs the server less than removing each message once it is acknowledged. This one is several times
 * what the generator leaves outstanding. */
enum {
    KEPT_MESSAGES = 50000
};

struct peer_client {
    struct wire wire;
    struct peer_listener listener;
    natsConnection *connection;
    natsSubscription *subscription;
    natsInbox *inbox;
    bool has_output;
};

static void check(natsStatus status)
{
    if (status != NATS_OK)
        fail("NATS: %s: %s", natsStatus_GetText(status), nats_GetLastError(NULL));
}

static void flush(struct peer_client *client)
{
    while (client->has_output && !natsConnection_IsClosed(client->connection))
        natsConnection_ProcessWriteEvent(client->connection);
    if (natsConnection_IsClosed(client->connection))
        fail("NATS closed a connection");
}

static natsMsg *next_message(struct peer_client *client)
{
    int queued;
    natsMsg *message = NULL;
    check(natsSubscription_GetPending(client->subscription, &queued, NULL));
    if (queued)
        check(natsSubscription_NextMsg(&message, client->subscription, 0));
    return message;
}

static void on_answer(struct wire *wire)
{
    struct peer_client *client = CONTAINER_OF(wire, struct peer_client, wire);
    natsConnection_ProcessReadEvent(client->connection);
    for (natsMsg *answer; (answer = next_message(client)); natsMsg_Destroy(answer)) {
        const char *text = natsMsg_GetDataLength(answer) ? natsMsg_GetData(answer) : "";
        if (!strstr(text, "\"seq\"") || strstr(text, "\"error\""))
            fail("NATS refused a message: %s", text);
        client->listener.acknowledged(client->listener.context);
    }
    flush(client);
}

static void acknowledge(struct peer_client *client, natsMsg *message)
{
    if (message)
        check(natsConnection_PublishString(client->connection, natsMsg_GetReply(message), "+ACK"));
}

/* With AckAll, one acknowledgement covers all that came together, as one HTTP response does for wsnd. */
static void on_deliveries(struct wire *wire)
{
    struct peer_client *client = CONTAINER_OF(wire, struct peer_client, wire);
    natsMsg *last = NULL;
    for (bool more = true; more;) {
        natsConnection_ProcessReadEvent(client->connection);
        more = false;
        for (natsMsg *message; (message = next_message(client)); more = true) {
            client->listener.received(client->listener.context, natsMsg_GetData(message),
                                      (size_t)natsMsg_GetDataLength(message));
            if (client->listener.acknowledges_each)
                acknowledge(client, last);
            natsMsg_Destroy(last);
            last = message;
        }
    }
    acknowledge(client, last);
    natsMsg_Destroy(last);
    flush(client);
}

static natsStatus on_attach(void **context, void *loop, natsConnection *connection, natsSock socket)
{
    (void)connection;
    struct peer_client *client = *context = loop;
    wire_open(&client->wire, client->wire.poller, socket, client->inbox ? on_answer : on_deliveries);
    return NATS_OK;
}

static natsStatus on_read_wanted(void *context, bool wanted)
{
    (void)context, (void)wanted;
    return NATS_OK;
}

static natsStatus on_write_wanted(void *context, bool wanted)
{
    struct peer_client *client = context;
    client->has_output = wanted;
    return NATS_OK;
}

static natsStatus on_detach(void *context)
{
    (void)context;
    return NATS_OK;
}

/* Without a client, the connection has the library's own threads, and its calls may block. */
static natsConnection *connect_to(uint16_t port, struct peer_client *client)
{
    struct buffer url = {0};
    natsOptions *options;
    natsConnection *connection;
    buffer_printf(&url, "nats://127.0.0.1:%u", port);
    check(natsOptions_Create(&options));
    check(natsOptions_SetURL(options, buffer_text(&url)));
    check(natsOptions_SetAllowReconnect(options, false));
    /* Either default would write from another thread. */
    check(natsOptions_SetSendAsap(options, true));
    check(natsOptions_SetPingInterval(options, 0));
    if (client)
        check(
            natsOptions_SetEventLoop(options, client, on_attach, on_read_wanted, on_write_wanted, on_detach));
    check(natsConnection_Connect(&connection, options));
    natsOptions_Destroy(options);
    buffer_fini(&url);
    return connection;
}

/* Takes `inbox`, which only a publisher has. */
static struct peer_client *client_new(int poller, uint16_t port, struct peer_listener listener,
                                      natsInbox *inbox)
{
    struct peer_client *client = memory_new(sizeof *client);
    *client = (struct peer_client){.wire.poller = poller, .listener = listener, .inbox = inbox};
    client->connection = connect_to(port, client);
    check(natsConnection_SubscribeSync(&client->subscription, client->connection,
                                       inbox ? inbox : DELIVERY_SUBJECT));
    flush(client);
    return client;
}

static void create_stream_and_consumer(uint16_t port, jsAckPolicy policy)
{
    jsStreamConfig stream;
    check(jsStreamConfig_Init(&stream));
    stream.Name = STREAM;
    stream.Subjects = (const char *[]){SUBJECT};
    stream.SubjectsLen = 1;
    stream.Storage = js_FileStorage;
    stream.MaxMsgs = KEPT_MESSAGES;

    jsConsumerConfig consumer;
    check(jsConsumerConfig_Init(&consumer));
    consumer.Durable = "subscriber";
    consumer.DeliverSubject = DELIVERY_SUBJECT;
    consumer.AckPolicy = policy;

    natsConnection *connection = connect_to(port, NULL);
    jsCtx *jetstream;
    check(natsConnection_JetStream(&jetstream, connection, NULL));
    check(js_AddStream(NULL, jetstream, &stream, NULL, NULL));
    check(js_AddConsumer(NULL, jetstream, STREAM, &consumer, NULL, NULL));
    jsCtx_Destroy(jetstream);
    natsConnection_Destroy(connection);
}

struct peer_client *peer_subscriber_new(int poller, uint16_t port, struct peer_listener listener)
{
    create_stream_and_consumer(port, listener.acknowledges_each ? js_AckExplicit : js_AckAll);
    return client_new(poller, port, listener, NULL);
}

struct peer_client *peer_publisher_new(int poller, uint16_t port, struct peer_listener listener)
{
    natsInbox *inbox;
    check(natsInbox_Create(&inbox));
    return client_new(poller, port, listener, inbox);
}

void peer_client_free(struct peer_client *client)
{
    natsConnection_Close(client->connection);
    natsSubscription_Destroy(client->subscription);
    natsConnection_Destroy(client->connection);
    natsInbox_Destroy(client->inbox);
    free(client);
}

void peer_publish(struct peer_client *client, const char *payload, size_t size)
{
    check(natsConnection_PublishRequest(client->connection, SUBJECT, client->inbox, payload, (int)size));
    flush(client);
}
