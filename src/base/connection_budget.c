/* The shares are dynamic thresholds, as a switch has for its buffers: an owner, or a host, gets another
 * permit only while it holds fewer than are free. So the first to be greedy stops at half of the budget, the
 * second at half of the rest, and some are left for whoever comes next. One owner's requests to one host stop
 * at a third, which leaves room for that owner's other hosts and that host's other owners.
 *
 * An owner that holds nothing on this loop, or nothing for this host, is excused from the threshold that
 * others have reached for it, so only a budget that is used up stops it. Waiting owners take turns, and so do
 * the hosts of each. Permits that end on other loops are noticed by polling. */
#include "base/connection_budget.h"

#include "base/log.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    POLL_INTERVAL = 20,
    LOG_INTERVAL = 60000
};

/* An owner or a host, as one loop sees it. */
struct party {
    size_t flow_count;
    int64_t held;

    /* Of an owner. */
    _Atomic int64_t *held_everywhere;
    struct map flows;    /* by host */
    struct list blocked; /* its flows that have permits waiting */
    struct list link;    /* in the queue's `blocked` */

    char *name;
};

struct permit_flow {
    struct permit_queue *queue;
    struct party *owner;
    struct party *host;
    size_t users;
    int64_t held;
    struct list waiting;
    struct list link; /* in the owner's `blocked` */
};

void connection_budget_init(struct connection_budget *budget)
{
    pthread_mutex_init(&budget->lock, NULL);
}

void connection_budget_fini(struct connection_budget *budget)
{
    map_fini(&budget->by_owner, free);
    pthread_mutex_destroy(&budget->lock);
}

static _Atomic int64_t *count_of(struct connection_budget *budget, const char *owner)
{
    pthread_mutex_lock(&budget->lock);
    void *count = map_get_text(&budget->by_owner, owner);
    if (!count) {
        count = memory_new(sizeof(_Atomic int64_t));
        map_put_text(&budget->by_owner, owner, count);
    }
    pthread_mutex_unlock(&budget->lock);
    return count;
}

static struct party *party_of(struct map *parties, const char *name)
{
    struct party *party = map_get_text(parties, name);

    if (!party) {
        party = memory_new(sizeof *party);
        party->name = text_duplicate(name);
        list_init(&party->blocked);
        list_init(&party->link);
        map_put_text(parties, name, party);
    }
    return party;
}

static void party_leave(struct map *parties, struct party *party)
{
    if (--party->flow_count)
        return;
    map_remove_text(parties, party->name);
    map_fini(&party->flows, NULL);
    free(party->name);
    free(party);
}

struct permit_flow *permit_flow_acquire(struct permit_queue *queue, const char *owner_name, const char *host)
{
    struct party *owner = party_of(&queue->owners, owner_name ? owner_name : "");
    struct permit_flow *flow = map_get_text(&owner->flows, host);

    if (!owner->held_everywhere)
        owner->held_everywhere = count_of(queue->budget, owner->name);
    if (!flow) {
        flow = memory_new(sizeof *flow);
        *flow = (struct permit_flow){.queue = queue, .owner = owner, .host = party_of(&queue->hosts, host)};
        list_init(&flow->waiting);
        list_init(&flow->link);
        map_put_text(&owner->flows, host, flow);
        owner->flow_count++;
        flow->host->flow_count++;
    }
    flow->users++;
    return flow;
}

void permit_flow_release(struct permit_flow *flow)
{
    if (!flow || --flow->users)
        return;
    map_remove_text(&flow->owner->flows, flow->host->name);
    party_leave(&flow->queue->owners, flow->owner);
    party_leave(&flow->queue->hosts, flow->host);
    free(flow);
}

static int64_t free_count(const struct permit_queue *queue)
{
    return queue->budget->size - metrics_get(queue->budget->metrics, queue->budget->used);
}

static bool owner_has_room(const struct party *owner, int64_t room)
{
    return room > 0 && (!owner->held || *owner->held_everywhere < room);
}

static bool flow_has_room(const struct permit_flow *flow, int64_t room)
{
    return !flow->held || (flow->host->held < room && 2 * flow->held < room);
}

