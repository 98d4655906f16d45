#include "link/push_receiver.h"

#include "base/memory.h"
#include "base/text.h"
#include "link/republish.h"
#include "link/upstream_record.h"
#include "wsn/server/fault.h"
#include "wsn/server/module.h"

#include <stdlib.h>

struct push_receiver {
    const struct module_wiring *wiring;
    struct feed_table *feed_table;
    struct wsn_service service;
    struct endpoint endpoint;
};

static void answer(void *call, const struct error *error)
{
    if (error)
        wsn_refuse(call, error, NULL);
    else
        call_accept(call);
}

static void take_notify(struct call *call)
{
    const struct push_receiver *address = CONTAINER_OF(call->service, struct push_receiver, service.service);
    const char *rest = call->request->rest;
    char *key = *rest == '/' ? upstream_record_key_of_secret(address->wiring->broker, rest + 1) : NULL;
    const struct feed *feed = key ? feed_table_find(address->feed_table, key) : NULL;

    free(key);
    if (!feed) {
        /* With any other status, the sender would think that its messages were at fault. */
        call_fault(call, &(struct fault){.code = FAULT_SENDER,
                                         .reason = "no link has this address any more; end the subscription",
                                         .status = 404});
        return;
    }
    const struct republish_request request = {address->wiring, address->feed_table, call->request->loop, feed,
                                              .done = answer,  .context = call};
    struct error error;
    if (!republish_start(&request, &call->envelope, &error))
        answer(call, &error);
    source_unref(feed->source);
}

struct push_receiver *push_receiver_new(const struct module_wiring *wiring, struct feed_table *feed_table)
{
    struct push_receiver *address = memory_new(sizeof *address);
    struct wsn_services *services = wsn_shared_services(module_state(wiring, &wsn_module));

    address->wiring = wiring;
    address->feed_table = feed_table;
    address->endpoint = wsn_endpoint(services);
    wsn_service_init(&address->service, services, take_notify);
    endpoint_add(&address->endpoint, &address->service.service);
    http_listener_route(wiring->listener, &(struct http_route){.prefix = LINK_ADDRESS_PATH,
                                                               .handle = endpoint_handle,
                                                               .refuse = endpoint_refuse,
                                                               .context = &address->endpoint});
    return address;
}
