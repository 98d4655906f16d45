/* How the process's limit on open files is divided, so that no kind of connection can starve the others. */
#pragma once

#include "base/settings.h"

struct descriptor_shares {
    int64_t inbound;
    int64_t deliveries; /* in flight */
    int64_t idle;       /* outbound connections that are kept for later */
    int64_t most_idle;  /* the same, with those that they borrow */
    int64_t publishers; /* calls to demand-based publishers */
};

/* Inbound connections get at most three quarters. Of the rest, deliveries get at most a half, idle
 * connections a quarter and publishers a sixteenth, which leaves some for the store, links and cameras. No
 * share is above its setting. */
struct descriptor_shares descriptor_shares(const struct settings *settings);

/* Counts the process's inbound connections, of any protocol, as they open and close. Any thread. */
void descriptor_count_inbound(int64_t change);

/* How many idle connections may be kept just now. They can be closed at any time, so they also borrow half of
 * what inbound connections are not using. */
int64_t descriptor_idle_room(const struct descriptor_shares *shares);
