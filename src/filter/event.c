#include "filter/event.h"

#include "base/log.h"
#include "filter/meter.h"
#include "xml/document.h"

#include <libxml/xpath.h>
#include <malloc.h>
#include <string.h>

enum {
    ORDERED_SIZE = 4096,
    REPORT_INTERVAL = 10000,
    TRIMMED_SIZE = 1024 * 1024
};

void event_init(struct event *event, const char *payload, size_t size, int64_t now)
{
    *event = (struct event){.payload = payload, .size = size, .now = now};
}

void event_init_document(struct event *event, const xmlDoc *document, size_t size, int64_t now)
{
    /* libxml2's XPath takes no const document, though it only reads. */
    *event = (struct event){.size = size, .now = now, .document = (xmlDoc *)document};
}

void event_fini(struct event *event)
{
    if (event->owns_document)
        xmlFreeDoc(event->document);
#ifdef __GLIBC__
    /* Or each thread that has ever built a large document would keep that much memory. */
    if (event->owns_document && event->size > TRIMMED_SIZE)
        malloc_trim(0);
#endif
    *event = (struct event){0};
}

void event_charge(struct event *event, int64_t nanoseconds)
{
    event->inline_work += 1 + nanoseconds / METER_NANOSECONDS_PER_STEP;
}

const struct message_header *event_next_header(const struct event *event, const char *name,
                                               const struct message_header *previous)
{
    for (size_t i = previous ? (size_t)(previous - event->headers) + 1 : 0; i < event->header_count; i++) {
        const struct message_header *header = &event->headers[i];

        if (!header->own && header->type != HEADER_BYTES && (!name || strcmp(header->name, name) == 0))
            return header;
    }
    return NULL;
}

static void report_unreadable(const struct event *event, const struct error *cause)
{
    static struct log_gate gate;

    if (event->metrics)
        metrics_add(event->metrics, METRIC_PAYLOADS_UNREADABLE, 1);
    if (log_gate_pass(&gate, REPORT_INTERVAL))
        log_warning("a payload of %zu bytes cannot be read, so no selector matches it: %s", event->size,
                    cause->text);
}

xmlNode *event_root(struct event *event)
{
    if (!event->document && event->payload && !event->unreadable) {
        event->document_wanted = true;
        if (event->document_forbidden)
            return NULL;
        struct error cause;

        event->document = xml_document_parse(event->payload, event->size, XML_DOCUMENT_LOCAL, &cause);
        event->owns_document = event->document != NULL;
        event->unreadable = !event->document;
        if (event->unreadable)
            report_unreadable(event, &cause);
        /* Without these marks, sorting a node-set walks along the siblings for each pair. */
        if (event->document && event->size > ORDERED_SIZE)
            xmlXPathOrderDocElems(event->document);
    }
    return event->document ? xmlDocGetRootElement(event->document) : NULL;
}

/* The "<" of the first element, after any comments and processing instructions; or NULL. */
static const char *find_first_tag(const char *cursor, const char *end)
{
    while (cursor && (cursor = memchr(cursor, '<', (size_t)(end - cursor))) && end - cursor >= 4) {
        if (cursor[1] == '?')
            cursor = memmem(cursor + 2, (size_t)(end - cursor - 2), "?>", 2);
        else if (cursor[1] == '!')
            cursor = memmem(cursor + 4, (size_t)(end - cursor - 4), "-->", 3);
        else
            return cursor;
    }
    return NULL;
}

struct xml_range event_start_tag(const struct event *event)
{
    if (!event->payload)
        return (struct xml_range){"", 0};

    const char *end = event->payload + event->size;
    const char *start = find_first_tag(event->payload, end);
    for (const char *cursor = start; cursor && cursor < end; cursor++) {
        if (*cursor == '>' || *cursor == '/')
            return (struct xml_range){start, (size_t)(cursor - start)};
        if (*cursor == '"' || *cursor == '\'')
            cursor = memchr(cursor + 1, *cursor, (size_t)(end - cursor - 1));
        if (!cursor)
            break;
    }
    return (struct xml_range){"", 0};
}
