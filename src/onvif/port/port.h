/* A camera's own port, where clients find what looks like that camera. Every node serves it.
 *
 * Subscribe, Renew and Unsubscribe are those of src/wsn, under settings of the port's own. The other
 * operations are the functions that the generated skeleton calls, in device.c and events.c; or they
 * go on to the camera, through forward.c. */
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
    struct namespace_binding prefixes[ONVIF_PREFIX_COUNT];
};

/* Binds it. Its owner opens and closes the listener. */
struct port *port_new(const struct camera *camera, struct error *error);
void port_free(struct port *port);

/* For an observer's `ended`: the pull point of a port's subscription goes with it. */
void port_note_end(struct broker *broker, const struct resource *resource, enum end_reason reason);

/* Among the port's files. */

const struct port *port_of(const struct call *call);

/* Answers with ter:ActionNotSupported, and `reason` after the words that clients look for. */
void port_refuse_action(struct call *call, const char *reason);

/* Whether the call is addressed to no subscription, or to one of this port's. Keeps its pull point alive. */
bool port_check_subscription(struct call *call, struct error *error);

/* The `subscribe` of its services. */
void port_subscribe_take(struct call *call, json_t *record, wsn_answer *answer);

/* The service to which such an operation may be passed on; SERVICE_COUNT for none. */
enum onvif_service port_forwarded_service(const struct xml_element *operation);

/* Whether `forward` and `control` decide who may use it. */
static inline bool port_is_controlled(enum onvif_service service)
{
    return service == SERVICE_PTZ || service == SERVICE_IMAGING;
}

/* Passes such a call on, and answers it. The caller's grants have been checked. */
void port_forward(struct call *call, enum onvif_service service);

/* The handlers of CAMERA_PUSH_PATH, whose context is the port. */
void port_take_push(struct http_request *request, void *port);
void port_refuse_push(struct http_request *request, int status, const struct error *error, void *port);
