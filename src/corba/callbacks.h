/* The calls that only tell a consumer or a supplier something. Each is tried once, and nothing waits for it.
 * Those to one object go in their order. Any thread. */
#pragma once

#include "corba/model/object.h"
#include "corba/service.h"

struct corba_callbacks *corba_callbacks_new(const struct corba_service *service);

/* Once the loops stand still, and the client has been freed. */
void corba_callbacks_free(struct corba_callbacks *callbacks);

/* That the proxy has been destroyed. */
void corba_callback_disconnect(const struct corba_service *service, const struct corba_object *proxy);

/* How the event types of a filter's constraints differ in `after`, its next record or NULL. */
void corba_callback_filter(const struct corba_service *service, const struct corba_object *filter,
                           const json_t *after);

/* How a channel's subscribed types now differ from `before`, to its suppliers; or its offered types, to its
 * consumers. */
void corba_callback_types(const struct corba_service *service, const char *channel, bool subscribed,
                          json_t *before);
