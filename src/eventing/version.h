/* The two generations of WS-Eventing, as one table. The same generated code reads and writes both. */
#pragma once

#include "soap/gsoap.h"
#include "wsn/version.h"

#define EVENTING_XPATH_2011 EVENTING_2011 "/Dialects/XPath10"
#define DPWS_ACTION_DIALECT "http://docs.oasis-open.org/ws-dd/ns/dpws/2009/01/Action"
#define DPWS_ACTION_DIALECT_2006 "http://schemas.xmlsoap.org/ws/2006/02/devprof/Action"

struct eventing_version {
    const char *name;
    struct namespace_binding prefix; /* "wse"; an action is this URI, a slash and the message's name */

    /* In 2004/08 an XPath starts at the Envelope, the source may grant any expiry and calls it Expires, and
     * the reply to Unsubscribe is empty. */
    bool draft;
    enum addressing_version addressing; /* the one that its schema uses */
    const char *fault_action;           /* NULL for that of WS-Addressing */

    /* The Mode of Delivery in 2004/08, the Name of Format in 2011. */
    const char *unwrapped;
    const char *wrapped; /* NULL if it has no such form */
};

/* Takes a namespace or a name, which may be NULL; gives NULL if it is neither. */
const struct eventing_version *eventing_version_find(const char *text);
