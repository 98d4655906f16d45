/* The generations of WS-Notification, as one table. The drafts' messages have the shapes of 1.3's, or
 * simpler ones, so the same generated code reads and writes them under other namespaces. */
#pragma once

#include "soap/gsoap.h"
#include "topic/dialect.h"

#define EVENTING_2004 "http://schemas.xmlsoap.org/ws/2004/08/eventing"
#define EVENTING_2011 "http://www.w3.org/2011/03/ws-evt"
#define QOS_NAMESPACE "urn:wsnd:qos:1"
#define FEDERATION_NAMESPACE "urn:wsnd:federation:1"
#define FILTER_NAMESPACE "urn:wsnd:filter:1"

/* The standards that make up a generation, with the prefix that generated code gives each. */
enum wsn_family {
    WSN_BASE,        /* wsnt */
    WSN_BROKERED,    /* wsbr */
    WSN_LIFETIME,    /* wsrl */
    WSN_PROPERTIES,  /* wsrp */
    WSN_BASE_FAULTS, /* wsbf */
    WSN_RESOURCE,    /* wsr; the drafts have none, and give it the namespace of wsnt */
    WSN_FAMILY_COUNT
};

enum {
    WSN_VERSION_COUNT = 3,
    WSN_ACTION_SIZE = 192
};

struct wsn_version {
    const char *name; /* "1.3", "2004" or "ibm" */
    enum topic_generation generation;

    /* A draft's Subscribe is flat. Its NotificationMessage must have a Topic and has no
     * SubscriptionReference. Its Notify takes no further children, so Info goes in the SOAP header. */
    bool draft;
    enum addressing_version addressing; /* the one that its schemas use */

    /* For a gsoap_form. The first alone is enough for the messages of WS-BaseNotification. */
    struct namespace_binding prefixes[WSN_FAMILY_COUNT];
    const char *action_stems[WSN_PROPERTIES + 1];
};

/* Indexed by enum topic_generation. */
extern const struct wsn_version wsn_versions[WSN_VERSION_COUNT];
#define WSN_1_3 (&wsn_versions[TOPIC_GENERATION_1_3])

static inline const char *wsn_uri(const struct wsn_version *version, enum wsn_family family)
{
    return version->prefixes[family].uri;
}

/* Each gives NULL for what it does not know. `family` may be NULL. A final "/" on the URI is overlooked. */
const struct wsn_version *wsn_version_named(const char *name);
const struct wsn_version *wsn_version_of(const char *uri, enum wsn_family *family);

struct wsn_operation {
    const char *name;
    enum wsn_family family;
    const char *port_type;
    bool for_broker; /* it needs no subscription, pull point or registration to work on */
};

const struct wsn_operation *wsn_operation_named(const char *name);

/* The wsa:Action of a request, or of its reply. `operation` must be known. Returns `action`. */
char *wsn_action(char action[WSN_ACTION_SIZE], const struct wsn_version *version, const char *operation,
                 bool reply);
