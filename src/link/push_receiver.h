/* /wsn/links/ID, where the far side sends Notify. The secret ID is its only credential, and is good for the
 * topics of one source, on every node. */
#pragma once

#include "link/feed_table.h"

#define LINK_ADDRESS_PATH "/wsn/links"

struct push_receiver;

/* Adds the route to the listener, which has not started. Release it with free(). */
struct push_receiver *push_receiver_new(const struct module_wiring *wiring, struct feed_table *feed_table);
