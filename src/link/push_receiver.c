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
    const struct push_receiver *receiver = CONTAINER_OF(call->service, struct push_receiver, service.service);
    const char *rest = call->request->rest;
    char *key = *rest == '/' ? upstream_record_key_of_secret(receiver->wiring->broker, rest + 1) : NULL;
    const struct feed *feed = key ? feed_table_find(receiver->feed_table, key) : NULL;

    free(key);
    if (!feed) {
        /* With any other status, the sender would think that its messages were at fault. */
        call_fault(call, &(struct fault){.code = FAULT_SENDER,
                                         .reason = "no link has this address any more; end the subscription",
                                         .status = 404});
        return;
    }
    const struct republish_request request = {
        receiver->wiring, receiver->feed_table, call->request->loop, feed, .done = answer, .context = call};
    struct error error;
    if (!republish_start(&request, &call->envelope, &error))
        answer(call, &error);
    source_unref(feed->source);
}

struct push_receiver *push_receiver_new(const struct module_wiring *wiring, struct feed_table *feed_table)
{
    struct push_receiver *receiver = memory_new(sizeof *receiver);
    struct wsn_services *services = wsn_shared_services(module_state(wiring, &wsn_module));

    receiver->wiring = wiring;
    receiver->feed_table = feed_table;
    receiver->endpoint = wsn_endpoint(services);
    wsn_service_init(&receiver->service, services, take_notify);
    endpoint_add(&receiver->endpoint, &receiver->service.service);
    http_listener_route(wiring->listener, &(struct http_route){.prefix = LINK_ADDRESS_PATH,
                                                               .handle = endpoint_handle,
                                                               .refuse = endpoint_refuse,
                                                               .context = &receiver->endpoint});
    return receiver;
}
