#include "corba/operations/handlers.h"

#include "base/memory.h"
#include "base/text.h"
#include "corba/model/qos.h"

#define OPEN OPERATION_OPEN
#define EVENTS OPERATION_EVENTS
#define CHANNELS (IS(CHANNEL) | IS(TYPED_CHANNEL))
#define ADMINS (IS(CONSUMER_ADMIN) | IS(SUPPLIER_ADMIN))
#define PROXIES (IS(PROXY_CONSUMER) | IS(PROXY_SUPPLIER))
#define FILTERS (IS(FILTER) | IS(MAPPING_FILTER))
#define MAPPERS (IS(CONSUMER_ADMIN) | IS(PROXY_SUPPLIER))
#define CALLING_PROXIES                                                                                      \
    (IS(PROXY_PUSH_SUPPLIER) | IS(STRUCTURED_PROXY_PUSH_SUPPLIER) | IS(SEQUENCE_PROXY_PUSH_SUPPLIER) |       \
     IS(TYPED_PROXY_PUSH_SUPPLIER) | IS(PROXY_PULL_CONSUMER) | IS(STRUCTURED_PROXY_PULL_CONSUMER) |          \
     IS(SEQUENCE_PROXY_PULL_CONSUMER))

static bool is_a(struct corba_call *call)
{
    cdr_write_boolean(call->out, corba_interfaces_include(call->interfaces, cdr_read_identifier(call->in)));
    return true;
}

static bool repository_id(struct corba_call *call)
{
    struct ior *own =
        corba_reference_new(call->service, call->object->record, call->lineage.channel, call->facet);

    cdr_write_identifier(call->out, own->type_id);
    ior_free(own);
    return true;
}

static bool no_repository(struct corba_call *call)
{
    return corba_refuse(call, GIOP_NO_IMPLEMENT, "wsnd has no interface repository");
}

