/* An asynchronous SOAP client: the generated stubs write to memory, the HTTP client posts that, and the reply
 * gets the same guarded scan as a request. A call stays on the loop that started it.
 *
 * client_operations.h has the operations of WS-Notification and WSRF. Any other goes like this:
 *
 *   struct client_call *call = client_begin(&request, action, prefixes, COUNT_OF(prefixes));
 *   soap_send___wsnd__Something(client_writer(call), "", "", &arguments);
 *   client_send(call); */
#pragma once

#include "base/pool.h"
#include "net/http/client.h"
#include "soap/action_choice.h"
#include "soap/envelope.h"
#include "soap/reference.h"
#include "wsn/version.h"

struct client_call;
struct security;

enum client_outcome {
    CLIENT_SUCCESS,     /* a 2xx with the operation's response, or with anything if it is one-way */
    CLIENT_FAULT,       /* a SOAP fault */
    CLIENT_BAD_REPLY,   /* another status with no fault, or a body that is not the response */
    CLIENT_FAILED,      /* cut, timed out, or its Security header is refused: the peer may have acted on the
                           request */
    CLIENT_UNREACHABLE, /* nothing was sent: a bad address, the egress gate, or no connection */
};

/* Valid only during the callback, but see client_reply_keep(). */
struct client_reply {
    enum client_outcome outcome;

    /* Unless it is a success. A fault gives "Name: reason", in the peer's words: show those only to somebody
     * who may read the peer. The code is ERROR_NOT_FOUND for ResourceUnknownFault, 404 and 410,
     * ERROR_UNAUTHENTICATED for 401, ERROR_FORBIDDEN for 403 and the egress gate, ERROR_QUOTA for 429,
     * ERROR_INVALID for a bad address and a sender's fault, and otherwise ERROR_UNAVAILABLE. */
    struct error error;

    bool too_large; /* of CLIENT_BAD_REPLY: a 2xx over `max_reply_size`, or over a limit of `scan` */

    const struct http_response *http; /* status, headers, Retry-After; never NULL in the callback */
    struct envelope envelope;         /* `operation` is the response element; zeroed if there was no SOAP */
    struct envelope_fault fault;      /* of CLIENT_FAULT */
    const char *fault_name;           /* the typed fault's local name, else its code; "" if it is no fault */
};

/* Zero-initialise it; the first four are required. Only `http`, `tls` and what `scan` points to need outlive
 * the function that is given it. */
struct client_request {
    struct http_client *http;
    struct loop *loop;
    const struct reference *to; /* the address, the version of WS-Addressing, and the headers to echo */
    void (*done)(struct client_reply *reply, void *context);
    void *context;

    enum envelope_version envelope;
    const struct wsn_version *version; /* for client_operations.h; by default 1.3 */
    const char *to_header;             /* wsa:To; by default the address */
    const char *message_id;            /* by default a fresh one */
    const char *headers;               /* further SOAP headers, as XML that may use "SOAP-ENV" and "wsa" */
    bool one_way;                      /* no response is expected */

    /* As action_choice_init() takes them. With a memo the request may be sent twice, so that and the HTTP
     * headers, user and password must outlive the call. */
    enum soap_action soap_action;
    atomic_uchar *action_memo;

    /* If set, it checks the reply's Security header, and with `sign` it signs the request. It must outlive
     * the call, and with `sign` so must the HTTP headers, user and password. */
    struct security *security;
    bool sign;

    /* As in struct http_call. */
    const struct http_header *http_headers;
    size_t http_header_count;
    const char *user;
    const char *password;
    struct tls *tls;
    bool trusted;
    bool once;
    bool sloppy;
    int64_t timeout;
    size_t max_reply_size;

    /* For the reply; `content_type` is filled in. By default the payloads of NotificationMessages are opaque.
     */
    struct xml_scan_options scan;
    struct pool *pool; /* if set, a large or signed reply is read there; it too must outlive the call */
};

/* Between client_begin() and client_send(), call exactly one stub, and nothing else that writes through
 * soap/gsoap.h. */
struct client_call *client_begin(const struct client_request *request, const char *action,
                                 const struct namespace_binding *prefixes, size_t prefix_count);
struct soap *client_writer(const struct client_call *call);

/* In place of a stub, for what none can write: an element of the name `tag` around the XML `content`. */
void client_write_literal(struct client_call *call, const char *tag, const char *content);

/* Returns `call`. `done` runs exactly once, never inside this function, and the call has ended by then. */
struct client_call *client_send(struct client_call *call);

/* Makes a success of a 2xx depend on the Body's element having this local name. */
void client_expect(struct client_call *call, const char *response);

/* Before it is sent: makes an empty SOAPAction the usual form in SOAP 1.1. WS-Notification 1.3 binds no
 * other. */
void client_blank_soap_action(struct client_call *call);

/* Ends a call that was sent, and whose `done` has not run and now will not. Accepts NULL. */
void client_cancel(struct client_call *call);

/* In the callback: moves the reply to the heap, all but `http`. */
struct client_reply *client_reply_keep(struct client_reply *reply);
void client_reply_free(struct client_reply *reply);

/* The code that an HTTP status stands for, as in a reply's `error`; `otherwise` for most. */
enum error_code client_code_of_status(int status, enum error_code otherwise);
