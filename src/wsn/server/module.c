#include "wsn/server/module.h"

#include "base/memory.h"
#include "base/text.h"
#include "wsn/message_reader.h"
#include "wsn/server/request.h"
#include "wsn/server/wsdl_files.h"

#include <stdlib.h>
#include <string.h>

_Static_assert((int)CALL_ACTION_SIZE >= (int)WSN_ACTION_SIZE, "a call holds any of our actions");

struct wsn {
    struct wsn_services services;
    struct wsn_service service;
    struct endpoint endpoint;
    char *aliases; /* the routes' prefixes point into it */
};

static bool accept_call(const struct service *base, struct call *call)
{
    const struct wsn_service *service = CONTAINER_OF(base, struct wsn_service, service);
    const struct xml_element *element = call->envelope.operation;
    enum wsn_family family;
    struct wsn_target target = {.services = service->services,
                                .version = wsn_version_of(element->uri, &family),
                                .operation = wsn_operation_named(element->name)};
    if (!target.version || !target.operation || target.operation->family != family ||
        (service->notify && !wsn_is_notify(&target)))
        return false;
    if (text_ends(element->uri, "/") &&
        !leniency_allow(&service->services->leniency, "a namespace with a stray final slash", NULL))
        return false;

    wsn_locate(&target, call);
    *wsn_target(call) = target;
    call->family = &target.version->prefixes[family];
    call->form.prefixes = target.version->prefixes;
    call->form.prefix_count = family + 1;
    if (!call->envelope.addressed)
        call->form.addressing = target.version->addressing;
    if (wsn_is_notify(&target))
        call->login_optional = service->notify || target.kind != WSN_BROKER;
    else
        wsn_action(call->reply_action, target.version, target.operation->name, true);
    return true;
}

static const char *namespace_of(const struct xml_element *element)
{
    const struct wsn_operation *operation = wsn_operation_named(element->name);
    const struct wsn_version *version = wsn_version_of(element->uri, NULL);
    if (!version)
        version = strstr(element->uri, "/2004/06/") ? &wsn_versions[TOPIC_GENERATION_2004] : WSN_1_3;
    return operation ? wsn_uri(version, operation->family) : NULL;
}

void wsn_service_init(struct wsn_service *service, struct wsn_services *services,
                      void (*notify)(struct call *call))
{
    *service = (struct wsn_service){
        .service = {.accept = accept_call,
                    .state_size = sizeof(struct wsn_target),
                    .is_opaque = message_reader_is_payload,
                    .namespace_of = notify ? NULL : namespace_of,
                    .understands = wsn_understands,
                    .prepare = wsn_prepare},
        .services = services,
        .notify = notify,
    };
}

static void handle(struct http_request *request, void *context)
{
    struct wsn *wsn = context;
    enum resource_kind kind;
    char id[RANDOM_ID_SIZE];
    bool is_broker = !*request->rest || text_equal(request->rest, "/");
    if (!is_broker && !wsn_path_parse(request->path, &kind, id))
        http_reply_text(request, 404, "nothing is at this address; the broker is at " WSN_PATH);
    else if (text_equal(request->method, "GET") && wsdl_files_is_asked(request))
        wsdl_files_serve(&wsn->services, request);
    else
        endpoint_handle(request, &wsn->endpoint);
}

static void refuse(struct http_request *request, int status, const struct error *error, void *context)
{
    endpoint_refuse(request, status, error, &((struct wsn *)context)->endpoint);
}

static void add_route(struct wsn *wsn, struct http_listener *listener, const char *path)
{
    http_listener_route(
        listener, &(struct http_route){.prefix = path, .handle = handle, .refuse = refuse, .context = wsn});
}

static void add_aliases(struct wsn *wsn, struct http_listener *listener, const char *aliases)
{
    wsn->aliases = text_duplicate(aliases ? aliases : "");
    char *rest = NULL;
    for (char *path = strtok_r(wsn->aliases, " ", &rest); path; path = strtok_r(NULL, " ", &rest)) {
        size_t size = strlen(path);
        if (size > 1 && path[size - 1] == '/')
            path[size - 1] = '\0';
        add_route(wsn, listener, path);
    }
}

static bool check(const struct config *config, const struct roles *roles, struct error *error)
{
    (void)roles;
    for (const char *path = config->settings->server_aliases; path; path = strchr(path, ' ')) {
        path += strspn(path, " ");
        if (*path && *path != '/') {
            error_set(error, ERROR_INVALID, "\"%.*s\" is no path; start it with a slash",
                      (int)strcspn(path, " "), path);
            return config_blame(config, "server.aliases", error);
        }
    }
    return true;
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    struct wsn *wsn = memory_new(sizeof *wsn);
    wsn->services = (struct wsn_services){
        .wiring = wiring,
        .settings = wiring->settings,
        .leniency.strict = wiring->settings->server_strict,
    };
    wsn->endpoint = wsn_endpoint(&wsn->services);
    wsn_service_init(&wsn->service, &wsn->services, NULL);
    endpoint_add(&wsn->endpoint, &wsn->service.service);

    add_route(wsn, wiring->listener, WSN_PATH);
    add_route(wsn, wiring->listener, WSN_PATH "/NotificationBroker");
    add_route(wsn, wiring->listener, WSN_PATH "/CreatePullPoint");
    add_aliases(wsn, wiring->listener, wiring->settings->server_aliases);
    http_listener_route(wiring->listener, &(struct http_route){.prefix = DESCRIPTION_PATH,
                                                               .handle = wsdl_files_serve_part,
                                                               .context = &wsn->services});
    return wsn;
}

/* It has no work of its own to stop: draining the HTTP server and stopping the broker answer its calls. */
static void destroy(void *module)
{
    struct wsn *wsn = module;
    free(wsn->aliases);
    free(wsn);
}

const struct module wsn_module = {.check = check, .create = create, .destroy = destroy};

struct wsn_services *wsn_shared_services(struct wsn *wsn)
{
    return &wsn->services;
}

struct endpoint *wsn_shared_endpoint(struct wsn *wsn)
{
    return &wsn->endpoint;
}
