#include "mqtt/packet.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistr.h>

enum {
    LONGEST_FIXED_HEADER = 5,
    PUBLISH_HEAD = 2 + MQTT_LONGEST_TEXT + 2, /* holds any topic, and the id */
    ROOM_BESIDE_BODY = 4 * PUBLISH_HEAD,
    KEPT_MEMORY = 256 * 1024
};

/* What is left of a packet. Reading past its end yields zeros, and sets `broken`. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool broken;
};

static const uint8_t *take(struct cursor *cursor, size_t size)
{
    if (cursor->broken || size > cursor->left) {
        cursor->broken = true;
        return NULL;
    }
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

static uint32_t take_number(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = take(cursor, size);
    uint32_t number = 0;

    for (size_t i = 0; bytes && i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static uint32_t take_variable(struct cursor *cursor)
{
    uint32_t number = 0;

    for (unsigned shift = 0; shift < 28; shift += 7) {
        uint32_t byte = take_number(cursor, 1);

        number |= (byte & 0x7F) << shift;
        if (!(byte & 0x80))
            return number;
    }
    cursor->broken = true;
    return 0;
}

static struct cursor take_part(struct cursor *cursor, size_t size)
{
    const uint8_t *start = take(cursor, size);

    return (struct cursor){start, cursor->broken ? 0 : size, cursor->broken};
}

static struct cursor take_bytes(struct cursor *cursor)
{
    return take_part(cursor, take_number(cursor, 2));
}

/* A copy with a NUL, or NULL. `texts` never moves meanwhile: it has room for the whole packet, in which each
 * text has two bytes more. */
static const char *copy_text(struct mqtt_reader *reader, struct cursor bytes)
{
    if (bytes.broken || memchr(bytes.at, 0, bytes.left) || u8_check(bytes.at, bytes.left))
        return NULL;
    const char *copy = reader->texts.data + reader->texts.size;

    buffer_append(&reader->texts, bytes.at, bytes.left);
    buffer_append_byte(&reader->texts, '\0');
    return copy;
}

static const char *take_text(struct mqtt_reader *reader, struct cursor *cursor)
{
    const char *text = copy_text(reader, take_bytes(cursor));

    cursor->broken |= !text;
    return text ? text : "";
}

static void add_header(struct mqtt_reader *reader, struct mqtt_publish *publish, struct message_header header)
{
    reader->headers =
        memory_reserve(reader->headers, &reader->header_capacity, publish->header_count + 1, sizeof header);
    reader->headers[publish->header_count++] = header;
    publish->headers = reader->headers;
}

static void take_text_header(struct mqtt_reader *reader, struct cursor *cursor, struct mqtt_publish *publish,
                             const char *name)
{
    const char *value = take_text(reader, cursor);

    add_header(reader, publish, (struct message_header){name, value, strlen(value), HEADER_TEXT, false});
}

static void skip_property(struct cursor *cursor, uint32_t property)
{
    static const char one_byte[] = {0x01, 0x17, 0x19, 0x25, 0x28, 0x29, 0x2A};
    static const char two_bytes[] = {0x22, 0x23};
    static const char four_bytes[] = {MQTT_SESSION_EXPIRY, 0x18};
    static const char counted[] = {0x12, 0x15, 0x16, 0x1A, 0x1C};

    if (property == 0x0B)
        take_variable(cursor);
    else if (memchr(one_byte, (int)property, sizeof one_byte))
        take(cursor, 1);
    else if (memchr(two_bytes, (int)property, sizeof two_bytes))
        take(cursor, 2);
    else if (memchr(four_bytes, (int)property, sizeof four_bytes))
        take(cursor, 4);
    else if (memchr(counted, (int)property, sizeof counted))
        take_bytes(cursor);
    else
        cursor->broken = true;
}

static void take_property(struct mqtt_reader *reader, struct cursor *cursor, struct mqtt_packet *packet)
{
    struct mqtt_publish *publish = &packet->publish;
    uint32_t property = take_number(cursor, 1);
    struct cursor bytes;

    switch (property) {
    case MQTT_MESSAGE_EXPIRY:
        publish->expires = true;
        publish->expiry = take_number(cursor, 4);
        break;
    case MQTT_CONTENT_TYPE:
        publish->content_type = take_text(reader, cursor);
        break;
    case MQTT_RESPONSE_TOPIC:
        take_text_header(reader, cursor, publish, MQTT_HEADER_RESPONSE_TOPIC);
        break;
    case MQTT_CORRELATION_DATA:
        bytes = take_bytes(cursor);
        add_header(reader, publish,
                   (struct message_header){MQTT_HEADER_CORRELATION_DATA, (const char *)bytes.at, bytes.left,
                                           HEADER_BYTES, false});
        break;
    case MQTT_USER_PROPERTY:
        take_text_header(reader, cursor, publish, take_text(reader, cursor));
        break;
    case MQTT_SERVER_KEEP_ALIVE:
        packet->keep_alive = (int32_t)take_number(cursor, 2);
        break;
    case MQTT_REASON_STRING:
        packet->reason_text = take_text(reader, cursor);
        break;
    case MQTT_RECEIVE_MAXIMUM:
        packet->receive_maximum = take_number(cursor, 2);
        cursor->broken |= !packet->receive_maximum;
        break;
    case MQTT_MAXIMUM_QOS:
        packet->maximum_qos = take_number(cursor, 1);
        break;
    case MQTT_MAXIMUM_PACKET_SIZE:
        packet->maximum_packet_size = take_number(cursor, 4);
        break;
    default:
        skip_property(cursor, property);
    }
}

