#pragma once

#include "soap/delivery.h"
#include "webhook/webhook.h"

struct webhook {
    struct soap_route route; /* sends a call to this address with this login, and releases a reference */
    atomic_uint references;
    enum webhook_format format;
    struct url *url;
    bool trusted;        /* the operator gave the address */
    char *authorization; /* the header's value, for a token */
    char *user;
    char *password;
    struct tls *tls;
};

/* For an address that a subscriber gave, to which the egress gate applies. */
struct webhook *webhook_new(const char *url, enum webhook_format format, struct error *error);
