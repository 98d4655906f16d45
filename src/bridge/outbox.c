/* The way out: the core's deliveries, given to the session a message at a time.
 *
 * A delivery stays here until the far broker has answered for each of its messages, also while there is no
 * connection. So a new connection starts at once, and with only those that were not settled.
 *
 * Some brokers can refuse a message only by closing the connection. After they have closed one, the messages
 * that were in flight go singly, and one that is alone in flight at MOST_STRIKES such ends in a row becomes a
 * dead letter. A broker that is merely away never gets that far, since it does not complete the login. */
#include "bridge/bridge_private.h"

#include "base/text.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MOST_STRIKES = 5
};

struct batch {
    struct list link;
    struct delivery *delivery;
    const char *part;
    uint64_t first_ticket;
    size_t next; /* those before it are settled or in flight */
    size_t in_flight;
    size_t unsettled;
    bool begun;
    bool *settled;
    struct message_outcome outcomes[];
};

static struct batch *batch_at(struct list *link)
{
    return CONTAINER_OF(link, struct batch, link);
}

void outbox_add(struct bridge *bridge, struct delivery *delivery, const char *part)
{
    struct batch *batch = memory_new(sizeof *batch + delivery->count * sizeof batch->outcomes[0]);

    batch->delivery = delivery;
    batch->part = part;
    batch->first_ticket = bridge->outbox.last_ticket + 1;
    batch->unsettled = delivery->count;
    batch->settled = memory_array(delivery->count, sizeof *batch->settled);
    bridge->outbox.last_ticket += delivery->count;
    delivery->handle = batch;
    list_append(&bridge->outbox.batches, &batch->link);
    bridge_wake(bridge);
}

static void batch_free(struct batch *batch, size_t count)
{
    list_remove(&batch->link);
    for (size_t i = 0; i < count; i++)
        free(batch->outcomes[i].refusal);
    free(batch->settled);
    free(batch);
}

void outbox_cancel(struct delivery *delivery)
{
    batch_free(delivery->handle, delivery->count);
}

static size_t count_in_flight(const struct outbox *outbox)
{
    size_t count = 0;

    LIST_EACH (link, &outbox->batches)
        count += batch_at(link)->in_flight;
    return count;
}

static void settle(struct batch *batch, size_t index, struct message_outcome outcome)
{
    batch->outcomes[index] = outcome;
    batch->settled[index] = true;
    batch->unsettled--;
}

static const char *path_of(struct bridge *bridge, const struct message *message)
{
    struct buffer *path = &bridge->outbox.path;
    const char *identity = broker_identity(bridge->wiring->broker);

    if (!message->parts.path || !*message->parts.path)
        return identity;
    buffer_truncate(path, 0);
    buffer_printf(path, "%s %s", message->parts.path, identity);
    return path->data;
}

static bool next_of(struct bridge *bridge, struct batch *batch, struct bridge_departure *departure)
{
    while (batch->next < batch->delivery->count) {
        size_t index = batch->next++;
        struct message *message = batch->delivery->messages[index];

        if (batch->settled[index])
            continue;
        batch->begun = true;
        if (message->expires != TIME_NEVER && message->expires <= clock_wall(bridge->wiring->clock)) {
            settle(batch, index, (struct message_outcome){.expired = true});
            bridge_wake(bridge);
            continue;
        }
        batch->in_flight++;
        *departure = (struct bridge_departure){.ticket = batch->first_ticket + index,
                                               .part = batch->part,
                                               .message = message,
                                               .path = path_of(bridge, message)};
        return true;
    }
    return false;
}

bool bridge_next(struct bridge *bridge, struct bridge_departure *departure)
{
    const struct outbox *outbox = &bridge->outbox;

    if (!bridge->up || bridge_has_failed(bridge) || (outbox->singly && count_in_flight(outbox)))
        return false;
    LIST_EACH (link, &outbox->batches)
        if ((batch_at(link)->begun || bridge->phase == PHASE_OPEN) &&
            next_of(bridge, batch_at(link), departure))
            return true;
    return false;
}

static void count(struct bridge *bridge, const char *refusal)
{
    struct error problem;

    metrics_add(bridge->wiring->metrics,
                refusal ? METRIC_BRIDGE_MESSAGES_UNSENT : METRIC_BRIDGE_MESSAGES_SENT, 1);
    bridge->sent += !refusal;
    bridge->unsent += refusal != NULL;
    if (!refusal)
        return;
    bridge->counts_changed = true;
    error_set(&problem, ERROR_INVALID, "a message could not be sent, and is a dead letter: %s", refusal);
    peer_status_note_error(bridge->status, &problem);
}

