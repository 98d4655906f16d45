/* The state of a WS-Eventing call. It begins with a wsn_target, so the steps of wsn/server/request.h serve it
 * too. */
#pragma once

#include "eventing/version.h"
#include "wsn/server/request.h"

struct eventing_target {
    struct wsn_target target;
    const struct eventing_version *version;
    bool expiry_as_time; /* the reply gives a dateTime, not a duration */
};

static inline struct eventing_target *eventing_target(struct call *call)
{
    return (struct eventing_target *)call->state;
}
