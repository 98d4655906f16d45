/* Proton enforces neither a link's credit nor a message's size, so both are checked here. Each frame is taken
 * out of Proton as it comes. The rest of a message that has grown too large is dropped frame by frame, and
 * the message is then refused like any other, so the link goes on. */
#include "amqp/receiver.h"

#include "amqp/jms.h"
#include "amqp/message_reader.h"
#include "amqp/options.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/body.h"
#include "topic/channel.h"

#include <stdlib.h>
#include <string.h>

/* A filter of Apache's registry, which JMS brokers know. */
#define SELECTOR_FILTER "jms-selector"
#define SELECTOR_CODE UINT64_C(0x468C00000004)

enum {
    ROOM_BESIDE_BODY = 2 * BODY_MOST_HEADER_BYTES
};

struct amqp_receiver {
    struct bridge *bridge;
    const struct amqp_options *options;
    pn_link_t *link;

    struct buffer bytes; /* of the message that is arriving, unless it is too large */
    size_t size;

    uint64_t taken; /* the next tag */
    uint64_t settled;
    pn_delivery_t *unsettled[BRIDGE_WINDOW]; /* by their tags */
};

/* A topic's selector spares the bridge its own messages; if the broker ignores it, their paths stop them. It
 * is there even if nothing is sent, since a broker empties a durable subscription whose selector changes.
 * JMS's no-local will not do: with it, Artemis also withholds each message that has no connection id. */
static char *selector_of(const struct amqp_options *options, const char *id_start)
{
    if (!options->is_topic)
        return text_duplicate(options->jms_selector);

    struct buffer selector = {0};
    buffer_printf(&selector, "(JMSMessageID IS NULL OR JMSMessageID NOT LIKE '%s%%')", id_start);
    /* Artemis's name for the same. */
    buffer_printf(&selector, " AND (AMQUserID IS NULL OR AMQUserID NOT LIKE '%s%%')", id_start);
    if (options->jms_selector)
        buffer_printf(&selector, " AND (%s)", options->jms_selector);
    return buffer_take(&selector);
}

static void set_selector(pn_data_t *filters, const char *selector)
{
    pn_data_put_map(filters);
    pn_data_enter(filters);
    pn_data_put_symbol(filters, pn_bytes(strlen(SELECTOR_FILTER), SELECTOR_FILTER));
    pn_data_put_described(filters);
    pn_data_enter(filters);
    pn_data_put_ulong(filters, SELECTOR_CODE);
    pn_data_put_string(filters, pn_bytes(strlen(selector), selector));
    pn_data_exit(filters);
    pn_data_exit(filters);
}

struct amqp_receiver *amqp_receiver_new(struct bridge *bridge, pn_link_t *link, const char *id_start)
{
    struct amqp_receiver *receiver = memory_new(sizeof *receiver);
    pn_terminus_t *source = pn_link_source(link);

    receiver->bridge = bridge;
    receiver->options = bridge_definition(bridge)->options;
    receiver->link = link;
    if (receiver->options->is_topic) {
        pn_terminus_set_durability(source, PN_DELIVERIES);
        pn_terminus_set_expiry_policy(source, PN_EXPIRE_NEVER);
        pn_terminus_set_distribution_mode(source, PN_DIST_MODE_COPY);
    }
    char *selector = selector_of(receiver->options, id_start);
    if (selector)
        set_selector(pn_terminus_filter(source), selector);
    free(selector);
    pn_link_open(link);
    return receiver;
}

void amqp_receiver_free(struct amqp_receiver *receiver)
{
    if (!receiver)
        return;
    buffer_fini(&receiver->bytes);
    free(receiver);
}

static bool applies_selector(pn_link_t *link)
{
    pn_data_t *filters = pn_terminus_filter(pn_link_remote_source(link));

    pn_data_rewind(filters);
    return pn_data_next(filters) && pn_data_enter(filters) && pn_data_lookup(filters, SELECTOR_FILTER);
}

void amqp_receiver_start(struct amqp_receiver *receiver)
{
    if (receiver->options->jms_selector && !applies_selector(receiver->link))
        bridge_fail(receiver->bridge, "the broker does not apply jms_selector");
    else
        pn_link_flow(receiver->link, BRIDGE_WINDOW);
}

/* The key of the topic that the message names, for free(); NULL if that is not one that it may name. */
static char *named_topic(const struct amqp_receiver *receiver, const char *channel)
{
    const struct topic_expression *send = bridge_definition(receiver->bridge)->send;
    const struct topic_expression *accept = receiver->options->accept;
    char *key = channel ? topic_channel_to_key(channel, bridge_prefixes(receiver->bridge), NULL) : NULL;

    if (key &&
        ((send && topic_expression_matches(send, key)) || (accept && topic_expression_matches(accept, key))))
        return key;
    free(key);
    return NULL;
}