void bridge_settle(struct bridge *bridge, uint64_t ticket, const char *refusal)
{
    struct outbox *outbox = &bridge->outbox;

    LIST_EACH (link, &outbox->batches) {
        struct batch *batch = batch_at(link);
        uint64_t index = ticket - batch->first_ticket;

        if (index >= batch->next || batch->settled[index])
            continue;
        settle(batch, index, (struct message_outcome){.refusal = text_duplicate(refusal)});
        batch->in_flight--;
        outbox->singly -= outbox->singly > 0;
        count(bridge, refusal);
        bridge->failures = 0;
        bridge_wake(bridge);
        return;
    }
}

/* The core may add and cancel deliveries inside the call that finishes one, so each search starts anew. */
static struct batch *take_first(struct outbox *outbox, bool (*is_wanted)(const struct batch *batch))
{
    for (struct list *before = &outbox->batches; before->next != &outbox->batches; before = before->next) {
        struct list *link = before->next;

        if (is_wanted(batch_at(link))) {
            list_remove(link);
            assert(before->next != link); /* which the static analyser cannot work out */
            return batch_at(link);
        }
    }
    return NULL;
}

static bool is_settled(const struct batch *batch)
{
    return !batch->unsettled;
}

static bool is_untouched(const struct batch *batch)
{
    return !batch->begun;
}

static bool is_unsettled(const struct batch *batch)
{
    return batch->unsettled;
}

void outbox_serve(struct bridge *bridge)
{
    for (struct batch *batch; (batch = take_first(&bridge->outbox, is_settled));) {
        size_t size = batch->delivery->count;

        bridge->counts_changed = true;
        delivery_finish_each(batch->delivery, batch->outcomes);
        batch_free(batch, size);
    }
}

bool outbox_is_sending(const struct outbox *outbox)
{
    LIST_EACH (link, &outbox->batches)
        if (batch_at(link)->begun)
            return true;
    return false;
}

static uint64_t first_in_flight(const struct outbox *outbox)
{
    LIST_EACH (link, &outbox->batches)
        for (size_t i = 0; i < batch_at(link)->next; i++)
            if (!batch_at(link)->settled[i])
                return batch_at(link)->first_ticket + i;
    return 0;
}

static void suspect_those_in_flight(struct bridge *bridge, size_t in_flight)
{
    struct outbox *outbox = &bridge->outbox;
    uint64_t suspect = in_flight == 1 ? first_in_flight(outbox) : 0;

    if (outbox->singly < in_flight)
        outbox->singly = in_flight;
    outbox->strikes = suspect && suspect == outbox->suspect ? outbox->strikes + 1 : 1;
    outbox->suspect = suspect;
    if (outbox->strikes < MOST_STRIKES)
        return;
    char *cause =
        text_format("the far broker ends the connection each time that it gets this message, which may "
                    "be too large for it; the last time, %s",
                    bridge->failure.text);
    bridge_settle(bridge, suspect, cause);
    free(cause);
}

void outbox_rewind(struct bridge *bridge)
{
    size_t in_flight = count_in_flight(&bridge->outbox);

    if (bridge->dropped && in_flight)
        suspect_those_in_flight(bridge, in_flight);
    LIST_EACH (link, &bridge->outbox.batches)
        batch_at(link)->next = batch_at(link)->in_flight = 0;
}

static void fail(struct batch *batch, enum delivery_outcome outcome, const char *cause)
{
    struct delivery *delivery = batch->delivery;

    batch_free(batch, delivery->count);
    delivery_finish(delivery, outcome, 0, cause);
}

/* One failure gives the subscription its health and last error. More would only lengthen its back-off. */
void outbox_tell_outage(struct bridge *bridge, const char *cause)
{
    struct batch *batch = bridge->outbox.outage_told ? NULL : take_first(&bridge->outbox, is_untouched);

    if (!batch)
        return;
    bridge->outbox.outage_told = true;
    fail(batch, DELIVERY_FAILED, cause);
}

void outbox_give_back(struct bridge *bridge)
{
    outbox_serve(bridge);
    for (struct batch *batch; (batch = take_first(&bridge->outbox, is_unsettled));)
        fail(batch, DELIVERY_UNREACHABLE, "the broker is stopping");
}
