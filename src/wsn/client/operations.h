/* The operations of WS-Notification and WSRF, as calls of client.h. Each sends at once, borrows its arguments
 * only while it runs, and returns the call for client_cancel().
 *
 * They speak the request's `version`. Where the drafts lack an operation, WSRF's takes its place.
 * A `filter` is the JSON array of core/resource.h, or NULL. A `termination` is a dateTime, a duration,
 * CLIENT_NEVER, or (where it is optional) NULL to leave the choice to the peer. */
#pragma once

#include "core/message.h"
#include "wsn/client/client.h"

#define CLIENT_NEVER ""

/* One-way. With an `identity`, as in message_writer_info(), each message has its Info. */
struct client_call *client_notify(const struct client_request *request, struct message *const *messages,
                                  size_t count, const char *identity);

struct client_subscription {
    const struct reference *consumer;
    const json_t *filter;
    const struct qos_policy *policy; /* may be NULL */
    bool raw;
    const char *format; /* "xml" or "json", of a wsnd; NULL for SOAP */
    const char *termination;
    int64_t own_bytes_room; /* see message_headers.h */
    const char *extensions; /* the last children, as self-contained XML; may be NULL */
};

struct client_call *client_subscribe(const struct client_request *request,
                                     const struct client_subscription *subscription);
struct client_call *client_renew(const struct client_request *request, const char *termination);
struct client_call *client_unsubscribe(const struct client_request *request);
struct client_call *client_pause(const struct client_request *request);
struct client_call *client_resume(const struct client_request *request);
struct client_call *client_resume_with(const struct client_request *request, const char *extensions);

/* The response holds the payload, opaque. `topic` is one part of a filter. */
struct client_call *client_get_current_message(const struct client_request *request, const json_t *topic);

struct client_pull {
    size_t maximum; /* 0 for no limit */
    int64_t wait;   /* a long poll, which is added to the request's timeout; 0 for none */
    const char
        *acknowledge;      /* NULL for a plain pull; else the last reply's client_read_batch(), at first "" */
    bool only_acknowledge; /* take no more messages */
    int64_t own_bytes_room; /* see message_headers.h */
};

/* `policy` may be NULL. Give the reply of a pull to message_reader_read(). */
struct client_call *client_create_pull_point(const struct client_request *request,
                                             const struct qos_policy *policy);
struct client_call *client_get_messages(const struct client_request *request, const struct client_pull *pull);
struct client_call *client_destroy_pull_point(const struct client_request *request);

struct client_registration {
    const struct reference *publisher; /* may be NULL */
    const json_t *topics;              /* a filter of topics only */
    bool demand;
    const char *termination;
    const struct qos_policy *policy; /* only SoapAction; may be NULL */
};

struct client_call *client_register_publisher(const struct client_request *request,
                                              const struct client_registration *registration);
struct client_call *client_destroy_registration(const struct client_request *request);

/* WS-ResourceLifetime. */
struct client_call *client_destroy(const struct client_request *request);
struct client_call *client_set_termination_time(const struct client_request *request,
                                                const char *termination);

/* WS-ResourceProperties. The query is XPath 1.0. */
struct client_call *client_get_property_document(const struct client_request *request);
struct client_call *client_get_property(const struct client_request *request, const char *uri,
                                        const char *name);
struct client_call *client_query_properties(const struct client_request *request, const char *query,
                                            const struct namespaces *bindings);
struct client_call *client_delete_property(const struct client_request *request, const char *uri,
                                           const char *name);

/* Each of `values` is XML: the self-contained elements of one property. All are set, or none. */
struct client_call *client_update_properties(const struct client_request *request, char *const *values,
                                             size_t count);

/* Reading a reply that is a success. */

/* What Subscribe, CreatePullPoint or RegisterPublisher made. Call reference_fini() after a success. */
bool client_read_reference(const struct client_reply *reply, struct reference *reference,
                           struct error *error);

/* How long the lease that Subscribe, Renew or SetTerminationTime granted has yet to run: by the peer's clock
 * if it gave that, else from the wall time `now`. TIME_NEVER for no end, and `unstated` if it does not say.
 */
int64_t client_read_lease(const struct client_reply *reply, int64_t now, int64_t unstated);

/* The termination time as the peer wrote it; NULL for none. */
const char *client_read_termination(const struct client_reply *reply);

/* The batch that the next pull must acknowledge; "" if there is none. */
const char *client_read_batch(const struct client_reply *reply);