static bool lack_topic(const char *channel, struct error *error)
{
    if (!channel)
        return error_set(error, ERROR_TOPIC_NOT_SUPPORTED,
                         "it has no property " JMS_TOPIC_PROPERTY ", and the bridge has no into");
    return error_set(error, ERROR_TOPIC_NOT_SUPPORTED,
                     "its topic %.200s is in neither send nor accept, and the bridge has no into", channel);
}

static size_t size_limit(const struct amqp_receiver *receiver)
{
    return (size_t)bridge_wiring(receiver->bridge)->settings->limits_max_body_size + ROOM_BESIDE_BODY;
}

static void take_message(struct amqp_receiver *receiver, uint64_t tag)
{
    const struct amqp_options *options = receiver->options;
    struct amqp_message message = {0};
    struct error error;

    bool good = receiver->size <= size_limit(receiver)
                    ? amqp_message_read(&message, buffer_text(&receiver->bytes), receiver->size,
                                        options->address, &error)
                    : error_set(&error, ERROR_TOO_LARGE,
                                "it has %zu bytes, which is over limits.max_body_size", receiver->size);
    const char *channel = amqp_message_property(&message, JMS_TOPIC_PROPERTY);
    char *topic = good ? named_topic(receiver, channel) : NULL;

    if (topic)
        amqp_message_remove_property(&message, JMS_TOPIC_PROPERTY);
    else if (good && !options->into)
        good = lack_topic(channel, &error);

    const struct bridge_arrival arrival = {.tag = tag,
                                           .origin = options->address,
                                           .topic = topic ? topic : options->into,
                                           .body = buffer_text(&message.body),
                                           .size = message.body.size,
                                           .content_type = message.content_type,
                                           .qos = message.qos,
                                           .headers = message.headers,
                                           .header_count = message.header_count};
    if (good)
        bridge_take(receiver->bridge, &arrival);
    else
        bridge_refuse(receiver->bridge, &arrival, &error);
    free(topic);
    amqp_message_fini(&message);
}

static void read_pending(struct amqp_receiver *receiver, pn_delivery_t *delivery)
{
    size_t pending = pn_delivery_pending(delivery);

    if (receiver->size + pending > size_limit(receiver))
        buffer_truncate(&receiver->bytes, 0);

    ssize_t size = pn_link_recv(receiver->link, buffer_reserve(&receiver->bytes, pending), pending);
    if (size > 0) {
        buffer_advance(&receiver->bytes, (size_t)size);
        receiver->size += (size_t)size;
    }
}

static void forget_bytes(struct amqp_receiver *receiver)
{
    if (receiver->bytes.capacity > BODY_LARGE)
        buffer_fini(&receiver->bytes);
    else
        buffer_truncate(&receiver->bytes, 0);
    receiver->size = 0;
}

void amqp_receiver_read(struct amqp_receiver *receiver)
{
    pn_delivery_t *delivery;

    while ((delivery = pn_link_current(receiver->link))) {
        if (pn_link_credit(receiver->link) <= 0 || receiver->taken - receiver->settled == BRIDGE_WINDOW) {
            bridge_fail(receiver->bridge, "the broker sent more messages than it had credit for");
            return;
        }
        if (pn_delivery_aborted(delivery)) {
            pn_delivery_settle(delivery);
            pn_link_flow(receiver->link, 1);
        } else {
            read_pending(receiver, delivery);
            if (pn_delivery_partial(delivery))
                return;
            pn_link_advance(receiver->link);
            receiver->unsettled[receiver->taken % BRIDGE_WINDOW] = delivery;
            take_message(receiver, receiver->taken++);
        }
        forget_bytes(receiver);
    }
}

static const char *condition_of(const struct error *refusal)
{
    switch (refusal->code) {
    case ERROR_TOO_LARGE:
        return "amqp:link:message-size-exceeded";
    case ERROR_MALFORMED:
        return "amqp:decode-error";
    default:
        return "amqp:not-allowed";
    }
}

void amqp_receiver_settle(struct amqp_receiver *receiver, uint64_t tag, const struct error *refusal)
{
    pn_delivery_t *delivery = receiver->unsettled[tag % BRIDGE_WINDOW];

    if (refusal) {
        pn_condition_t *condition = pn_disposition_condition(pn_delivery_local(delivery));

        pn_condition_set_name(condition, condition_of(refusal));
        pn_condition_set_description(condition, refusal->text);
    }
    pn_delivery_update(delivery, refusal ? PN_REJECTED : PN_ACCEPTED);
    pn_delivery_settle(delivery);
    receiver->settled++;
    pn_link_flow(receiver->link, 1);
}
