/* Whether an on-demand feed is wanted here, and on whose behalf.
 *
 * To the far broker, a link is a subscriber like any other, so a ring of on-demand links would keep itself
 * alive after the last real subscriber had left. Each therefore tells the far side its chain: the links
 * through which a real subscriber's demand has reached it, itself last. A feed passes over any subscription
 * whose chain has the feed in it, or is empty. */
#pragma once

#include "link/source.h"

/* The feed's chain, for free(): the shortest that there is. NULL without demand. */
char *demand_chain(struct broker *broker, const struct feed *feed);

/* The element that carries a chain (NULL: none) in Subscribe and ResumeSubscription; for free(). */
char *demand_element(const char *chain);
