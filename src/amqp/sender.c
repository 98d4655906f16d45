#include "amqp/sender.h"

#include "amqp/condition.h"
#include "amqp/message_writer.h"

#include <inttypes.h>
#include <string.h>

static void transfer(struct bridge *bridge, pn_link_t *link, uint64_t ticket, const struct buffer *bytes)
{
    uint64_t limit = pn_link_remote_max_message_size(link);
    struct error error;

    if (limit && bytes->size > limit) {
        error_set(&error, ERROR_TOO_LARGE, "it has %zu bytes, and the broker takes at most %" PRIu64,
                  bytes->size, limit);
        bridge_settle(bridge, ticket, error.text);
        return;
    }
    pn_delivery_set_context(pn_delivery(link, pn_dtag((const char *)&ticket, sizeof ticket)), bridge);
    pn_link_send(link, bytes->data, bytes->size);
    pn_link_advance(link);
}

void amqp_sender_send(struct bridge *bridge, pn_link_t *link, const char *id_start)
{
    int64_t now = clock_wall(bridge_wiring(bridge)->clock);
    struct bridge_departure departure;
    struct buffer bytes = {0};

    while (pn_link_credit(link) > 0) {
        const struct namespaces *prefixes = bridge_prefixes(bridge);

        if (!bridge_next(bridge, &departure))
            break;
        buffer_truncate(&bytes, 0);
        amqp_message_write(&bytes, &departure, id_start, prefixes, now);
        transfer(bridge, link, departure.ticket, &bytes);
    }
    buffer_fini(&bytes);
}

static void heed_rejection(struct bridge *bridge, uint64_t ticket, pn_condition_t *condition)
{
    static const char words[] = "the broker rejected a message";
    struct error error;

    if (amqp_condition_blames_message(condition))
        bridge_settle(bridge, ticket, amqp_condition_describe(condition, words, &error));
    else
        amqp_condition_fail(bridge, condition, words);
}

void amqp_sender_update(struct bridge *bridge, pn_delivery_t *delivery)
{
    uint64_t state = pn_delivery_remote_state(delivery);
    uint64_t ticket;

    if (pn_delivery_get_context(delivery) != bridge) {
        bridge_fail(bridge, "the broker sent a message on the link that goes to it");
        return;
    }
    if (!pn_delivery_settled(delivery) && (!state || state == PN_RECEIVED))
        return;
    memcpy(&ticket, pn_delivery_tag(delivery).start, sizeof ticket);
    if (state == PN_ACCEPTED)
        bridge_settle(bridge, ticket, NULL);
    else if (state == PN_REJECTED)
        heed_rejection(bridge, ticket, pn_disposition_condition(pn_delivery_remote(delivery)));
    else
        bridge_fail(bridge, "the broker gave a message back without taking it");
    pn_delivery_settle(delivery);
}
