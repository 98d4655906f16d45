#include "mqtt/packet.h"

#include "base/base64.h"
#include "base/text.h"

#include <string.h>
#include <unistr.h>

enum {
    FLAG_QOS_1 = 0x02, /* in a packet's first byte */
    CONNECT_USER = 0x80,
    CONNECT_PASSWORD = 0x40,
    CONNECT_WILL_RETAIN = 0x20,
    CONNECT_WILL_AT_QOS_1 = 0x0C,
    SUBSCRIBE_QOS_1 = 0x01,
    SUBSCRIBE_NO_LOCAL = 0x04,
    SUBSCRIBE_RETAINED_IF_NEW = 0x10
};

bool mqtt_allows_character(uint32_t character)
{
    return character >= 0x20 && (character < 0x7F || character > 0x9F) &&
           (character < 0xFDD0 || character > 0xFDEF) && (character & 0xFFFE) != 0xFFFE;
}

static void put_number(struct buffer *output, size_t number, size_t size)
{
    while (size--)
        buffer_append_byte(output, (char)(number >> 8 * size));
}

static void put_variable(struct buffer *output, size_t number)
{
    for (; number > 0x7F; number >>= 7)
        put_number(output, (number & 0x7F) | 0x80, 1);
    put_number(output, number, 1);
}

static bool put_bytes(struct buffer *output, const char *data, size_t size)
{
    put_number(output, size, 2);
    buffer_append(output, data, size);
    return size <= MQTT_LONGEST_TEXT;
}

static bool put_text(struct buffer *output, const char *text)
{
    return put_bytes(output, text, strlen(text));
}

/* Servers end the connection over a character that MQTT forbids. */
static bool put_any_text(struct buffer *output, const char *text, size_t size)
{
    size_t start = output->size + 2;
    size_t copied = 0;

    put_number(output, 0, 2);
    for (size_t at = 0, width; at < size; at += width) {
        uint32_t character = (uint8_t)text[at];

        width = character < 0x80 ? 1 : (size_t)u8_mbtouc(&character, (const uint8_t *)text + at, size - at);
        if (character != 0xFFFD && mqtt_allows_character(character))
            continue;
        buffer_append(output, text + copied, at - copied);
        buffer_append_text(output, "\uFFFD");
        copied = at + width;
    }
    buffer_append(output, text + copied, size - copied);
    output->data[start - 2] = (char)((output->size - start) >> 8);
    output->data[start - 1] = (char)(output->size - start);
    return output->size - start <= MQTT_LONGEST_TEXT;
}

static void put_part_take(struct buffer *output, struct buffer *part)
{
    put_variable(output, part->size);
    buffer_append(output, buffer_text(part), part->size);
    buffer_fini(part);
}

static bool put_user_property(struct buffer *output, const struct message_header *header)
{
    struct buffer encoded = {0};
    bool is_bytes = header->type == HEADER_BYTES;

    if (is_bytes)
        base64_encode(&encoded, header->value, header->size);
    put_number(output, MQTT_USER_PROPERTY, 1);
    bool fits = put_any_text(output, header->name, strlen(header->name)) &&
                put_any_text(output, is_bytes ? buffer_text(&encoded) : header->value,
                             is_bytes ? encoded.size : header->size);
    buffer_fini(&encoded);
    return fits;
}

/* Either of the two special properties may come only once, and a Response Topic must be a topic name. */
static bool put_headers(struct buffer *output, const struct mqtt_publish *publish)
{
    bool has_response = false;
    bool has_correlation = false;
    bool fits = true;

    for (size_t i = 0; fits && i < publish->header_count; i++) {
        const struct message_header *header = &publish->headers[i];

        if (header->own || !header->value)
            continue;
        if (!has_response && text_equal(header->name, MQTT_HEADER_RESPONSE_TOPIC) && header->size &&
            !memchr(header->value, '#', header->size) && !memchr(header->value, '+', header->size)) {
            has_response = true;
            put_number(output, MQTT_RESPONSE_TOPIC, 1);
            fits = put_any_text(output, header->value, header->size);
        } else if (!has_correlation && text_equal(header->name, MQTT_HEADER_CORRELATION_DATA)) {
            has_correlation = true;
            put_number(output, MQTT_CORRELATION_DATA, 1);
            fits = put_bytes(output, header->value, header->size);
        } else {
            fits = put_user_property(output, header);
        }
    }
    return fits;
}

