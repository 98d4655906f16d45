#include "onvif/port/port.h"

#include "auth/secret.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/http_login.h"
#include "onvif/camera_login.h"
#include "wsn/server/fault.h"

#include <stdlib.h>

enum {
    DEFAULT_LEASE = 10 * 60 * 1000,
    LONGEST_LEASE = 24 * 3600 * 1000
};

struct sync {
    struct completion completion;
    struct call *call;
};

const struct port *port_of(const struct call *call)
{
    return CONTAINER_OF(call->service, struct port, service);
}

static bool is_standard(const struct xml_element *element)
{
    enum wsn_family family;
    return wsn_version_of(element->uri, &family) == WSN_1_3 && family == WSN_BASE &&
           (text_equal(element->name, "Subscribe") || text_equal(element->name, "Renew") ||
            text_equal(element->name, "Unsubscribe"));
}

static void accept_onvif(struct port *port, struct call *call, const struct onvif_operation *operation)
{
    struct wsn_target *target = wsn_target(call);
    bool subscribes = text_equal(operation->standard.name, "CreatePullPointSubscription");
    target->operation =
        subscribes ? wsn_operation_named("Subscribe") : &operation->standard; /* for its faults */
    if (text_equal(operation->standard.port_type, "PullPointSubscription"))
        wsn_locate(target, call);
    for (size_t i = 0; i < ONVIF_PREFIX_COUNT; i++)
        if (text_equal(port->prefixes[i].uri, operation->uri))
            call->family = &port->prefixes[i];
    onvif_action(call->reply_action, operation, true);
    call->login_optional = text_equal(operation->standard.name, "GetSystemDateAndTime");
}

/* Takes any operation, so that an unknown one gets the fault that ONVIF's clients expect. */
static bool accept_call(const struct service *service, struct call *call)
{
    struct port *port = CONTAINER_OF(service, struct port, service);
    const struct xml_element *element = call->envelope.operation;
    const struct onvif_operation *operation = onvif_operation_named(element->uri, element->name);
    *wsn_target(call) =
        (struct wsn_target){.services = &port->services, .version = WSN_1_3, .kind = WSN_BROKER};
    if (operation)
        accept_onvif(port, call, operation);
    else if (is_standard(element))
        port->standard.service.accept(&port->standard.service, call);
    else if (port_forwarded_service(element) != SERVICE_COUNT)
        onvif_action(call->reply_action, &(struct onvif_operation){element->uri, {.name = element->name}},
                     true);
    call->form.prefixes = port->prefixes;
    call->form.prefix_count = ONVIF_PREFIX_COUNT;
    return true;
}

void port_refuse_action(struct call *call, const char *reason)
{
    char *text = text_format("%.100s is not implemented: %s", call->envelope.operation->name, reason);
    call_fault(call,
               &(struct fault){.code = FAULT_RECEIVER, .subcode = "ter:ActionNotSupported", .reason = text});
    free(text);
}

/* A 401 invites HTTP Digest, which would not help a client whose token or role was refused. */
static void refuse_caller(struct call *call, const struct error *error, bool challenge, bool stale)
{
    struct fault fault = fault_of_error(error);
    if (fault.code == FAULT_SENDER) {
        fault.subcode = "ter:NotAuthorized";
        fault.status = challenge ? 401 : 400;
    }
    const struct camera *camera = port_of(call)->camera;
    if (fault.status == 401)
        http_login_challenge(camera->wiring->auth, call->request,
                             CHALLENGE_DIGEST | (camera->user ? CHALLENGE_CAMERA : 0), stale);
    call_fault(call, &fault);
}

/* Clients such as Home Assistant have one login for a camera, and send it to the camera's RTSP port too. */
static void log_in(struct call *call)
{
    const struct camera *camera = port_of(call)->camera;
    char *password = camera_login_password(camera->signer);
    const struct camera_account own = {camera->name, camera->user, password};
    endpoint_log_in(call, password && *password ? &own : NULL);
    secret_free(password);
}

