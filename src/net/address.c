#include "net/address.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum {
    IPV4_OFFSET = 12
};

static const struct address ipv4_block = {{[10] = 0xff, [11] = 0xff}};

static struct address from_ipv4(const struct in_addr *source)
{
    struct address address = ipv4_block;

    memcpy(address.bytes + IPV4_OFFSET, source, sizeof *source);
    return address;
}

bool address_parse(struct address *address, const char *text)
{
    struct in_addr ipv4;

    if (strchr(text, ':'))
        return inet_pton(AF_INET6, text, address->bytes) == 1;
    if (strpbrk(text, " \t\r\n") || !inet_aton(text, &ipv4))
        return false;
    *address = from_ipv4(&ipv4);
    return true;
}

void address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address->bytes + IPV4_OFFSET, text, ADDRESS_TEXT_SIZE);
    else
        inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_SIZE);
}

bool address_is_ipv4(const struct address *address)
{
    return address_within(address, &ipv4_block, 8 * IPV4_OFFSET);
}

bool address_is_loopback(const struct address *address)
{
    static const struct address ipv6_loopback = {{[15] = 1}};

    if (address_is_ipv4(address))
        return address->bytes[IPV4_OFFSET] == 127;
    return address_within(address, &ipv6_loopback, 128);
}

bool address_within(const struct address *address, const struct address *network, unsigned bits)
{
    size_t whole = bits / 8;

    if (memcmp(address->bytes, network->bytes, whole) != 0)
        return false;
    return bits % 8 == 0 || (address->bytes[whole] ^ network->bytes[whole]) >> (8 - bits % 8) == 0;
}

struct address address_from_socket(const struct sockaddr *source)
{
    struct address address;

    if (source->sa_family == AF_INET)
        return from_ipv4(&((const struct sockaddr_in *)(const void *)source)->sin_addr);
    memcpy(address.bytes, &((const struct sockaddr_in6 *)(const void *)source)->sin6_addr, sizeof address);
    return address;
}

socklen_t address_to_socket(const struct address *address, uint16_t port, struct sockaddr_storage *target)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};

    if (address_is_ipv4(address)) {
        memcpy(&ipv4.sin_addr, address->bytes + IPV4_OFFSET, sizeof ipv4.sin_addr);
        memcpy(target, &ipv4, sizeof ipv4);
        return sizeof ipv4;
    }
    memcpy(&ipv6.sin6_addr, address->bytes, sizeof ipv6.sin6_addr);
    memcpy(target, &ipv6, sizeof ipv6);
    return sizeof ipv6;
}

bool address_split(const char *text, char host[ADDRESS_HOST_SIZE], uint16_t *port, struct error *error)
{
    const char *colon = strrchr(text, ':');
    const char *start = text;
    size_t size = colon ? (size_t)(colon - text) : 0;
    bool bracketed = size >= 2 && text[0] == '[' && colon[-1] == ']';

    if (bracketed) {
        start++;
        size -= 2;
    }
    if (!colon || size >= ADDRESS_HOST_SIZE || (!bracketed && memchr(start, ':', size)) || strchr(text, '/'))
        return error_set(error, ERROR_INVALID, "\"%s\" is not HOST:PORT, like 127.0.0.1:8420 or [::1]:8420",
                         text);

    size_t digits = strspn(colon + 1, "0123456789");
    unsigned long number = strtoul(colon + 1, NULL, 10);
    if (!digits || colon[1 + digits] || number > UINT16_MAX)
        return error_set(error, ERROR_INVALID, "the port in \"%s\" is not a number from 0 to 65535", text);
    memcpy(host, start, size);
    host[size] = '\0';
    *port = (uint16_t)number;
    return true;
}
