/* Links and demand-based publishers: the places at which this broker subscribes, to republish what comes.
 *
 *   source           what a link or a registration asks for: one or more feeds
 *   upstream         keeps one feed's subscription at the far side alive, paused or ended
 *   upstream_record  what is stored about that subscription
 *   upstream_client  calls to the far side, and what their failures mean
 *   demand           whether anybody here wants a feed
 *   push_receiver    takes what the far side pushes; puller fetches it instead
 *   republish        publishes what came, by either way
 *   feed_table       which feeds exist and how they fare, for every thread
 *
 * links.c joins them, and runs an upstream for each feed that this node drives, all on one loop. */
#pragma once

#include "frontend/module.h"

extern const struct module link_module;
