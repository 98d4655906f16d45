#include "mqtt/sender.h"

#include "base/list.h"
#include "base/text.h"
#include "frontend/body.h"
#include "mqtt/options.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    WINDOW = 256, /* packet ids 1 to WINDOW are for PUBLISH */
    REASON_NONE_GIVEN = 0x80,
    REASON_SERVERS_OWN = 0x83,
    REASON_ID_IN_USE = 0x91,
    REASON_QUOTA = 0x97
};

/* One PUBLISH, until its PUBACK. */
struct outgoing {
    struct list link;
    struct mqtt_sender *sender; /* NULL once that is gone */
    uint64_t ticket;            /* 0 for a notice */
    char *topic;
    struct buffer packet; /* empty, with an error, if it cannot be sent */
    size_t id_at;
    struct error *error;

    /* What a message is written from: on the pool, if it is large. */
    struct job job;
    bool on_pool;
    enum mqtt_version version;
    struct message *message;
    char *path;
    int64_t now;
    bool as_json;
    bool retain;
    bool removal;
};

struct mqtt_sender {
    struct bridge *bridge;
    enum mqtt_version version;
    size_t largest_packet;
    struct list waiting;
    struct outgoing *in_flight[WINDOW];
    uint16_t free_ids[WINDOW];
    size_t free_count;
    size_t notices;
    bool hurries;
};

char *mqtt_describe_reason(uint8_t reason, const char *text)
{
    return text_format("%s (0x%02X)%s%.200s", mqtt_reason_name(reason), reason, text ? DELIVERY_QUOTE : "",
                       text ? text : "");
}

struct mqtt_sender *mqtt_sender_new(struct bridge *bridge, const struct mqtt_packet *connack)
{
    struct mqtt_sender *sender = memory_new(sizeof *sender);

    sender->bridge = bridge;
    sender->version = mqtt_options_of(bridge)->version;
    sender->largest_packet = connack->maximum_packet_size;
    list_init(&sender->waiting);
    for (uint16_t id = (uint16_t)MIN(connack->receive_maximum, WINDOW); id; id--)
        sender->free_ids[sender->free_count++] = id;
    return sender;
}

static void outgoing_free(struct outgoing *outgoing)
{
    if (!outgoing)
        return;
    buffer_fini(&outgoing->packet);
    message_unref(outgoing->message);
    free(outgoing->error);
    free(outgoing->path);
    free(outgoing->topic);
    free(outgoing);
}

void mqtt_sender_free(struct mqtt_sender *sender)
{
    if (!sender)
        return;
    LIST_EACH (link, &sender->waiting) {
        struct outgoing *outgoing = CONTAINER_OF(link, struct outgoing, link);

        outgoing->sender = NULL;
        if (!outgoing->on_pool)
            outgoing_free(outgoing);
    }
    for (size_t i = 0; i < WINDOW; i++)
        outgoing_free(sender->in_flight[i]);
    free(sender);
}

bool mqtt_sender_has_room(const struct mqtt_sender *sender)
{
    return sender->free_count && list_empty(&sender->waiting);
}

bool mqtt_sender_has_notices(const struct mqtt_sender *sender)
{
    return sender->notices;
}

/* `refusal` is NULL if the server has it. */
static void conclude(struct mqtt_sender *sender, struct outgoing *outgoing, const char *refusal)
{
    struct error problem;

    if (refusal)
        error_set(&problem, ERROR_INVALID, "on %.160s: %s", outgoing->topic, refusal);
    if (outgoing->ticket)
        bridge_settle(sender->bridge, outgoing->ticket, refusal ? problem.text : NULL);
    else if (refusal)
        bridge_warn(sender->bridge, " cannot publish ", &problem);
    sender->notices -= !outgoing->ticket;
    outgoing_free(outgoing);
}

