/* WS-Notification over HTTP: subscribes the sink's endpoints, and publishes to them. */
#include "base/memory.h"
#include "base/text.h"
#include "clients.h"
#include "session.h"
#include "sink.h"

#include <stdlib.h>
#include <string.h>

#define BROKER_PATH "/wsn/NotificationBroker"

enum {
    CHURN_CONNECTIONS = 4,
    PASSING_SUBSCRIPTIONS = 1000
};

/* The paths of subscriptions, oldest first. */
struct references {
    char **paths;
    size_t count;
    size_t capacity;
};

struct session {
    struct load *load;
    struct sink *sink;
    struct buffer body;
    struct references lasting;
    struct references passing;
    size_t subscribed; /* ever */

    /* During a run. */
    struct clients *publishers;
    struct clients *churners;
    uint64_t churn_requests;
};

static void keep_reference(void *context, const struct http_message *response)
{
    struct references *references = context;
    const char *element = strstr(response->body, "SubscriptionReference");
    const char *path = element ? strstr(element, "/wsn/subscriptions/") : NULL;
    if (!path)
        return; /* the answer to an Unsubscribe */
    references->paths =
        memory_reserve(references->paths, &references->capacity, references->count + 1, sizeof(char *));
    references->paths[references->count++] = text_trimmed(path, strcspn(path, "<"));
}

static void references_fini(struct references *references)
{
    for (size_t index = 0; index < references->count; index++)
        free(references->paths[index]);
    free(references->paths);
}

struct session *session_new(struct load *load)
{
    struct session *session = memory_new(sizeof *session);
    *session = (struct session){.load = load, .sink = sink_new(load->poller, &load->ledger, load->hosts)};
    return session;
}

void session_free(struct session *session)
{
    references_fini(&session->lasting);
    references_fini(&session->passing);
    buffer_fini(&session->body);
    sink_free(session->sink);
    free(session);
}

static struct clients *connect_clients(struct load *load, size_t count, clients_answered *answered,
                                       void *context)
{
    return clients_new(load->poller, count, load->ports, load->port_count, answered, context);
}

static void await_ready(struct load *load, struct clients *clients)
{
    for (int64_t start = now_microseconds(); !clients_ready(clients);)
        load_wait(load, start);
}

static void disconnect_clients(struct load *load, struct clients *clients)
{
    for (int64_t start = now_microseconds(); clients_busy(clients);)
        load_wait(load, start);
    clients_free(clients);
}

static void post_subscribe(struct session *session, struct clients *clients)
{
    char consumer[SINK_URL_SIZE];
    sink_url(session->sink, session->subscribed, consumer);
    workload_subscribe(&session->load->workload, session->subscribed++, consumer, &session->body);
    clients_post(clients, BROKER_PATH, &session->body);
}

static void post_unsubscribe(struct session *session, struct clients *clients, struct references *references)
{
    workload_unsubscribe(&session->body);
    clients_post(clients, references->paths[0], &session->body);
    free(references->paths[0]);
    memmove(references->paths, references->paths + 1, --references->count * sizeof(char *));
}

size_t session_subscribe(struct session *session)
{
    struct load *load = session->load;
    size_t wanted = workload_endpoints(&load->workload) + load->workload.bystanders;
    struct clients *clients = connect_clients(load, load->connections, keep_reference, &session->lasting);
    while (session->subscribed < wanted) {
        await_ready(load, clients);
        post_subscribe(session, clients);
    }
    disconnect_clients(load, clients);
    if (session->lasting.count != wanted)
        fail("%zu subscriptions were asked for, and %zu references came back", wanted,
             session->lasting.count);
    return wanted;
}

size_t session_unsubscribe(struct session *session)
{
    struct load *load = session->load;
    struct clients *clients = connect_clients(load, 1, NULL, NULL);
    while (session->lasting.count) {
        await_ready(load, clients);
        post_unsubscribe(session, clients, &session->lasting);
    }
    disconnect_clients(load, clients);
    return 0;
}

static void count_as_delivered(void *context, const struct http_message *response)
{
    (void)response;
    struct tally *tally = context;
    tally->completed++;
    tally->deliveries++;
}

void session_begin_run(struct session *session)
{
    struct load *load = session->load;
    session->publishers = connect_clients(load, load->connections,
                                          load->no_broker ? count_as_delivered : NULL, &load->ledger.tally);
    session->churners =
        connect_clients(load, load->churn ? CHURN_CONNECTIONS : 0, keep_reference, &session->passing);
    session->churn_requests = 0;
}

void session_tick(struct session *session, int64_t elapsed)
{
    uint64_t due = 2 * session->load->churn * (uint64_t)elapsed / MICROSECONDS;
    for (; session->churn_requests < due && clients_ready(session->churners); session->churn_requests++) {
        if (session->passing.count < PASSING_SUBSCRIPTIONS)
            post_subscribe(session, session->churners);
        else
            post_unsubscribe(session, session->churners, &session->passing);
    }
}

void session_end_run(struct session *session)
{
    disconnect_clients(session->load, session->publishers);
    disconnect_clients(session->load, session->churners);
}

bool session_ready(const struct session *session)
{
    return clients_ready(session->publishers);
}

void session_publish(struct session *session, uint64_t id)
{
    workload_notify(&session->load->workload, id, &session->body);
    clients_post(session->publishers, BROKER_PATH, &session->body);
}
