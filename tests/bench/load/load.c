#include "load.h"

#include "base/memory.h"
#include "base/text.h"
#include "clients.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define BROKER_PATH "/wsn/NotificationBroker"

enum {
    PATIENCE = 60 * MICROSECONDS,
    TICK = 10000,
    WINDOW_PERIOD = MICROSECONDS / 5,
    SMALLEST_WINDOW = 4,
    CHURN_CONNECTIONS = 4,
    PASSING_SUBSCRIPTIONS = 1000
};

struct run {
    struct load *load;
    struct clients *publishers;
    struct clients *churners;
    int64_t start;
    int64_t end;
    double rate;
    uint64_t churn_requests;
    int64_t period_start;
    uint64_t completed_before_period;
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

void load_init(struct load *load)
{
    load->poller = epoll_create1(0);
    load->window = SMALLEST_WINDOW;
    workload_init(&load->workload);
    ledger_init(&load->ledger, &load->workload);
    load->sink = sink_new(load->poller, &load->ledger, load->hosts);
}

void load_fini(struct load *load)
{
    references_fini(&load->lasting);
    references_fini(&load->passing);
    buffer_fini(&load->body);
    sink_free(load->sink);
    ledger_fini(&load->ledger);
    workload_fini(&load->workload);
    close(load->poller);
}

static struct clients *connect_clients(struct load *load, size_t count, clients_answered *answered,
                                       void *context)
{
    return clients_new(load->poller, count, load->ports, load->port_count, answered, context);
}

static void await(struct load *load, struct clients *clients, bool (*condition)(const struct clients *),
                  bool wanted)
{
    int64_t deadline = now_microseconds() + PATIENCE;
    while (condition(clients) != wanted) {
        if (now_microseconds() > deadline)
            fail("the broker did not answer within %d s", PATIENCE / MICROSECONDS);
        poller_run(load->poller, TICK);
    }
}

static void disconnect_clients(struct load *load, struct clients *clients)
{
    await(load, clients, clients_busy, false);
    clients_free(clients);
}

static void post_subscribe(struct load *load, struct clients *clients)
{
    char consumer[SINK_URL_SIZE];
    sink_url(load->sink, load->subscribed, consumer);
    workload_subscribe(&load->workload, load->subscribed++, consumer, &load->body);
    clients_post(clients, BROKER_PATH, &load->body);
}

static void post_unsubscribe(struct load *load, struct clients *clients, struct references *references)
{
    workload_unsubscribe(&load->body);
    clients_post(clients, references->paths[0], &load->body);
    free(references->paths[0]);
    memmove(references->paths, references->paths + 1, --references->count * sizeof(char *));
}

void load_subscribe(struct load *load)
{
    size_t wanted = workload_endpoints(&load->workload) + load->workload.bystanders;
    struct clients *clients = connect_clients(load, load->connections, keep_reference, &load->lasting);
    while (load->subscribed < wanted) {
        await(load, clients, clients_ready, true);
        post_subscribe(load, clients);
    }
    disconnect_clients(load, clients);
    if (load->lasting.count != wanted)
        fail("%zu subscriptions were asked for, and %zu references came back", wanted, load->lasting.count);
}

void load_unsubscribe(struct load *load)
{
    struct clients *clients = connect_clients(load, 1, NULL, NULL);
    while (load->lasting.count) {
        await(load, clients, clients_ready, true);
        post_unsubscribe(load, clients, &load->lasting);
    }
    disconnect_clients(load, clients);
}

static void churn(struct run *run, int64_t now)
{
    struct load *load = run->load;
    uint64_t due = 2 * load->churn * (uint64_t)(now - run->start) / MICROSECONDS;
    for (; run->churn_requests < due && clients_ready(run->churners); run->churn_requests++) {
        if (load->passing.count < PASSING_SUBSCRIPTIONS)
            post_subscribe(load, run->churners);
        else
            post_unsubscribe(load, run->churners, &load->passing);
    }
}

/* The window becomes what was delivered in the last period. It multiplies until messages wait about a period,
 * which fills any broker's pipeline, whether it delivers three messages a second or a million. */
static void adjust_window(struct run *run, int64_t now)
{
    if (now - run->period_start < WINDOW_PERIOD)
        return;
    struct load *load = run->load;
    uint64_t recent = load->ledger.tally.completed - run->completed_before_period;
    load->window = (load->window + recent * WINDOW_PERIOD / (uint64_t)(now - run->period_start)) / 2;
    if (load->window < SMALLEST_WINDOW)
        load->window = SMALLEST_WINDOW;
    run->period_start = now;
    run->completed_before_period = load->ledger.tally.completed;
}

/* When the next message should go out. */
static int64_t next_due(const struct run *run, int64_t now)
{
    return run->rate > 0
               ? run->start + (int64_t)((double)run->load->ledger.tally.published * MICROSECONDS / run->rate)
               : now;
}

static bool may_publish(const struct run *run)
{
    const struct load *load = run->load;
    const struct tally *tally = &load->ledger.tally;
    return clients_ready(run->publishers) &&
           (load->no_broker || (ledger_has_room(&load->ledger) &&
                                (run->rate > 0 || tally->published - tally->completed < load->window)));
}

/* Sends what is due, and returns how long the caller may sleep. */
static int64_t publish(struct run *run, int64_t now)
{
    struct load *load = run->load;
    while (may_publish(run)) {
        int64_t due = next_due(run, now);
        if (due >= run->end)
            break;
        if (due > now)
            return due - now < TICK ? due - now : TICK;
        workload_notify(&load->workload, ledger_publish(&load->ledger, due), &load->body);
        clients_post(run->publishers, BROKER_PATH, &load->body);
    }
    return TICK;
}

static void count_as_delivered(void *context, const struct http_message *response)
{
    (void)response;
    struct tally *tally = context;
    tally->completed++;
    tally->deliveries++;
}

int64_t load_run(struct load *load, int64_t duration, double rate)
{
    struct tally *tally = &load->ledger.tally;
    *tally = (struct tally){0};
    struct run run = {
        .load = load,
        .rate = rate,
        .publishers =
            connect_clients(load, load->connections, load->no_broker ? count_as_delivered : NULL, tally),
        .churners =
            connect_clients(load, load->churn ? CHURN_CONNECTIONS : 0, keep_reference, &load->passing),
    };
    int64_t now = run.start = run.period_start = now_microseconds();
    run.end = run.start + duration;
    while (next_due(&run, now) < run.end || tally->completed < tally->published) {
        if (now > run.end + PATIENCE)
            fail("%" PRIu64 " of %" PRIu64 " messages had not reached all their consumers %d s after the run",
                 tally->published - tally->completed, tally->published, PATIENCE / MICROSECONDS);
        if (now < run.end) {
            adjust_window(&run, now);
            churn(&run, now);
        }
        poller_run(load->poller, publish(&run, now));
        now = now_microseconds();
    }
    disconnect_clients(load, run.publishers);
    disconnect_clients(load, run.churners);
    return now - run.start;
}
