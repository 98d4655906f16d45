/* An event that has been pulled, by us or from us, cannot be given back. If it can go no further, it becomes
 * a dead letter of its proxy. One that cannot be stored is logged, and counted as lost. On `loop`'s thread.
 */
#pragma once

#include "corba/service.h"

/* For one that the reply to a consumer's pull cannot hold. */
void corba_keep_unsent(const struct corba_service *service, struct loop *loop, const char *proxy,
                       const struct message *message, const char *problem);

/* For one that a pull supplier has given, and that has not been published. */
void corba_keep_unpublished(const struct corba_service *service, struct loop *loop, const char *proxy,
                            const struct message *message, const char *cause);
