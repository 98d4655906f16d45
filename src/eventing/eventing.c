#include "eventing/eventing.h"

#include "base/text.h"
#include "eventing/ending.h"
#include "eventing/fault.h"
#include "eventing/sink.h"
#include "wsn/server/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct eventing {
    struct service service;
    struct wsn_services *services;
    struct eventing_sink sink;
    struct endings endings;
};

static const struct wsn_operation operations[] = {
    {.name = "Subscribe", .for_broker = true},
    {.name = "Renew"},
    {.name = "GetStatus"},
    {.name = "Unsubscribe"},
};

static const struct wsn_operation *find_operation(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (text_equal(operations[i].name, name))
            return &operations[i];
    return NULL;
}

static bool accept_call(const struct service *service, struct call *call)
{
    const struct xml_element *element = call->envelope.operation;
    const struct eventing_version *version = eventing_version_find(element->uri);
    const struct wsn_operation *operation = find_operation(element->name);
    if (!version || !operation)
        return false;

    *eventing_target(call) = (struct eventing_target){
        .target = {.services = CONTAINER_OF(service, struct eventing, service)->services,
                   .operation = operation,
                   .refuse = eventing_refuse},
        .version = version,
    };
    wsn_locate(wsn_target(call), call);
    call->family = call->form.prefixes = &version->prefix;
    call->form.prefix_count = 1;
    if (!call->envelope.addressed)
        call->form.addressing = version->addressing;
    snprintf(call->reply_action, sizeof call->reply_action, "%s/%sResponse", version->prefix.uri,
             operation->name);
    return true;
}

static const char *namespace_of(const struct xml_element *element)
{
    if (!find_operation(element->name))
        return NULL;
    return strstr(element->uri, "eventing") ? EVENTING_2004 : EVENTING_2011;
}

/* Our references have no Identifier, yet some clients always send one. */
static bool understands(const struct xml_element *header)
{
    return xml_is(header, EVENTING_2004, "Identifier");
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    struct eventing *eventing = memory_new(sizeof *eventing);
    eventing->services = wsn_shared_services(module_state(wiring, &wsn_module));
    eventing->service = (struct service){.accept = accept_call,
                                         .state_size = sizeof(struct eventing_target),
                                         .namespace_of = namespace_of,
                                         .understands = understands,
                                         .prepare = wsn_prepare};
    endpoint_add(wsn_shared_endpoint(module_state(wiring, &wsn_module)), &eventing->service);
    eventing_sink_init(&eventing->sink, wiring);
    endings_init(&eventing->endings, wiring);
    return eventing;
}

static void destroy(void *module)
{
    struct eventing *eventing = module;
    endings_fini(&eventing->endings);
    free(eventing);
}

const struct module eventing_module = {.create = create, .destroy = destroy};
