#include "frontend/body.h"

#include "base/base64.h"
#include "base/header_parameters.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/structured.h"
#include "topic/label.h"
#include "xml/capture.h"
#include "xml/encoding.h"
#include "xml/escape.h"
#include "xml/scan.h"
#include "json/from_xml.h"
#include "json/to_xml.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_TYPE = 1024
};

/* What a body becomes in a message. */
struct reading {
    struct buffer payload;
    struct buffer kept; /* its own bytes, unless it is XML */
    enum body_kind kind;
    const char *type;
};

/* Without parameters, and in lower case; for free(). */
static char *bare_type(const char *type)
{
    char *bare = text_trimmed(type, strcspn(type, ";"));

    for (char *letter = bare; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return bare;
}

enum body_kind body_kind_of(const char *type)
{
    char *bare = bare_type(type ? type : "");
    enum body_kind kind = BODY_OTHER;

    if (text_equal(bare, BODY_TYPE_XML) || text_equal(bare, "text/xml") || text_ends(bare, "+xml"))
        kind = BODY_XML;
    else if (text_equal(bare, BODY_TYPE_JSON) || text_equal(bare, "text/json") || text_ends(bare, "+json"))
        kind = BODY_JSON;
    free(bare);
    return kind;
}

bool body_is_text(struct body body)
{
    for (size_t i = 0; i < body.size; i++)
        if ((unsigned char)body.data[i] < ' ' && !xml_is_space(body.data[i]))
            return false;
    return !body.size || (utf8_span(body.data, body.size) == body.size &&
                          !memmem(body.data, body.size, "\xEF\xBF\xBE", 3) &&
                          !memmem(body.data, body.size, "\xEF\xBF\xBF", 3));
}

static bool read_xml(struct reading *reading, struct body body, const struct settings *settings,
                     struct error *error)
{
    struct xml_scan_options options = xml_scan_limits(settings);

    options.content_type = body.type;
    options.is_opaque = xml_all_opaque;
    struct xml_tree *tree = xml_scan(body.data, body.size, &options, error);
    if (!tree)
        return false;
    xml_capture_payload(&reading->payload, xml_tree_root(tree));
    xml_tree_free(tree);
    return true;
}

static bool read_json(struct reading *reading, struct body body, const struct settings *settings,
                      struct error *error)
{
    struct span value;

    if (!span_check_text(&body.data, &body.size, error))
        return false;
    buffer_append(&reading->kept, body.data, body.size);
    /* A second byte order mark would pass, and stay in what is spliced into other JSON. */
    if (text_starts(buffer_text(&reading->kept), "\xEF\xBB\xBF"))
        return error_set(error, ERROR_MALFORMED, "bad JSON: it starts with two byte order marks");
    return span_parse(&value, buffer_text(&reading->kept), body.size, (size_t)settings->limits_max_depth,
                      error) &&
           json_to_xml(&reading->payload, value, settings, (size_t)settings->limits_max_body_size, error);
}

static bool read_other(struct reading *reading, struct body body, const struct settings *settings,
                       struct error *error)
{
    struct buffer *view = &reading->payload;

    (void)settings, (void)error;
    buffer_append(&reading->kept, body.data, body.size);
    buffer_append_text(view, "<Content xmlns=\"" STRUCTURED_EVENT_NAMESPACE "\" type=\"");
    xml_escape_attribute(view, reading->type);
    if (body_is_text(body)) {
        buffer_append_text(view, "\">");
        xml_escape_text(view, buffer_text(&reading->kept));
    } else {
        buffer_append_text(view, "\" encoding=\"base64\">");
        base64_encode(view, body.data, body.size);
    }
    buffer_append_text(view, "</Content>");
    return true;
}

static bool read_as(struct reading *reading, const char *type, const struct composition *composition,
                    struct error *error)
{
    static bool (*const readers[])(struct reading *, struct body, const struct settings *, struct error *) = {
        [BODY_XML] = read_xml, [BODY_JSON] = read_json, [BODY_OTHER] = read_other};
    const struct body *body = &composition->body;

    buffer_truncate(&reading->payload, 0);
    buffer_truncate(&reading->kept, 0);
    reading->type = type;
    reading->kind = body_kind_of(type);
    return readers[reading->kind](reading, (struct body){body->size ? body->data : "", body->size, type},
                                  composition->settings, error);
}

/* What a body with no type may be, by its first character; or NULL. */
static const char *likely_type(struct body body)
{
    size_t at = body.size >= 3 && memcmp(body.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;

    while (at < body.size && xml_is_space(body.data[at]))
        at++;
    if (at < body.size && body.data[at] == '<')
        return BODY_TYPE_XML;
    return at < body.size && (body.data[at] == '{' || body.data[at] == '[') ? BODY_TYPE_JSON : NULL;
}

static bool is_sound_text(const char *text, size_t size)
{
    return utf8_span(text, strnlen(text, size)) == size;
}

static bool read_body(struct reading *reading, const struct composition *composition, struct error *error)
{
    struct body body = composition->body;
    struct error cause = {0};

    if (body.size > (size_t)composition->settings->limits_max_body_size)
        return error_set(error, ERROR_TOO_LARGE, "a body of %zu bytes is larger than limits.max_body_size",
                         body.size);
    if (body.type && (strlen(body.type) > LONGEST_TYPE || !is_sound_text(body.type, strlen(body.type))))
        return error_set(error, ERROR_INVALID, "a content type is at most %d bytes of UTF-8", LONGEST_TYPE);
    if (body.type && *body.type)
        return read_as(reading, body.type, composition, error);
    if (likely_type(body) && read_as(reading, likely_type(body), composition, &cause))
        return true;
    if (cause.code == ERROR_TOO_LARGE)
        return error_set(error, cause.code, "%s", cause.text);
    return read_as(reading, body_is_text(body) ? BODY_TYPE_TEXT : BODY_TYPE_BYTES, composition, error);
}

bool body_check_headers(const struct message_parts *parts, struct error *error)
{
    size_t count = 0;
    size_t bytes = 0;

    for (size_t i = 0; i < parts->header_count; i++) {
        const struct message_header *header = &parts->headers[i];

        if (header->own || !header->value)
            continue;
        if (!*header->name || !is_sound_text(header->name, strlen(header->name)))
            return error_set(error, ERROR_INVALID, "a header needs a name in UTF-8");
        if (header->type != HEADER_BYTES && !is_sound_text(header->value, header->size))
            return error_set(error, ERROR_INVALID, "the header \"%.80s\" is not UTF-8 text", header->name);
        count++;
        bytes += strlen(header->name) + header->size;
    }
    return (count <= BODY_MOST_HEADERS && bytes <= BODY_MOST_HEADER_BYTES) ||
           error_set(error, ERROR_TOO_LARGE,
                     "a message may have %d headers of %d bytes together, and this has %zu of %zu",
                     BODY_MOST_HEADERS, BODY_MOST_HEADER_BYTES, count, bytes);
}

static bool describes_body(const struct message_header *header)
{
    return header->own &&
           (text_equal(header->name, HEADER_JSON) || text_equal(header->name, HEADER_BODY) ||
            text_equal(header->name, HEADER_CONTENT_TYPE) || text_equal(header->name, HEADER_CORBA_EVENT) ||
            text_equal(header->name, HEADER_CORBA_OPERATION));
}

/* XML and JSON are UTF-8 by now, so their parameters go; and their usual types need not be stored. */
static char *type_to_keep(const struct reading *reading)
{
    if (reading->kind == BODY_OTHER)
        return text_duplicate(reading->type);
    return strchr(reading->type, '+') ? bare_type(reading->type) : NULL;
}

static struct message *make_message(const struct composition *composition, const struct reading *reading)
{
    struct message_parts parts = composition->parts;
    struct message_header *headers = memory_array(parts.header_count + 2, sizeof *headers);
    struct topic_label label = {0};
    char *type = type_to_keep(reading);
    size_t count = 0;

    for (size_t i = 0; i < parts.header_count; i++)
        if (!describes_body(&parts.headers[i]))
            headers[count++] = parts.headers[i];
    headers[count++] = message_own_header(HEADER_CONTENT_TYPE, type);
    if (reading->kind != BODY_XML)
        headers[count++] = (struct message_header){
            reading->kind == BODY_JSON ? HEADER_JSON : HEADER_BODY, buffer_text(&reading->kept),
            reading->kept.size, reading->kind == BODY_JSON ? HEADER_TEXT : HEADER_BYTES, true};
    parts.headers = headers;
    parts.header_count = count;
    parts.payload = reading->payload.data;
    parts.payload_size = reading->payload.size;
    if (parts.topic && !parts.topic_text) {
        label = topic_label_of(parts.topic, composition->prefixes);
        parts.topic_text = label.text;
        parts.topic_declarations = label.declarations;
    }
    struct message *message = message_new(&parts, composition->qos, composition->id);
    topic_label_fini(&label);
    free(type);
    free(headers);
    return message;
}

struct message *message_from_body(const struct composition *composition, struct error *error)
{
    struct reading reading = {.type = BODY_TYPE_XML};
    struct message *message = NULL;

    if (body_check_headers(&composition->parts, error) && read_body(&reading, composition, error)) {
        if (reading.payload.size <= (size_t)composition->settings->limits_max_body_size)
            message = make_message(composition, &reading);
        else
            error_set(error, ERROR_TOO_LARGE, "as XML the body is larger than limits.max_body_size");
    }
    buffer_fini(&reading.payload);
    buffer_fini(&reading.kept);
    return message;
}

struct body message_body(const struct message *message)
{
    const struct message_parts *parts = &message->parts;
    const struct message_header *json = message_find_header(parts, HEADER_JSON, true);
    const struct message_header *other = message_find_header(parts, HEADER_BODY, true);
    const char *type = message_own_text(parts, HEADER_CONTENT_TYPE);

    if (json)
        return (struct body){json->value, json->size, type ? type : BODY_TYPE_JSON};
    if (other)
        return (struct body){other->value, other->size, type ? type : BODY_TYPE_BYTES};
    return (struct body){parts->payload, parts->payload_size, type ? type : BODY_TYPE_XML};
}

void message_write_json(struct buffer *output, const struct message *message)
{
    const struct message_header *json = message_find_header(&message->parts, HEADER_JSON, true);

    if (json)
        buffer_append(output, json->value, json->size);
    else
        json_from_xml(output, message->parts.payload, message->parts.payload_size);
}
