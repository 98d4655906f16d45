#include "frontend/cloudevent.h"

#include "base/base64.h"
#include "base/memory.h"
#include "base/text.h"
#include "net/url.h"
#include "xml/times.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* An event's attributes as headers. It owns their names and values. */
struct attributes {
    struct message_header *items;
    size_t count;
    size_t capacity;
};

static void attributes_fini(struct attributes *attributes)
{
    for (size_t i = 0; i < attributes->count; i++) {
        free((char *)attributes->items[i].name);
        free((char *)attributes->items[i].value);
    }
    free(attributes->items);
}

static const char *find(const struct attributes *attributes, const char *name)
{
    for (size_t i = 0; i < attributes->count; i++)
        if (text_equal(attributes->items[i].name, name))
            return attributes->items[i].value;
    return NULL;
}

static bool add_take(struct attributes *attributes, char *name, char *value, enum header_type type,
                     struct error *error)
{
    bool is_repeat = find(attributes, name) != NULL;

    attributes->items = memory_reserve(attributes->items, &attributes->capacity, attributes->count + 1,
                                       sizeof *attributes->items);
    attributes->items[attributes->count++] = (struct message_header){name, value, strlen(value), type, false};
    if (is_repeat)
        return error_set(error, ERROR_INVALID, "the CloudEvent has \"%.60s\" twice", name);
    return attributes->count <= BODY_MOST_HEADERS ||
           error_set(error, ERROR_TOO_LARGE, "a CloudEvent may have %d attributes", BODY_MOST_HEADERS);
}

static bool check_attributes(const struct attributes *attributes, struct error *error)
{
    static const char *const required[] = {"specversion", "id", "source", "type"};
    const char *time = find(attributes, "time");
    int64_t parsed = 0;

    for (size_t i = 0; i < COUNT_OF(required); i++)
        if (!find(attributes, required[i]) || !*find(attributes, required[i]))
            return error_set(error, ERROR_INVALID, "a CloudEvent needs the attribute \"%s\"", required[i]);
    if (!text_equal(find(attributes, "specversion"), "1.0"))
        return error_set(error, ERROR_INVALID, "the CloudEvent has specversion \"%.20s\"; send 1.0",
                         find(attributes, "specversion"));
    return !time || xsd_parse_time(time, &parsed, error) || error_prefix(error, "the CloudEvent's time: ");
}

static struct message *compose(const struct attributes *attributes, struct composition composition,
                               struct error *error)
{
    struct message_parts *parts = &composition.parts;

    if (!check_attributes(attributes, error))
        return NULL;
    struct message_header *headers =
        memory_array(parts->header_count + attributes->count + 1, sizeof *headers);
    size_t count = 0;
    for (size_t i = 0; i < parts->header_count; i++)
        if (parts->headers[i].own && !text_equal(parts->headers[i].name, HEADER_EVENT_TYPE))
            headers[count++] = parts->headers[i];
    headers[count++] = message_own_header(HEADER_EVENT_TYPE, find(attributes, "type"));
    for (size_t i = 0; i < attributes->count; i++)
        if (!text_equal(attributes->items[i].name, "specversion") &&
            !text_equal(attributes->items[i].name, "datacontenttype"))
            headers[count++] = attributes->items[i];
    parts->headers = headers;
    parts->header_count = count;
    parts->producer = find(attributes, "source");
    parts->producer_xml = NULL;

    struct message *message = message_from_body(&composition, error);
    free(headers);
    return message;
}

static bool read_member(struct attributes *attributes, struct span key, struct span value,
                        struct error *error)
{
    enum span_kind kind = span_kind(value);

