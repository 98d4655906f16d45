/* The right to publish, which rests on both a caller's rights and the broker's state.
 * The checks that need only the rights are in auth/access.h. Refusals go to the audit log. Any loop. */
#pragma once

#include "auth/access.h"
#include "core/manage.h"
#include "frontend/module.h"

/* Whether `caller` may publish these messages at the broker's own address: its grants, its rate, and
 * publishers.require_registration. */
bool publish_access_check(const struct module_wiring *wiring, const struct identity *caller,
                          struct message *const *messages, size_t count, struct error *error);

/* The same at a registration's address, which stands for its owner, on its topics only. */
bool publish_access_check_registered(const struct module_wiring *wiring, const struct resource *registration,
                                     struct message *const *messages, size_t count, struct error *error);

/* A pull point's address stands for its owner too. It takes any topic, so only the rate applies. */
bool publish_access_check_pull_point(const struct module_wiring *wiring, const struct resource *pull_point,
                                     struct message *const *messages, size_t count, struct error *error);