/* Those with no interfaces are every object's. */
static const struct corba_operation operations[] = {
    {"push", IS(EVENT_PUSH_CONSUMER), corba_push, EVENTS, 0},
    {"push_structured_event", IS(STRUCTURED_PUSH_CONSUMER), corba_push, EVENTS, 0},
    {"push_structured_events", IS(SEQUENCE_PUSH_CONSUMER), corba_push, EVENTS, 0},
    {"pull", IS(EVENT_PULL_SUPPLIER), corba_pull, 0, PULL_WAITS},
    {"pull_structured_event", IS(STRUCTURED_PULL_SUPPLIER), corba_pull, 0, PULL_WAITS},
    {"pull_structured_events", IS(SEQUENCE_PULL_SUPPLIER), corba_pull, 0, PULL_WAITS},
    {"try_pull", IS(EVENT_PULL_SUPPLIER), corba_pull, 0, 0},
    {"try_pull_structured_event", IS(STRUCTURED_PULL_SUPPLIER), corba_pull, 0, 0},
    {"try_pull_structured_events", IS(SEQUENCE_PULL_SUPPLIER), corba_pull, 0, 0},

    {"_is_a", 0, is_a, 0, 0},
    {"_repository_id", 0, repository_id, 0, 0},
    {"_interface", 0, no_repository, 0, 0},
    {"_component", 0, no_repository, 0, 0},
    {"_domain_managers", 0, no_repository, 0, 0},

    {"create_channel", IS(FACTORY), corba_create_channel, OPEN, 0},
    {"get_all_channels", IS(FACTORY), corba_all_channels, OPEN, 0},
    {"get_event_channel", IS(FACTORY), corba_channel_by_number, OPEN, 0},
    {"create_typed_channel", IS(TYPED_FACTORY), corba_create_channel, OPEN, 0},
    {"get_all_typed_channels", IS(TYPED_FACTORY), corba_all_channels, OPEN, 0},
    {"get_typed_event_channel", IS(TYPED_FACTORY), corba_channel_by_number, OPEN, 0},

    {"_get_MyFactory", CHANNELS, corba_my_factory, OPEN, 0},
    {"_get_default_consumer_admin", CHANNELS, corba_default_admin, OPEN, CORBA_CONSUMER_ADMIN},
    {"_get_default_supplier_admin", CHANNELS, corba_default_admin, OPEN, CORBA_SUPPLIER_ADMIN},
    {"_get_default_filter_factory", CHANNELS, corba_filter_factory, OPEN, 0},
    {"for_consumers", CHANNELS, corba_default_admin, OPEN, CORBA_CONSUMER_ADMIN},
    {"for_suppliers", CHANNELS, corba_default_admin, OPEN, CORBA_SUPPLIER_ADMIN},
    {"new_for_consumers", IS(CHANNEL), corba_new_admin, OPEN, CORBA_CONSUMER_ADMIN},
    {"new_for_suppliers", IS(CHANNEL), corba_new_admin, OPEN, CORBA_SUPPLIER_ADMIN},
    {"new_for_typed_notification_consumers", IS(TYPED_CHANNEL), corba_new_admin, OPEN, CORBA_CONSUMER_ADMIN},
    {"new_for_typed_notification_suppliers", IS(TYPED_CHANNEL), corba_new_admin, OPEN, CORBA_SUPPLIER_ADMIN},
    {"get_consumeradmin", CHANNELS, corba_admin_by_number, OPEN, CORBA_CONSUMER_ADMIN},
    {"get_supplieradmin", CHANNELS, corba_admin_by_number, OPEN, CORBA_SUPPLIER_ADMIN},
    {"get_all_consumeradmins", CHANNELS, corba_all_admins, OPEN, CORBA_CONSUMER_ADMIN},
    {"get_all_supplieradmins", CHANNELS, corba_all_admins, OPEN, CORBA_SUPPLIER_ADMIN},
    {"destroy", CHANNELS | ADMINS | FILTERS, corba_destroy, 0, 0},

    {"_get_MyID", ADMINS, corba_my_number, OPEN, 0},
    {"_get_MyChannel", ADMINS, corba_my_channel, OPEN, 0},
    {"_get_MyOperator", ADMINS, corba_my_operator, OPEN, 0},
    {"_get_push_suppliers", IS(CONSUMER_ADMIN), corba_all_proxies, OPEN, 0},
    {"_get_pull_suppliers", IS(CONSUMER_ADMIN), corba_all_proxies, OPEN, PROXY_PULLS},
    {"_get_push_consumers", IS(SUPPLIER_ADMIN), corba_all_proxies, OPEN, 0},
    {"_get_pull_consumers", IS(SUPPLIER_ADMIN), corba_all_proxies, OPEN, PROXY_PULLS},
    {"get_proxy_supplier", IS(CONSUMER_ADMIN), corba_proxy_by_number, OPEN, 0},
    {"get_proxy_consumer", IS(SUPPLIER_ADMIN), corba_proxy_by_number, OPEN, 0},

#define OBTAIN(name, admin, variant)                                                                         \
    {                                                                                                        \
        "obtain_" name, IS(admin), corba_obtain_proxy, OPEN, variant                                         \
    }
    OBTAIN("notification_push_supplier", CONSUMER_ADMIN, 0),
    OBTAIN("notification_pull_supplier", CONSUMER_ADMIN, PROXY_PULLS),
    OBTAIN("notification_push_consumer", SUPPLIER_ADMIN, 0),
    OBTAIN("notification_pull_consumer", SUPPLIER_ADMIN, PROXY_PULLS),
    OBTAIN("push_supplier", CONSUMER_ADMIN, PROXY_PLAIN),
    OBTAIN("pull_supplier", CONSUMER_ADMIN, PROXY_PLAIN | PROXY_PULLS),
    OBTAIN("push_consumer", SUPPLIER_ADMIN, PROXY_PLAIN),
    OBTAIN("pull_consumer", SUPPLIER_ADMIN, PROXY_PLAIN | PROXY_PULLS),
    OBTAIN("typed_notification_push_supplier", TYPED_CONSUMER_ADMIN, PROXY_TYPED),
    OBTAIN("typed_notification_pull_supplier", TYPED_CONSUMER_ADMIN, PROXY_TYPED | PROXY_PULLS),
    OBTAIN("typed_notification_push_consumer", TYPED_SUPPLIER_ADMIN, PROXY_TYPED),
    OBTAIN("typed_notification_pull_consumer", TYPED_SUPPLIER_ADMIN, PROXY_TYPED | PROXY_PULLS),
    OBTAIN("typed_push_supplier", TYPED_CONSUMER_ADMIN, PROXY_TYPED | PROXY_PLAIN),
    OBTAIN("typed_pull_supplier", TYPED_CONSUMER_ADMIN, PROXY_TYPED | PROXY_PLAIN | PROXY_PULLS),
    OBTAIN("typed_push_consumer", TYPED_SUPPLIER_ADMIN, PROXY_TYPED | PROXY_PLAIN),
    OBTAIN("typed_pull_consumer", TYPED_SUPPLIER_ADMIN, PROXY_TYPED | PROXY_PLAIN | PROXY_PULLS),

#define CONNECT(name, proxy)                                                                                 \
    {                                                                                                        \
        "connect_" name, IS(proxy), corba_connect, 0, 0                                                      \
    }
    CONNECT("push_supplier", EVENT_PROXY_PUSH_CONSUMER),
    CONNECT("pull_supplier", EVENT_PROXY_PULL_CONSUMER),
    CONNECT("push_consumer", EVENT_PROXY_PUSH_SUPPLIER),
    CONNECT("pull_consumer", EVENT_PROXY_PULL_SUPPLIER),
    CONNECT("any_push_supplier", PROXY_PUSH_CONSUMER),
    CONNECT("any_pull_supplier", PROXY_PULL_CONSUMER),
    CONNECT("any_push_consumer", PROXY_PUSH_SUPPLIER),
    CONNECT("any_pull_consumer", PROXY_PULL_SUPPLIER),
    CONNECT("structured_push_supplier", STRUCTURED_PROXY_PUSH_CONSUMER),
    CONNECT("structured_pull_supplier", STRUCTURED_PROXY_PULL_CONSUMER),
    CONNECT("structured_push_consumer", STRUCTURED_PROXY_PUSH_SUPPLIER),
    CONNECT("structured_pull_consumer", STRUCTURED_PROXY_PULL_SUPPLIER),
    CONNECT("sequence_push_supplier", SEQUENCE_PROXY_PUSH_CONSUMER),
    CONNECT("sequence_pull_supplier", SEQUENCE_PROXY_PULL_CONSUMER),
    CONNECT("sequence_push_consumer", SEQUENCE_PROXY_PUSH_SUPPLIER),
    CONNECT("sequence_pull_consumer", SEQUENCE_PROXY_PULL_SUPPLIER),
    CONNECT("typed_push_supplier", TYPED_PROXY_PUSH_CONSUMER),
    CONNECT("typed_push_consumer", TYPED_PROXY_PUSH_SUPPLIER),

#define DISCONNECT(name, proxy)                                                                              \
    {                                                                                                        \
        "disconnect_" name, IS(proxy), corba_disconnect, 0, 0                                                \
    }
    DISCONNECT("push_consumer", EVENT_PUSH_CONSUMER),
    DISCONNECT("pull_consumer", EVENT_PULL_CONSUMER),
    DISCONNECT("push_supplier", EVENT_PUSH_SUPPLIER),
    DISCONNECT("pull_supplier", EVENT_PULL_SUPPLIER),
    DISCONNECT("structured_push_consumer", STRUCTURED_PUSH_CONSUMER),
    DISCONNECT("structured_pull_consumer", STRUCTURED_PULL_CONSUMER),
    DISCONNECT("structured_push_supplier", STRUCTURED_PUSH_SUPPLIER),
    DISCONNECT("structured_pull_supplier", STRUCTURED_PULL_SUPPLIER),
    DISCONNECT("sequence_push_consumer", SEQUENCE_PUSH_CONSUMER),
    DISCONNECT("sequence_pull_consumer", SEQUENCE_PULL_CONSUMER),
    DISCONNECT("sequence_push_supplier", SEQUENCE_PUSH_SUPPLIER),
    DISCONNECT("sequence_pull_supplier", SEQUENCE_PULL_SUPPLIER),

    {"_get_MyType", PROXIES, corba_my_type, 0, 0},
    {"_get_MyAdmin", PROXIES, corba_my_admin, 0, 0},
    {"suspend_connection", CALLING_PROXIES, corba_set_suspended, 0, true},
    {"resume_connection", CALLING_PROXIES, corba_set_suspended, 0, false},
    {"get_typed_consumer", IS(TYPED_EVENT_PUSH_CONSUMER), corba_typed_consumer, 0, 0},
    {"offer_change", IS(PUBLISH), corba_change_types, 0, 0},
    {"subscription_change", IS(SUBSCRIBE), corba_change_types, 0, 0},
    {"obtain_subscription_types", IS(PROXY_CONSUMER), corba_obtain_types, 0, 0},
    {"obtain_offered_types", IS(PROXY_SUPPLIER), corba_obtain_types, 0, 0},

    {"get_qos", IS(QOS_ADMIN), corba_get_properties, OPEN, CORBA_OF_OBJECT},
    {"set_qos", IS(QOS_ADMIN), corba_set_properties, 0, CORBA_OF_OBJECT},
    {"validate_qos", IS(QOS_ADMIN), corba_validate_properties, OPEN, CORBA_OF_OBJECT},
    {"validate_event_qos", PROXIES, corba_validate_properties, 0, CORBA_OF_EVENT},
    {"get_admin", IS(PROPERTIES_ADMIN), corba_get_properties, OPEN, CORBA_OF_ADMINISTRATION},
    {"set_admin", IS(PROPERTIES_ADMIN), corba_set_properties, 0, CORBA_OF_ADMINISTRATION},

    {"create_filter", IS(FILTER_FACTORY), corba_create_filter, OPEN, CORBA_FILTER},
    {"create_mapping_filter", IS(FILTER_FACTORY), corba_create_filter, OPEN, CORBA_MAPPING_FILTER},
    {"add_filter", IS(FILTER_ADMIN), corba_add_filter, 0, 0},
    {"remove_filter", IS(FILTER_ADMIN), corba_remove_filter, 0, 0},
    {"get_filter", IS(FILTER_ADMIN), corba_get_filter, OPEN, 0},
    {"get_all_filters", IS(FILTER_ADMIN), corba_all_filters, OPEN, 0},
    {"remove_all_filters", IS(FILTER_ADMIN), corba_remove_filters, 0, 0},
    {"_get_priority_filter", MAPPERS, corba_get_mapping, OPEN, MAPPING_OF_PRIORITY},
    {"_set_priority_filter", MAPPERS, corba_set_mapping, 0, MAPPING_OF_PRIORITY},
    {"_get_lifetime_filter", MAPPERS, corba_get_mapping, OPEN, MAPPING_OF_LIFETIME},
    {"_set_lifetime_filter", MAPPERS, corba_set_mapping, 0, MAPPING_OF_LIFETIME},

    {"_get_constraint_grammar", FILTERS, corba_grammar, 0, 0},
    {"match", FILTERS, corba_match, EVENTS, CORBA_ANY},
    {"match_structured", FILTERS, corba_match, EVENTS, CORBA_STRUCTURED},
    {"match_typed", FILTERS, corba_match, EVENTS, CORBA_TYPED},
    {"add_constraints", IS(FILTER), corba_add_constraints, 0, 0},
    {"modify_constraints", IS(FILTER), corba_modify_constraints, 0, 0},
    {"get_constraints", IS(FILTER), corba_get_constraints, 0, 0},
    {"get_all_constraints", IS(FILTER), corba_all_constraints, 0, 0},
    {"remove_all_constraints", IS(FILTER), corba_remove_constraints, 0, 0},
    {"attach_callback", IS(FILTER), corba_attach_callback, 0, 0},
    {"detach_callback", IS(FILTER), corba_detach_callback, 0, 0},
    {"get_callbacks", IS(FILTER), corba_all_callbacks, 0, 0},
    {"_get_value_type", IS(MAPPING_FILTER), corba_value_type, 0, 0},
    {"_get_default_value", IS(MAPPING_FILTER), corba_default_value, 0, 0},
    {"add_mapping_constraints", IS(MAPPING_FILTER), corba_add_constraints, 0, 0},
    {"modify_mapping_constraints", IS(MAPPING_FILTER), corba_modify_constraints, 0, 0},
    {"get_mapping_constraints", IS(MAPPING_FILTER), corba_get_constraints, 0, 0},
    {"get_all_mapping_constraints", IS(MAPPING_FILTER), corba_all_constraints, 0, 0},
    {"remove_all_mapping_constraints", IS(MAPPING_FILTER), corba_remove_constraints, 0, 0},
};

const struct corba_operation *corba_operation_find(uint64_t interfaces, const char *name)
{
    static const struct corba_operation typed_call = {"typed call", UINT64_MAX, corba_push, EVENTS, 0};

    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if ((!operations[i].interfaces || (operations[i].interfaces & interfaces)) &&
            text_equal(operations[i].name, name))
            return &operations[i];
    return interfaces ? NULL : &typed_call;
}