static void take_properties(struct mqtt_reader *reader, struct cursor *cursor, struct mqtt_packet *packet)
{
    if (reader->version != MQTT_5)
        return;
    struct cursor properties = take_part(cursor, take_variable(cursor));

    for (size_t count = 0; properties.left && !properties.broken && count < MQTT_MOST_PROPERTIES; count++)
        take_property(reader, &properties, packet);
    cursor->broken |= properties.broken || properties.left;
}

/* Once its id is known, nothing in it is worth the connection: the server would only send it again. */
static bool read_publish(struct mqtt_reader *reader, struct cursor *cursor, unsigned flags, size_t whole_size,
                         struct mqtt_packet *packet)
{
    struct mqtt_publish *publish = &packet->publish;
    bool is_cut = cursor->left < whole_size;
    unsigned qos = flags >> 1 & 3;
    const char *topic = copy_text(reader, take_bytes(cursor));

    packet->id = qos ? (uint16_t)take_number(cursor, 2) : 0;
    if (cursor->broken || qos > 1 || (qos && !packet->id))
        return false;
    if (!is_cut)
        take_properties(reader, cursor, packet);
    if (is_cut || cursor->left > reader->largest_body)
        error_set(&packet->flaw, ERROR_TOO_LARGE, "it has %zu bytes, and limits.max_body_size allows %zu",
                  is_cut ? whole_size : cursor->left, reader->largest_body);
    else if (cursor->broken)
        error_set(&packet->flaw, ERROR_MALFORMED, "its properties are malformed, or more than %d",
                  MQTT_MOST_PROPERTIES);
    else if (!topic || !*topic)
        error_set(&packet->flaw, ERROR_MALFORMED, "its topic is empty, or is not UTF-8");

    publish->body = (const char *)cursor->at;
    publish->size = cursor->left;
    if (packet->flaw.code != ERROR_NONE)
        *publish = (struct mqtt_publish){0};
    publish->topic = topic ? topic : "";
    publish->id = packet->id;
    publish->retain = flags & 1;
    publish->duplicate = flags & 8;
    return true;
}

/* Version 5 lets a packet stop before its reason, or before its properties. A server of 3.1.1 refuses version
 * 5 with a CONNACK that does the latter. */
static void take_reason(struct mqtt_reader *reader, struct cursor *cursor, struct mqtt_packet *packet)
{
    if (cursor->left)
        packet->reason = (uint8_t)take_number(cursor, 1);
    if (cursor->left)
        take_properties(reader, cursor, packet);
}

static bool read_other(struct mqtt_reader *reader, struct cursor *cursor, struct mqtt_packet *packet)
{
    switch (packet->type) {
    case MQTT_CONNACK:
        packet->session_present = take_number(cursor, 1) & 1;
        cursor->broken |= !cursor->left;
        take_reason(reader, cursor, packet);
        break;
    case MQTT_PUBACK:
        packet->id = (uint16_t)take_number(cursor, 2);
        take_reason(reader, cursor, packet);
        break;
    case MQTT_SUBACK:
    case MQTT_UNSUBACK:
        packet->id = (uint16_t)take_number(cursor, 2);
        take_properties(reader, cursor, packet);
        packet->reason_count = cursor->left;
        packet->reasons = take(cursor, cursor->left);
        break;
    case MQTT_DISCONNECT:
        take_reason(reader, cursor, packet);
        break;
    default:
        break;
    }
    return !cursor->broken && !cursor->left;
}

struct frame {
    unsigned type;
    unsigned flags;
    size_t header_size; /* 0 until the fixed header is whole */
    size_t size;        /* of the rest */
    size_t wanted;      /* of both, to keep */
};

static bool read_frame(const struct mqtt_reader *reader, const char *data, size_t size, struct frame *frame)
{
    static const unsigned from_server = 1 << MQTT_CONNACK | 1 << MQTT_PUBLISH | 1 << MQTT_PUBACK |
                                        1 << MQTT_SUBACK | 1 << MQTT_UNSUBACK | 1 << MQTT_PINGRESP |
                                        1 << MQTT_DISCONNECT;
    struct cursor cursor = {(const uint8_t *)data, size, false};
    uint32_t first = take_number(&cursor, 1);

    *frame = (struct frame){.type = first >> 4, .flags = first & 15, .size = take_variable(&cursor)};
    if (!(from_server >> frame->type & 1) || (frame->flags && frame->type != MQTT_PUBLISH))
        return false;
    if (cursor.broken) {
        frame->wanted = size + 1;
        return size < LONGEST_FIXED_HEADER;
    }
    bool is_large = frame->size > ROOM_BESIDE_BODY + (frame->type == MQTT_PUBLISH ? reader->largest_body : 0);
    frame->header_size = size - cursor.left;
    frame->wanted = frame->header_size + (is_large ? PUBLISH_HEAD : frame->size);
    return !is_large || frame->type == MQTT_PUBLISH;
}

