/* The subscription that a connected proxy supplier stands for, and for a pull proxy also its pull point.
 *
 * Their ids are hashes of the proxy's key, and all that they hold follows from the objects' records. So they
 * are never written with those records: after a change, and after a crash, they are brought in line. */
#pragma once

#include "corba/model/directory.h"
#include "corba/service.h"
#include "core/manage.h"

struct corba_resource_id {
    char text[RANDOM_ID_SIZE];
};

struct corba_resource_id corba_resource_id(const char *proxy, enum resource_kind kind);

/* The key of the proxy that a resource belongs to, for free(); NULL if it is none of ours. */
char *corba_proxy_of(const struct resource *resource);

/* Makes, changes or ends the resources of the proxies whose keys are those of the JSON object `proxies`. It
 * fails with the cause if the core refuses one. On the completion's loop. */
void corba_subscriptions_align(const struct corba_service *service, json_t *proxies,
                               struct completion *completion);
