/* The packets of an MQTT client, in versions 3.1.1 and 5, at QoS 0 and 1. No input or output; any thread. */
#pragma once

#include "base/error.h"
#include "core/message.h"

/* As CONNECT spells them. */
enum mqtt_version {
    MQTT_3_1_1 = 4,
    MQTT_5 = 5
};

enum mqtt_type {
    MQTT_CONNECT = 1,
    MQTT_CONNACK = 2,
    MQTT_PUBLISH = 3,
    MQTT_PUBACK = 4,
    MQTT_SUBSCRIBE = 8,
    MQTT_SUBACK = 9,
    MQTT_UNSUBSCRIBE = 10,
    MQTT_UNSUBACK = 11,
    MQTT_PINGREQ = 12,
    MQTT_PINGRESP = 13,
    MQTT_DISCONNECT = 14
};

enum mqtt_property {
    MQTT_MESSAGE_EXPIRY = 0x02,
    MQTT_CONTENT_TYPE = 0x03,
    MQTT_RESPONSE_TOPIC = 0x08,
    MQTT_CORRELATION_DATA = 0x09,
    MQTT_SESSION_EXPIRY = 0x11,
    MQTT_SERVER_KEEP_ALIVE = 0x13,
    MQTT_REASON_STRING = 0x1F,
    MQTT_RECEIVE_MAXIMUM = 0x21,
    MQTT_MAXIMUM_QOS = 0x24,
    MQTT_USER_PROPERTY = 0x26,
    MQTT_MAXIMUM_PACKET_SIZE = 0x27
};

enum {
    MQTT_LONGEST_TEXT = 65535,
    MQTT_LARGEST_PACKET = 268435455,
    MQTT_MOST_PROPERTIES = 1024,
    MQTT_FIRST_FAILURE = 0x80 /* of the reason codes */
};

/* The headers that stand for the properties Response Topic and Correlation Data. Any other header is a User
 * Property. */
#define MQTT_HEADER_RESPONSE_TOPIC "mqtt_response_topic"
#define MQTT_HEADER_CORRELATION_DATA "mqtt_correlation_data"

struct mqtt_publish {
    const char *topic;
    const char *body;
    size_t size;
    uint16_t id; /* 0 for QoS 0 */
    bool retain;
    bool duplicate;

    /* Version 5 only. */
    const char *content_type; /* or NULL */
    bool expires;
    uint32_t expiry; /* in seconds */
    const struct message_header *headers;
    size_t header_count;
};

/* Reading. */

/* What it points to lasts until the next call of the reader, and no longer than the bytes that were given. */
struct mqtt_packet {
    enum mqtt_type type;
    uint16_t id;
    uint8_t reason;
    const char *reason_text; /* or NULL */
    const uint8_t *reasons;  /* of a SUBACK */
    size_t reason_count;

    /* Of a CONNACK. Each has the standard's default. */
    bool session_present;
    uint32_t receive_maximum;
    uint32_t maximum_packet_size;
    uint32_t maximum_qos;
    int32_t keep_alive; /* -1 unless the server sets it */

    /* A PUBLISH with a flaw can still be acknowledged. Of the rest only its topic is set, perhaps to "". */
    struct mqtt_publish publish;
    struct error flaw;
};

/* Zero-initialise it, and set the first two. */
struct mqtt_reader {
    enum mqtt_version version;
    size_t largest_body; /* a larger one is passed over as it comes, and is a flaw */

    struct buffer partial;
    size_t to_skip;
    bool spent; /* `partial` holds the packet that was returned last */
    struct buffer texts;
    struct message_header *headers;
    size_t header_capacity;
};

enum mqtt_reading {
    MQTT_NEEDS_MORE,
    MQTT_GOT_PACKET,
    MQTT_MALFORMED
};

/* Consumes bytes up to the end of the next packet. After MQTT_MALFORMED, only finish the reader. */
enum mqtt_reading mqtt_reader_next(struct mqtt_reader *reader, const char **data, size_t *size,
                                   struct mqtt_packet *packet, struct error *error);
void mqtt_reader_fini(struct mqtt_reader *reader);

/* A reason code in words. For a CONNACK of 3.1.1, its return code. */
const char *mqtt_reason_name(uint8_t reason);

/* Writing. Each appends one packet. */

/* The session lasts for ever. */
struct mqtt_connect {
    const char *client_id;
    const char *user; /* this and the next may be NULL */
    const char *password;
    uint16_t keep_alive;
    uint16_t receive_maximum;
    const struct mqtt_publish *will; /* sent at QoS 1 */
};

void mqtt_write_connect(struct buffer *output, enum mqtt_version version, const struct mqtt_connect *connect);

/* Leaves out wsnd's own headers. In the others, bytes become base64, and a character that MQTT forbids
 * becomes U+FFFD. Fails as ERROR_TOO_LARGE, with nothing written. `id_at` gets the offset of the packet's id.
 */
bool mqtt_write_publish(struct buffer *output, enum mqtt_version version, const struct mqtt_publish *publish,
                        size_t *id_at, struct error *error);
void mqtt_write_puback(struct buffer *output, uint16_t id);

/* `type` is MQTT_SUBSCRIBE or MQTT_UNSUBSCRIBE, and `filters` ends with NULL. A subscription is at QoS 1, and
 * in version 5 gets neither the client's own messages nor, unless it is new, retained ones. */
void mqtt_write_filters(struct buffer *output, enum mqtt_version version, enum mqtt_type type, uint16_t id,
                        const char *const *filters);
void mqtt_write_ping(struct buffer *output);
void mqtt_write_disconnect(struct buffer *output, enum mqtt_version version, bool ends_session);

/* Whether MQTT lets a text hold this character: no control character, and no non-character. */
bool mqtt_allows_character(uint32_t character);
