/* The handlers that table.c lists, by file. A variant is a member of the enum above its handler. */
#pragma once

#include "corba/operations/call.h"

/* channel.c: the factories, channels and admins. The variant of an admin's is its enum corba_kind. */
corba_handler corba_create_channel, corba_all_channels, corba_channel_by_number, corba_my_factory,
    corba_default_admin, corba_new_admin, corba_admin_by_number, corba_all_admins, corba_filter_factory,
    corba_destroy, corba_my_number, corba_my_channel, corba_my_operator;

enum {
    PROXY_PULLS = 1,
    PROXY_PLAIN = 2,
    PROXY_TYPED = 4
};
corba_handler corba_obtain_proxy, corba_all_proxies, corba_proxy_by_number;

/* proxy.c. The variant of corba_set_suspended() is a boolean. */
corba_handler corba_my_type, corba_my_admin, corba_connect, corba_disconnect, corba_set_suspended,
    corba_typed_consumer, corba_change_types, corba_obtain_types;

/* events.c */
enum {
    PULL_WAITS = 1
};
corba_handler corba_push, corba_pull;

/* qos.c. The variant is an enum corba_scope. */
corba_handler corba_get_properties, corba_set_properties, corba_validate_properties;

/* Reads properties into the "qos" or "admin" of `record`, or raises. */
bool corba_read_properties(struct corba_call *call, unsigned scope, json_t *record);

/* filter.c: what filters and mapping filters do. */
corba_handler corba_grammar, corba_add_constraints, corba_modify_constraints, corba_get_constraints,
    corba_all_constraints, corba_remove_constraints, corba_default_value, corba_value_type, corba_match;

/* Reads a value of a mapping filter, as a record holds it. */
json_t *corba_read_value(struct cdr_reader *reader);

/* filter_admin.c: making filters and attaching them. The variant of corba_create_filter() is an enum
 * corba_kind. */
enum {
    MAPPING_OF_PRIORITY,
    MAPPING_OF_LIFETIME
};
corba_handler corba_create_filter, corba_add_filter, corba_remove_filter, corba_get_filter, corba_all_filters,
    corba_remove_filters, corba_get_mapping, corba_set_mapping, corba_attach_callback, corba_detach_callback,
    corba_all_callbacks;