static void transmit(struct mqtt_sender *sender, struct outgoing *outgoing)
{
    if (outgoing->error) {
        conclude(sender, outgoing, outgoing->error->text);
    } else if (outgoing->packet.size > sender->largest_packet) {
        char *refusal = text_format("the packet has %zu bytes, and the MQTT broker takes %zu",
                                    outgoing->packet.size, sender->largest_packet);
        conclude(sender, outgoing, refusal);
        free(refusal);
    } else {
        uint16_t id = sender->free_ids[--sender->free_count];

        outgoing->packet.data[outgoing->id_at] = (char)(id >> 8);
        outgoing->packet.data[outgoing->id_at + 1] = (char)id;
        bridge_write(sender->bridge, outgoing->packet.data, outgoing->packet.size);
        buffer_fini(&outgoing->packet);
        sender->in_flight[id - 1] = outgoing;
    }
}

static void serve(struct mqtt_sender *sender)
{
    LIST_EACH (link, &sender->waiting) {
        struct outgoing *outgoing = CONTAINER_OF(link, struct outgoing, link);

        if (!sender->free_count || outgoing->on_pool)
            return;
        list_remove(link);
        transmit(sender, outgoing);
    }
}

static void write_packet(struct outgoing *outgoing, const struct mqtt_publish *publish)
{
    struct error error;

    if (!mqtt_write_publish(&outgoing->packet, outgoing->version, publish, &outgoing->id_at, &error))
        outgoing->error = memory_copy(&error, sizeof error);
}

static struct message_header stamp(const char *name, const char *text)
{
    return (struct message_header){name, text, strlen(text), HEADER_TEXT, false};
}

/* A body that is neither XML nor JSON goes as it came, whatever the format. */
static struct body choose_body(const struct outgoing *outgoing, struct buffer *json)
{
    const struct message *message = outgoing->message;
    struct body body = message_body(message);
    enum body_kind kind = body_kind_of(body.type);

    if (outgoing->removal)
        return (struct body){0};
    if (kind == BODY_JSON && !outgoing->as_json)
        return (struct body){message->parts.payload, message->parts.payload_size, BODY_TYPE_XML};
    if (kind != BODY_XML || !outgoing->as_json)
        return body;
    message_write_json(json, message);
    return (struct body){json->data, json->size, BODY_TYPE_JSON};
}

static void write_message(struct job *job)
{
    struct outgoing *outgoing = CONTAINER_OF(job, struct outgoing, job);
    const struct message *message = outgoing->message;
    struct message_header *headers = memory_array(message->parts.header_count + 2, sizeof *headers);
    struct buffer json = {0};
    struct body body = choose_body(outgoing, &json);
    struct mqtt_publish publish = {.topic = outgoing->topic,
                                   .body = body.data,
                                   .size = body.size,
                                   .id = 1,
                                   .retain = outgoing->retain,
                                   .content_type = body.type,
                                   .expires = message->expires != TIME_NEVER,
                                   .headers = headers};

    if (publish.expires)
        publish.expiry = (uint32_t)MIN(MAX((message->expires - outgoing->now + 999) / 1000, 1), UINT32_MAX);
    if (*message->id)
        headers[publish.header_count++] = stamp(BRIDGE_ID_PROPERTY, message->id);
    headers[publish.header_count++] = stamp(BRIDGE_PATH_PROPERTY, outgoing->path);
    for (size_t i = 0; i < message->parts.header_count; i++)
        if (!text_equal(message->parts.headers[i].name, BRIDGE_ID_PROPERTY) &&
            !text_equal(message->parts.headers[i].name, BRIDGE_PATH_PROPERTY))
            headers[publish.header_count++] = message->parts.headers[i];
    write_packet(outgoing, &publish);
    buffer_fini(&json);
    free(headers);
}

static void on_written(struct job *job)
{
    struct outgoing *outgoing = CONTAINER_OF(job, struct outgoing, job);
    struct mqtt_sender *sender = outgoing->sender;

    outgoing->on_pool = false;
    if (!sender) {
        outgoing_free(outgoing);
        return;
    }
    serve(sender);
    bridge_wake(sender->bridge);
}