    if (kind == SPAN_NULL || span_says(key, "data") || span_says(key, "data_base64"))
        return true;
    if (kind == SPAN_ARRAY || kind == SPAN_OBJECT)
        return error_set(error, ERROR_INVALID,
                         "the CloudEvent's attribute %.*s must be a string, a number or a boolean",
                         key.size < 60 ? (int)key.size : 60, key.data);
    if (kind == SPAN_STRING)
        return add_take(attributes, span_text(key), span_text(value), HEADER_TEXT, error);
    char *text = memory_copy(value.data, value.size);
    enum header_type number = strpbrk(text, ".eE") ? HEADER_DOUBLE : HEADER_INTEGER;
    return add_take(attributes, span_text(key), text, kind == SPAN_BOOLEAN ? HEADER_BOOLEAN : number, error);
}

static bool is_given(struct span value)
{
    return span_kind(value) != SPAN_ABSENT && span_kind(value) != SPAN_NULL;
}

/* `body` has the event's datacontenttype, if any, and may come to borrow from `storage`. */
static bool read_data(struct body *body, struct buffer *storage, struct span event, struct error *error)
{
    struct span data = span_member(event, "data");
    struct span encoded = span_member(event, "data_base64");

    if (is_given(encoded)) {
        char *text = span_text(encoded);
        bool sound = text && !is_given(data) && base64_decode(storage, text, strlen(text));

        free(text);
        *body = (struct body){storage->data, storage->size, body->type ? body->type : BODY_TYPE_BYTES};
        return sound || error_set(error, ERROR_INVALID,
                                  "a CloudEvent's data_base64 must be base64, and stand in place of data");
    }
    if (!is_given(data)) {
        *body = (struct body){"null", strlen("null"), BODY_TYPE_JSON};
    } else if (!body->type || body_kind_of(body->type) == BODY_JSON) {
        *body = (struct body){data.data, data.size, body->type ? body->type : BODY_TYPE_JSON};
    } else if (span_kind(data) == SPAN_STRING) {
        /* The text is UTF-8 by now, whatever an XML declaration in it says. */
        span_decode(storage, data);
        *body = (struct body){storage->data, storage->size,
                              body_kind_of(body->type) == BODY_XML ? BODY_TYPE_XML "; charset=utf-8"
                                                                   : body->type};
    } else {
        return error_set(error, ERROR_INVALID, "a CloudEvent's data of the type %.80s must be a string",
                         body->type);
    }
    return true;
}

struct message *cloudevent_read(struct span event, const struct composition *composition, struct error *error)
{
    struct composition whole = *composition;
    struct attributes attributes = {0};
    struct buffer storage = {0};
    bool sound =
        span_kind(event) == SPAN_OBJECT || error_set(error, ERROR_INVALID, "a CloudEvent is a JSON object");

    for (struct span key, value = {0}; sound && span_next(event, &key, &value);)
        sound = read_member(&attributes, key, value, error);
    whole.body = (struct body){.type = find(&attributes, "datacontenttype")};
    struct message *message =
        sound && read_data(&whole.body, &storage, event, error) ? compose(&attributes, whole, error) : NULL;
    buffer_fini(&storage);
    attributes_fini(&attributes);
    return message;
}

/* Values are percent-encoded, but some SDKs send them as they are. */
static bool read_header(struct attributes *attributes, const struct http_header *header, struct error *error)
{
    char *name = text_duplicate(header->name + strlen("ce-"));
    char *value = url_decode(header->value, strlen(header->value));

    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return add_take(attributes, name, value ? value : text_duplicate(header->value), HEADER_TEXT, error);
}

struct message *cloudevent_read_binary(const struct http_header *headers, size_t count,
                                       const struct composition *composition, struct error *error)
{
    struct composition whole = *composition;
    struct attributes attributes = {0};
    bool sound = true;

    for (size_t i = 0; sound && i < count; i++)
        if (strncasecmp(headers[i].name, "ce-", strlen("ce-")) == 0)
            sound = read_header(&attributes, &headers[i], error);
    if (!whole.body.size)
        whole.body = (struct body){"null", strlen("null"), BODY_TYPE_JSON};
    struct message *message = sound ? compose(&attributes, whole, error) : NULL;
    attributes_fini(&attributes);
    return message;
}
