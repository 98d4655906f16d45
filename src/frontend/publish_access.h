/* The checks that need both a caller's rights and the broker's state, for every front end.
 * Those that need only the rights are in auth/access.h. Refusals go to the audit log. Any loop. */
#pragma once

#include "auth/access.h"
#include "core/manage.h"
#include "wsn/server/options.h"

/* Whether `caller` may publish these messages at the broker's own address: its grants, its rate, and
 * publishers.require_registration. */
bool access_check_publish(const struct wsn_services *services, const struct identity *caller,
                          struct message *const *messages, size_t count, struct error *error);

/* The same at a registration's address, which stands for its owner, on its topics only. */
bool access_check_registered(const struct wsn_services *services, const struct resource *registration,
                             struct message *const *messages, size_t count, struct error *error);

/* Whether the broker may connect to an address on the caller's word. `base_url` is from wsn_base_url(). */
bool access_check_address(const struct wsn_services *services, const struct identity *caller,
                          const char *base_url, const char *address, struct error *error);

/* The same for a consumer, which may also be a pull point of this broker. Then `pull_point` gets its id, and
 * otherwise "". */
bool access_check_consumer(const struct wsn_services *services, const struct identity *caller,
                           const char *base_url, const char *address, char pull_point[RANDOM_ID_SIZE],
                           struct error *error);
