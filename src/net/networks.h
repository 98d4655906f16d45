/* A list of IP addresses and networks, as a setting gives it. Immutable; any thread. */
#pragma once

#include "net/address.h"

enum {
    NETWORK_IPV4_BITS = 96 /* of the prefix under which IPv4 is held */
};

struct network {
    struct address address;
    unsigned bits;
};

struct networks {
    struct network *items;
    size_t count;
};

/* `text` is NULL, or addresses and networks ("10.0.0.0/8, ::1") between commas or spaces. A failure leaves
 * the list empty. */
bool networks_parse(struct networks *networks, const char *text, struct error *error);
void networks_fini(struct networks *networks);

/* Whether an entry of at least `least_bits` holds the address. */
bool networks_hold(const struct networks *networks, const struct address *address, unsigned least_bits);
