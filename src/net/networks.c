#include "net/networks.h"

#include "base/memory.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"

/* Stricter than address_parse(), for which "10" and "010.0.0.0" would be surprising networks. */
static bool parse_network(struct network *network, char *text)
{
    char *slash = strchr(text, '/');
    unsigned offset = strchr(text, ':') ? 0 : NETWORK_IPV4_BITS;
    struct in_addr ipv4;

    network->bits = 128;
    if (slash) {
        size_t digits = strspn(slash + 1, "0123456789");

        if (!digits || digits > 3 || slash[1 + digits])
            return false;
        network->bits = offset + (unsigned)strtoul(slash + 1, NULL, 10);
        *slash = '\0';
    }
    return network->bits <= 128 && (!offset || inet_pton(AF_INET, text, &ipv4) == 1) &&
           address_parse(&network->address, text);
}

bool networks_parse(struct networks *networks, const char *text, struct error *error)
{
    const char *at = text ? text : "";

    *networks = (struct networks){0};
    for (size_t size = 0; *(at += strspn(at, SEPARATORS)); at += size) {
        size = strcspn(at, SEPARATORS);
        networks->items = memory_resize(networks->items, networks->count + 1, sizeof(struct network));

        char *entry = memory_copy(at, size);
        bool valid = parse_network(&networks->items[networks->count++], entry);
        free(entry);
        if (!valid) {
            networks_fini(networks);
            return error_set(error, ERROR_INVALID,
                             "\"%.*s\" is not an IP address or a network such as 10.0.0.0/8", (int)size, at);
        }
    }
    return true;
}

void networks_fini(struct networks *networks)
{
    free(networks->items);
    *networks = (struct networks){0};
}

bool networks_hold(const struct networks *networks, const struct address *address, unsigned least_bits)
{
    for (size_t i = 0; i < networks->count; i++) {
        const struct network *network = &networks->items[i];

        if (network->bits >= least_bits && address_within(address, &network->address, network->bits))
            return true;
    }
    return false;
}
