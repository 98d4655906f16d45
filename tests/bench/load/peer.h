/* A broker of another protocol, reached through its makers' client library. Each program links one of nats.c,
 * redis.c and mqtt.c. The libraries run on the generator's poller, as its SOAP clients do, so that no peer
 * shares the cores with more threads than wsnd. Any failure ends the process. */
#pragma once

#include "wire.h"

struct peer_client;

struct peer_listener {
    void (*acknowledged)(void *context);
    void (*received)(void *context, const char *payload, size_t size); /* a NUL follows the payload */
    void *context;
    bool acknowledges_each; /* only NATS has the choice */
};

/* Returns once the durable subscription exists. The client acknowledges what it has received. */
struct peer_client *peer_subscriber_new(int poller, uint16_t port, struct peer_listener listener);
struct peer_client *peer_publisher_new(int poller, uint16_t port, struct peer_listener listener);
void peer_client_free(struct peer_client *client);

/* Not again before `acknowledged` has been called. */
void peer_publish(struct peer_client *client, const char *payload, size_t size);
