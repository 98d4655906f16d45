#include "net/egress.h"

#include "base/memory.h"
#include "net/networks.h"

#include <stdlib.h>
#include <string.h>

#define IPV4(first, second) .bytes = {[10] = 0xff, [11] = 0xff, [12] = (first), [13] = (second)}

enum guard {
    GUARD_ALWAYS,
    GUARD_UNLESS_NAMED, /* passes only by an entry of `allow` that lies inside the range */
    GUARD_LOOPBACK,     /* the same, but open while the broker listens on loopback */
};

static const struct range {
    struct network network;
    enum guard guard;
    const char *name;
} ranges[] = {
    {{{IPV4(0, 0)}, NETWORK_IPV4_BITS + 8}, GUARD_ALWAYS, "an unspecified"},
    {{{IPV4(224, 0)}, NETWORK_IPV4_BITS + 3}, GUARD_ALWAYS, "a multicast, broadcast or reserved"},
    {{{IPV4(127, 0)}, NETWORK_IPV4_BITS + 8}, GUARD_LOOPBACK, "a loopback"},
    {{{IPV4(169, 254)}, NETWORK_IPV4_BITS + 16}, GUARD_UNLESS_NAMED, "a link-local"},
    {{{{[15] = 1}}, 128}, GUARD_LOOPBACK, "a loopback"},
    {{{{0}}, NETWORK_IPV4_BITS}, GUARD_ALWAYS, "an unspecified or obsolete"},
    {{{{0xff}}, 8}, GUARD_ALWAYS, "a multicast"},
    {{{{0xfe, 0x80}}, 10}, GUARD_UNLESS_NAMED, "a link-local"},
    {{{{0xfd, 0x00, 0x0e, 0xc2}}, 32}, GUARD_UNLESS_NAMED, "a cloud metadata"},
};

struct egress {
    bool listens_on_loopback;
    struct networks allowed;
};

struct egress *egress_new(const char *allow, bool listens_on_loopback, struct error *error)
{
    struct egress *egress = memory_new(sizeof *egress);

    egress->listens_on_loopback = listens_on_loopback;
    if (networks_parse(&egress->allowed, allow, error))
        return egress;
    egress_free(egress);
    return NULL;
}

void egress_free(struct egress *egress)
{
    if (!egress)
        return;
    networks_fini(&egress->allowed);
    free(egress);
}

bool egress_is_narrowed(const struct egress *egress)
{
    return egress->allowed.count > 0;
}

static const struct range *find_range(const struct address *address)
{
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (address_within(address, &ranges[i].network.address, ranges[i].network.bits))
            return &ranges[i];
    return NULL;
}

/* An address under the NAT64 prefix leads to the IPv4 address in its last bytes. */
static struct address final_destination(const struct address *address)
{
    static const struct address nat64 = {{0x00, 0x64, 0xff, 0x9b}};
    struct address ipv4 = {IPV4(0, 0)};

    if (!address_within(address, &nat64, NETWORK_IPV4_BITS))
        return *address;
    memcpy(ipv4.bytes + NETWORK_IPV4_BITS / 8, address->bytes + NETWORK_IPV4_BITS / 8, 4);
    return ipv4;
}

bool egress_check(const struct egress *egress, const struct address *address, struct error *error)
{
    struct address destination = final_destination(address);
    const struct range *range = find_range(&destination);
    char text[ADDRESS_TEXT_SIZE];

    address_format(address, text);
    if (range && range->guard == GUARD_ALWAYS)
        return error_set(error, ERROR_FORBIDDEN, "%s is %s address; give the address of one host", text,
                         range->name);
    if (range && !(range->guard == GUARD_LOOPBACK && egress->listens_on_loopback))
        return networks_hold(&egress->allowed, &destination, range->network.bits) ||
               error_set(error, ERROR_FORBIDDEN,
                         "%s is %s address, to which the broker connects only if egress.allow names it", text,
                         range->name);
    return !egress_is_narrowed(egress) ||
           networks_hold(&egress->allowed, &destination,
                         address_is_ipv4(&destination) ? NETWORK_IPV4_BITS : 0) ||
           error_set(error, ERROR_FORBIDDEN, "%s is outside the networks that egress.allow lists", text);
}

bool egress_check_url(const struct egress *egress, const struct url *url, struct error *error)
{
    struct address address;

    return !address_parse(&address, url->host) || egress_check(egress, &address, error);
}
