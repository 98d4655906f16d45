/* Publishers that each wait for their acknowledgement, and one durable subscriber, at a peer. */
#include "base/list.h"
#include "base/memory.h"
#include "peer.h"
#include "session.h"

#include <stdlib.h>

struct publisher {
    struct peer_client *client;
    struct session *session;
    struct list link; /* among the idle */
};

struct session {
    struct load *load;
    struct peer_client *subscriber;
    struct publisher *publishers;
    struct list idle;
    size_t busy;
    struct buffer payload;
};

static void on_acknowledged(void *context)
{
    struct publisher *publisher = context;
    list_append(&publisher->session->idle, &publisher->link);
    publisher->session->busy--;
}

static void on_received(void *context, const char *payload, size_t size)
{
    struct load *load = context;
    const char *cursor = payload;
    uint64_t id;
    if (!workload_next(&load->workload, &cursor, payload + size, &id))
        fail("the subscriber got something that was not published: %.1000s", payload);
    ledger_deliver(&load->ledger, id, 0, now_microseconds());
}

struct session *session_new(struct load *load)
{
    if (workload_endpoints(&load->workload) > 1 || load->workload.bystanders || load->workload.batch_size ||
        load->workload.route != ROUTE_TOPIC || load->churn || load->no_broker || load->port_count > 1)
        fail("this peer takes only one port, connections and payload_size");
    struct session *session = memory_new(sizeof *session);
    session->load = load;
    session->publishers = memory_array(load->connections, sizeof(struct publisher));
    list_init(&session->idle);
    for (size_t index = 0; index < load->connections; index++) {
        struct publisher *publisher = &session->publishers[index];
        struct peer_listener listener = {.acknowledged = on_acknowledged, .context = publisher};
        publisher->session = session;
        publisher->client = peer_publisher_new(load->poller, load->ports[0], listener);
        list_append(&session->idle, &publisher->link);
    }
    return session;
}

void session_free(struct session *session)
{
    if (session->subscriber)
        peer_client_free(session->subscriber);
    for (size_t index = 0; index < session->load->connections; index++)
        peer_client_free(session->publishers[index].client);
    buffer_fini(&session->payload);
    free(session->publishers);
    free(session);
}

size_t session_subscribe(struct session *session)
{
    struct load *load = session->load;
    struct peer_listener listener = {
        .received = on_received, .context = load, .acknowledges_each = load->acknowledge_each};
    if (!session->subscriber)
        session->subscriber = peer_subscriber_new(load->poller, load->ports[0], listener);
    return 1;
}

size_t session_unsubscribe(struct session *session)
{
    (void)session;
    fail("a peer's subscription lasts as long as the peer");
}

/* The connections last from one run to the next, and there is no churn. */
void session_begin_run(struct session *session)
{
    (void)session;
}

void session_tick(struct session *session, int64_t elapsed)
{
    (void)session, (void)elapsed;
}

void session_end_run(struct session *session)
{
    for (int64_t start = now_microseconds(); session->busy;)
        load_wait(session->load, start);
}

bool session_ready(const struct session *session)
{
    return session->busy < session->load->connections;
}

void session_publish(struct session *session, uint64_t id)
{
    struct publisher *publisher = CONTAINER_OF(session->idle.next, struct publisher, link);
    list_remove(&publisher->link);
    session->busy++;
    buffer_truncate(&session->payload, 0);
    workload_payload(&session->load->workload, id, &session->payload);
    peer_publish(publisher->client, session->payload.data, session->payload.size);
}
