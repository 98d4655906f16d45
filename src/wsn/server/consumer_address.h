/* Whether the broker may send to an address that a caller gives. Refusals go to the audit log. Any loop. */
#pragma once

#include "auth/access.h"
#include "base/random.h"
#include "frontend/module.h"

/* `base_url` is from wsn_base_url(). */
bool consumer_address_check(const struct module_wiring *wiring, const struct identity *caller,
                            const char *base_url, const char *address, struct error *error);

/* The same for one that may also be a pull point of this broker. Then `pull_point` gets its id, and
 * otherwise "". */
bool consumer_address_resolve(const struct module_wiring *wiring, const struct identity *caller,
                              const char *base_url, const char *address, char pull_point[RANDOM_ID_SIZE],
                              struct error *error);
