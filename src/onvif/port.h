/* A camera's own port, where clients find what looks like that camera. Every node serves it.
 *
 * Subscribe, Renew and Unsubscribe are those of src/wsn, under settings of the port's own. The other
 * operations are the functions that the generated skeleton calls, in port_device.c, port_events.c and
 * port_media.c. */
#pragma once

#include "onvif/camera.h"
#include "onvif/names.h"
#include "wsn/server/module.h"
#include "wsn/server/request.h"

struct port {
    const struct camera *camera;
    struct http_listener *listener;
    struct settings settings; /* shares the broker's strings */
    struct wsn_services services;
    struct wsn_service standard;
    struct service service;
    struct endpoint endpoint;
    struct observer observer;
    struct namespace_binding prefixes[ONVIF_PREFIX_COUNT];
};

/* Binds it. */
struct port *port_new(const struct camera *camera, struct error *error);
void port_start(struct port *port);
void port_free(struct port *port);

/* Among the port's files. */

const struct port *port_of(const struct call *call);

/* Answers with ter:ActionNotSupported, and `reason` after the words that clients look for. */
void port_refuse_action(struct call *call, const char *reason);

/* Whether the call is addressed to no subscription, or to one of this port's. Keeps its pull point alive. */
bool port_check_subscription(struct call *call, struct error *error);

/* The `subscribe` of its services, and the `ended` of its observer. */
void port_subscribe_take(struct call *call, json_t *record, wsn_answer *answer);
void port_note_end(struct observer *observer, struct resource *resource, enum end_reason reason);

/* The handlers of CAMERA_PUSH_PATH, whose context is the port. */
void port_take_push(struct http_request *request, void *port);
void port_refuse_push(struct http_request *request, int status, const struct error *error, void *port);
