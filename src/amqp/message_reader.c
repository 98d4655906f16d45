/* Proton decodes each section by itself here, since pn_message_decode() keeps only the last section of a body
 * that has several. */
#include "amqp/message_reader.h"

#include "amqp/guard.h"
#include "amqp/jms.h"
#include "amqp/value.h"
#include "base/memory.h"
#include "base/text.h"
#include "bridge/bridge.h"
#include "frontend/body.h"
#include "xml/times.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define YEAR_10000 INT64_C(253402300800000) /* a later expiry means never */

/* In the order of their descriptors' codes, from FIRST_SECTION_CODE. */
enum section_kind {
    SECTION_HEADER,
    SECTION_DELIVERY_ANNOTATIONS,
    SECTION_MESSAGE_ANNOTATIONS,
    SECTION_PROPERTIES,
    SECTION_APPLICATION_PROPERTIES,
    SECTION_DATA,
    SECTION_SEQUENCE,
    SECTION_VALUE,
    SECTION_FOOTER,
    SECTION_UNKNOWN
};

enum {
    FIRST_SECTION_CODE = 0x70,

    /* Places in the header section, */
    FIELD_DURABLE = 0,
    FIELD_PRIORITY = 1,
    FIELD_TTL = 2,

    /* and in the properties section. */
    FIELD_MESSAGE_ID = 0,
    FIELD_SUBJECT = 3,
    FIELD_CORRELATION_ID = 5,
    FIELD_CONTENT_TYPE = 6,
    FIELD_EXPIRY_TIME = 8,
    FIELD_GROUP_ID = 10,
};

static const struct {
    const char *descriptor;
    pn_type_t type; /* PN_INVALID for any */
} sections[] = {
    {"amqp:header:list", PN_LIST},
    {"amqp:delivery-annotations:map", PN_MAP},
    {"amqp:message-annotations:map", PN_MAP},
    {"amqp:properties:list", PN_LIST},
    {"amqp:application-properties:map", PN_MAP},
    {"amqp:data:binary", PN_BINARY},
    {"amqp:amqp-sequence:list", PN_LIST},
    {"amqp:amqp-value:*", PN_INVALID},
    {"amqp:footer:map", PN_MAP},
};

struct reader {
    struct amqp_message *message;
    pn_data_t *data;
    enum section_kind body_kind; /* SECTION_UNKNOWN until there is a body */
    bool is_string;
    bool is_json;
    bool durable;
    int priority;
    uint32_t ttl;
    int64_t expiry;
    struct error *error;
};

static void add_header_take(struct amqp_message *message, const char *name, char *value, size_t size,
                            enum header_type type)
{
    message->headers = memory_reserve(message->headers, &message->header_capacity, message->header_count + 1,
                                      sizeof *message->headers);
    message->headers[message->header_count++] =
        (struct message_header){.name = text_duplicate(name), .value = value, .size = size, .type = type};
}

static void free_header(const struct message_header *header)
{
    free((char *)header->name);
    free((char *)header->value);
}

const char *amqp_message_property(const struct amqp_message *message, const char *name)
{
    for (size_t i = 0; i < message->header_count; i++)
        if (strcmp(message->headers[i].name, name) == 0)
            return message->headers[i].value;
    return NULL;
}

void amqp_message_remove_property(struct amqp_message *message, const char *name)
{
    size_t kept = 0;

    for (size_t i = 0; i < message->header_count; i++) {
        if (strcmp(message->headers[i].name, name) == 0)
            free_header(&message->headers[i]);
        else
            message->headers[kept++] = message->headers[i];
    }
    message->header_count = kept;
}

/* The present value becomes a header, unless it is null. */
static bool read_header(struct reader *reader, const char *name)
{
    struct buffer value = {0};
    enum header_type type;

    if (pn_data_is_null(reader->data))
        return true;
    if (!amqp_value_write_text(&value, reader->data, &type))
        return error_set(reader->error, ERROR_UNSUPPORTED, "its property %.100s has AMQP's type %s", name,
                         pn_type_name(pn_data_type(reader->data)));
    size_t size = value.size;
    add_header_take(reader->message, name, buffer_take(&value), size, type);
    return true;
}

/* Replaces `*text` by the present value, if that is a string or a symbol without a NUL. */
static bool read_text(pn_data_t *data, char **text)
{
    pn_bytes_t bytes = pn_data_get_bytes(data);

    if ((pn_data_type(data) != PN_STRING && pn_data_type(data) != PN_SYMBOL) || !bytes.size ||
        memchr(bytes.start, 0, bytes.size))
        return false;
    free(*text);
    *text = memory_copy(bytes.start, bytes.size);
    return true;
}

