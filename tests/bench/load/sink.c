#include "sink.h"

#include "base/list.h"
#include "base/text.h"
#include "wire.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_ADDRESS 0x7f010001U /* 127.1.0.1 */
#define REQUEST_START "POST /"

struct host {
    struct wire wire;
    struct sink *sink;
    struct sockaddr_in address;
};

struct connection {
    struct wire wire;
    struct host *host;
    struct list link;
};

struct sink {
    struct ledger *ledger;
    struct host *hosts;
    size_t host_count;
    struct list connections;
};

static struct host *host_of(const struct sink *sink, size_t endpoint)
{
    return &sink->hosts[endpoint % sink->host_count];
}

static void connection_free(struct connection *connection)
{
    list_remove(&connection->link);
    wire_close(&connection->wire);
    free(connection);
}

static void serve(struct connection *connection, const struct http_message *request)
{
    struct ledger *ledger = connection->host->sink->ledger;
    size_t endpoint = strtoul(request->head + strlen(REQUEST_START), NULL, 10);
    if (!text_starts(request->head, REQUEST_START) ||
        host_of(connection->host->sink, endpoint) != connection->host)
        fail("the sink got a request for no endpoint of its host: %.100s", request->head);
    if (workload_hangs(ledger->workload, endpoint))
        return;

    int64_t now = now_microseconds();
    const char *cursor = request->body;
    uint64_t id;
    while (workload_next(ledger->workload, &cursor, request->body + request->body_size, &id))
        ledger_deliver(ledger, id, endpoint, now);
    if (cursor == request->body)
        fail("endpoint %zu got a request without a message: %.1000s", endpoint, request->body);
    buffer_append_text(&connection->wire.output, "HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n");
    wire_flush(&connection->wire);
}

static void on_request(struct wire *wire)
{
    struct connection *connection = CONTAINER_OF(wire, struct connection, wire);
    bool open = wire_receive(wire);
    struct http_message request;
    while (wire_message(wire, &request)) {
        serve(connection, &request);
        wire_consume(wire, request.size);
    }
    if (!open)
        connection_free(connection);
}

static void on_connection(struct wire *wire)
{
    int descriptor = accept(wire->socket, NULL, NULL);
    if (descriptor < 0) {
        if (errno == EAGAIN || errno == ECONNABORTED)
            return;
        fail("accept: %s", strerror(errno));
    }
    struct connection *connection = memory_new(sizeof *connection);
    connection->host = CONTAINER_OF(wire, struct host, wire);
    list_append(&connection->host->sink->connections, &connection->link);
    wire_open(&connection->wire, wire->poller, descriptor, on_request);
}

struct sink *sink_new(int poller, struct ledger *ledger, size_t hosts)
{
    struct sink *sink = memory_new(sizeof *sink);
    *sink = (struct sink){
        .ledger = ledger, .hosts = memory_array(hosts, sizeof(struct host)), .host_count = hosts};
    list_init(&sink->connections);
    for (size_t index = 0; index < hosts; index++) {
        struct host *host = &sink->hosts[index];
        host->sink = sink;
        host->address.sin_family = AF_INET;
        host->address.sin_addr.s_addr = htonl(FIRST_ADDRESS + (uint32_t)index);
        wire_open(&host->wire, poller, socket_listen(&host->address), on_connection);
    }
    return sink;
}

void sink_free(struct sink *sink)
{
    LIST_EACH (link, &sink->connections)
        connection_free(CONTAINER_OF(link, struct connection, link));
    for (size_t index = 0; index < sink->host_count; index++)
        wire_close(&sink->hosts[index].wire);
    free(sink->hosts);
    free(sink);
}

void sink_url(const struct sink *sink, size_t endpoint, char url[SINK_URL_SIZE])
{
    const struct sockaddr_in *address = &host_of(sink, endpoint)->address;
    char name[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &address->sin_addr, name, sizeof name);
    snprintf(url, SINK_URL_SIZE, "http://%s:%u/%zu", name, ntohs(address->sin_port), endpoint);
}