static bool put_message_properties(struct buffer *output, const struct mqtt_publish *publish)
{
    struct buffer properties = {0};
    bool fits = put_headers(&properties, publish);

    if (publish->expires) {
        put_number(&properties, MQTT_MESSAGE_EXPIRY, 1);
        put_number(&properties, publish->expiry, 4);
    }
    if (publish->content_type) {
        put_number(&properties, MQTT_CONTENT_TYPE, 1);
        fits = put_any_text(&properties, publish->content_type, strlen(publish->content_type)) && fits;
    }
    put_part_take(output, &properties);
    return fits;
}

void mqtt_write_connect(struct buffer *output, enum mqtt_version version, const struct mqtt_connect *connect)
{
    const struct mqtt_publish *will = connect->will;
    struct buffer rest = {0};
    struct buffer properties = {0};

    put_text(&rest, "MQTT");
    put_number(&rest, version, 1);
    put_number(&rest,
               (connect->user ? CONNECT_USER : 0) | (connect->password ? CONNECT_PASSWORD : 0) |
                   CONNECT_WILL_AT_QOS_1 | (will->retain ? CONNECT_WILL_RETAIN : 0),
               1);
    put_number(&rest, connect->keep_alive, 2);
    if (version == MQTT_5) {
        put_number(&properties, MQTT_SESSION_EXPIRY, 1);
        put_number(&properties, UINT32_MAX, 4);
        put_number(&properties, MQTT_RECEIVE_MAXIMUM, 1);
        put_number(&properties, connect->receive_maximum, 2);
        put_part_take(&rest, &properties);
    }
    put_text(&rest, connect->client_id);
    if (version == MQTT_5)
        put_message_properties(&rest, will);
    put_text(&rest, will->topic);
    put_bytes(&rest, will->body, will->size);
    if (connect->user)
        put_text(&rest, connect->user);
    if (connect->password)
        put_text(&rest, connect->password);
    put_number(output, MQTT_CONNECT << 4, 1);
    put_part_take(output, &rest);
}

bool mqtt_write_publish(struct buffer *output, enum mqtt_version version, const struct mqtt_publish *publish,
                        size_t *id_at, struct error *error)
{
    struct buffer head = {0};
    bool fits = put_text(&head, publish->topic);

    *id_at = head.size;
    if (publish->id)
        put_number(&head, publish->id, 2);
    fits = fits && (version != MQTT_5 || put_message_properties(&head, publish));
    if (!fits)
        error_set(error, ERROR_TOO_LARGE, "its topic or a header is longer than MQTT's %d bytes",
                  MQTT_LONGEST_TEXT);
    else if (head.size + publish->size > MQTT_LARGEST_PACKET)
        fits = error_set(error, ERROR_TOO_LARGE, "it is larger than MQTT's %d bytes", MQTT_LARGEST_PACKET);
    if (fits) {
        put_number(output, MQTT_PUBLISH << 4 | (publish->id ? FLAG_QOS_1 : 0) | publish->retain, 1);
        put_variable(output, head.size + publish->size);
        *id_at += output->size;
        buffer_append(output, head.data, head.size);
        buffer_append(output, publish->size ? publish->body : "", publish->size);
    }
    buffer_fini(&head);
    return fits;
}

void mqtt_write_puback(struct buffer *output, uint16_t id)
{
    put_number(output, MQTT_PUBACK << 4, 1);
    put_variable(output, 2);
    put_number(output, id, 2);
}

void mqtt_write_filters(struct buffer *output, enum mqtt_version version, enum mqtt_type type, uint16_t id,
                        const char *const *filters)
{
    struct buffer rest = {0};

    put_number(&rest, id, 2);
    if (version == MQTT_5)
        put_variable(&rest, 0);
    for (; *filters; filters++) {
        put_text(&rest, *filters);
        if (type == MQTT_SUBSCRIBE)
            put_number(&rest,
                       SUBSCRIBE_QOS_1 |
                           (version == MQTT_5 ? SUBSCRIBE_NO_LOCAL | SUBSCRIBE_RETAINED_IF_NEW : 0),
                       1);
    }
    put_number(output, type << 4 | FLAG_QOS_1, 1);
    put_part_take(output, &rest);
}

void mqtt_write_ping(struct buffer *output)
{
    put_number(output, MQTT_PINGREQ << 4, 1);
    put_variable(output, 0);
}

void mqtt_write_disconnect(struct buffer *output, enum mqtt_version version, bool ends_session)
{
    struct buffer rest = {0};
    struct buffer properties = {0};

    if (version == MQTT_5 && ends_session) {
        put_number(&rest, 0, 1);
        put_number(&properties, MQTT_SESSION_EXPIRY, 1);
        put_number(&properties, 0, 4);
        put_part_take(&rest, &properties);
    }
    put_number(output, MQTT_DISCONNECT << 4, 1);
    put_part_take(output, &rest);
}