static void read_header_section(struct reader *reader)
{
    pn_data_t *data = reader->data;

    pn_data_enter(data);
    for (int field = 0; pn_data_next(data); field++) {
        if (field == FIELD_DURABLE)
            reader->durable = pn_data_get_bool(data);
        else if (field == FIELD_PRIORITY && pn_data_type(data) == PN_UBYTE)
            reader->priority = pn_data_get_ubyte(data);
        else if (field == FIELD_TTL)
            reader->ttl = pn_data_get_uint(data);
    }
}

static bool read_properties_section(struct reader *reader)
{
    pn_data_t *data = reader->data;
    bool good = true;

    pn_data_enter(data);
    for (int field = 0; good && pn_data_next(data); field++) {
        if (field == FIELD_MESSAGE_ID)
            read_text(data, &reader->message->message_id);
        else if (field == FIELD_SUBJECT)
            good = read_header(reader, JMS_TYPE_HEADER);
        else if (field == FIELD_CORRELATION_ID)
            good = read_header(reader, JMS_CORRELATION_HEADER);
        else if (field == FIELD_CONTENT_TYPE)
            read_text(data, &reader->message->content_type);
        else if (field == FIELD_EXPIRY_TIME)
            reader->expiry = pn_data_get_timestamp(data);
        else if (field == FIELD_GROUP_ID)
            good = read_header(reader, JMS_GROUP_HEADER);
    }
    return good;
}

static bool read_application_properties(struct reader *reader)
{
    char *name = NULL;
    bool good = true;

    pn_data_enter(reader->data);
    while (good && pn_data_next(reader->data)) {
        good = read_text(reader->data, &name) && pn_data_next(reader->data)
                   ? read_header(reader, name)
                   : error_set(reader->error, ERROR_MALFORMED, "one of its properties has no valid name");
    }
    free(name);
    return good;
}

/* Several sequences make one array. */
static bool read_sequence(struct reader *reader)
{
    struct buffer *body = &reader->message->body;

    if (body->size)
        buffer_truncate(body, body->size - 1);
    else
        buffer_append_byte(body, '[');
    pn_data_enter(reader->data);
    while (pn_data_next(reader->data)) {
        if (body->size > 1)
            buffer_append_byte(body, ',');
        if (!amqp_value_write_json(body, reader->data, reader->error))
            return false;
    }
    buffer_append_byte(body, ']');
    return true;
}

static bool read_body(struct reader *reader, enum section_kind kind)
{
    struct buffer *body = &reader->message->body;
    pn_type_t type = pn_data_type(reader->data);
    enum header_type simple_type;

    if (reader->body_kind != SECTION_UNKNOWN && (reader->body_kind != kind || kind == SECTION_VALUE))
        return error_set(reader->error, ERROR_MALFORMED, "it has more than one body");
    reader->body_kind = kind;
    reader->is_string = type == PN_STRING;
    if (type == PN_NULL || amqp_value_write_text(body, reader->data, &simple_type))
        return true;
    reader->is_json = true;
    return kind == SECTION_SEQUENCE ? read_sequence(reader)
                                    : amqp_value_write_json(body, reader->data, reader->error);
}

/* Leaves `data` at the section's value. */
static enum section_kind enter_section(pn_data_t *data)
{
    pn_data_rewind(data);
    if (!pn_data_next(data) || !pn_data_is_described(data) || !pn_data_enter(data) || !pn_data_next(data))
        return SECTION_UNKNOWN;

    uint64_t code = pn_data_get_ulong(data);
    pn_bytes_t symbol = pn_data_get_symbol(data);
    pn_data_next(data);
    for (enum section_kind kind = 0; kind < SECTION_UNKNOWN; kind++) {
        const char *name = sections[kind].descriptor;

        if (code == FIRST_SECTION_CODE + kind ||
            (symbol.size == strlen(name) && memcmp(symbol.start, name, symbol.size) == 0)) {
            bool fits = sections[kind].type == PN_INVALID || sections[kind].type == pn_data_type(data) ||
                        pn_data_is_null(data);
            return fits ? kind : SECTION_UNKNOWN;
        }
    }
    return SECTION_UNKNOWN;
}

static bool read_section(struct reader *reader)
{
    enum section_kind kind = enter_section(reader->data);

    switch (kind) {
    case SECTION_HEADER:
        read_header_section(reader);
        return true;
    case SECTION_PROPERTIES:
        return read_properties_section(reader);
    case SECTION_APPLICATION_PROPERTIES:
        return read_application_properties(reader);
    case SECTION_DATA:
    case SECTION_SEQUENCE:
    case SECTION_VALUE:
        return read_body(reader, kind);
    case SECTION_UNKNOWN:
        return error_set(reader->error, ERROR_MALFORMED, "it has a section that AMQP does not define");
    default:
        return true;
    }
}

