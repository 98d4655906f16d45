/* The changes that no caller asks for. At the start it removes the best-effort objects of the last run. At
 * the start and at each reload it makes, changes and removes the configured channels. It removes a proxy
 * whose subscription has been ended by other means, and completes the changes that a crash cut short. */
#pragma once

#include "corba/service.h"

struct corba_upkeep;

/* The [channel] sections as {"NAME": topic}; NULL if one is wrong. */
json_t *corba_channels_read(const struct config *config, struct error *error);

/* All for the main thread. */
struct corba_upkeep *corba_upkeep_new(const struct corba_service *service);
void corba_upkeep_free(struct corba_upkeep *upkeep);

/* Returns once the first attempt has ended; after a failure it goes on trying. Takes `channels`. */
void corba_upkeep_apply_take(struct corba_upkeep *upkeep, json_t *channels);

/* Starts no more work. */
void corba_upkeep_stop(struct corba_upkeep *upkeep);
