/* Takes SOAP requests from HTTP to the operations of its services:
 *
 *   1. Origin and Host are checked.
 *   2. The body is scanned: on the loop, or on the pool if it is large.
 *   3. A Security header is checked; a signature is verified on the pool.
 *   4. The first service that knows the Body's element accepts the call. No action header has a say.
 *   5. Headers marked mustUnderstand are checked, as is ReplyTo, and the caller is logged in.
 *   6. The generated skeleton is given the name of the operation's element, and calls the operation's
 *      function. That takes every value from the scan. */
#pragma once

#include "auth/login.h"
#include "soap/call.h"

/* Embed it in your own struct. Only `accept` is required. */
struct service {
    /* Returns whether the call's operation is one of this service's, and if so fills in the call. */
    bool (*accept)(const struct service *service, struct call *call);
    size_t state_size;

    /* Which elements the scan need not look into; on any thread, with a NULL context. */
    bool (*is_opaque)(const struct xml_element *element, void *context);

    /* The namespace in which it has an operation of this element's name, or NULL: for the fault's advice. */
    const char *(*namespace_of)(const struct xml_element *operation);

    /* Headers beyond those of WS-Addressing and WS-Security. A signature must cover them. Any thread. */
    bool (*understands)(const struct xml_element *header);

    /* Runs in place of the usual login. It must call endpoint_log_in(). */
    void (*log_in)(struct call *call);

    /* Answers a failed login, in place of the usual 401. */
    void (*refuse_login)(struct call *call, const struct login_outcome *outcome);

    /* Runs after the login. It must answer the call or, then or later, call endpoint_dispatch(). */
    void (*prepare)(struct call *call);
};

/* All of it must outlive the endpoint. */
struct endpoint_wiring {
    const struct settings *settings;
    const struct clock *clock;
    struct metrics *metrics;
    struct pool *pool;
    struct auth *auth;
    struct security *security;
};

enum {
    ENDPOINT_MAX_SERVICES = 8
};

/* Zero-initialise it, set `wiring`, and add services before the listener starts. */
struct endpoint {
    struct endpoint_wiring wiring;
    bool takes_plain_xml; /* a document that is no envelope is taken as if it were a Body's element */
    const struct service *services[ENDPOINT_MAX_SERVICES];
    size_t service_count;
    size_t state_size;
};

void endpoint_add(struct endpoint *endpoint, const struct service *service);

/* The `handle` and `refuse` of an http_route whose context is the endpoint. */
void endpoint_handle(struct http_request *request, void *endpoint);
void endpoint_refuse(struct http_request *request, int status, const struct error *error, void *endpoint);

/* `camera_account` may be NULL, and is needed only until this returns. */
void endpoint_log_in(struct call *call, const struct camera_account *camera_account);
void endpoint_dispatch(struct call *call);