static void count(struct permit_flow *flow, int64_t change)
{
    flow->held += change;
    flow->host->held += change;
    flow->owner->held += change;
    atomic_fetch_add(flow->owner->held_everywhere, change);
    metrics_add(flow->queue->budget->metrics, flow->queue->budget->used, change);
}

static void stop_waiting(struct permit *permit)
{
    struct permit_flow *flow = permit->flow;

    list_remove(&permit->link);
    metrics_add(flow->queue->budget->metrics, flow->queue->budget->waiting, -1);
    if (list_empty(&flow->waiting))
        list_remove(&flow->link);
    if (list_empty(&flow->owner->blocked))
        list_remove(&flow->owner->link);
}

static void move_to_end(struct list *head, struct list *link)
{
    list_remove(link);
    list_append(head, link);
}

/* Only flows that hold permits are passed over, so the budget's size bounds the search. */
static struct permit_flow *next_flow(const struct permit_queue *queue)
{
    int64_t room = free_count(queue);

    LIST_EACH (place, &queue->blocked) {
        struct party *owner = CONTAINER_OF(place, struct party, link);

        if (!owner_has_room(owner, room))
            continue;
        LIST_EACH (link, &owner->blocked)
            if (flow_has_room(CONTAINER_OF(link, struct permit_flow, link), room))
                return CONTAINER_OF(link, struct permit_flow, link);
    }
    return NULL;
}

/* Returns the last permit that was granted. */
static struct permit *grant(struct permit_queue *queue)
{
    struct permit *permit = NULL;

    for (struct permit_flow *flow; (flow = next_flow(queue));) {
        permit = CONTAINER_OF(flow->waiting.next, struct permit, link);
        move_to_end(&flow->owner->blocked, &flow->link);
        move_to_end(&queue->blocked, &flow->owner->link);
        stop_waiting(permit);
        count(flow, 1);
        permit->granted = true;
        permit->calls->granted(permit);
    }
    if (list_empty(&queue->blocked))
        timer_stop(queue->loop, &queue->poll);
    else if (!timer_running(&queue->poll))
        timer_start(queue->loop, &queue->poll, POLL_INTERVAL);
    return permit;
}

static void on_poll(struct timer *timer)
{
    struct permit *granted = grant(CONTAINER_OF(timer, struct permit_queue, poll));

    if (granted && granted->calls->resume)
        granted->calls->resume(granted);
}

void permit_queue_init(struct permit_queue *queue, struct connection_budget *budget, struct loop *loop)
{
    *queue = (struct permit_queue){.budget = budget, .loop = loop, .poll.fire = on_poll};
    list_init(&queue->blocked);
}

void permit_queue_fini(struct permit_queue *queue)
{
    map_fini(&queue->owners, NULL);
    map_fini(&queue->hosts, NULL);
}

static void start_waiting(struct permit *permit)
{
    static struct log_gate gate;
    struct permit_flow *flow = permit->flow;
    struct permit_queue *queue = flow->queue;

    list_append(&flow->waiting, &permit->link);
    metrics_add(queue->budget->metrics, queue->budget->waiting, 1);
    if (list_empty(&flow->link))
        list_append(&flow->owner->blocked, &flow->link);
    if (list_empty(&flow->owner->link))
        list_append(&queue->blocked, &flow->owner->link);
    grant(queue);
    if (!permit->granted && log_gate_pass(&gate, LOG_INTERVAL))
        log_warning("%s to %s must wait: the host or the user has its share of the %" PRId64
                    " connections that egress.max_connections and the limit on open files allow",
                    queue->budget->purpose, flow->host->name, queue->budget->size);
}

bool permit_ask(struct permit *permit, struct permit_flow *flow, const struct permit_calls *calls)
{
    if (permit->flow)
        return permit->granted;
    int64_t room = free_count(flow->queue);

    *permit = (struct permit){.flow = flow, .calls = calls};
    permit->granted =
        list_empty(&flow->queue->blocked) && owner_has_room(flow->owner, room) && flow_has_room(flow, room);
    if (permit->granted)
        count(flow, 1);
    else
        start_waiting(permit);
    return permit->granted;
}

void permit_end(struct permit *permit)
{
    struct permit_flow *flow = permit->flow;

    if (!flow)
        return;
    if (permit->granted)
        count(flow, -1);
    else
        stop_waiting(permit);
    *permit = (struct permit){0};
    grant(flow->queue);
}
