/* A proxy's connection, and the event types that are offered and asked for. */
#include "corba/operations/handlers.h"

#include "base/memory.h"
#include "base/text.h"
#include "corba/model/event_types.h"

#include <stdlib.h>

enum {
    ALL_NOW_UPDATES_OFF,
    ALL_NOW_UPDATES_ON,
    NONE_NOW_UPDATES_OFF,
    NONE_NOW_UPDATES_ON
};

bool corba_my_type(struct corba_call *call)
{
    cdr_write_ulong(call->out, 2U * call->object->form + call->object->pull);
    return true;
}

bool corba_my_admin(struct corba_call *call)
{
    return corba_return(call, call->lineage.admin->record, false);
}

static void free_reference(void *reference)
{
    ior_free(reference);
}

static void on_typed_consumer(struct giop_response *response, void *context)
{
    struct corba_call *call = context;
    struct ior *target = response->outcome == GIOP_RETURNED ? ior_read(&response->results) : NULL;

    call->state = target;
    call->free_state = free_reference;
    if (target && giop_client_check(call->service->client, target, &call->error))
        corba_call_run_again(call);
    else if (target)
        corba_call_end(call, corba_fail(call));
    else if (response->outcome <= GIOP_SYSTEM_EXCEPTION)
        corba_call_end(call, corba_raise(call, "CosEventChannelAdmin/TypeError"));
    else
        corba_call_end(call,
                       corba_refuse(call, GIOP_TRANSIENT, "the consumer did not answer get_typed_consumer"));
}

/* A channel that is its own consumer would pass each event round for ever. */
static bool check_no_loop(struct corba_call *call, const struct ior *peer)
{
    struct corba_object *own = corba_reference_resolve(call->service, peer);
    bool loops = own && corba_is_proxy(own) && text_equal(own->channel, call->object->channel);

    corba_object_unref(own);
    return !loops || corba_refuse(call, GIOP_BAD_PARAM, "the reference is to a proxy of the same channel");
}

static bool connect_to(struct corba_call *call, const struct ior *peer)
{
    const struct corba_object *proxy = call->object;

    if (proxy->connected)
        return corba_raise(call, "CosEventChannelAdmin/AlreadyConnected");
    if (proxy->form == CORBA_TYPED && corba_serves_consumers(proxy) && !call->state) {
        giop_client_call(call->service->client, call->request->loop,
                         &(struct giop_call){.target = peer,
                                             .operation = "get_typed_consumer",
                                             .timeout = call->service->settings->delivery_timeout,
                                             .done = on_typed_consumer,
                                             .context = call});
        return corba_call_wait(call);
    }
    json_t *record = corba_edit(call);
    json_object_set_new(record, "connected", json_true());
    corba_record_set_reference(record, "peer", peer);
    corba_record_set_reference(record, "target", call->state);
    return true;
}

bool corba_connect(struct corba_call *call)
{
    bool calls_peer = corba_serves_consumers(call->object) != call->object->pull;
    struct ior *peer = NULL;
    bool connected =
        corba_read_peer(call, !calls_peer, &peer) && check_no_loop(call, peer) && connect_to(call, peer);

    ior_free(peer);
    return connected;
}

/* A far channel disconnects its consumers when it stops. The chain stays, and is joined again later. */
bool corba_disconnect(struct corba_call *call)
{
    if (!corba_text(call->object, "chain"))
        corba_build_silent_removal(&call->change, call->object, NULL);
    return true;
}

bool corba_set_suspended(struct corba_call *call)
{
    bool suspends = call->variant;

    if (!call->object->connected)
        return corba_raise(call, "CosNotifyChannelAdmin/NotConnected");
    if (corba_flag(call->object, "suspended") == suspends)
        return corba_raise(call, suspends ? "CosNotifyChannelAdmin/ConnectionAlreadyInactive"
                                          : "CosNotifyChannelAdmin/ConnectionAlreadyActive");
    json_object_set_new(corba_edit(call), "suspended", json_boolean(suspends));
    return true;
}

bool corba_typed_consumer(struct corba_call *call)
{
    return corba_return(call, call->object->record, true);
}

bool corba_change_types(struct corba_call *call)
{
    json_t *added = corba_types_read(call->in);
    json_t *removed = corba_types_read(call->in);
    json_t *types = corba_types_without(corba_member(call->object, "types"), removed);

    json_object_update(types, added);
    json_object_set_new(corba_edit(call), "types", types);
    json_decref(added);
    json_decref(removed);
    return true;
}

bool corba_obtain_types(struct corba_call *call)
{
    uint32_t mode = cdr_read_ulong(call->in);
    bool quiet = mode == ALL_NOW_UPDATES_OFF || mode == NONE_NOW_UPDATES_OFF;

    if (mode > NONE_NOW_UPDATES_ON)
        return cdr_fail(call->in, CDR_MALFORMED, "the ObtainInfoMode is not one of the four");
    json_t *types = mode <= ALL_NOW_UPDATES_ON
                        ? corba_types_of_channel(call->service->directory, call->object->channel,
                                                 !corba_serves_consumers(call->object))
                        : NULL;
    corba_types_write(call->out, types);
    json_decref(types);
    if (quiet != corba_flag(call->object, "quiet"))
        json_object_set_new(corba_edit(call), "quiet", json_boolean(quiet));
    return true;
}
