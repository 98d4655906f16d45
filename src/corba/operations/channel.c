/* The factories, channels and admins. */
#include "corba/operations/handlers.h"

#include "base/text.h"
#include "corba/model/qos.h"
#include "giop/any.h"

#include <stdlib.h>

enum {
    OR_OPERATOR = 1
};

bool corba_create_channel(struct corba_call *call)
{
    struct corba_made made = corba_change_add_channel(&call->change, call->object, NULL, NULL,
                                                      identity_name(call->caller), call->facet);

    if (!identity_require(call->caller, GRANT_CREATE, json_member_text(made.record, "topic"), &call->error))
        return corba_fail(call);
    if (!corba_read_properties(call, CORBA_OF_OBJECT, made.record) ||
        !corba_read_properties(call, CORBA_OF_ADMINISTRATION, made.record))
        return false;
    corba_return(call, made.record, false);
    cdr_write_ulong(call->out, (uint32_t)made.number);
    return true;
}

static bool is_channel_of_factory(const struct corba_object *object, const void *context)
{
    const struct corba_call *call = context;

    return object->kind == CORBA_CHANNEL &&
           (corba_flag(object, "configured") || corba_flag(object, "typed") == call->facet);
}

bool corba_all_channels(struct corba_call *call)
{
    struct corba_objects channels =
        corba_directory_select(call->service->directory, is_channel_of_factory, call);

    return corba_return_numbers(call, &channels);
}

bool corba_channel_by_number(struct corba_call *call)
{
    struct corba_objects channels =
        corba_directory_select(call->service->directory, is_channel_of_factory, call);

    return corba_return_numbered(call, &channels, "CosNotifyChannelAdmin/ChannelNotFound");
}

bool corba_my_factory(struct corba_call *call)
{
    struct corba_object *factory = corba_directory_find(call->service->directory, CORBA_FACTORY_KEY);

    corba_return(call, factory ? factory->record : NULL, corba_flag(call->object, "typed"));
    corba_object_unref(factory);
    return true;
}

bool corba_default_admin(struct corba_call *call)
{
    return corba_return_key(call, corba_text(call->object, corba_kind_names[call->variant]));
}

bool corba_filter_factory(struct corba_call *call)
{
    return corba_return(call, call->object->record, true);
}

bool corba_new_admin(struct corba_call *call)
{
    uint32_t joint = cdr_read_ulong(call->in);

    if (joint > OR_OPERATOR)
        return cdr_fail(call->in, CDR_MALFORMED, "the operator is neither AND_OP nor OR_OP");
    if (!corba_require_side(call, call->variant == CORBA_CONSUMER_ADMIN))
        return false;
    struct corba_made made =
        corba_change_add(&call->change, call->variant, &call->lineage, identity_name(call->caller));
    json_object_set_new(made.record, "or", json_boolean(joint == OR_OPERATOR));
    corba_return(call, made.record, false);
    cdr_write_ulong(call->out, (uint32_t)made.number);
    return true;
}

bool corba_admin_by_number(struct corba_call *call)
{
    struct corba_objects admins =
        corba_directory_list(call->service->directory, call->variant, call->object->key);

    return corba_return_numbered(call, &admins, "CosNotifyChannelAdmin/AdminNotFound");
}

bool corba_all_admins(struct corba_call *call)
{
    struct corba_objects admins =
        corba_directory_list(call->service->directory, call->variant, call->object->key);

    return corba_return_numbers(call, &admins);
}

bool corba_destroy(struct corba_call *call)
{
    if (corba_flag(call->object, "configured"))
        return corba_refuse(call, GIOP_NO_PERMISSION,
                            "the channel is in the configuration file; remove it there");
    if (corba_is_default_admin(call->object))
        return corba_refuse(call, GIOP_NO_PERMISSION, "a default admin ends only with its channel");
    corba_change_remove(&call->change, call->object);
    return true;
}

bool corba_my_number(struct corba_call *call)
{
    cdr_write_ulong(call->out, (uint32_t)call->object->number);
    return true;
}