static struct outgoing *add_outgoing(struct mqtt_sender *sender, uint64_t ticket, const char *topic,
                                     bool retain)
{
    struct outgoing *outgoing = memory_new(sizeof *outgoing);

    outgoing->sender = sender;
    outgoing->ticket = ticket;
    outgoing->topic = text_duplicate(topic);
    outgoing->version = sender->version;
    outgoing->retain = retain;
    sender->notices += !ticket;
    list_append(&sender->waiting, &outgoing->link);
    return outgoing;
}

static void send_message(struct outgoing *outgoing, const struct bridge_departure *departure)
{
    struct bridge *bridge = outgoing->sender->bridge;

    outgoing->message = message_ref(departure->message);
    outgoing->path = text_duplicate(departure->path);
    outgoing->now = clock_wall(bridge_wiring(bridge)->clock);
    outgoing->on_pool = message_size(outgoing->message) > BODY_LARGE;
    outgoing->job = (struct job){.work = write_message, .done = on_written};
    if (outgoing->on_pool)
        pool_submit(bridge_wiring(bridge)->pool, bridge_loop(bridge), &outgoing->job);
    else
        write_message(&outgoing->job);
    serve(outgoing->sender);
}

void mqtt_sender_send(struct mqtt_sender *sender, const struct bridge_departure *departure, const char *topic,
                      bool as_json, bool retain)
{
    struct outgoing *outgoing = add_outgoing(sender, departure->ticket, topic, retain);

    outgoing->as_json = as_json;
    send_message(outgoing, departure);
}

void mqtt_sender_send_removal(struct mqtt_sender *sender, const struct bridge_departure *departure,
                              const char *topic)
{
    struct outgoing *outgoing = add_outgoing(sender, departure->ticket, topic, true);

    outgoing->removal = true;
    send_message(outgoing, departure);
}

void mqtt_sender_notify(struct mqtt_sender *sender, const char *topic, const char *text, bool retain)
{
    const struct message_header path =
        stamp(BRIDGE_PATH_PROPERTY, broker_identity(bridge_wiring(sender->bridge)->broker));
    struct outgoing *outgoing = add_outgoing(sender, 0, topic, retain);

    write_packet(outgoing, &(struct mqtt_publish){.topic = topic,
                                                  .body = text,
                                                  .size = strlen(text),
                                                  .id = !sender->hurries,
                                                  .retain = retain,
                                                  .headers = &path,
                                                  .header_count = 1});
    if (!sender->hurries) {
        serve(sender);
        return;
    }
    bridge_write(sender->bridge, buffer_text(&outgoing->packet), outgoing->packet.size);
    list_remove(&outgoing->link);
    conclude(sender, outgoing, NULL);
}

void mqtt_sender_hurry(struct mqtt_sender *sender)
{
    sender->hurries = true;
}

void mqtt_sender_answered(struct mqtt_sender *sender, const struct mqtt_packet *puback)
{
    struct outgoing *outgoing = puback->id && puback->id <= WINDOW ? sender->in_flight[puback->id - 1] : NULL;
    char *reason = puback->reason >= MQTT_FIRST_FAILURE
                       ? mqtt_describe_reason(puback->reason, puback->reason_text)
                       : NULL;
    char *refusal = reason ? text_format("the MQTT broker refused a message: %s", reason) : NULL;

    if (!outgoing) {
        bridge_fail(sender->bridge, "the MQTT broker acknowledged a message that it was not sent");
    } else if (puback->reason == REASON_QUOTA || puback->reason == REASON_ID_IN_USE) {
        bridge_fail(sender->bridge, "%s", refusal);
    } else if (outgoing->ticket &&
               (puback->reason == REASON_NONE_GIVEN || puback->reason == REASON_SERVERS_OWN)) {
        bridge_dropped(sender->bridge, "%s", refusal); /* which may pass, and is final if it does not */
    } else {
        sender->in_flight[puback->id - 1] = NULL;
        sender->free_ids[sender->free_count++] = puback->id;
        conclude(sender, outgoing, refusal);
        serve(sender);
    }
    free(refusal);
    free(reason);
}
