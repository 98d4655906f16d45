#include "clients.h"

#include "base/list.h"
#include "base/text.h"

#include <stdlib.h>

struct client {
    struct wire wire;
    struct clients *owner;
    uint16_t port;
    struct list link; /* among the idle */
};

struct clients {
    struct client *all;
    size_t count;
    size_t busy;
    struct list idle;
    clients_answered *answered;
    void *context;
};

static void on_response(struct wire *wire)
{
    struct client *client = CONTAINER_OF(wire, struct client, wire);
    struct clients *clients = client->owner;
    if (!wire_receive(wire))
        fail("the broker closed a connection: %.2000s", buffer_text(&wire->input));
    struct http_message response;
    if (!wire_message(wire, &response))
        return;
    if (!text_starts(response.head, "HTTP/1.1 2"))
        fail("the broker refused a request: %.2000s", response.head);
    if (clients->answered)
        clients->answered(clients->context, &response);
    wire_consume(wire, response.size);
    list_append(&clients->idle, &client->link);
    clients->busy--;
}

struct clients *clients_new(int poller, size_t count, const uint16_t *ports, size_t port_count,
                            clients_answered *answered, void *context)
{
    struct clients *clients = memory_new(sizeof *clients);
    *clients = (struct clients){.all = memory_array(count, sizeof(struct client)),
                                .count = count,
                                .answered = answered,
                                .context = context};
    list_init(&clients->idle);
    for (size_t index = 0; index < count; index++) {
        struct client *client = &clients->all[index];
        client->owner = clients;
        client->port = ports[index % port_count];
        wire_open(&client->wire, poller, socket_connect(client->port), on_response);
        list_append(&clients->idle, &client->link);
    }
    return clients;
}

void clients_free(struct clients *clients)
{
    for (size_t index = 0; index < clients->count; index++)
        wire_close(&clients->all[index].wire);
    free(clients->all);
    free(clients);
}

bool clients_ready(const struct clients *clients)
{
    return clients->busy < clients->count;
}

bool clients_busy(const struct clients *clients)
{
    return clients->busy > 0;
}

void clients_post(struct clients *clients, const char *path, struct buffer *body)
{
    struct client *client = CONTAINER_OF(clients->idle.next, struct client, link);
    list_remove(&client->link);
    clients->busy++;
    buffer_printf(&client->wire.output,
                  "POST %s HTTP/1.1\r\nHost: 127.0.0.1:%u\r\nContent-Type: text/xml; charset=utf-8\r\n"
                  "SOAPAction: \"\"\r\nContent-Length: %zu\r\n\r\n",
                  path, client->port, body->size);
    buffer_append(&client->wire.output, body->data, body->size);
    buffer_truncate(body, 0);
    wire_flush(&client->wire);
}
