/* The standard's qualities of service and admin properties: their types, ranges and defaults, and what they
 * mean for the core's queues. A record holds those that are set as {"Priority": 5}, in the standard's units.
 *
 * An admin or a proxy copies the values of its parent when it is made. The default admins are made with their
 * channel, and so follow it for whatever is not set on them. So does the consumers' side for Priority and
 * Timeout, since a value of its own there overrides what suppliers' proxies give. Any thread. */
#pragma once

#include "corba/model/directory.h"
#include "giop/typecode.h"

enum corba_property {
    CORBA_EVENT_RELIABILITY,
    CORBA_CONNECTION_RELIABILITY,
    CORBA_PRIORITY,
    CORBA_TIMEOUT,
    CORBA_START_TIME_SUPPORTED,
    CORBA_STOP_TIME_SUPPORTED,
    CORBA_MAX_EVENTS_PER_CONSUMER,
    CORBA_ORDER_POLICY,
    CORBA_DISCARD_POLICY,
    CORBA_MAXIMUM_BATCH_SIZE,
    CORBA_PACING_INTERVAL,
    CORBA_START_TIME, /* these two are only for events */
    CORBA_STOP_TIME,
    CORBA_MAX_QUEUE_LENGTH, /* the admin properties */
    CORBA_MAX_CONSUMERS,
    CORBA_MAX_SUPPLIERS,
    CORBA_REJECT_NEW_EVENTS,
    CORBA_PROPERTIES
};

/* Where a property can be set. */
enum corba_scope {
    CORBA_OF_OBJECT = 1,
    CORBA_OF_EVENT = 2,
    CORBA_OF_ADMINISTRATION = 4
};

struct corba_property_rule {
    const char *name;
    enum typecode_kind type; /* TK_ULONGLONG is a TimeT, and TK_STRUCT a UtcT */
    unsigned scopes;
    int64_t lowest;
    int64_t highest;
    int64_t fallback;
};

extern const struct corba_property_rule corba_property_rules[CORBA_PROPERTIES];

enum corba_property corba_property_named(const char *name); /* CORBA_PROPERTIES if there is none */

/* The value in force at the lowest object of the lineage. With none, a new channel's. */
int64_t corba_property_value(const struct corba_lineage *lineage, enum corba_property property,
                             const struct settings *settings);

/* All qualities in force, for a new child's "qos". */
json_t *corba_qos_inherited(const struct corba_lineage *lineage, const struct settings *settings);

/* A TimeT in milliseconds, rounded up. */
int64_t corba_milliseconds(int64_t time);

/* The "policy" of a proxy supplier's subscription. */
json_t *corba_qos_policy(const struct corba_lineage *lineage, const struct settings *settings);

/* For the events that a proxy consumer takes. */
struct message_qos corba_qos_of_events(const struct corba_lineage *lineage, const struct settings *settings);
