#include "amqp/message_writer.h"

#include "amqp/jms.h"
#include "base/base64.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/body.h"
#include "topic/channel.h"
#include "xml/values.h"

#include <assert.h>
#include <proton/message.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unictype.h>
#include <unistr.h>

static void put_text(pn_data_t *data, const char *text)
{
    pn_data_put_string(data, pn_bytes(strlen(text), text));
}

/* JMS has no property of bytes. It reads an int as a long, but not a long as an int. */
static void put_header_value(pn_data_t *data, const struct message_header *header)
{
    int64_t number;

    if (header->type == HEADER_BOOLEAN) {
        pn_data_put_bool(data, text_equal(header->value, "true") || text_equal(header->value, "1"));
    } else if (header->type == HEADER_DOUBLE) {
        pn_data_put_double(data, strtod(header->value, NULL));
    } else if (header->type == HEADER_INTEGER &&
               xsd_parse_integer(header->value, INT64_MIN, INT64_MAX, &number, NULL)) {
        if (number >= INT32_MIN && number <= INT32_MAX)
            pn_data_put_int(data, (int32_t)number);
        else
            pn_data_put_long(data, number);
    } else if (header->type == HEADER_BYTES) {
        struct buffer text = {0};

        base64_encode(&text, header->value, header->size);
        put_text(data, buffer_text(&text));
        buffer_fini(&text);
    } else {
        put_text(data, header->value);
    }
}

/* JMS hides a property whose name is not a Java identifier. */
static char *property_name(const char *header_name)
{
    struct buffer name = {0};
    const uint8_t *next;
    ucs4_t character;

    for (const uint8_t *at = (const uint8_t *)header_name; (next = u8_next(&character, at)); at = next) {
        int category = uc_java_ident_category(character);

        if (category != UC_IDENTIFIER_START && (category != UC_IDENTIFIER_VALID || !name.size))
            buffer_append_byte(&name, '_');
        if (category == UC_IDENTIFIER_START || category == UC_IDENTIFIER_VALID)
            buffer_append(&name, at, (size_t)(next - at));
    }
    return buffer_take(&name);
}

/* These would speak for wsnd, or give orders to the JMS broker, such as to repeat the message for ever. */
static bool is_reserved(const char *name)
{
    return text_starts(name, "wsn_") || text_starts(name, "JMS") || text_starts(name, "AMQ_") ||
           text_starts(name, "_AMQ") || text_starts(name, "__AMQ");
}

static bool is_among(char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

/* A map has each key once, so the first header of a name counts. */
static void put_headers(pn_data_t *properties, const struct message_parts *parts)
{
    char **names = memory_array(parts->header_count + 1, sizeof *names);
    size_t count = 0;

    for (size_t i = 0; i < parts->header_count; i++) {
        char *name = parts->headers[i].own ? NULL : property_name(parts->headers[i].name);

        if (!name || is_reserved(name) || is_among(names, count, name)) {
            free(name);
            continue;
        }
        names[count++] = name;
        put_text(properties, name);
        put_header_value(properties, &parts->headers[i]);
    }
    while (count)
        free(names[--count]);
    free(names);
}

static void put_property(pn_data_t *properties, const char *name, const char *text)
{
    put_text(properties, name);
    put_text(properties, text);
}

static void set_properties(pn_message_t *encoded, const struct message *message, const char *path,
                           const struct namespaces *prefixes)
{
    pn_data_t *properties = pn_message_properties(encoded);

    pn_data_put_map(properties);
    pn_data_enter(properties);
    if (message->parts.topic) {
        struct buffer channel = {0};

        topic_channel_write(&channel, message->parts.topic, prefixes, TOPIC_CHANNEL_PORTABLE);
        put_property(properties, JMS_TOPIC_PROPERTY, buffer_text(&channel));
        buffer_fini(&channel);
    }
    put_property(properties, BRIDGE_ID_PROPERTY, message->id);
    put_property(properties, BRIDGE_PATH_PROPERTY, path);
    put_headers(properties, &message->parts);
    pn_data_exit(properties);
}

static const char *text_header(const struct message *message, const char *name)
{
    const struct message_header *header = message_find_header(&message->parts, name, false);

    return header && header->type != HEADER_BYTES ? header->value : NULL;
}

static void set_fields(pn_message_t *encoded, const struct message *message, const char *id_start)
{
    const struct message_header *correlation =
        message_find_header(&message->parts, JMS_CORRELATION_HEADER, false);
    char *id = text_format("%s%s", id_start, message->id);

    pn_message_set_id(encoded, (pn_msgid_t){.type = PN_STRING, .u.as_bytes = pn_bytes(strlen(id), id)});
    free(id);
    if (correlation)
        pn_message_set_correlation_id(
            encoded, (pn_msgid_t){.type = correlation->type == HEADER_BYTES ? PN_BINARY : PN_STRING,
                                  .u.as_bytes = pn_bytes(correlation->size, correlation->value)});
    pn_message_set_subject(encoded, text_header(message, JMS_TYPE_HEADER));
    pn_message_set_group_id(encoded, text_header(message, JMS_GROUP_HEADER));
    pn_message_set_creation_time(encoded, message->published);
}

static void set_qualities(pn_message_t *encoded, const struct message *message, int64_t now)
{
    int priority = message->priority + JMS_DEFAULT_PRIORITY;

    pn_message_set_durable(encoded, !message->best_effort);
    pn_message_set_priority(encoded, (uint8_t)(priority < 0                      ? 0
                                               : priority < JMS_HIGHEST_PRIORITY ? priority
                                                                                 : JMS_HIGHEST_PRIORITY));
    if (message->expires == TIME_NEVER)
        return;
    pn_message_set_expiry_time(encoded, message->expires);
    if (message->expires > now && message->expires - now <= UINT32_MAX)
        pn_message_set_ttl(encoded, (pn_millis_t)(message->expires - now));
}

/* A string makes a TextMessage, and a data section a BytesMessage. */
static void set_body(pn_message_t *encoded, struct body body)
{
    bool is_text = body_kind_of(body.type) != BODY_OTHER ||
                   (strncasecmp(body.type, "text/", 5) == 0 && body_is_text(body));

    pn_message_set_content_type(encoded, body.type);
    pn_message_set_inferred(encoded, !is_text);
    if (is_text)
        pn_data_put_string(pn_message_body(encoded), pn_bytes(body.size, body.data));
    else
        pn_data_put_binary(pn_message_body(encoded), pn_bytes(body.size, body.data));
}

void amqp_message_write(struct buffer *output, const struct bridge_departure *departure, const char *id_start,
                        const struct namespaces *prefixes, int64_t now)
{
    const struct message *message = departure->message;
    pn_message_t *encoded = pn_message();
    struct body body = message_body(message);

    set_qualities(encoded, message, now);
    set_fields(encoded, message, id_start);
    set_properties(encoded, message, departure->path, prefixes);
    set_body(encoded, body);
    for (size_t room = body.size + 1024;; room *= 2) {
        size_t size = room;
        int status = pn_message_encode(encoded, buffer_reserve(output, room), &size);

        if (status != PN_OVERFLOW) {
            assert(status == 0);
            buffer_advance(output, size);
            break;
        }
    }
    pn_message_free(encoded);
}