static bool read_sections(struct reader *reader, const char *data, size_t size)
{
    for (size_t at = 0; at < size;) {
        pn_data_clear(reader->data);
        ssize_t used = pn_data_decode(reader->data, data + at, size - at);
        if (used <= 0)
            return error_set(reader->error, ERROR_MALFORMED, "it is not valid AMQP: %s", pn_code((int)used));
        if (!read_section(reader))
            return false;
        at += (size_t)used;
    }
    return true;
}

/* A string is UTF-8, whatever the XML declaration inside it says. */
static void settle_content_type(const struct reader *reader)
{
    struct amqp_message *message = reader->message;
    bool is_xml = message->content_type ? body_kind_of(message->content_type) == BODY_XML
                                        : text_starts(buffer_text(&message->body), "<?xml ");

    if (reader->is_json || (reader->is_string && is_xml)) {
        free(message->content_type);
        message->content_type =
            text_duplicate(reader->is_json ? BODY_TYPE_JSON : BODY_TYPE_XML "; charset=utf-8");
    }
}

/* What JMS has by default is left to the defaults of the topic. */
static bool set_qualities(const struct reader *reader)
{
    struct message_qos *qos = &reader->message->qos;
    int priority = reader->priority < JMS_HIGHEST_PRIORITY ? reader->priority : JMS_HIGHEST_PRIORITY;
    char text[XSD_TIME_SIZE];

    snprintf(text, sizeof text, "%d", priority - JMS_DEFAULT_PRIORITY);
    if (priority != JMS_DEFAULT_PRIORITY && !message_qos_set(qos, "Priority", text, reader->error))
        return false;
    if (!message_qos_set(qos, "EventReliability", reader->durable ? "Persistent" : "BestEffort",
                         reader->error))
        return false;
    if (reader->expiry > 0 && reader->expiry < YEAR_10000)
        return message_qos_set(qos, "StopTime", xsd_format_time(text, reader->expiry), reader->error);
    return !reader->ttl ||
           message_qos_set(qos, "Timeout", xsd_format_duration(text, reader->ttl), reader->error);
}

static void add_text_header_take(struct amqp_message *message, const char *name, char *text)
{
    add_header_take(message, name, text, strlen(text), HEADER_TEXT);
}

/* A JMS application often copies the properties of a message into its answer. That is a new message, as its
 * JMSMessageID shows, so it must not pass for a duplicate or an echo. Its hops still count, without their
 * names, which ends any loop through that application.
 *
 * JMS promises that its ids are unique. Those of other AMQP clients may repeat, and are not used. */
static void settle_stamp(struct amqp_message *message, const char *address)
{
    const char *path = amqp_message_property(message, BRIDGE_PATH_PROPERTY);
    bool is_jms = message->message_id && text_starts(message->message_id, JMS_ID_PREFIX);
    struct buffer hops = {0};

    if (!is_jms || text_starts(message->message_id, JMS_WSND_ID_PREFIX))
        return;
    for (const char *hop = path; hop; hop = strchr(hop + 1, ' ')) {
        buffer_append_text(&hops, hops.size ? " ?" : "?");
        if (!*hop)
            break;
    }
    amqp_message_remove_property(message, BRIDGE_ID_PROPERTY);
    amqp_message_remove_property(message, BRIDGE_PATH_PROPERTY);
    add_text_header_take(message, BRIDGE_ID_PROPERTY, jms_derive_id(address, message->message_id));
    if (hops.size)
        add_text_header_take(message, BRIDGE_PATH_PROPERTY, buffer_take(&hops));
}

bool amqp_message_read(struct amqp_message *message, const char *data, size_t size, const char *address,
                       struct error *error)
{
    if (!amqp_guard_check_message(data, size, error))
        return false;

    struct reader reader = {.message = message,
                            .data = pn_data(32),
                            .body_kind = SECTION_UNKNOWN,
                            .priority = JMS_DEFAULT_PRIORITY,
                            .error = error};
    bool good = read_sections(&reader, data, size) && set_qualities(&reader);
    pn_data_free(reader.data);
    if (good) {
        settle_content_type(&reader);
        settle_stamp(message, address);
    }
    return good;
}

void amqp_message_fini(struct amqp_message *message)
{
    for (size_t i = 0; i < message->header_count; i++)
        free_header(&message->headers[i]);
    free(message->headers);
    free(message->content_type);
    free(message->message_id);
    buffer_fini(&message->body);
}
