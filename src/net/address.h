/* IP addresses in one form: IPv4 is held as IPv4-mapped IPv6, so that the two spellings cannot differ. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/socket.h>

enum {
    ADDRESS_TEXT_SIZE = 46,
    ADDRESS_HOST_SIZE = 256
};

struct address {
    uint8_t bytes[16];
};

/* Reads a literal, in any form that the resolver takes for one ("127.1", "0x7f000001", "::1"). */
bool address_parse(struct address *address, const char *text);
void address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE]);

bool address_is_ipv4(const struct address *address);
bool address_is_loopback(const struct address *address);

/* Whether the first `bits` of 128 are those of `network`. */
bool address_within(const struct address *address, const struct address *network, unsigned bits);

/* `source` is AF_INET or AF_INET6. */
struct address address_from_socket(const struct sockaddr *source);
socklen_t address_to_socket(const struct address *address, uint16_t port, struct sockaddr_storage *target);

/* Splits "HOST:PORT" or "[IPV6]:PORT". The host may be empty, and the port 0. */
bool address_split(const char *text, char host[ADDRESS_HOST_SIZE], uint16_t *port, struct error *error);