static void refuse_login(struct call *call, const struct login_outcome *outcome)
{
    const struct xml_element *security = envelope_header(&call->envelope, WSSE_NAMESPACE, "Security");
    refuse_caller(call, &outcome->error, !xml_child(security, NULL, "UsernameToken"), outcome->stale);
}

static void finish_sync(struct completion *completion)
{
    struct sync *sync = CONTAINER_OF(completion, struct sync, completion);
    if (!sync->call->family) /* a kept answer will do while the store is away */
        port_forward(sync->call, port_forwarded_service(sync->call->envelope.operation));
    else if (!completion_failed(completion) && port_check_subscription(sync->call, &completion->error))
        endpoint_dispatch(sync->call);
    else
        wsn_refuse(sync->call, &completion->error, NULL);
    free(sync);
}

static void prepare(struct call *call)
{
    const struct port *port = port_of(call);
    const struct camera *camera = port->camera;
    enum onvif_service service =
        call->family ? SERVICE_COUNT : port_forwarded_service(call->envelope.operation);
    bool is_forwarded = camera->forward & 1U << service;
    struct error error;
    if (call->login_optional) {
        endpoint_dispatch(call);
    } else if (!identity_require_camera(call->caller, camera->name, &error) ||
               (is_forwarded && !identity_require_control(call->caller, camera->name, &error))) {
        refuse_caller(call, &error, error.code == ERROR_UNAUTHENTICATED, false);
    } else if (!call->family && service == SERVICE_COUNT) {
        port_refuse_action(call, "this port serves a camera's events, and changes nothing on the camera");
    } else if (port_is_controlled(service) && !is_forwarded) {
        port_refuse_action(call, "that service is not among those that the camera's \"forward\" names");
    } else {
        struct sync *sync = memory_new(sizeof *sync);
        *sync = (struct sync){{.loop = call->request->loop, .done = finish_sync}, call};
        broker_sync(port->services.wiring->broker, &sync->completion);
    }
}

static void adapt_settings(struct settings *settings, const struct camera *camera)
{
    *settings = *camera->wiring->settings;
    settings->server_public_url = camera->public_url;
    if (!settings->subscriptions_default_lease)
        settings->subscriptions_default_lease = DEFAULT_LEASE;
    if (!settings->subscriptions_max_lease || settings->subscriptions_max_lease > LONGEST_LEASE)
        settings->subscriptions_max_lease = LONGEST_LEASE;
}

struct port *port_new(const struct camera *camera, struct error *error)
{
    const struct module_wiring *wiring = camera->wiring;
    if (camera->tls && !wiring->tls) {
        error_set(error, ERROR_INVALID, "tls needs a certificate in [tls], and a restart after that is set");
        return NULL;
    }
    struct http_listener *listener =
        http_server_listen(wiring->server, camera->listen, camera->tls ? wiring->tls : NULL, error);
    if (!listener)
        return NULL;

    struct port *port = memory_new(sizeof *port);
    port->camera = camera;
    port->listener = listener;
    adapt_settings(&port->settings, camera);
    port->services = *wsn_shared_services(module_state(wiring, &wsn_module));
    port->services.settings = &port->settings;
    port->services.for_onvif = true;
    port->services.subscribe_take = port_subscribe_take;
    wsn_service_init(&port->standard, &port->services, NULL);
    port->service = (struct service){.accept = accept_call,
                                     .state_size = sizeof(struct wsn_target),
                                     .log_in = log_in,
                                     .refuse_login = refuse_login,
                                     .prepare = prepare};
    port->endpoint = wsn_endpoint(&port->services);
    endpoint_add(&port->endpoint, &port->service);
    onvif_prefixes(port->prefixes);

    http_listener_route(listener,
                        &(struct http_route){"/", endpoint_handle, endpoint_refuse, &port->endpoint});
    http_listener_route(listener,
                        &(struct http_route){CAMERA_PUSH_PATH, port_take_push, port_refuse_push, port});
    http_listener_allow_sloppy(listener, "POST " CAMERA_PUSH_PATH "/");
    return port;
}

void port_free(struct port *port)
{
    free(port);
}
