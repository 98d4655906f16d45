/* One SOAP request, from its arrival to its answer. It belongs to the loop of its HTTP request.
 * Each function that answers also ends the call's life, and exactly one of them must be called. */
#pragma once

#include "auth/login.h"
#include "net/http/server.h"
#include "soap/envelope.h"
#include "soap/fault.h"
#include "soap/reply_address.h"
#include "soap/security/security.h"

struct endpoint;
struct service;

enum {
    CALL_ACTION_SIZE = 192
};

struct call {
    struct http_request *request;
    int64_t received; /* wall time */
    struct envelope envelope;
    bool plain; /* it came with no envelope, so a fault is a line of text */
    const struct service *service;
    struct identity *caller; /* NULL only where the service made logging in optional */
    bool signs; /* the caller signed and the broker can: so it signs the answer, and what the call subscribes
                   to */

    /* A service sets these when it accepts the call. The form starts with the request's versions. */
    struct gsoap_form form;
    const struct namespace_binding *family; /* the operation's prefix, and its namespace in the form */
    char reply_action[CALL_ACTION_SIZE];
    bool login_optional; /* the address is a secret, or the operation is open to all */

    /* The endpoint's own. */
    const struct endpoint *endpoint;
    struct reply_address reply_address;
    struct security_check *security; /* NULL if there was nothing to check */
    struct job job;
    struct error error;

    max_align_t state[]; /* the service's; zeroed */
};

/* For the functions that the generated skeleton calls. They always return CALL_TAKEN: most answers must wait
 * for the store, so none uses the skeleton's response argument. Their request argument is empty: every value
 * is in the envelope's tree. */
struct call *call_of(const struct soap *soap);
#define CALL_TAKEN SOAP_STOP

/* Answers with a generated struct, as in CALL_REPLY(call, wsnt, RenewResponse, &response). Needs soapH.h. */
#define CALL_REPLY(call, prefix, name, response)                                                             \
    do {                                                                                                     \
        struct buffer reply_text = {0};                                                                      \
        struct soap *reply_writer = call_begin_reply(call, &reply_text, NULL);                               \
        soap_out__##prefix##__##name(reply_writer, #prefix ":" #name, -2, response, "");                     \
        call_end_reply(call, reply_writer, &reply_text);                                                     \
    } while (0)
#define CALL_REPLY_EMPTY(call, prefix, name) CALL_REPLY(call, prefix, name, &(struct _##prefix##__##name){})

/* Its two halves. `headers` is XML, or NULL. The end releases `text`. */
struct soap *call_begin_reply(struct call *call, struct buffer *text, const char *headers);
void call_end_reply(struct call *call, struct soap *writer, struct buffer *text);

/* Answers a one-way operation: 202, with no body. */
void call_accept(struct call *call);

void call_fault(struct call *call, const struct fault *fault);

/* Answers with the untyped fault for `error`. */
void call_refuse(struct call *call, const struct error *error);
void call_refuse_login(struct call *call, const struct login_outcome *outcome);