static bool read_packet(struct mqtt_reader *reader, const char *data, const struct frame *frame,
                        struct mqtt_packet *packet)
{
    struct cursor cursor = {(const uint8_t *)data + frame->header_size, frame->wanted - frame->header_size,
                            false};

    *packet = (struct mqtt_packet){.type = frame->type,
                                   .receive_maximum = UINT16_MAX,
                                   .maximum_packet_size = MQTT_LARGEST_PACKET,
                                   .maximum_qos = 2,
                                   .keep_alive = -1};
    reader->to_skip = frame->size - cursor.left;
    buffer_reserve(&reader->texts, cursor.left + 1);
    return frame->type == MQTT_PUBLISH ? read_publish(reader, &cursor, frame->flags, frame->size, packet)
                                       : read_other(reader, &cursor, packet);
}

static void empty(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_MEMORY)
        buffer_fini(buffer);
    buffer_truncate(buffer, 0);
}

static void consume(const char **data, size_t *size, size_t count)
{
    *data += count;
    *size -= count;
}

enum mqtt_reading mqtt_reader_next(struct mqtt_reader *reader, const char **data, size_t *size,
                                   struct mqtt_packet *packet, struct error *error)
{
    struct buffer *partial = &reader->partial;
    size_t skipped = MIN(reader->to_skip, *size);
    struct frame frame;

    empty(&reader->texts);
    if (reader->spent)
        empty(partial);
    reader->spent = false;
    reader->to_skip -= skipped;
    consume(data, size, skipped);
    if (!*size)
        return MQTT_NEEDS_MORE;

    /* A packet that has come in one piece is read where it lies. */
    const char *start = *data;
    bool sound = partial->size ? read_frame(reader, partial->data, partial->size, &frame)
                               : read_frame(reader, *data, *size, &frame);
    if (sound && !partial->size && frame.wanted <= *size) {
        consume(data, size, frame.wanted);
    } else {
        while (sound && partial->size < frame.wanted) {
            size_t part = MIN(frame.wanted - partial->size, *size);

            if (!part)
                return MQTT_NEEDS_MORE;
            buffer_append(partial, *data, part);
            consume(data, size, part);
            sound = read_frame(reader, partial->data, partial->size, &frame);
        }
        start = partial->data;
        reader->spent = true;
    }
    if (sound && read_packet(reader, start, &frame, packet))
        return MQTT_GOT_PACKET;
    error_set(error, ERROR_MALFORMED, "it sent a malformed packet, or one for a server (type %u)",
              frame.type);
    return MQTT_MALFORMED;
}

void mqtt_reader_fini(struct mqtt_reader *reader)
{
    buffer_fini(&reader->partial);
    buffer_fini(&reader->texts);
    free(reader->headers);
}

const char *mqtt_reason_name(uint8_t reason)
{
    static const char *const names[UINT8_MAX + 1] = {
        [0x00] = "no fault",
        [0x01] = "it does not speak this version of MQTT",
        [0x02] = "the client id is not valid there",
        [0x03] = "it is not available",
        [0x04] = "wrong user name or password",
        [0x05] = "not authorised",
        [0x80] = "it gives no reason",
        [0x81] = "malformed packet",
        [0x82] = "protocol error",
        [0x83] = "an error of its own",
        [0x84] = "it does not speak this version of MQTT",
        [0x85] = "the client id is not valid there",
        [0x86] = "wrong user name or password",
        [0x87] = "not authorised",
        [0x88] = "it is not available",
        [0x89] = "it is busy",
        [0x8A] = "this client is banned",
        [0x8B] = "it is shutting down",
        [0x8D] = "keep_alive has passed",
        [0x8E] = "another client has the same client id",
        [0x8F] = "the topic filter is not valid there",
        [0x90] = "the topic name is not valid there",
        [0x93] = "too many messages in flight",
        [0x95] = "the packet is too large",
        [0x96] = "the message rate is too high",
        [0x97] = "a quota is exceeded",
        [0x98] = "by an administrator",
        [0x99] = "the payload's format is not valid",
        [0x9A] = "it keeps no retained messages",
        [0x9B] = "it does not offer QoS 1",
        [0x9C] = "use another server",
        [0x9D] = "the server has moved",
        [0x9F] = "the connection rate is too high",
        [0xA2] = "it offers no wildcards",
    };

    return names[reason] ? names[reason] : "an unusual reason";
}
