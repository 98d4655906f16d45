#include "frontend/module.h"

#include <assert.h>
#include <netdb.h>

bool module_check_listener(const char *address, const struct roles *roles, struct error *error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
    struct addrinfo *found;
    char host[ADDRESS_HOST_SIZE];
    uint16_t port;
    bool loopback = true;

    if (!address_split(address, host, &port, error))
        return false;
    int failure = getaddrinfo(*host ? host : NULL, "0", &hints, &found);
    if (failure)
        return error_set(error, ERROR_INVALID, "cannot resolve \"%s\": %s", host, gai_strerror(failure));
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        struct address resolved = address_from_socket(each->ai_addr);

        loopback = loopback && address_is_loopback(&resolved);
    }
    freeaddrinfo(found);
    return roles_check_listener(roles, address, loopback, error);
}

void *module_state(const struct module_wiring *wiring, const struct module *module)
{
    size_t i = 0;

    while (i < wiring->module_count && wiring->modules[i].module != module)
        i++;
    assert(i < wiring->module_count);
    return wiring->modules[i].state;
}