bool corba_my_channel(struct corba_call *call)
{
    return corba_return(call, call->lineage.channel->record, false);
}

bool corba_my_operator(struct corba_call *call)
{
    cdr_write_ulong(call->out, corba_flag(call->object, "or"));
    return true;
}

static enum corba_kind kind_of_proxies(const struct corba_object *admin)
{
    return corba_serves_consumers(admin) ? CORBA_PROXY_SUPPLIER : CORBA_PROXY_CONSUMER;
}

static bool check_limit(struct corba_call *call)
{
    enum corba_property property =
        corba_serves_consumers(call->object) ? CORBA_MAX_CONSUMERS : CORBA_MAX_SUPPLIERS;
    int64_t most = corba_property_value(&call->lineage, property, call->service->settings);
    const char *name = corba_property_rules[property].name;

    if (!most)
        return true;
    struct corba_objects proxies =
        corba_directory_list(call->service->directory, kind_of_proxies(call->object), call->object->channel);
    bool has_room = (int64_t)proxies.count < most;
    corba_objects_fini(&proxies);
    if (has_room)
        return true;
    if (call->variant & PROXY_PLAIN)
        return corba_refuse(call, GIOP_IMP_LIMIT, "the channel has as many proxies as its %s allows", name);
    corba_raise(call, "CosNotifyChannelAdmin/AdminLimitExceeded");
    cdr_write_string(call->out, name);
    any_write_integer(call->out, TK_LONG, most);
    return false;
}

bool corba_obtain_proxy(struct corba_call *call)
{
    bool consumes = corba_serves_consumers(call->object);
    bool is_typed = call->variant & PROXY_TYPED;
    bool is_plain = call->variant & PROXY_PLAIN;
    uint32_t form = is_typed ? CORBA_TYPED : is_plain ? CORBA_ANY : cdr_read_ulong(call->in);

    if (!is_typed && form > CORBA_SEQUENCE)
        return cdr_fail(call->in, CDR_MALFORMED, "the ClientType is not one of the three");
    if (is_typed && (call->variant & PROXY_PULLS))
        return corba_raise(call, consumes ? "CosTypedEventChannelAdmin/InterfaceNotSupported"
                                          : "CosTypedEventChannelAdmin/NoSuchImplementation");
    if (!corba_require_side(call, consumes) || !check_limit(call))
        return false;
    struct corba_made made = corba_change_add(&call->change, kind_of_proxies(call->object), &call->lineage,
                                              identity_name(call->caller));
    json_object_update_new(made.record, json_pack("{ss sb sb}", "form", corba_form_names[form], "pull",
                                                  call->variant & PROXY_PULLS, "plain", is_plain));
    if (is_typed) {
        char *interface = cdr_read_string(call->in);

        json_object_set_new(made.record, "interface", json_string(interface));
        free(interface);
    }
    corba_return(call, made.record, false);
    if (!is_plain)
        cdr_write_ulong(call->out, (uint32_t)made.number);
    return true;
}

/* Those of the Event Service have no numbers that a caller knows, and not the interface that it would get. */
static bool is_numbered_proxy(const struct corba_object *object, const void *context)
{
    const struct corba_call *call = context;

    return corba_is_proxy(object) && text_equal(object->parent, call->object->key) &&
           !corba_flag(object, "plain") && !corba_text(object, "chain");
}

static bool is_listed_proxy(const struct corba_object *object, const void *context)
{
    const struct corba_call *call = context;

    return is_numbered_proxy(object, call) && object->pull == (call->variant == PROXY_PULLS);
}

bool corba_all_proxies(struct corba_call *call)
{
    struct corba_objects proxies = corba_directory_select(call->service->directory, is_listed_proxy, call);

    return corba_return_numbers(call, &proxies);
}

bool corba_proxy_by_number(struct corba_call *call)
{
    struct corba_objects proxies = corba_directory_select(call->service->directory, is_numbered_proxy, call);

    return corba_return_numbered(call, &proxies, "CosNotifyChannelAdmin/ProxyNotFound");
}
