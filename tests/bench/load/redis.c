/* Redis streams through hiredis: XADD, and a consumer group. The subscriber acknowledges a batch, trims the
 * stream up to it and asks for the next, all in one write. */
#include "base/memory.h"
#include "peer.h"

#include <hiredis/hiredis.h>
#include <stdlib.h>

#define STREAM "events"
#define GROUP "subscriber"

enum {
    BATCH_SIZE = 1000
};

struct peer_client {
    struct wire wire;
    struct peer_listener listener;
    redisContext *connection;
};

static void check(const struct peer_client *client, int status)
{
    if (status != REDIS_OK)
        fail("Redis: %s", client->connection->errstr);
}

static void flush(struct peer_client *client)
{
    for (int done = 0; !done;)
        check(client, redisBufferWrite(client->connection, &done));
}

static redisReply *accepted(redisReply *reply)
{
    if (reply && reply->type == REDIS_REPLY_ERROR)
        fail("Redis refused a command: %s", reply->str);
    return reply;
}

static redisReply *next_reply(struct peer_client *client)
{
    void *reply;
    check(client, redisGetReplyFromReader(client->connection, &reply));
    return accepted(reply);
}

static void on_answer(struct wire *wire)
{
    struct peer_client *client = CONTAINER_OF(wire, struct peer_client, wire);
    check(client, redisBufferRead(client->connection));
    for (redisReply *reply; (reply = next_reply(client)); freeReplyObject(reply))
        client->listener.acknowledged(client->listener.context);
}

static void fetch(struct peer_client *client)
{
    check(client, redisAppendCommand(client->connection,
                                     "XREADGROUP GROUP " GROUP " only COUNT %d BLOCK 0 STREAMS " STREAM " >",
                                     BATCH_SIZE));
    flush(client);
}

/* Each entry is [id, [field, value]]. */
static void consume(struct peer_client *client, const redisReply *entries)
{
    const char *words[3 + BATCH_SIZE] = {"XACK", STREAM, GROUP};
    int count = 3;
    for (size_t index = 0; index < entries->elements; index++) {
        const redisReply *entry = entries->element[index], *value = entry->element[1]->element[1];
        client->listener.received(client->listener.context, value->str, value->len);
        words[count++] = entry->element[0]->str;
    }
    check(client, redisAppendCommandArgv(client->connection, count, words, NULL));
    check(client, redisAppendCommand(client->connection, "XTRIM " STREAM " MINID ~ %s", words[count - 1]));
    fetch(client);
}

/* XREADGROUP answers [[stream, entries]]; XACK and XTRIM answer with numbers. */
static void on_deliveries(struct wire *wire)
{
    struct peer_client *client = CONTAINER_OF(wire, struct peer_client, wire);
    check(client, redisBufferRead(client->connection));
    for (redisReply *reply; (reply = next_reply(client)); freeReplyObject(reply))
        if (reply->type == REDIS_REPLY_ARRAY)
            consume(client, reply->element[0]->element[1]);
}

static struct peer_client *client_new(uint16_t port, struct peer_listener listener)
{
    struct peer_client *client = memory_new(sizeof *client);
    client->listener = listener;
    client->connection = redisConnect("127.0.0.1", port);
    if (!client->connection)
        fail("Redis: out of memory");
    check(client, client->connection->err);
    return client;
}

static void go_on_poller(struct peer_client *client, int poller, void (*readable)(struct wire *))
{
    wire_open(&client->wire, poller, client->connection->fd, readable);
    client->connection->flags &= ~REDIS_BLOCK;
}

struct peer_client *peer_subscriber_new(int poller, uint16_t port, struct peer_listener listener)
{
    struct peer_client *client = client_new(port, listener);
    freeReplyObject(
        accepted(redisCommand(client->connection, "XGROUP CREATE " STREAM " " GROUP " $ MKSTREAM")));
    check(client, client->connection->err);
    go_on_poller(client, poller, on_deliveries);
    fetch(client);
    return client;
}

struct peer_client *peer_publisher_new(int poller, uint16_t port, struct peer_listener listener)
{
    struct peer_client *client = client_new(port, listener);
    go_on_poller(client, poller, on_answer);
    return client;
}

void peer_client_free(struct peer_client *client)
{
    redisFree(client->connection);
    free(client);
}

void peer_publish(struct peer_client *client, const char *payload, size_t size)
{
    check(client, redisAppendCommand(client->connection, "XADD " STREAM " * event %b", payload, size));
    flush(client);
}
