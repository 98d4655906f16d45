/* A payload as filters see it.
 *
 * An event lives on the stack of one thread. It borrows its bytes, and builds a document from them only when
 * something needs one. Make one for each message and hand it to every selector and index. */
#pragma once

#include "base/message_header.h"
#include "base/metrics.h"
#include "xml/tree.h"

#include <libxml/tree.h>

struct event {
    const char *payload;
    size_t size;
    int64_t now;                          /* the value of $curtime */
    const struct message_header *headers; /* borrowed; a constraint reads the publisher's as $name */
    size_t header_count;
    struct metrics *metrics; /* where a payload that cannot be read is counted; may be NULL */

    /* While `document_forbidden` is set, no document is built: what needs one gives FILTER_OVERRAN, and sets
     * `document_wanted`. For callers that hold a lock. */
    bool document_forbidden;
    bool document_wanted;

    /* Private to src/filter. */
    xmlDoc *document;
    bool owns_document;
    bool unreadable;
    int64_t inline_work; /* what selectors have spent on this event under the inline budget */
    int64_t index_work;  /* and indexes */
};

/* `payload` is a self-contained UTF-8 document that xml_scan() has passed. */
void event_init(struct event *event, const char *payload, size_t size, int64_t now);

/* Over a document that exists, such as the broker's properties. It is only read, so threads may share it.
 * `size` is about that of its text. Such an event serves selectors and indexes, not types. */
void event_init_document(struct event *event, const xmlDoc *document, size_t size, int64_t now);

void event_fini(struct event *event);

/* Counts other work against what selectors may spend on the event under the inline budget. */
void event_charge(struct event *event, int64_t nanoseconds);

/* The publisher's next header that has text, after `previous` or for NULL the first; NULL at the end. With a
 * `name`, only one of that name. */
const struct message_header *event_next_header(const struct event *event, const char *name,
                                               const struct message_header *previous);

/* The root element, or NULL if the payload cannot be read, which is logged; then no selector matches it. */
xmlNode *event_root(struct event *event);

/* Whether event_root() has given NULL only because the document was forbidden. */
static inline bool event_lacks_document(const struct event *event)
{
    return event->document_wanted && !event->document && !event->unreadable;
}

/* The root's start tag alone, unparsed: from "<" to just before ">" or "/>". Empty if there is none. */
struct xml_range event_start_tag(const struct event *event);
