#include "wsn/message_writer.h"

#include "base/clock.h"
#include "base/text.h"
#include "topic/key.h"
#include "wsn/message_headers.h"
#include "xml/escape.h"
#include "xml/instructions.h"
#include "xml/scan.h"
#include "xml/times.h"

#include <string.h>

static void write_attribute(struct buffer *output, const char *opening, const char *value)
{
    buffer_append_text(output, opening);
    xml_escape_attribute(output, value);
    buffer_append_byte(output, '"');
}

static void write_topic_element(struct buffer *output, const char *key, const char *text,
                                const char *declarations, const struct message_writer_form *form)
{
    bool can_name = form->dialect != TOPIC_SIMPLE || topic_key_is_simple(key);
    const char *dialect =
        topic_dialect_uri(can_name ? form->dialect : TOPIC_CONCRETE, form->version->generation);

    /* The publisher's prefixes stay. If "wsnt" is among them, the element takes one that is longer than all.
     */
    struct buffer spare = {0};
    if (strstr(declarations, " xmlns:wsnt=")) {
        buffer_append_text(&spare, "wsnt");
        while (strstr(declarations, spare.data))
            buffer_append_byte(&spare, '_');
    }
    const char *prefix = spare.data ? spare.data : "wsnt";

    buffer_append_byte(output, '<');
    buffer_append_text(output, prefix);
    buffer_append_text(output, ":Topic");
    if (spare.data)
        namespaces_write_binding(output, prefix, wsn_uri(form->version, WSN_BASE));
    buffer_append_text(output, declarations);
    buffer_append_text(output, " Dialect=\"");
    buffer_append_text(output, dialect);
    buffer_append_text(output, "\">");
    xml_escape_text(output, text);
    buffer_append_text(output, "</");
    buffer_append_text(output, prefix);
    buffer_append_text(output, ":Topic>");
    buffer_fini(&spare);
}

void message_writer_topic(struct buffer *output, const struct message_parts *parts,
                          const struct message_writer_form *form)
{
    if (parts->topic_text) {
        write_topic_element(output, parts->topic, parts->topic_text,
                            parts->topic_declarations ? parts->topic_declarations : "", form);
        return;
    }
    struct topic_spelling spelling;
    struct buffer declarations = {0};
    topic_key_spell(parts->topic, NULL, &spelling);
    namespaces_write(spelling.namespaces, &declarations);
    write_topic_element(output, parts->topic, spelling.text, buffer_text(&declarations), form);
    buffer_fini(&declarations);
    topic_spelling_fini(&spelling);
}

static void open_producer(struct buffer *output, const struct wsn_version *version,
                          enum addressing_version addressing)
{
    buffer_append_text(output, "<wsnt:ProducerReference xmlns:wsnt=\"");
    buffer_append_text(output, wsn_uri(version, WSN_BASE));
    buffer_append_text(output, "\" xmlns:wsa=\"");
    buffer_append_text(output, addressing_versions[addressing].uri);
    buffer_append_text(output, "\">");
}

void message_writer_producer(struct buffer *output, const struct reference *producer,
                             const struct wsn_version *version, enum addressing_version addressing)
{
    open_producer(output, version, addressing);
    reference_write(output, producer, addressing);
    buffer_append_text(output, "</wsnt:ProducerReference>");
}

static void write_producer(struct buffer *output, const struct message_parts *parts,
                           const struct message_writer_form *form)
{
    const char *stored = parts->producer_xml ? parts->producer_xml : "";
    size_t start = output->size;
    open_producer(output, form->version, form->addressing);
    if (text_starts(stored, output->data + start)) {
        buffer_append_text(output, stored + (output->size - start));
        return;
    }

    /* The consumer speaks other versions than the publisher did. */
    buffer_truncate(output, start);
    struct reference producer = {0};
    struct error error;
    struct xml_tree *tree = *stored ? xml_scan(stored, strlen(stored), NULL, &error) : NULL;
    if (!tree || !reference_read(&producer, xml_tree_root(tree), NULL, &error))
        producer.address = text_duplicate(parts->producer);
    message_writer_producer(output, &producer, form->version, form->addressing);
    reference_fini(&producer);
    xml_tree_free(tree);
}

void message_writer_head(struct buffer *output, const struct message *message,
                         const struct message_writer_form *form)
{
    buffer_append_text(output, "<wsnt:NotificationMessage>");
    if (form->subscription && !form->version->draft) {
        buffer_append_text(output, "<wsnt:SubscriptionReference><wsa:Address>");
        xml_escape_text(output, form->subscription);
        buffer_append_text(output, "</wsa:Address></wsnt:SubscriptionReference>");
    }
    if (message->parts.topic)
        message_writer_topic(output, &message->parts, form);
    if (message->parts.producer) {
        size_t start = output->size;
        write_producer(output, &message->parts, form);
        xml_remove_instructions(output, start);
    }
    buffer_append_text(output, "<wsnt:Message>");
}

void message_writer_write(struct buffer *output, const struct message *message,
                          const struct message_writer_form *form)
{
    size_t size;
    const char *payload = message_without_instructions(message, &size);

    message_writer_head(output, message, form);
    buffer_append(output, payload, size);
    buffer_append_text(output, HOLDER_TAIL);
}

static void write_path(struct buffer *output, const char *path, const char *identity)
{
    buffer_append_text(output, " path=\"");
    if (path)
        xml_escape_attribute(output, path);
    if (path && *path && identity)
        buffer_append_byte(output, ' ');
    if (identity)
        xml_escape_attribute(output, identity);
    buffer_append_byte(output, '"');
}

void message_writer_info(struct buffer *output, const struct message *message, const char *identity,
                         int64_t room)
{
    char time[XSD_TIME_SIZE];
    write_attribute(output, "<fed:Info xmlns:fed=\"" FEDERATION_NAMESPACE "\" id=\"", message->id);
    if (message->parts.path || identity)
        write_path(output, message->parts.path, identity);
    if (message->priority)
        buffer_printf(output, " priority=\"%d\"", message->priority);
    if (message->starts)
        write_attribute(output, " startTime=\"", xsd_format_time(time, message->starts));
    if (message->expires != TIME_NEVER)
        write_attribute(output, " stopTime=\"", xsd_format_time(time, message->expires));
    if (message->best_effort)
        write_attribute(output, " reliability=\"", "BestEffort");
    const char *action = message_own_text(&message->parts, HEADER_ACTION);
    if (action)
        write_attribute(output, " action=\"", action);

    size_t tag_end = output->size;
    buffer_append_byte(output, '>');
    message_headers_write(output, message, room);
    bool is_empty = output->size == tag_end + 1;
    if (is_empty)
        buffer_truncate(output, tag_end);
    buffer_append_text(output, is_empty ? "/>" : "</fed:Info>");
}
