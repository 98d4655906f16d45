/* A message as bytes with a media type, for the protocols that carry any kind of body. Any thread. The work
 * is linear in the size, so beyond BODY_LARGE it belongs on the pool. */
#pragma once

#include "core/message.h"
#include "xml/namespaces.h"

/* Own headers: the event as a CORBA supplier sent it, and a typed call's operation. See corba/event/event.h.
 */
#define HEADER_CORBA_EVENT "corba"
#define HEADER_CORBA_OPERATION "corba-operation"

#define BODY_TYPE_XML "application/xml"
#define BODY_TYPE_JSON "application/json"
#define BODY_TYPE_TEXT "text/plain"
#define BODY_TYPE_BYTES "application/octet-stream"

enum {
    BODY_LARGE = 64 * 1024,
    BODY_MOST_HEADERS = 256, /* of the publisher's */
    BODY_MOST_HEADER_BYTES = 64 * 1024
};

enum body_kind {
    BODY_XML,  /* application/xml, text/xml, or any +xml */
    BODY_JSON, /* application/json, text/json, or any +json */
    BODY_OTHER
};

struct body {
    const char *data; /* needs no NUL after it */
    size_t size;
    const char *type; /* a media type, perhaps with parameters */
};

enum body_kind body_kind_of(const char *type);

/* Zero-initialise it; `settings` and `body` are required. */
struct composition {
    const struct settings *settings;

    /* With no type it is JSON or XML if it parses as an object, an array or an element, and otherwise
     * BODY_TYPE_TEXT or BODY_TYPE_BYTES. With a type it must be what that says. */
    struct body body;

    /* All but the payload. wsnd's own headers that describe a body are replaced, so these may be another
     * message's parts. */
    struct message_parts parts;
    const struct namespaces *prefixes; /* to spell a topic that has no `topic_text` */
    const struct message_qos *qos;
    const char *id; /* as for message_new() */
};

/* XML becomes the payload. JSON and other bodies keep their bytes, and the payload is their XML view.
 * Fails as ERROR_MALFORMED, ERROR_UNSUPPORTED (a charset), ERROR_TOO_LARGE, or as ERROR_INVALID for a
 * publisher's header with no name, or with a name or text that is not UTF-8 or holds a NUL. */
struct message *message_from_body(const struct composition *composition, struct error *error);

/* That check of the headers alone. */
bool body_check_headers(const struct message_parts *parts, struct error *error);

/* The bytes and the type that it was published with; XML is in UTF-8, with no declaration. They live as long
 * as the message, and a NUL follows them. */
struct body message_body(const struct message *message);

/* Whether a body can travel as text: UTF-8, with only the characters that XML allows. */
bool body_is_text(struct body body);

/* Appends the payload as one JSON value: a JSON publisher's own bytes, or else what json/from_xml.h makes of
 * the XML. For any other body that is {"@type": ..., "#text": ...}, with "@encoding": "base64" unless it is
 * text. */
void message_write_json(struct buffer *output, const struct message *message);
