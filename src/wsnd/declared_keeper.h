/* Keeps the stored subscriptions in step with those that the configuration declares (frontend/declared.h).
 * Main thread; the work is done on the first loop, which must be turning. */
#pragma once

#include "frontend/module.h"

struct declared_keeper;

struct declared_keeper *declared_keeper_new(const struct module_wiring *wiring);

/* Makes and changes the subscriptions, and blocks until that is stored. What fails is tried again until it
 * succeeds. Returns false after a failure, unless that was only a change while the store is unavailable. */
bool declared_keeper_make(struct declared_keeper *keeper, const struct declarations *declarations,
                          struct error *error);

/* Ends those that are declared no longer, and blocks likewise. On a cluster each ends later, once no node
 * declares it. */
void declared_keeper_prune(struct declared_keeper *keeper);

/* Before broker_stop(); and once the loops stand still. */
void declared_keeper_stop(struct declared_keeper *keeper);
void declared_keeper_free(struct declared_keeper *keeper);
