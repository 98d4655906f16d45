/* Feeds a channel from another make of channel: connects one of our proxy consumers to a proxy supplier
 * there, and keeps that as its "peer". */
#pragma once

#include "corba/model/object.h"
#include "corba/service.h"

/* Connects the proxy, unless the peer that it has still exists. Fails with ERROR_UNAVAILABLE and the cause.
 * On the completion's loop. */
void corba_chain_join(const struct corba_service *service, const struct corba_object *proxy,
                      struct completion *completion);
