#include "onvif/event_reader.h"

#include "base/memory.h"
#include "onvif/camera_topic.h"
#include "xml/capture.h"

#include <stdlib.h>

enum {
    MAX_TOTAL_SIZE = 64 * 1024 * 1024, /* each payload may inherit all of the envelope's declarations */
    MAX_PREFIXES = 16
};

void camera_events_lose(struct camera_events *events, const struct error *cause)
{
    events->lost++;
    events->cause = *cause;
}

static void lose(struct camera_events *events, const char *why)
{
    struct error cause;
    error_set(&cause, ERROR_INVALID, "%s", why);
    camera_events_lose(events, &cause);
}

static void add_event(struct camera_events *events, struct message_parts parts,
                      const struct xml_element *element)
{
    if (events->size > MAX_TOTAL_SIZE) {
        lose(events, "the camera sent too much at once");
        return;
    }
    struct buffer payload = {0};
    xml_capture_used(&payload, element);
    parts.payload = payload.data;
    parts.payload_size = payload.size;
    events->messages =
        memory_reserve(events->messages, &events->capacity, events->count + 1, sizeof(struct message *));
    events->messages[events->count] = message_new(&parts, NULL, NULL);
    events->size += events->messages[events->count++]->stored_size;
    buffer_fini(&payload);
}

static void note_prefixes(struct camera_events *events, const struct namespaces *used)
{
    if (namespaces_count(events->prefixes) >= MAX_PREFIXES)
        return;
    struct namespaces *more = namespaces_merge(used, events->prefixes);
    namespaces_unref(events->prefixes);
    events->prefixes = more;
}

/* Some cameras leave out the wsnt:Message around their tt:Message, and some put several into one. */
static void add_payloads(struct camera_events *events, const struct message_parts *parts,
                         const struct xml_element *holder)
{
    size_t before = events->count + events->lost;
    for (const struct xml_element *message = xml_child(holder, NULL, "Message"); message;
         message = xml_next(message, NULL, "Message")) {
        if (xml_attribute(message, "", "UtcTime") || xml_child(message, NULL, "Data")) {
            add_event(events, *parts, message);
            continue;
        }
        XML_EACH_CHILD(payload, message)
        add_event(events, *parts, payload);
    }
    if (events->count + events->lost == before)
        lose(events, "a NotificationMessage has no element in its Message");
}

static void read_holder(struct camera_events *events, const struct xml_element *holder,
                        struct prefixes *known)
{
    const struct xml_element *topic = xml_child(holder, NULL, "Topic");
    struct namespaces *declared = topic ? xml_scope(topic, topic->text) : NULL;
    struct namespaces *scope = topic ? prefixes_complete(known, declared, topic->text) : NULL;
    struct topic_spelling spelling = {0};
    struct buffer declarations = {0};
    char *key = topic ? camera_topic_key(topic->text, scope, &spelling) : NULL;

    namespaces_write(spelling.namespaces, &declarations);
    note_prefixes(events, spelling.namespaces);
    const struct message_parts parts = {.topic = key,
                                        .topic_text = spelling.text,
                                        .topic_declarations = key ? buffer_text(&declarations) : NULL};
    add_payloads(events, &parts, holder);
    free(key);
    buffer_fini(&declarations);
    topic_spelling_fini(&spelling);
    namespaces_unref(scope);
    namespaces_unref(declared);
}

/* A NotificationMessage may be inside a wrapper, or inside one that was never closed. The depth is bounded by
 * the scan. */
void event_reader_read(struct camera_events *events, const struct xml_element *operation,
                       struct prefixes *known) /* NOLINT(misc-no-recursion) */
{
    XML_EACH_CHILD(child, operation)
    {
        if (xml_is(child, NULL, "NotificationMessage"))
            read_holder(events, child, known);
        if (!xml_is(child, NULL, "Message"))
            event_reader_read(events, child, known);
        else if (!xml_is(operation, NULL, "NotificationMessage"))
            lose(events, "a Message stands outside any NotificationMessage");
    }
}

void camera_events_fini(struct camera_events *events)
{
    for (size_t i = 0; i < events->count; i++)
        message_unref(events->messages[i]);
    free(events->messages);
    namespaces_unref(events->prefixes);
    *events = (struct camera_events){0};
}
